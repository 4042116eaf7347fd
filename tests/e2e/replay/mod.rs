//! Replay beside real keepalived, as other users and in other namespaces.

mod container;
mod differences;
mod probe;
mod safety;
mod selinux;
mod state;

use std::os::unix::process::CommandExt;
use std::process::Command;

use apicheck_lab::{APICHECK, Daemon, Node, Output, VIP};
use serde_json::Value;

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

fn explain(node: &Node, arguments: &[&str]) -> Explained {
    Explained::read(node.run(&mut login(&[&["--json"], arguments].concat())))
}

/// The same for a user other than root.
fn explain_as(node: &Node, id: u32, arguments: &[&str]) -> Explained {
    let mut command = login(&[&["--json"], arguments].concat());
    Explained::read(node.run(command.uid(id).gid(id)))
}

fn text(node: &Node, arguments: &[&str]) -> Output {
    let output = node.run(&mut login(arguments));
    println!("{output}");
    output
}

/// A report in JSON.
struct Explained {
    json: Value,
    output: Output,
}

impl Explained {
    fn read(output: Output) -> Self {
        let json = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output}"));
        Self { json, output }
    }

    /// Asserts that these are the only errors, and that the exit code says so.
    #[track_caller]
    fn errors(&self, ids: &[&str]) -> &Self {
        let errors = self.findings().filter(|it| it["severity"] == "error");
        let found: Vec<_> = errors.map(|it| it["id"].as_str().unwrap()).collect();
        assert_eq!(found, ids, "{}", self.output);
        assert_eq!(self.output.code == 65, !ids.is_empty(), "{}", self.output);
        self
    }

    /// Asserts that there is such a finding, and that it holds each of these texts.
    #[track_caller]
    fn finding(&self, id: &str, texts: &[&str]) -> &Value {
        let found = self.findings().find(|it| it["id"] == id);
        let found = found.unwrap_or_else(|| panic!("no {id} in {}", self.output));
        for text in texts {
            assert!(found.to_string().contains(text), "no {text} in {found:#}");
        }
        found
    }

    fn has(&self, id: &str) -> bool {
        self.findings().any(|it| it["id"] == id)
    }

    #[track_caller]
    fn skipped(&self, text: &str) {
        let skipped = self.json["skipped"].to_string();
        assert!(skipped.contains(text), "no {text} in {skipped}");
    }

    fn replay(&self) -> &Value {
        &self.json["scripts"][0]["replay"]
    }

    fn findings(&self) -> impl Iterator<Item = &Value> {
        self.json["findings"].as_array().unwrap().iter()
    }
}
