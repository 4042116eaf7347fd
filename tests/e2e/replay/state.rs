//! What the state file adds: whether keepalived really runs the check, and with what result.

use apicheck_lab::{APICHECK, Daemon, Node};
use apicheck_support::Basis;
use apicheck_support::{Authority, Clients, Server, reply};

use super::{config, explain, text};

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
    report
        .assert_errors(&["check-stale"])
        .find("check-stale")
        .says(&["not running chk", STATE]);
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
        .says(&["/run cannot be written by probe"]);
}

#[test]
fn a_passing_replay_does_not_hide_that_the_real_runs_fail() {
    let node = Node::new();
    node.sh("mkdir /run/apicheck");
    // The replay is the run that has `--json`, which asks for each check of an https server.
    let pair = Authority::new("ca").server();
    let server = node.in_network(|| {
        Server::https(&pair, Clients::Any, |request, stream| {
            reply(
                if request.head.contains("verbose") {
                    200
                } else {
                    429
                },
                "",
            )(request, stream);
        })
    });
    let command = format!(
        "{APICHECK} --insecure --url {} --timeout 20 --state-file {STATE}",
        server.url
    );
    let _keepalived = node.keepalived(&config(&command, ""));
    node.wait_for("the state file", || node.path(STATE).exists());
    let report = explain(&node, &[]);
    let found = report
        .assert_errors(&["check-flaky"])
        .find("check-flaky")
        .says(&["overloaded (exit 45)"]);
    assert_eq!(found.basis, Basis::Inferred);
}
