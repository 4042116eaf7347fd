//! The command line of `notify`. tests/e2e has what it does to connections, which needs root.

use std::process::Command;

use apicheck_support::Run;

use crate::sandbox;

fn notify(words: &str) -> Run {
    let sandbox = sandbox();
    let mut command = Command::new(env!("CARGO_BIN_EXE_apicheck"));
    command.args(["notify", "--syslog-socket", &sandbox.path("syslog")]);
    let output = command.args(words.split_whitespace()).output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
        syslog: sandbox.syslog(),
    }
}

#[test]
fn with_no_connection_it_logs_one_line_and_succeeds() {
    let run = notify("--tag hook --vip 203.0.113.77/24 2001:db8::77 INSTANCE api BACKUP 100");
    assert_eq!((run.code, &*run.stderr), (0, ""), "{run:#?}");
    let opening = "OK action=notify exit=0 vip=203.0.113.77,2001:db8::77 ended=0 ";
    assert!(run.logged().starts_with(opening), "{run:#?}");
    assert!(run.syslog[0].contains(">hook["), "{run:#?}");
}

#[test]
fn a_mistake_is_logged_with_its_cause() {
    for (words, cause) in [
        ("", "notify needs --vip"),
        ("INSTANCE api BACKUP 100", "notify needs --vip"),
        ("--vip", "--vip needs a value"),
        ("--vip 192.0.2.100:6443", "is not an IP address"),
        ("--vip api.example", "is not an IP address"),
        ("--vip 0.0.0.0", "cannot be a VIP"),
        ("--vip ::1", "cannot be a VIP"),
        (
            "--vip 203.0.113.77 --port 1",
            "unexpected argument '--port'",
        ),
        ("--vip 203.0.113.77 --log-file log", "--log-file"),
    ] {
        let run = notify(words);
        assert_eq!(run.code, 64, "{run:#?}");
        assert!(run.logged().starts_with("FAIL action=notify exit=64 "));
        assert!(run.logged().contains(cause), "{run:#?}");
    }
}
