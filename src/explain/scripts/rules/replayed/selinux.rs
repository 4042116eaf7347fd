//! The words and the fix for a check that SELinux confines.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::is_system_program;
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes::{reload, set_value};
use crate::explain::scripts::observe::checks::Check;
use crate::explain::scripts::observe::selinux::{
    Access, BOOLEAN, KnownFrom, Policy, Refused, UNCONFINED_DIRECTORY,
};
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::command::{Command, is_apicheck};
use crate::node::root::Root;

/// Why the check is taken to be confined.
pub(crate) fn grounds(policy: &Policy, access: &Access) -> [String; 2] {
    let domain = &policy.domain;
    let enforcement = match policy.known_from {
        KnownFrom::Daemon => format!("SELinux is enforcing, and keepalived runs as {domain}"),
        KnownFrom::Kernel => {
            format!("SELinux is enforcing, and systemd starts keepalived as {domain}")
        }
        KnownFrom::ConfigFile => {
            format!("/etc/selinux/config says enforcing, and systemd starts keepalived as {domain}")
        }
    };
    let file = access.file.display();
    let label = match &access.file_type {
        Some(file_type) => format!("{file} is labelled {file_type}, so it stays in that domain"),
        None => format!("{file} is outside {UNCONFINED_DIRECTORY}"),
    };
    [enforcement, label]
}

pub(crate) fn refusal(policy: &Policy, refused: &Refused) -> String {
    let Refused {
        path,
        file_type,
        permission,
    } = refused;
    let (domain, path) = (&policy.domain, path.display());
    format!("the kernel refuses {domain} `{permission}` on {path}, which is labelled {file_type}")
}

/// Makes the check run unconfined. With `only_ports`, the boolean is offered too.
pub(crate) fn unconfine(facts: &Facts, check: &Check, access: &Access, only_ports: bool) -> Fix {
    let fix = relocate(&facts.root, check, access).then(reload(facts));
    let has_boolean = (facts.scripts.selinux.as_ref())
        .is_some_and(|policy| policy.connects_anywhere.is_some() || !access.is_from_kernel());
    if !only_ports || !has_boolean {
        return fix;
    }
    let command = format!("setsebool -P {BOOLEAN} on");
    fix.or("let every script connect to every port:")
        .run(command)
}

fn relocate(root: &Root, check: &Check, access: &Access) -> Fix {
    let words = check.words();
    if is_apicheck(&access.file) || !is_system_program(&access.file) {
        if access.file.starts_with(UNCONFINED_DIRECTORY) {
            let restore = format!("restorecon -v {}", shell_path(&access.file));
            return Fix::new()
                .say("give the file its directory's label:")
                .run(restore);
        }
        if let Some(words) = &words {
            return install(
                root,
                check,
                &access.file,
                words.get(1..).unwrap_or_default(),
            );
        }
    }
    // `/bin/sh FILE`: the label that counts is the shell's, so the file must be started itself.
    if let (Some([_, operand, arguments @ ..]), Some(script)) =
        (words.as_deref(), &check.uses.shell_script)
        && Path::new(operand) == script
        && check.uses.has_shebang
    {
        if !script.starts_with(UNCONFINED_DIRECTORY) {
            return install(root, check, script, arguments);
        }
        let file = shell_path(script);
        let fix = Fix::new()
            .say("start the file itself, since the label that counts is the shell's:")
            .run(format!("chmod 755 {file} && restorecon {file}"));
        return point_at(fix, check, script, arguments);
    }
    wrap(check)
}

fn install(root: &Root, check: &Check, file: &Path, arguments: &[String]) -> Fix {
    let copy = Path::new(UNCONFINED_DIRECTORY).join(file.file_name().unwrap_or_default());
    let words = format!("run it from {UNCONFINED_DIRECTORY}, where it is not confined:");
    let mut fix = Fix::new().say(words);
    // The package's own apicheck is not to be overwritten.
    if !is_apicheck(file) || !root.exists(&copy) {
        // A script's mode may guard a secret, and `install` would open it to everyone.
        fix = fix.run(format!("mkdir -p {UNCONFINED_DIRECTORY}"));
        fix = fix.run(format!(
            "cp -pf {} {UNCONFINED_DIRECTORY}/",
            shell_path(file)
        ));
    }
    if (root.metadata(file)).is_ok_and(|file| file.mode() & 0o111 == 0) {
        fix = fix.run(format!("chmod +x {}", shell_path(&copy)));
    }
    let fix = fix.run(format!("restorecon -R {UNCONFINED_DIRECTORY}"));
    point_at(fix, check, &copy, arguments)
}

fn wrap(check: &Check) -> Fix {
    let name = check.script.as_ref().map_or("check", |script| &script.name);
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let wrapper = PathBuf::from(UNCONFINED_DIRECTORY).join(format!("{name}.sh"));
    let line = match &check.command {
        Command::Shell(text) => text.to_string_lossy().into_owned(),
        Command::Exec { argv, .. } => {
            let words = argv.iter().map(|word| shell_word(&word.to_string_lossy()));
            words.collect::<Vec<_>>().join(" ")
        }
    };
    let (file, line) = (shell_path(&wrapper), shell_word(&line));
    let fix = Fix::new()
        .say(format!(
            "put the command in a script in {UNCONFINED_DIRECTORY}, where it is not confined:"
        ))
        .run(format!(
            "mkdir -p {UNCONFINED_DIRECTORY} && printf '%s\\n' '#!/bin/sh' {line} >{file}"
        ))
        .run(format!(
            "chmod 755 {file} && restorecon -R {UNCONFINED_DIRECTORY}"
        ));
    point_at(fix, check, &wrapper, &[])
}

/// Goes on to change the `script` line.
fn point_at(fix: Fix, check: &Check, file: &Path, arguments: &[String]) -> Fix {
    let words = arguments.iter().map(|argument| shell_word(argument));
    let words: Vec<_> = [shell_path(file)].into_iter().chain(words).collect();
    let operand = format!("\"{}\"", words.join(" "));
    match &check.script {
        Some(script) => fix.then(set_value(script.command_line(), "script", &operand)),
        None => fix
            .say("in the vrrp_script block:")
            .text(format!("script {operand}")),
    }
}
