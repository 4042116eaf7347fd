//! `-- COMMAND`, replayed as whoever runs the tests.

use std::process::Command;

use apicheck_support::{APICHECK, Authority, Clients, Output, Sandbox, Server, reply};
use insta::assert_snapshot;

use super::{explain, node_with};

/// Replays with an empty config, so that no keepalived on this machine is taken for the subject.
pub fn replay(sandbox: &Sandbox, options: &[&str], command: &[&str]) -> Command {
    let user = Output::of(Command::new("id").arg("-un")).stdout;
    let mut replay = explain(&[
        "--config",
        &sandbox.file("empty.conf", ""),
        "--user",
        user.trim(),
    ]);
    if !options.contains(&"--keepalived-version") {
        replay.args(["--keepalived-version", "2.2.7"]);
    }
    replay.args(options).arg("--").args(command);
    replay
}

pub fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_apicheck"))
}

/// Compares what does not depend on the user, the port or the clock.
fn snapshot(name: &str, output: &Output) {
    let filters = vec![
        // Where prose is wrapped depends on them all.
        (r"\n {2,}([^ >=|-])", " $1"),
        (r"on \S+, at \S+Z", "on [host], at [time]"),
        (r"\d+(\.\d)?ms", "[time]"),
        (r"\(\d+ runs\)", "([some] runs)"),
        (r"10s as user \S+,", "10s as user [user],"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
        (r"\d{4}-\d\d-\d\d", "[date]"),
        (
            r"skipped: replay without your supplementary groups.*\n\n",
            "",
        ),
    ];
    insta::with_settings!({ filters => filters }, { assert_snapshot!(name, output.stdout) });
}

#[test]
fn the_one_variable_that_matters_is_found_among_many() {
    let script = r#"test -n "$KUBECONFIG" && echo success! || { echo no config >&2; exit 1; }"#;
    let sandbox = sandbox();
    let mut command = replay(&sandbox, &[], &["/bin/sh", "-c", script]);
    command.envs((0..60).map(|index| (format!("OTHER_{index}"), "x")));
    let output = Output::of(command.env("KUBECONFIG", "/home/op/config"));
    assert_eq!(output.code, 65);
    assert!(output.stderr.contains("run at most 47 more times"));
    snapshot("differs_env", &output);
}

#[test]
fn each_kind_of_difference_has_its_finding() {
    let sandbox = sandbox();
    sandbox.file("settings", "");
    for (script, id) in [
        (". ./settings", "differs-cwd"),
        ("test -t 0", "differs-tty"),
        ("test $(umask) != 0177", "differs-umask"),
    ] {
        let mut command = replay(&sandbox, &["--json"], &["/bin/sh", "-c", script]);
        assert_eq!(
            Output::of(command.current_dir(sandbox.path("")))
                .report()
                .ids(),
            [id]
        );
    }
}

#[test]
fn a_script_that_alternates_is_flaky_and_blames_no_difference() {
    let sandbox = sandbox();
    let flag = sandbox.path("flag");
    let script = format!("rm {flag} || {{ touch {flag}; exit 1; }}");
    let output = Output::of(&mut replay(
        &sandbox,
        &["--json"],
        &["/bin/sh", "-c", &script],
    ));
    assert_eq!(output.report().ids(), ["check-flaky"]);
}

#[test]
fn a_script_that_never_ends_is_stopped() {
    let sandbox = sandbox();
    let output = Output::of(&mut replay(
        &sandbox,
        &["--json", "--timeout", "0.2"],
        &["/usr/bin/yes"],
    ));
    assert_eq!(
        (output.code, output.report().ids()),
        (65, vec!["script-timeout"])
    );
}

#[test]
fn a_missing_program_is_named() {
    for program in ["/absent/check.sh", "absent-program"] {
        let output = Output::of(&mut replay(&sandbox(), &["--json"], &[program]));
        assert_eq!(output.says(&[program]).report().ids(), ["script-missing"]);
    }
}

#[test]
fn a_file_that_cannot_be_started_is_explained_once() {
    let bundle = node_with("");
    bundle.install("/crlf.sh", 0o755, "#!/bin/sh\r\nexit 0\r\n");
    let output = Output::of(&mut replay(
        &sandbox(),
        &["--json"],
        &[bundle.path("/crlf.sh").to_str().unwrap()],
    ));
    assert_eq!(
        output
            .says(&["carriage return", "counts that as success"])
            .report()
            .ids(),
        ["script-exec-fails"]
    );
}

#[test]
fn a_quoted_line_is_split_or_given_to_a_shell_as_the_version_does() {
    let sandbox = sandbox();
    let line = ["/bin/echo 'a  b' && echo c"];
    let new = Output::of(&mut replay(&sandbox, &["--json"], &line));
    assert_eq!(
        new.json()["scripts"][0]["replay"]["output"],
        "a  b && echo c"
    );
    assert_eq!(new.report().ids(), ["script-shell-syntax"]);
    let old = Output::of(&mut replay(
        &sandbox,
        &["--json", "--keepalived-version", "1.3.5"],
        &line,
    ));
    assert_eq!(old.json()["scripts"][0]["replay"]["output"], "a  b\nc");
    assert_eq!(old.code, 0);
}

#[test]
fn a_command_that_passes_for_the_wrong_reason_is_not_called_sound_without_a_word() {
    let output = Output::of(&mut replay(
        &sandbox(),
        &["--json"],
        &["apicheck", "--version"],
    ));
    assert!(
        output.report().ids().contains(&"script-false-healthy"),
        "{output:?}"
    );
}

#[test]
fn apicheck_is_shown_stage_by_stage_and_records_nothing() {
    let (sandbox, ca) = (sandbox(), Authority::new("cluster"));
    let body = "[+]ping ok\n[+]etcd ok\n[+]poststarthook/a ok\n[+]poststarthook/b ok\nreadyz check passed\n";
    let server = Server::https(&ca.server(), Clients::Any, reply(200, body));
    let (ca, socket) = (sandbox.file("ca.crt", ca.pem()), sandbox.path("syslog"));
    let metrics = sandbox.path("check.prom");
    let options = [
        ["--url", &server.url],
        ["--ca", &ca],
        ["--syslog-socket", &socket],
        ["--metrics-file", &metrics],
        ["--timeout", "9"],
    ];
    let command = [&[APICHECK], options.as_flattened()].concat();
    let output = Output::of(&mut replay(&sandbox, &[], &command));
    assert_eq!((output.code, &*output.stderr), (0, ""));
    snapshot("stages", &output);
    assert_eq!(server.requests().len(), 1);
    assert!(!std::path::Path::new(&metrics).exists());
}

#[test]
fn a_script_that_ends_well_when_it_is_stopped_is_not_said_to_count_as_failed() {
    let script = "trap 'exit 0' TERM; sleep 60 & wait";
    let output = Output::of(&mut replay(
        &sandbox(),
        &["--timeout", "2"],
        &["/bin/sh", "-c", script],
    ));
    output.says(&["script-timeout", "counts as a pass"]);
}
