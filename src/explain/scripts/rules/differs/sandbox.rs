//! The words and the fix for an option of keepalived's unit, its AppArmor profile or its SELinux domain.

use rustix::thread::CapabilitySet;

use super::{Blame, Cured, DIFFERS_SANDBOX, DIFFERS_SELINUX};
use crate::explain::model::sandbox::{CGROUP_FILTERS, MOUNT_OPTIONS, UnitOption};
use crate::explain::scripts::rules::replayed::unit::{amend, located, undone};
use crate::explain::scripts::rules::selinux_confined::{permit, refusals, why_confined};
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
fn blame(key: &str, options: &[&UnitOption], remedy: &str) -> Blame {
    let key = options.first().map_or(key, |option| &option.key);
    let blame = Blame::new(DIFFERS_SANDBOX, &format!("with {key}="), remedy);
    let lines = (options.iter()).map(|option| format!("its unit has {}", located(option)));
    lines.fold(blame, Blame::because)
}

impl Cured<'_> {
    pub(super) fn no_new_privileges(self) -> Blame {
        const KEY: &str = "NoNewPrivileges";
        let options = self.facts.sandbox.options_among(&[KEY]);
        let blame = blame(KEY, &options, "where it may gain privileges")
            .because("that stops sudo, su, and a change of SELinux domain or AppArmor profile");
        let advice = "start keepalived without no_new_privs. In a unit that has User= or lacks \
            CAP_SYS_ADMIN, most Protect and Restrict options imply it";
        match options.last() {
            Some(option) => blame.fix(amend(&self.facts.sandbox, &[undone(option)])),
            None => blame.fix(advice),
        }
    }

    pub(super) fn capability(self, number: u32) -> Blame {
        const KEY: &str = "CapabilityBoundingSet";
        let (sandbox, set) = (
            &self.facts.sandbox,
            CapabilitySet::from_bits_retain(1 << number),
        );
        let known = set.iter_names().next();
        let name = known.map_or(number.to_string(), |(name, _)| format!("CAP_{name}"));
        let takers = TAKERS.iter().filter(|(taken, _)| *taken == name);
        let mut options = sandbox.options_among(&takers.map(|(_, key)| *key).collect::<Vec<_>>());
        let mut lines: Vec<_> = options.iter().map(|option| undone(option)).collect();
        let bounds = sandbox.options_among(&[KEY]);
        // Without an earlier line of its kind, this one would take every other capability away.
        lines.extend(bounds.first().map(|_| format!("{KEY}={name}")));
        options.extend(bounds);
        let blame = blame(KEY, &options, &format!("with {name}"));
        if lines.is_empty() {
            return blame.fix(format!("start keepalived with {name} in its bounding set"));
        }
        blame.fix(amend(sandbox, &lines))
    }

    pub(super) fn address_filter(self) -> Option<Blame> {
        let options = self.facts.sandbox.options_among(&CGROUP_FILTERS);
        let key = &options.first()?.key;
        let allow = |target: &Target| Some(format!("IPAddressAllow={}", target.ip()?));
        let targets = self.examined.probe.as_ref().map(|probe| &probe.targets);
        let lines: Option<Vec<_>> = targets.and_then(|all| all.iter().map(allow).collect());
        let blame = blame(key, &options, "outside the unit's control group");
        Some(match lines {
            _ if options.iter().any(|option| option.key != "IPAddressDeny") => blame.fix(format!(
                "change {key}= so that it allows the check's connections, and restart keepalived"
            )),
            Some(lines) => blame.fix(amend(&self.facts.sandbox, &lines)),
            None => blame.fix(
                "list the addresses that the check connects to in IPAddressAllow=, and restart keepalived",
            ),
        })
    }

    /// All of a unit's mounts are joined at once, so the paths that the check uses tell which it is.
    pub(super) fn mounts(self) -> Option<Blame> {
        const REMEDY: &str = "with the host's own mounts";
        let (sandbox, paths) = (&self.facts.sandbox, self.cure.paths.iter());
        let mut covered = paths.filter_map(|used| Some((used, sandbox.option_over(&used.path)?)));
        let blame_one = |option: &UnitOption, line| {
            blame(&option.key, &[option], REMEDY).fix(amend(sandbox, &[line]))
        };
        let mut hidden = covered.clone().filter(|(used, _)| used.is_hidden);
        if let Some((used, option)) = hidden.find(|(_, option)| option.key != "ProtectSystem") {
            let why = format!("that hides {}", used.path.display());
            return Some(blame_one(option, undone(option)).because(why));
        }
        // Most paths are only read, so one counts as written only if the failure names it.
        let written = covered.find(|(used, _)| used.is_made_read_only && used.is_printed);
        if let Some((used, option)) = written {
            let line = format!("ReadWritePaths=-{}", used.path.parent()?.display());
            let why = format!("that makes {} read-only", used.path.display());
            return Some(blame_one(option, line).because(why));
        }
        let advice = "one of these options hides a file that the check needs, or makes it \
            read-only. Turn them off one at a time to find it";
        match sandbox.options_among(&MOUNT_OPTIONS)[..] {
            [only] => Some(blame_one(only, undone(only))),
            ref all => Some(blame(&all.first()?.key, all, REMEDY).fix(advice)),
        }
    }

    pub(super) fn apparmor(self) -> Option<Blame> {
        let profile = self.facts.sandbox.limits.apparmor.as_deref()?;
        let remedy = format!("outside the AppArmor profile {profile}");
        let mut blame = Blame::new(DIFFERS_SANDBOX, "in its AppArmor profile", &remedy);
        blame.evidence = self.denials(profile);
        Some(blame.fix(format!(
            "allow what is denied in the profile {profile}, and load it with `apparmor_parser -r`"
        )))
    }

    pub(super) fn selinux(self) -> Option<Blame> {
        let access = self.examined.selinux.as_ref()?;
        let domain = &access.policy.domain;
        // The ports that it was denied, if it was denied nothing else.
        let ports: Option<Vec<u16>> = (self.replay.denials.iter())
            .filter(|denial| denial.domain == *domain)
            .map(|denial| (denial.action == "name_connect").then(|| denial.object.parse().ok())?)
            .collect();
        let manner = format!("in the domain {domain}");
        let mut blame = Blame::new(DIFFERS_SELINUX, &manner, "outside that SELinux domain");
        blame.evidence = self.denials(domain);
        if blame.evidence.is_empty() {
            // A policy can keep a denial out of the audit log.
            blame.evidence = refusals(access);
        }
        let fix = permit(
            self.facts,
            self.examined,
            access,
            &ports.unwrap_or_default(),
        );
        Some(blame.because(why_confined(access)).fix(fix))
    }
}
