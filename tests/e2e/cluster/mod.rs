//! The check against a real control plane, under real keepalived.

mod failover;
mod identity;
mod isolation;
mod logging;
mod network;
mod notify;
pub mod pod;
mod servers;

use std::os::unix::process::CommandExt;
use std::process::Command;

use apicheck_lab::{APICHECK, Node, Output};
use apicheck_support::documented;

const NOBODY: u32 = 65534;

/// The check with no environment, as root.
fn hasty_check(arguments: &[&str]) -> Command {
    let mut command = Command::new(APICHECK);
    command.env_clear().args(arguments);
    command
}

/// [`hasty_check`] with a deadline that a busy machine cannot miss.
fn check(arguments: &[&str]) -> Command {
    hasty_check(&[arguments, &["--timeout", "50s"]].concat())
}

fn as_nobody(mut command: Command) -> Command {
    command.uid(NOBODY).gid(NOBODY);
    command
}

#[track_caller]
fn assert_passes(node: &Node, mut command: Command) {
    let output = node.run(&mut command);
    assert_eq!(output.code, 0, "{output}");
    assert_eq!(output.stdout.lines().count(), 1, "{output}");
    assert_eq!(output.stderr, "", "{output}");
}

/// Asserts the exit code, and that one line with all the evidence went to stderr and to syslog.
#[track_caller]
fn assert_fails(node: &Node, mut command: Command, reason: &str, evidence: &[&str]) {
    assert_reported(node, &node.run(&mut command), reason, evidence);
}

/// [`assert_fails`] for a short deadline, which a starved check may meet in an earlier phase, or
/// for a fault that takes a moment to show. A pass fails the test only in the end.
#[track_caller]
fn assert_comes_to_fail(node: &Node, mut command: Command, reason: &str, evidence: &[&str]) {
    let output = node.wait_for_some(reason, || {
        Some(node.run(&mut command)).filter(|output| output.code == exit_code(reason))
    });
    assert_reported(node, &output, reason, evidence);
}

#[track_caller]
fn assert_reported(node: &Node, output: &Output, reason: &str, evidence: &[&str]) {
    assert_eq!(output.code, exit_code(reason), "{output}");
    let [line] = output.stderr.lines().collect::<Vec<_>>()[..] else {
        panic!("not one line on stderr:\n{output}");
    };
    println!("{line}");
    assert!(line.starts_with(&verdict(reason)), "{output}");
    for text in evidence {
        assert!(line.contains(text), "no `{text}` in\n{output}");
    }
    assert!(node.wait_for_syslog(line).contains(">apicheck["));
}

/// How the log line for this reason starts.
fn verdict(reason: &str) -> String {
    format!("FAIL reason={reason} exit={} ", exit_code(reason))
}

fn exit_code(reason: &str) -> i32 {
    let entry = documented::reasons()
        .into_iter()
        .find(|entry| entry.id == reason);
    entry.expect("a reason of the binary's").code.into()
}
