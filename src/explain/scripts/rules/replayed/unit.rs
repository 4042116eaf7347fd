//! Which option of keepalived's unit does what, and how it is undone.

use std::path::Path;

use crate::explain::findings::Fix;
use crate::explain::model::sandbox::{SandboxFacts, UnitOption};
use crate::format::text::shell_word;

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
/// The options that take a list or a mode, and so are undone by an empty value.
const LISTS: [&str; 15] = [
    "InaccessiblePaths",
    "InaccessibleDirectories",
    "TemporaryFileSystem",
    "ReadOnlyPaths",
    "ReadOnlyDirectories",
    "NoExecPaths",
    "IPAddressDeny",
    "RestrictNetworkInterfaces",
    "IPEgressFilterPath",
    "IPIngressFilterPath",
    "RestrictAddressFamilies",
    "SystemCallFilter",
    "SystemCallArchitectures",
    "AppArmorProfile",
    "RestrictFileSystems",
];

/// The option that hides `path` or makes it read-only, the most particular first.
pub(crate) fn option_over<'a>(sandbox: &'a SandboxFacts, path: &Path) -> Option<&'a UnitOption> {
    MOUNT_OPTIONS.iter().find_map(|key| {
        let mut options = sandbox.options_among(&[key]).into_iter();
        options.rfind(|option| covers(option, path))
    })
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
            let top = item
                .trim_start_matches(['-', '+', '"'])
                .split([':', '"'])
                .next();
            top.is_some_and(|top| top.starts_with('/') && path.starts_with(top))
        }),
    }
}

/// `ProtectHome=yes at /etc/systemd/system/keepalived.service:12`.
pub(crate) fn located(option: &UnitOption) -> String {
    let mut text = format!("{}={}", option.key, option.value);
    if let Some(place) = &option.place {
        text += &format!(" at {}", place.line);
    }
    text
}

/// The line that undoes an option.
pub(crate) fn undone(option: &UnitOption) -> String {
    let value = match &*option.key {
        "ProtectProc" => "default",
        "ProcSubset" => "all",
        key if LISTS.contains(&key) => "",
        _ => "no",
    };
    format!("{}={value}", option.key)
}

/// Adds lines to the unit through a drop-in, which outlasts an upgrade of the package.
pub(crate) fn amend(sandbox: &SandboxFacts, lines: &[String]) -> Fix {
    let unit = shell_word(&sandbox.unit);
    let directory = shell_word(&format!("/etc/systemd/system/{}.d", sandbox.unit));
    let lines: Vec<_> = lines.iter().map(|line| shell_word(line)).collect();
    let lines = lines.join(" ");
    Fix::new()
        .say("change the unit. The restart takes the VIP from this node for a moment:")
        .run(format!("mkdir -p {directory}"))
        .run(format!(
            "printf '%s\\n' '[Service]' {lines} >>{directory}/zz-check.conf"
        ))
        .run(format!(
            "systemctl daemon-reload && systemctl restart {unit}"
        ))
}
