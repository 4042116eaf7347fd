//! The words and the fix for an option of keepalived's unit, or for its AppArmor profile.

use rustix::thread::CapabilitySet;

use super::{Blame, Cured, DIFFERS_SANDBOX};
use crate::explain::findings::Fix;
use crate::explain::model::sandbox::{CGROUP_FILTERS, MOUNT_OPTIONS, UnitOption};
use crate::explain::scripts::rules::replayed::unit::{amend, located, undone};
use crate::probe::Target;

/// The options beside `CapabilityBoundingSet=` that take a capability away.
const TAKERS: [(&str, &str); 6] = [
    ("CAP_SYS_MODULE", "ProtectKernelModules"),
    ("CAP_SYSLOG", "ProtectKernelLogs"),
    ("CAP_SYS_TIME", "ProtectClock"),
    ("CAP_WAKE_ALARM", "ProtectClock"),
    ("CAP_MKNOD", "PrivateDevices"),
    ("CAP_SYS_RAWIO", "PrivateDevices"),
];

/// Blames the first of `options`, or `key` if the unit has none of them.
fn blame(key: &str, options: &[&UnitOption], remedy: &str, fix: Fix) -> Blame {
    let key = options.first().map_or(key, |option| &option.key);
    let blame = Blame::new(DIFFERS_SANDBOX, format!("with {key}="), remedy, fix);
    let lines = options
        .iter()
        .map(|option| format!("its unit has {}", located(option)));
    lines.fold(blame, Blame::because)
}

pub(super) fn no_new_privileges(cured: Cured) -> Blame {
    const KEY: &str = "NoNewPrivileges";
    let sandbox = &cured.facts.sandbox;
    let options = sandbox.options_among(&[KEY]);
    let fix = match options.last() {
        Some(option) => amend(sandbox, &[undone(option)]),
        None => "start keepalived without no_new_privs. In a unit that has User= or lacks \
            CAP_SYS_ADMIN, most Protect and Restrict options imply it"
            .into(),
    };
    blame(KEY, &options, "where it may gain privileges", fix)
        .because("that stops sudo, su, and a change of SELinux domain or AppArmor profile")
}

pub(super) fn capability(cured: Cured, number: u32) -> Blame {
    const KEY: &str = "CapabilityBoundingSet";
    let sandbox = &cured.facts.sandbox;
    let known = CapabilitySet::from_bits_retain(1 << number)
        .iter_names()
        .next();
    let name = known.map_or(number.to_string(), |(name, _)| format!("CAP_{name}"));
    let takers = TAKERS.iter().filter(|(taken, _)| *taken == name);
    let mut options = sandbox.options_among(&takers.map(|(_, key)| *key).collect::<Vec<_>>());
    let mut lines: Vec<_> = options.iter().map(|option| undone(option)).collect();
    let bounds = sandbox.options_among(&[KEY]);
    // Without an earlier line of its kind, this one would take every other capability away.
    lines.extend(bounds.first().map(|_| format!("{KEY}={name}")));
    options.extend(bounds);
    let fix = if lines.is_empty() {
        format!("start keepalived with {name} in its bounding set").into()
    } else {
        amend(sandbox, &lines)
    };
    blame(KEY, &options, &format!("with {name}"), fix)
}

pub(super) fn address_filter(cured: Cured) -> Option<Blame> {
    let sandbox = &cured.facts.sandbox;
    let options = sandbox.options_among(&CGROUP_FILTERS);
    let key = &options.first()?.key;
    let targets = cured.examined.probe.as_ref().map(|probe| &probe.targets);
    let addresses: Option<Vec<_>> = targets.and_then(|all| all.iter().map(Target::ip).collect());
    let fix = match addresses {
        _ if options.iter().any(|option| option.key != "IPAddressDeny") => {
            format!("change {key}= so that it allows the check's connections, and restart keepalived").into()
        }
        Some(addresses) => {
            let lines = addresses.iter().map(|ip| format!("IPAddressAllow={ip}"));
            amend(sandbox, &lines.collect::<Vec<_>>())
        }
        None => "list the addresses that the check connects to in IPAddressAllow=, and restart keepalived".into(),
    };
    Some(blame(
        key,
        &options,
        "outside the unit's control group",
        fix,
    ))
}

/// All of a unit's mounts are joined at once, so the paths that the check uses tell which it is.
pub(super) fn mounts(cured: Cured) -> Option<Blame> {
    const REMEDY: &str = "with the host's own mounts";
    let sandbox = &cured.facts.sandbox;
    let paths = cured.cure.paths.iter();
    let mut covered = paths.filter_map(|used| Some((used, sandbox.option_over(&used.path)?)));
    let hidden = covered
        .clone()
        .find(|(used, option)| used.is_hidden && option.key != "ProtectSystem");
    if let Some((used, option)) = hidden {
        let blame = blame(
            &option.key,
            &[option],
            REMEDY,
            amend(sandbox, &[undone(option)]),
        );
        return Some(blame.because(format!("that hides {}", used.path.display())));
    }
    // Most paths are only read, so one counts as written only if the failure names it.
    if let Some((used, option)) =
        covered.find(|(used, _)| used.is_made_read_only && used.is_printed)
    {
        let line = format!("ReadWritePaths=-{}", used.path.parent()?.display());
        let blame = blame(&option.key, &[option], REMEDY, amend(sandbox, &[line]));
        return Some(blame.because(format!("that makes {} read-only", used.path.display())));
    }
    let options = sandbox.options_among(&MOUNT_OPTIONS);
    let fix = match options[..] {
        [only] => amend(sandbox, &[undone(only)]),
        _ => "one of these options hides a file that the check needs, or makes it read-only. \
            Turn them off one at a time to find it"
            .into(),
    };
    Some(blame(&options.first()?.key, &options, REMEDY, fix))
}

pub(super) fn apparmor(cured: Cured) -> Option<Blame> {
    let profile = cured.facts.sandbox.limits.apparmor.as_deref()?;
    let remedy = format!("outside the AppArmor profile {profile}");
    let fix = format!(
        "allow what is denied in the profile {profile}, and load it with `apparmor_parser -r`"
    );
    let blame = Blame::new(
        DIFFERS_SANDBOX,
        "in its AppArmor profile",
        remedy,
        fix.into(),
    );
    Some(
        cured
            .denials(profile)
            .into_iter()
            .fold(blame, Blame::because),
    )
}
