//! Replay beside real keepalived, as other users and in other namespaces.

mod container;
mod differences;
mod hooks;
mod isolation;
mod limits;
mod probe;
mod rights;
mod safety;
mod selinux;
mod state;

use std::os::unix::process::CommandExt;
use std::process::Command;

use apicheck_lab::{APICHECK, Daemon, KEEPALIVED_CONF, Node, Output, VIP};
use apicheck_support::Report;

const SCRIPT: &str = "/etc/keepalived/check.sh";
const LOGIN_PATH: &str = "/opt/a:/opt/tools:/opt/b:/usr/sbin:/usr/bin:/sbin:/bin";

/// A config whose one script, `chk`, has this command and these further lines.
fn config(command: &str, lines: &str) -> String {
    format!(
        "vrrp_script chk {{
            script \"{command}\"
            interval 1
            timeout 24
            weight -20
            {lines}
        }}
        vrrp_instance api {{
            interface eth0
            virtual_router_id 51
            priority 101
            virtual_ipaddress {{
                {VIP}/24
            }}
            track_script {{
                chk
            }}
        }}\n"
    )
}

fn install_script(node: &Node, body: &str) {
    node.install(SCRIPT, 0o755, format!("#!/bin/sh\n{body}\n"));
}

/// Starts keepalived on a script, and waits until keepalived itself has seen it fail.
fn failing_under_keepalived(node: &Node, body: &str, lines: &str) -> Daemon {
    install_script(node, body);
    let keepalived = node.keepalived(&config(SCRIPT, lines));
    node.wait_for_syslog("VRRP_Script(chk) failed");
    keepalived
}

/// `apicheck explain` as typed in root's login shell.
fn login(arguments: &[&str]) -> Command {
    let mut command = Command::new(APICHECK);
    command.arg("explain").args(arguments).current_dir("/opt");
    command.env_clear().envs([
        ("PATH", LOGIN_PATH),
        ("HOME", "/opt/home"),
        ("LANG", "C.UTF-8"),
        ("TERM", "xterm"),
        ("CLOUD_TOKEN", "hunter2"),
    ]);
    command
}

fn explain(node: &Node, arguments: &[&str]) -> Report {
    // For a command, nothing is listened for anyway.
    let mut options = vec!["--json"];
    if !arguments.contains(&"--") {
        options.extend(["--listen", "0"]);
    }
    node.run(&mut login(&[&options, arguments].concat()))
        .report()
}

/// The same for a config that no keepalived runs yet.
fn candidate(node: &Node, arguments: &[&str]) -> Report {
    explain(node, &[&["--config", KEEPALIVED_CONF], arguments].concat())
}

/// The same for a user other than root.
fn explain_as(node: &Node, id: u32, arguments: &[&str]) -> Report {
    let mut command = login(&[&["--json"], arguments].concat());
    node.run(command.uid(id).gid(id)).report()
}

fn text(node: &Node, arguments: &[&str]) -> Output {
    let output = node.run(&mut login(arguments));
    println!("{output}");
    output
}
