//! Tests on a booted node. They need root; `make test-vm` runs them on the package.

mod booted;
mod journal;
mod notify;
mod pod;
mod role;
mod sandbox;
mod selinux;

use apicheck_lab::{KEEPALIVED_CONF, Machine, ScriptResult};
use apicheck_support::Report;

const CHECK: &str = "/etc/keepalived/check.sh";

/// Starts keepalived on this command, with a timeout that emulation cannot miss.
#[track_caller]
fn start_with(machine: &Machine, command: &str) -> ScriptResult {
    let config = Machine::config(command).replace("timeout 3", "timeout 20");
    machine.write(KEEPALIVED_CONF, config);
    machine.restart_keepalived()
}

/// Asserts that the fix alone has made keepalived see the check pass, and `explain` content.
#[track_caller]
fn assert_cured(machine: &Machine) {
    machine.wait_for_journal("VRRP_Script(chk) succeeded");
    let report = explain(machine, &["--run"]);
    assert_eq!(
        report.assert_errors(&[]).replay()["passed"],
        true,
        "{report}"
    );
}

/// What `explain` says of the check, without the wait for adverts.
#[track_caller]
fn explain(machine: &Machine, options: &[&str]) -> Report {
    machine.explain(&[&["--listen", "0"], options].concat())
}
