//! Code 64: a mistake in keepalived.conf is invisible unless the check logs it.

use std::process::Command;

use crate::{refusing, sandbox};

#[test]
fn each_mistake_is_logged_with_the_bad_argument() {
    let (sandbox, url) = (sandbox(), refusing());
    #[rustfmt::skip]
    let cases = [
        ("--insecur", "did you mean --insecure?"),
        ("-k", "did you mean --insecure?"),
        ("-ca=/a", "did you mean --ca?"),
        ("-h 127.0.0.1", "-h takes no value"),
        ("-host=127.0.0.1", "the host goes in --url"),
        ("-Verbose", "-V takes no value"),
        ("--cacert /a", "did you mean --ca?"),
        ("http://127.0.0.1:1", "put --url before it"),
        ("|| exit 1", "keepalived does not use a shell"),
        ("explain", "a command comes first"),
        ("--ca", "--ca needs a value"),
        ("--ca=", "--ca is given an empty path"),
        ("--ca /a --ca /b", "--ca is given twice"),
        ("--insecure=yes", "--insecure takes no value"),
        ("--timeout 2m", "--timeout '2m' is outside the range"),
        ("--timeout 0", "outside the range"),
        ("--timeout 9ms", "outside the range"),
        ("--timeout soon", "'soon' is not a duration"),
        ("--url 127.0.0.1:1", "must start with https://"),
        ("--url https://127.0.0.1:1", "needs --ca, --kubeconfig or --insecure"),
        ("--ca /a --insecure", "contradict"),
        ("--insecure --ca /a", "contradict"),
        ("--key /a", "without --cert"),
        ("--context a", "without --kubeconfig"),
        ("--server-name a:6443", "'a:6443' is not a host name"),
        ("--token-file /a", "over http"),
        ("--exclude a,b", "repeat --exclude"),
        ("--exclude etcd", "would do nothing"),
        ("--tolerate overload", "did you mean overloaded?"),
        ("--tolerate killed", "cannot be tolerated"),
        ("--tolerate usage", "cannot be tolerated"),
        ("--tolerate ok", "cannot be tolerated"),
        ("--tag a:b", "is not a syslog tag"),
    ];
    for (arguments, evidence) in cases {
        let arguments: Vec<_> = ["--url", &url]
            .into_iter()
            .chain(arguments.split(' '))
            .collect();
        sandbox.check(&arguments).fails(64, "usage", &[evidence]);
    }
}

#[test]
fn no_hint_offers_an_option_that_always_exits_0() {
    let sandbox = sandbox();
    for typo in [
        "--verbose",
        "-v",
        "--verify",
        "--vers",
        "--hlep",
        "--health",
        "--zzz",
        "-host",
    ] {
        let run = sandbox.check(&["--insecure", typo]);
        run.fails(64, "usage", &[]);
        assert!(
            !run.stderr.contains("--version") && !run.stderr.contains("--help"),
            "{run:?}"
        );
    }
}

#[test]
fn a_timeout_may_start_with_its_point() {
    let invocation = apicheck::cli::check::parse(&["--timeout=.5".into()]).unwrap();
    assert_eq!(invocation.timeout.as_millis(), 500);
}

#[test]
fn timeouts_are_read_as_people_write_them() {
    let sandbox = sandbox();
    for timeout in ["20", "20.5", "20s", "20000ms", "1m"] {
        let run = sandbox.check(&["check", "--url", &refusing(), "--timeout", timeout]);
        run.fails(21, "refused", &[]);
    }
}

#[test]
fn a_mistake_goes_to_the_sinks_that_were_named() {
    let sandbox = sandbox();
    let log = format!("--log-file={}", sandbox.path("log"));
    let run = sandbox.check(&["--typo", "--tag", "mine", &log]);
    assert!(run.syslog[0].starts_with("<27>mine["));
    assert!(sandbox.read("log").contains("unexpected argument '--typo'"));
    assert!(sandbox.check(&["--typo", "--no-record"]).syslog.is_empty());
}

#[test]
fn two_sinks_cannot_share_a_file() {
    let sandbox = sandbox();
    let file = sandbox.path("one");
    let run = sandbox.check(&["--state-file", &file, "--metrics-file", &file]);
    run.fails(64, "usage", &["is also --state-file"]);
}

#[test]
fn a_secret_on_the_command_line_is_not_repeated() {
    const SECRET: &str = "0123456789abcdef";
    let sandbox = sandbox();
    for arguments in [
        "--url http://admin:hunter2@127.0.0.1:1",
        "--url http://admin:hun/ter2@127.0.0.1:1",
        "--url ftp://127.0.0.1:1/?token=hunter2",
        "http://admin:hunter2@127.0.0.1:1",
        "--token hunter2",
        "--token=hunter2",
        &format!("--token-file abcdef.{SECRET}"),
        &format!("--insecure abcdef.{SECRET}"),
    ] {
        let run = sandbox.check(&Vec::from_iter(arguments.split(' ')));
        run.fails(64, "usage", &[]);
        assert!(
            !run.stderr.contains("ter2") && !run.stderr.contains(SECRET),
            "{run:?}"
        );
    }
}

#[test]
fn no_options_at_all_points_at_keepaliveds_quoting() {
    let invocation = apicheck::cli::check::parse(&[]).unwrap();
    let failure = invocation.settings.unwrap_err().outcome().failure.unwrap();
    assert_eq!(failure.reason().code(), 64);
    assert!(failure.describe().hint.contains("double quotes"));
}

#[test]
fn help_and_version_exit_0() {
    for (arguments, expected) in [
        (&["--help"][..], "Commands:"),
        (&["--insecure", "-h"], "Commands:"),
        (&["check", "--help"], "--state-file"),
        (
            &["--version"],
            concat!("apicheck ", env!("CARGO_PKG_VERSION")),
        ),
    ] {
        let output = Command::new(sandbox().binary)
            .args(arguments)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(0));
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected));
    }
}

#[test]
#[cfg(not(feature = "diagnose"))]
fn a_command_that_was_left_out_says_so() {
    for arguments in [&["explain"][..], &["explain", "--json", "21"], &["init"]] {
        let output = Command::new(sandbox().binary)
            .args(arguments)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(64));
        assert!(String::from_utf8_lossy(&output.stderr).contains("without the `diagnose` feature"));
    }
}
