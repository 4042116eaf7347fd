//! What the check writes: log lines, metrics and JSON.

use std::collections::BTreeSet;

use apicheck_support::{Authority, Clients, Run, Sandbox, Server, binary, reply};

use crate::{add_members, assert_kept};

/// Checks a server that answers with this status, and whose certificate is about to expire.
pub fn arguments(sandbox: &Sandbox, status: u16) -> Vec<String> {
    let ca = Authority::new("kubernetes");
    let body = "[+]ping ok\n[-]etcd failed: reason withheld\nreadyz check failed\n";
    let pair = ca.issue("kube-apiserver", &["kubernetes"], -1..5);
    let server = Server::https(&pair, Clients::Any, reply(status, body));
    let client = ca.issue("probe", &["probe"], -1..90);
    vec![
        format!("--url={}", server.url),
        format!("--ca={}", sandbox.file("ca.crt", ca.pem())),
        format!(
            "--cert={}",
            sandbox.file("probe.pem", client.certificate + &client.key)
        ),
    ]
}

pub fn sandbox() -> Sandbox {
    Sandbox::new(binary().to_str().unwrap())
}

fn check(sandbox: &Sandbox, status: u16, more: &[&str]) -> Run {
    let mut command = sandbox.command(more);
    sandbox
        .start(command.args(arguments(sandbox, status)))
        .finish()
}

/// Adds each key of a logfmt line, after its level.
fn add_keys(seen: &mut BTreeSet<String>, line: &str) {
    let (level, fields) = line.split_once(' ').unwrap();
    for unquoted in fields.replace("\\\"", "").split('"').step_by(2) {
        for (key, _) in unquoted
            .split(' ')
            .filter_map(|field| field.split_once('='))
        {
            seen.insert(format!("{level} {key}"));
        }
    }
}

#[test]
fn every_key_of_the_log_is_written() {
    let sandbox = sandbox();
    let state = ["--state-file", &sandbox.path("api.state")];
    let mut runs = vec![
        check(&sandbox, 500, &["--state-file", &sandbox.fifo("fifo")]),
        check(&sandbox, 500, &["--tolerate", "etcd-unavailable"]),
    ];
    // One check's failure, its reminder and its recovery.
    let sound = arguments(&sandbox, 200);
    let run = || sandbox.start(sandbox.command(&state).args(&sound)).finish();
    let ca = sandbox.read("ca.crt");
    sandbox.file("ca.crt", Authority::new("stranger").pem());
    runs.push(run());
    let mut saved: serde_json::Value = sandbox.read("api.state").parse().unwrap();
    saved["logged"] = 1.into();
    saved["warned"] = 1.into();
    sandbox.file("api.state", saved.to_string());
    runs.push(run());
    sandbox.file("ca.crt", ca);
    runs.push(run());
    runs.push(check(
        &sandbox,
        200,
        &["--state-file", &sandbox.path("new.state")],
    ));

    let mut seen = BTreeSet::new();
    for run in &runs {
        let logged = run
            .syslog
            .iter()
            .map(|line| line.split_once("]: ").unwrap().1);
        for line in logged.chain(run.stdout.lines()) {
            add_keys(&mut seen, line);
        }
    }
    assert_kept("log-keys", &seen);
}

#[test]
fn every_metric_is_written_with_its_labels() {
    let sandbox = sandbox();
    check(
        &sandbox,
        200,
        &["--metrics-file", &sandbox.path("api.prom")],
    );
    let mut seen = BTreeSet::new();
    for line in sandbox.read("api.prom").lines() {
        if let Some((name, labels)) = line.split_once('{') {
            for label in labels.split("\",") {
                seen.insert(format!("{name} {}", label.split('=').next().unwrap()));
            }
        }
    }
    assert_kept("metrics", &seen);
}

#[test]
fn every_member_of_the_verdict_and_the_state_file_is_written() {
    let sandbox = sandbox();
    let run = check(
        &sandbox,
        500,
        &["--json", "--state-file", &sandbox.path("api.state")],
    );
    let mut seen = BTreeSet::new();
    add_members(&mut seen, "verdict", &run.stdout.parse().unwrap());
    add_members(
        &mut seen,
        "state",
        &sandbox.read("api.state").parse().unwrap(),
    );
    assert_kept("check-members", &seen);
}
