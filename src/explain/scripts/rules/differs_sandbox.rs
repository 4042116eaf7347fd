//! Scripts that fail because of an option of keepalived's unit, or of its AppArmor profile.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::thread::CapabilitySet;

use super::replayed::{Cured, is_system_program, unit};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Span};
use crate::explain::model::sandbox::{CGROUP_FILTERS, UnitOption};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::sinks::is_read_only;
use crate::explain::scripts::observe::replay::difference::Difference;
use crate::format::text::{decode, shell_path};
use crate::node::root::Root;

pub(crate) const DIFFERS_SANDBOX: &Kind = &Kind {
    id: "differs-sandbox",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of an \
        option of keepalived's unit, such as `NoNewPrivileges=`, `ProtectHome=` or \
        `IPAddressDeny=`, or because of its AppArmor profile.",
    advice: "Loosen the named option in a drop-in and restart keepalived, or allow what is \
        denied in the profile and load it with `apparmor_parser -r`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[DIFFERS_SANDBOX],
    judge,
};

/// The options beside `CapabilityBoundingSet=` that take a capability away.
const TAKERS: [(&str, &str); 6] = [
    ("CAP_SYS_MODULE", "ProtectKernelModules"),
    ("CAP_SYSLOG", "ProtectKernelLogs"),
    ("CAP_SYS_TIME", "ProtectClock"),
    ("CAP_WAKE_ALARM", "ProtectClock"),
    ("CAP_MKNOD", "PrivateDevices"),
    ("CAP_SYS_RAWIO", "PrivateDevices"),
];
const PROFILES: &str = "/etc/apparmor.d";
const MAX_PROFILE: usize = 256 << 10;

fn judge(facts: &Facts, findings: &mut Findings) {
    for cured in facts.scripts.checks.iter().filter_map(Cured::of) {
        for difference in &cured.cure.needs {
            findings.extend(match difference {
                Difference::NoNewPrivileges => Some(no_new_privileges(facts, cured)),
                Difference::Capability(number) => Some(capability(facts, cured, *number)),
                Difference::Cgroup => address_filter(facts, cured),
                Difference::Namespaces => mounts(facts, cured),
                Difference::AppArmor => apparmor(facts, cured),
                _ => None,
            });
        }
    }
}

/// Whether an option of the unit can be why keepalived has namespaces of its own.
pub(crate) fn has_mount_options(facts: &Facts) -> bool {
    !facts
        .sandbox
        .options_among(&crate::explain::model::sandbox::MOUNT_OPTIONS)
        .is_empty()
}

fn blame(cured: Cured, key: &str, remedy: &str, options: &[&UnitOption]) -> Finding {
    let mut error = cured.finding(DIFFERS_SANDBOX, &format!("with {key}="), remedy, 1);
    for option in options {
        error = error.evidence(format!("its unit has {}", unit::located(option)));
    }
    error
}

fn no_new_privileges(facts: &Facts, cured: Cured) -> Finding {
    let options = facts.sandbox.options_among(&["NoNewPrivileges"]);
    let error = blame(
        cured,
        "NoNewPrivileges",
        "where it may gain privileges",
        &options,
    )
    .evidence("that stops sudo, su, and a change of SELinux domain or AppArmor profile");
    match options.last() {
        Some(option) => error.fix(unit::amend(&facts.sandbox, &[unit::undone(option)])),
        None => error.fix(
            "start keepalived without no_new_privs. In a unit that has User= or lacks \
             CAP_SYS_ADMIN, most Protect and Restrict options imply it",
        ),
    }
}

fn capability(facts: &Facts, cured: Cured, number: u32) -> Finding {
    let mut names = CapabilitySet::from_bits_retain(1 << number).iter_names();
    let name = names
        .next()
        .map_or(number.to_string(), |(name, _)| format!("CAP_{name}"));
    let takers = TAKERS.iter().filter(|(taken, _)| *taken == name);
    let takers: Vec<_> = takers.map(|(_, key)| *key).collect();
    let mut options = facts.sandbox.options_among(&takers);
    let mut lines: Vec<_> = options.iter().map(|option| unit::undone(option)).collect();
    let bounds = facts.sandbox.options_among(&["CapabilityBoundingSet"]);
    if !bounds.is_empty() {
        // Alone, this line would take every other capability away.
        lines.push(format!("CapabilityBoundingSet={name}"));
    }
    options.extend(bounds);
    let key = options
        .first()
        .map_or("CapabilityBoundingSet", |option| &option.key);
    let error = blame(cured, key, &format!("with {name}"), &options);
    if lines.is_empty() {
        return error.fix(format!("start keepalived with {name} in its bounding set"));
    }
    error.fix(unit::amend(&facts.sandbox, &lines))
}

fn address_filter(facts: &Facts, cured: Cured) -> Option<Finding> {
    let options = facts.sandbox.options_among(&CGROUP_FILTERS);
    let key = &options.first()?.key;
    let error = blame(cured, key, "outside the unit's control group", &options);
    let mut lines: Vec<_> = options.iter().map(|option| unit::undone(option)).collect();
    lines.dedup();
    let lift = unit::amend(&facts.sandbox, &lines);
    if lines != ["IPAddressDeny="] {
        return Some(error.fix(lift));
    }
    Some(
        error.fix(
            lift.or("list what the check connects to, and the other nodes, in IPAddressAllow="),
        ),
    )
}

/// All of a unit's mounts are joined at once, so the paths that the check uses tell which it is.
fn mounts(facts: &Facts, cured: Cured) -> Option<Finding> {
    const REMEDY: &str = "with the host's own mounts";
    let (sandbox, inside) = (&facts.sandbox, &facts.installation.root);
    let paths = paths_used(cured);
    let hidden = paths
        .iter()
        .filter(|path| is_hidden(&facts.root, inside, path));
    let read_only = paths
        .iter()
        .filter(|path| is_made_read_only(&facts.root, inside, path));
    let covered = |path| Some((path, sandbox.option_over(path)?));
    let hiding = (hidden.map(PathBuf::as_path).filter_map(covered))
        .find(|(_, option)| option.key != "ProtectSystem");
    if let Some((path, option)) = hiding {
        let error = blame(cured, &option.key, REMEDY, &[option]);
        let error = error.evidence(format!("that hides {}", path.display()));
        return Some(error.fix(unit::amend(sandbox, &[unit::undone(option)])));
    }
    // Most paths are only read, so one counts as written only if the failure names it.
    let is_named = |path: &&Path| cured.replay.first.output.contains(&*path.to_string_lossy());
    let read_only = read_only.map(PathBuf::as_path).filter(is_named);
    let mut written = read_only.filter(|path| !cured.check.is_own_file(path));
    if let Some((path, option)) = written.find_map(covered) {
        let error = blame(cured, &option.key, REMEDY, &[option]);
        let error = error.evidence(format!("that makes {} read-only", path.display()));
        let line = format!("ReadWritePaths=-{}", path.parent()?.display());
        return Some(error.fix(unit::amend(sandbox, &[line])));
    }
    let options = sandbox.options_among(&crate::explain::model::sandbox::MOUNT_OPTIONS);
    let lines: Vec<_> = options.iter().map(|option| unit::undone(option)).collect();
    let error = blame(cured, &options.first()?.key, REMEDY, &options);
    let error = error.fix(unit::amend(sandbox, &lines));
    Some(if options.len() > 1 {
        error.inferred()
    } else {
        error
    })
}

/// The absolute paths in the failing run's output, and then those in the check itself.
fn paths_used(cured: Cured) -> Vec<PathBuf> {
    let is_separator = |c: char| c.is_whitespace() || "'\"`:,;()=<>\u{2018}\u{2019}".contains(c);
    let words = cured.replay.first.output.split(is_separator);
    let printed = words.filter(|word| word.starts_with('/') && !word.starts_with("//"));
    let named = cured.check.uses.paths.iter().cloned();
    printed.take(64).map(PathBuf::from).chain(named).collect()
}

fn is_hidden(host: &Root, inside: &Root, path: &Path) -> bool {
    let inode = |root: &Root| {
        root.metadata(path)
            .map(|file| (file.dev(), file.ino()))
            .ok()
    };
    inode(host).is_some() && inode(host) != inode(inside)
}

fn is_made_read_only(host: &Root, inside: &Root, path: &Path) -> bool {
    let nearest = path.ancestors().find(|part| inside.exists(part));
    nearest.is_some_and(|part| is_read_only(inside, part) && !is_read_only(host, part))
}

fn apparmor(facts: &Facts, cured: Cured) -> Option<Finding> {
    let profile = facts.sandbox.limits.apparmor.as_deref()?;
    let remedy = format!("outside the AppArmor profile {profile}");
    let mut error = cured.finding(
        DIFFERS_SANDBOX,
        "in keepalived's AppArmor profile",
        &remedy,
        1,
    );
    error.evidence.extend(cured.denials(profile));
    let words = format!(
        "allow what it is denied in the profile {profile}, and load that with `apparmor_parser -r`"
    );
    let file = facts.root.resolve(&cured.check.command.file()).ok();
    // A rule for a shell or for curl would free far more than the check.
    let own_file = file.filter(|file| !is_system_program(file));
    Some(match (own_file, profile_opening(&facts.root, profile)) {
        (Some(file), Some(opening)) => {
            let load = format!("apparmor_parser -r {}", shell_path(&opening.line.file));
            let fix = Fix::new().say("let the check run outside the profile:");
            let rule = format!("\"{}\" Ux,", file.display());
            error.fix(fix.insert_below(opening, &rule).run(load).or(words))
        }
        _ => error.fix(words),
    })
}

/// The line that opens a profile.
fn profile_opening(root: &Root, profile: &str) -> Option<Span> {
    let opens = |line: &&str| {
        let name = line.split_whitespace().find(|word| *word != "profile");
        line.trim_end().ends_with('{') && name.is_some_and(|name| name.trim_matches('"') == profile)
    };
    root.list(Path::new(PROFILES))
        .ok()?
        .into_iter()
        .find_map(|file| {
            let bytes = root.read(&file, MAX_PROFILE).ok()?;
            let text = decode(&bytes);
            let (index, line) = text.lines().enumerate().find(|(_, line)| opens(line))?;
            Some(crate::format::span::Line::new(file, index + 1, line).into())
        })
}
