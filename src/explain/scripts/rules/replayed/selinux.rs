//! The words and the fix for a check that SELinux confines.

use std::path::Path;

use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes::{reload, set_value};
use crate::explain::scripts::observe::checks::Check;
use crate::explain::scripts::observe::selinux::{
    Access, BOOLEAN, Policy, Refused, UNCONFINED_DIRECTORY, USUAL_DOMAIN,
};
use crate::explain::scripts::rules::file_access::install;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::command::is_apicheck;

/// To free a shell, curl or the like from confinement would serve any intruder.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// Why the check is taken to be confined.
pub(crate) fn grounds(policy: &Policy, access: &Access) -> [String; 2] {
    let file = access.file.display();
    let label = match &access.file_type {
        Some(file_type) => format!("{file} is labelled {file_type}, so it stays in that domain"),
        None => format!("{file} is outside {UNCONFINED_DIRECTORY}"),
    };
    [
        format!(
            "SELinux is set to enforce, and confines keepalived to {}",
            policy.domain
        ),
        label,
    ]
}

pub(crate) fn refusal(policy: &Policy, refused: &Refused) -> String {
    let (domain, path) = (&policy.domain, refused.path.display());
    let (permission, file_type) = (refused.permission, &refused.file_type);
    format!("the kernel refuses {domain} `{permission}` on {path}, which is labelled {file_type}")
}

/// The ports and the file that the policy closes to the check.
pub(crate) fn refusals(policy: &Policy, access: &Access) -> Vec<String> {
    let ports = access.closed_ports.iter().map(|port| {
        if access.is_from_kernel() {
            format!(
                "the kernel refuses {} a connection to port {port}",
                policy.domain
            )
        } else {
            format!("the usual policy closes port {port} while the boolean {BOOLEAN} is off")
        }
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
    let advice =
        format!("start it from a file in {UNCONFINED_DIRECTORY}, where it is not confined");
    let (source, arguments) = match (words.as_deref(), script) {
        (Some([_, arguments @ ..]), _) if is_own => (&*access.file, arguments),
        // In `/bin/sh FILE`, the shell's label counts, so the file must be started itself.
        (Some([_, operand, arguments @ ..]), Some(script))
            if script == Path::new(operand) && check.uses.editable_script.is_some() =>
        {
            (script, arguments)
        }
        _ => return format!("put the command in a script, and {advice}").into(),
    };
    let Some((copy, is_there)) = access.unconfined_place(source) else {
        return advice.into();
    };
    let mut fix = Fix::new().say(format!("{advice}:"));
    if !is_there {
        fix = fix.run(install(facts, &check.identity, source, copy));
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
