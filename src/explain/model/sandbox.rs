//! Finds what a container, a unit's options or AppArmor take away from keepalived and its scripts.

use std::fs;
use std::path::{Path, PathBuf};

use super::Node;
use crate::format::span::Span;
use crate::node::inventory::Inventory;
use crate::node::process::{Process, status_field};
use crate::node::systemd::lines::Section;
use crate::sys::spawn::Sandbox;

/// The user namespace is last, because joining it gives up the right to join the others.
const NAMESPACES: [&str; 6] = ["cgroup", "ipc", "uts", "pid", "mnt", "user"];
/// The options that systemd enforces through a unit's control group.
pub(crate) const CGROUP_FILTERS: [&str; 4] = [
    "IPAddressDeny",
    "RestrictNetworkInterfaces",
    "IPEgressFilterPath",
    "IPIngressFilterPath",
];
/// The options that change what a path leads to.
pub(crate) const MOUNT_OPTIONS: [&str; 17] = [
    "InaccessiblePaths",
    "InaccessibleDirectories",
    "TemporaryFileSystem",
    "ReadOnlyPaths",
    "ReadOnlyDirectories",
    "NoExecPaths",
    "ProtectHome",
    "PrivateTmp",
    "PrivateDevices",
    "ProtectKernelTunables",
    "ProtectControlGroups",
    "ProtectProc",
    "ProcSubset",
    "PrivateUsers",
    "PrivateIPC",
    "ProtectHostname",
    "ProtectSystem",
];
/// The options that systemd enforces with a system call filter.
pub(crate) const SECCOMP_OPTIONS: [&str; 8] = [
    "RestrictAddressFamilies",
    "SystemCallFilter",
    "SystemCallArchitectures",
    "MemoryDenyWriteExecute",
    "RestrictNamespaces",
    "RestrictSUIDSGID",
    "RestrictRealtime",
    "LockPersonality",
];
/// Where the unified hierarchy is mounted, with version 1 beside it or alone.
const CGROUP_ROOTS: [&str; 2] = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup"];

#[derive(Debug, Default)]
pub(crate) struct SandboxFacts {
    /// Whether the daemon has processes or a root directory of its own.
    pub(crate) is_container: bool,
    /// What a replay can reproduce. SELinux has its own observer.
    pub(crate) limits: Sandbox,
    /// Whether the daemon has a system call filter, which cannot be reproduced.
    pub(crate) has_seccomp: bool,
    /// The name of keepalived's unit.
    pub(crate) unit: String,
    /// The options in force in that unit's `[Service]`.
    pub(crate) options: Vec<UnitOption>,
}

#[derive(Debug, Clone)]
pub(crate) struct UnitOption {
    pub(crate) key: String,
    pub(crate) value: String,
    pub(crate) place: Option<Span>,
}

impl SandboxFacts {
    /// The options with one of these keys.
    pub(crate) fn options_among(&self, keys: &[&str]) -> Vec<&UnitOption> {
        let options = self.options.iter();
        options
            .filter(|option| keys.contains(&&*option.key))
            .collect()
    }

    /// The option that hides `path` or makes it read-only, the most particular first.
    pub(crate) fn option_over(&self, path: &Path) -> Option<&UnitOption> {
        MOUNT_OPTIONS.iter().find_map(|key| {
            let mut options = self.options_among(&[key]).into_iter();
            options.rfind(|option| covers(option, path))
        })
    }

    /// Whether the unit's options take `path` out of keepalived's sight.
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let hides = |option: &UnitOption| match &*option.key {
            "ProtectHome" => option.value != "read-only",
            key => {
                key.starts_with("Inaccessible")
                    || ["TemporaryFileSystem", "PrivateTmp"].contains(&key)
            }
        };
        (self.options.iter()).any(|option| hides(option) && covers(option, path))
    }
}

fn covers(option: &UnitOption, path: &Path) -> bool {
    let is_under = |tops: &[&str]| tops.iter().any(|top| path.starts_with(top));
    match (&*option.key, &*option.value) {
        ("ProtectHome", _) => is_under(&["/home", "/root", "/run/user"]),
        ("PrivateTmp", _) => is_under(&["/tmp", "/var/tmp"]),
        ("PrivateDevices", _) => is_under(&["/dev"]),
        ("ProtectControlGroups", _) => is_under(&["/sys/fs/cgroup"]),
        ("ProtectKernelTunables", _) => is_under(&["/proc/sys", "/sys"]),
        ("ProtectSystem", "strict") => !is_under(&["/dev", "/proc", "/sys"]),
        ("ProtectSystem", "full") => is_under(&["/usr", "/boot", "/efi", "/etc"]),
        ("ProtectSystem", _) => is_under(&["/usr", "/boot", "/efi"]),
        (_, list) => list.split_whitespace().any(|item| {
            let item = item.trim_start_matches(['-', '+', '"']);
            let top = item.split([':', '"']).next();
            top.is_some_and(|top| top.starts_with('/') && path.starts_with(top))
        }),
    }
}

pub(crate) fn observe(node: &Node) -> SandboxFacts {
    let mut observed = SandboxFacts::default();
    if !node.is_live() {
        return observed;
    }
    let runner = (node.installation.daemon.as_ref()).map(|daemon| daemon.runner());
    observed.is_container = runner.is_some_and(is_container);
    let cgroup = runner.and_then(own_cgroup);
    if !observed.is_container {
        let service = cgroup.as_ref().and_then(|cgroup| cgroup.rsplit('/').next());
        let service = service.filter(|name| name.ends_with(".service"));
        observed.unit = service.unwrap_or("keepalived.service").to_owned();
        observed.options = unit_options(&node.inventory, &observed.unit);
    }
    let Some(runner) = runner else {
        let forbids_privileges = !observed.options_among(&["NoNewPrivileges"]).is_empty();
        observed.limits.no_new_privileges = forbids_privileges;
        return observed;
    };
    // The replay joins the control group only for its filters, since it shares its limits there.
    let is_filtered = !observed.options_among(&CGROUP_FILTERS).is_empty();
    observed.limits = limits(runner, !node.installation.root.is_host());
    if is_filtered && let Some(cgroup) = cgroup {
        let directories = CGROUP_ROOTS.map(|root| PathBuf::from(format!("{root}{cgroup}")));
        observed.limits.cgroup = directories.into_iter().find(|directory| directory.is_dir());
    }
    observed.has_seccomp = has_more(runner, "Seccomp");
    observed
}

pub(crate) fn is_container(runner: &Process) -> bool {
    runner.has_own("/") || foreign_namespace(runner, "pid").is_some()
}

fn limits(runner: &Process, has_own_files: bool) -> Sandbox {
    let bounding = |file: &Path| status_number(file, "CapBnd", 16);
    let own = bounding(Path::new("/proc/self/status")).unwrap_or_default();
    let namespaces = NAMESPACES.iter();
    Sandbox {
        namespaces: (namespaces.filter_map(|kind| foreign_namespace(runner, kind))).collect(),
        root: has_own_files.then(|| runner.entry("root")),
        withheld: own & !bounding(&runner.entry("status")).unwrap_or(own),
        no_new_privileges: has_more(runner, "NoNewPrivs"),
        cgroup: None,
        apparmor: enforced_profile(&runner.entry(""))
            .filter(|profile| Some(profile) != enforced_profile(Path::new("/proc/self")).as_ref()),
        selinux: None,
    }
}

/// Whether a field of a process's status is above that of this program.
fn has_more(process: &Process, field: &str) -> bool {
    let own = status_number(Path::new("/proc/self/status"), field, 10);
    status_number(&process.entry("status"), field, 10) > own
}

fn enforced_profile(process: &Path) -> Option<String> {
    let read = |name| fs::read_to_string(process.join(name)).ok();
    let label = read("attr/apparmor/current").or_else(|| read("attr/current"))?;
    let (profile, mode) = label.trim_end_matches(['\0', '\n']).rsplit_once(' ')?;
    matches!(mode, "(enforce)" | "(kill)").then(|| profile.to_owned())
}

/// The path of a process's control group, unless this program is in it too.
fn own_cgroup(process: &Process) -> Option<String> {
    let read = |file: &Path| {
        let table = fs::read_to_string(file).ok()?;
        let split_at = |mark| table.lines().find_map(|line| line.split_once(mark));
        let (_, path) = split_at(":name=systemd:").or_else(|| split_at("0::"))?;
        Some(path.to_owned())
    };
    let cgroup = read(&process.entry("cgroup"))?;
    (Some(&cgroup) != read(Path::new("/proc/self/cgroup")).as_ref()).then_some(cgroup)
}

/// An empty value resets a list, and `no` undoes a switch.
fn unit_options(inventory: &Inventory, name: &str) -> Vec<UnitOption> {
    let Some(unit) = inventory.unit(name) else {
        return Vec::new();
    };
    let mut options: Vec<UnitOption> = Vec::new();
    for directive in &unit.directives {
        let (key, value): (&str, &str) = (&directive.key, &directive.value);
        if directive.section != Section::Service {
            continue;
        }
        if ["", "no", "false", "off", "0"].contains(&value) {
            options.retain(|option| option.key != key);
            continue;
        }
        let place = inventory.sources.locate(&directive.key);
        let place = place.map(|span| span.line.into());
        let (key, value) = (key.to_owned(), value.to_owned());
        options.push(UnitOption { key, value, place });
    }
    options
}

/// The file of a process's namespace, if this program is not in it.
pub(crate) fn foreign_namespace(process: &Process, kind: &str) -> Option<PathBuf> {
    (!process.shares_namespace(kind)?).then(|| process.entry("ns").join(kind))
}

/// A number in a process's `status` file.
pub(crate) fn status_number(file: &Path, field: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(&status_field(file, field)?, radix).ok()
}
