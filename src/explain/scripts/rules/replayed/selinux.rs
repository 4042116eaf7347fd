//! The words and the fix for a check that SELinux confines.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes::{reload, set_value};
use crate::explain::scripts::observe::checks::Check;
use crate::explain::scripts::observe::selinux::{
    Access, BOOLEAN, KnownFrom, Policy, Refused, UNCONFINED_DIRECTORY, USUAL_DOMAIN,
};
use crate::explain::scripts::rules::file_access::install;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::command::{Command, is_apicheck};

/// To free a shell, curl or the like from confinement would serve any intruder.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Why the check is taken to be confined.
pub(crate) fn grounds(policy: &Policy, access: &Access) -> [String; 2] {
    let start = match policy.known_from {
        KnownFrom::Daemon => "SELinux is enforcing, and keepalived runs",
        KnownFrom::Kernel => "SELinux is enforcing, and systemd starts keepalived",
        KnownFrom::ConfigFile => {
            "/etc/selinux/config says enforcing, and systemd starts keepalived"
        }
    };
    let file = access.file.display();
    let label = match &access.file_type {
        Some(file_type) => format!("{file} is labelled {file_type}, so it stays in that domain"),
        None => format!("{file} is outside {UNCONFINED_DIRECTORY}"),
    };
    [format!("{start} as {}", policy.domain), label]
}

pub(crate) fn refusal(policy: &Policy, refused: &Refused) -> String {
    let (domain, path) = (&policy.domain, refused.path.display());
    let (permission, file_type) = (refused.permission, &refused.file_type);
    format!("the kernel refuses {domain} `{permission}` on {path}, which is labelled {file_type}")
}

/// The ports and the file that the policy closes to the check.
pub(crate) fn refusals(policy: &Policy, access: &Access) -> Vec<String> {
    let ports = access
        .closed_ports
        .iter()
        .map(|port| match policy.connects_anywhere {
            _ if access.is_from_kernel() => format!(
                "the kernel refuses {} a connection to port {port}",
                policy.domain
            ),
            Some(_) => format!("port {port} is closed while the boolean {BOOLEAN} is off"),
            None => format!("port {port} is closed if the boolean {BOOLEAN} is off, its default"),
        });
    let file = access.closed_file.as_ref();
    ports
        .chain(file.map(|refused| refusal(policy, refused)))
        .collect()
}

/// Opens `ports`, if they are all that the check lacks. The other way is to run it unconfined.
pub(crate) fn permit(facts: &Facts, check: &Check, access: &Access, ports: &[u16]) -> Fix {
    let unconfined = unconfine(facts, check, access).then(reload(facts));
    let policy = facts.scripts.selinux.as_ref();
    if ports.is_empty() || policy.is_none_or(|policy| policy.domain != USUAL_DOMAIN) {
        return unconfined;
    }
    let labels = ports
        .iter()
        .map(|port| format!("semanage port -a -t http_port_t -p tcp {port}"));
    let fix = Fix::new().say("give the port a label that keepalived may connect to:");
    let fix = labels.fold(fix, Fix::run);
    fix.or("if the check needs more than the port:")
        .then(unconfined)
}

fn unconfine(facts: &Facts, check: &Check, access: &Access) -> Fix {
    let is_system = SYSTEM_DIRECTORIES
        .iter()
        .any(|top| access.file.starts_with(top));
    let is_own = is_apicheck(&access.file) || !is_system;
    if is_own && access.file.starts_with(UNCONFINED_DIRECTORY) {
        let restore = format!("restorecon -v {}", shell_path(&access.file));
        return Fix::new()
            .say("give the file its directory's label:")
            .run(restore);
    }
    let (words, script) = (check.words(), check.uses.shell_script.as_deref());
    let (source, arguments) = match words.as_deref() {
        Some([_, arguments @ ..]) if is_own => (Some(&*access.file), arguments),
        // In `/bin/sh FILE`, the shell's label counts, so the file must be started itself.
        Some([_, operand, arguments @ ..])
            if script == Some(Path::new(operand)) && check.uses.editable_script.is_some() =>
        {
            (script, arguments)
        }
        _ => (None, &[][..]),
    };
    let advice =
        format!("start it from a file in {UNCONFINED_DIRECTORY}, where it is not confined");
    let Some((copy, is_there)) = access.unconfined_place(source) else {
        return advice.into();
    };
    let (who, mut fix) = (&check.identity, Fix::new().say(format!("{advice}:")));
    match source {
        Some(_) if is_there => {}
        Some(source) => fix = fix.run(install(facts, who, source, copy)),
        None => {
            let line = match &check.command {
                Command::Exec { argv, .. } => Command::shell_words(argv),
                Command::Shell(text) => text.to_string_lossy().into_owned(),
            };
            let install = install(facts, who, Path::new("/dev/stdin"), copy);
            fix = fix.run(format!(
                "printf '%s\\n' '#!/bin/sh' {} | {install}",
                shell_word(&line)
            ));
        }
    }
    let fix = fix.run(format!("restorecon -R {UNCONFINED_DIRECTORY}"));
    let words = arguments.iter().map(|argument| shell_word(argument));
    let words: Vec<_> = [shell_path(copy)].into_iter().chain(words).collect();
    let operand = format!("\"{}\"", words.join(" "));
    match &check.script {
        Some(script) => fix.then(set_value(script.command_line(), "script", &operand)),
        None => fix
            .say("write this in the vrrp_script block:")
            .text(format!("script {operand}")),
    }
}
