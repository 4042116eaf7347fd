//! `--metrics-file`. tests/e2e gives the same file to promtool.

use std::os::unix::fs::symlink;

use apicheck::format::time;
use apicheck_support::{Server, reply};

use crate::{Cluster, healthy, refusing, sandbox};

/// The value of the one series that starts so.
#[track_caller]
fn value(text: &str, series: &str) -> f64 {
    let found: Vec<_> = text
        .lines()
        .filter(|line| line.starts_with(series))
        .collect();
    assert_eq!(found.len(), 1, "{series} in {text}");
    found[0].rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_pass_gives_phases_expiries_and_the_time() {
    let cluster = Cluster::new();
    let before = time::now() as f64;
    let server = healthy(&cluster.authority.issue("a\"\\\n", &["kubernetes"], -1..40));
    let more = [
        "--url",
        &server.url,
        "--tag",
        "cp",
        "--metrics-file",
        &cluster.path("m"),
    ];
    cluster.probe(&server, &more).passes();
    let (text, after) = (cluster.read("m"), time::now() as f64);

    assert_eq!(value(&text, "apicheck_up{tag=\"cp\"}"), 1.0);
    assert_eq!(
        value(&text, "apicheck_reason{tag=\"cp\",reason=\"ok\"}"),
        1.0
    );
    assert!((before..=after).contains(&value(&text, "apicheck_last_run_timestamp_seconds")));
    let phase = format!(
        "apicheck_phase_duration_seconds{{tag=\"cp\",url=\"{}/readyz\"",
        server.url
    );
    let phases = ["connect", "tls", "response"]
        .map(|name| value(&text, &format!("{phase},phase=\"{name}\"")));
    assert!(phases.iter().all(|&seconds| seconds > 0.0));
    assert!(phases.iter().sum::<f64>() <= value(&text, "apicheck_duration_seconds"));
    let expiry = "apicheck_certificate_expiry_timestamp_seconds{tag=\"cp\",role=";
    let expires = value(
        &text,
        &format!(r#"{expiry}"server",subject="CN=a\"\\\\n"}}"#),
    );
    assert!((before..=after).contains(&(expires - 40.0 * 86_400.0)));
    assert!(value(&text, &format!("{expiry}\"ca\"")) > expires);
}

#[test]
fn failures_replace_it_and_so_do_mistakes() {
    let sandbox = sandbox();
    let (down, busy) = (refusing(), Server::http(reply(429, "")).url);
    for (arguments, up, code, reason) in [
        (["--url", &down, "--tolerate", "dns"], 0.0, 21.0, "refused"),
        (
            ["--url", &busy, "--tolerate", "overloaded"],
            1.0,
            0.0,
            "overloaded",
        ),
        (["--url", &down, "--typo", "1"], 0.0, 64.0, "usage"),
    ] {
        sandbox.check(&[&arguments[..], &["--metrics-file", &sandbox.path("m")]].concat());
        let text = sandbox.read("m");
        assert_eq!(
            [
                value(&text, "apicheck_up"),
                value(&text, "apicheck_exit_code")
            ],
            [up, code]
        );
        assert_eq!(value(&text, "apicheck_reason"), 1.0);
        assert!(text.contains(&format!("reason=\"{reason}\"}} 1\n")));
    }
}

#[test]
fn no_other_file_is_overwritten() {
    let sandbox = sandbox();
    let (url, other) = (
        Server::http(reply(200, "")).url,
        sandbox.file("other", "precious"),
    );
    let run = sandbox.check(&["--url", &url, "--metrics-file", &other]);
    assert!(run.code == 0 && run.stderr.contains("so it is left alone"));
    symlink(&other, sandbox.path("link")).unwrap();
    sandbox
        .check(&["--url", &url, "--metrics-file", &sandbox.path("link")])
        .passes();
    assert_eq!(value(&sandbox.read("link"), "apicheck_up"), 1.0);
    assert_eq!(sandbox.read("other"), "precious");
}
