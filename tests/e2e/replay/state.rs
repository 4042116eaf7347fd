//! What the state file adds: whether keepalived really runs the check, and with what result.

use apicheck_lab::{APICHECK, Daemon, Node};
use apicheck_support::{Server, reply};

use super::{SCRIPT, config, explain, failing_under_keepalived, install_script, text};

const STATE: &str = "/run/apicheck/api.state";

fn start(node: &Node, server: &Server, lines: &str) -> Daemon {
    let command = format!(
        "{APICHECK} --url {}/ --timeout 3 --state-file {STATE}",
        server.url
    );
    node.keepalived(&config(&command, lines).replace("timeout 24", "timeout 4"))
}

#[test]
fn a_frozen_keepalived_leaves_the_state_stale() {
    let node = Node::new();
    node.sh("mkdir /run/apicheck");
    let server = node.in_network(|| Server::http(reply(200, "ok")));
    let keepalived = start(&node, &server, "");
    node.wait_for("the state file", || node.path(STATE).exists());
    let report = explain(&node, &[]);
    let context = &report.assert_errors(&[]).json["scripts"][0]["state"]["context"];
    assert_eq!(
        (&context["uid"], &context["parent_name"]),
        (&0.into(), &"keepalived".into())
    );
    assert!(!report.has("check-stale"));

    node.sh(&format!("kill -STOP {}", context["parent_pid"]));
    let report = node.wait_for_some("the state to age", || {
        Some(explain(&node, &[])).filter(|report| report.has("check-stale"))
    });
    assert_eq!(report.find("check-stale").caused_by, Some(0), "{report}");
    report
        .assert_errors(&["keepalived-down"])
        .find("check-stale")
        .says(&["not seem to be run", STATE]);
    text(&node, &[]);
    drop(keepalived);
}

#[test]
fn a_missing_directory_is_not_blamed_on_keepalived() {
    let node = Node::new();
    let server = node.in_network(|| Server::http(reply(200, "ok")));
    node.add_user("probe", 900, &[]);
    let _keepalived = start(&node, &server, "user probe");
    let report = node.wait_for_some("the state to be missed", || {
        Some(explain(&node, &[])).filter(|report| report.has("check-stale"))
    });
    report
        .assert_errors(&[])
        .find("check-stale")
        .says(&["/run cannot be written by user `probe`"]);
}

#[test]
fn a_passing_replay_does_not_hide_that_the_state_file_shows_failures() {
    let node = Node::new();
    let server = node.in_network(|| Server::http(reply(200, "ok")));
    // The replay runs our own executable, and so misses what this impostor adds.
    let impostor = format!("#!/bin/sh\nexec {APICHECK} \"$@\" --url http://127.0.0.1:1/\n");
    node.install("/opt/apicheck", 0o755, impostor);
    let options = format!("--url {}/ --timeout 20 --state-file {STATE}", server.url);
    let _keepalived = node.keepalived(&config(&format!("/opt/apicheck {options}"), ""));
    node.wait_for("the state file", || node.path(STATE).exists());
    explain(&node, &[])
        .assert_errors(&["differs-unknown"])
        .find("differs-unknown")
        .says(&["its state file says refused (exit 21)"]);
}

#[test]
fn a_passing_replay_does_not_hide_that_keepalived_logs_a_failure() {
    let node = Node::new();
    let body = "[ \"$(cat /proc/$PPID/comm)\" != keepalived ]";
    let _keepalived = failing_under_keepalived(&node, body, "");
    explain(&node, &["--run"])
        .assert_errors(&["differs-unknown"])
        .find("differs-unknown")
        .says(&["VRRP_Script(chk) failed"]);
}

#[test]
fn a_check_that_has_just_recovered_is_no_mystery() {
    let node = Node::new();
    let _keepalived = failing_under_keepalived(&node, "test -e /run/up", "rise 4");
    node.write("/run/up", "");
    assert!(!explain(&node, &["--run"]).has("differs-unknown"));
}

#[test]
fn a_recovery_that_takes_longer_than_the_wait_is_unproven() {
    let node = Node::new();
    let _keepalived = failing_under_keepalived(&node, "test -e /run/up", "rise 900");
    node.write("/run/up", "");
    let report = explain(&node, &["--run"]);
    assert_eq!(
        report.assert_errors(&[]).assert_skipped("pass again").exit,
        66
    );
}

#[test]
fn a_full_disk_is_a_warning_that_names_it() {
    let node = Node::new();
    node.sh("mkdir /run/apicheck; mount -t tmpfs -o size=16k tmpfs /run/apicheck; cat /dev/zero >/run/apicheck/fill || true");
    let server = node.in_network(|| Server::http(reply(200, "ok")));
    let _keepalived = start(&node, &server, "");
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
    let texts = ["the file system /run/apicheck, which is full"];
    explain(&node, &[])
        .assert_errors(&[])
        .find("check-stale")
        .says(&texts);
}

#[test]
fn a_check_that_often_fails_under_keepalived_is_never_sound() {
    let node = Node::new();
    // With `fall 9`, keepalived's verdict never changes. The replay always passes.
    let every_other =
        "grep -q keepalived /proc/$PPID/comm || exit 0; rm /run/odd || ! touch /run/odd";
    install_script(&node, every_other);
    node.write("/run/odd", "");
    let _keepalived = node.keepalived(&config(SCRIPT, "fall 9"));
    node.wait_for("three failures", || {
        let log = node.syslog();
        log.iter()
            .filter(|line| line.contains("now returning 1"))
            .count()
            > 3
    });
    for options in [&[][..], &["--run"]] {
        let report = explain(&node, options);
        report
            .assert_errors(&["check-flaky"])
            .find("check-flaky")
            .says(&["often fails"]);
    }
}
