//! The JSON of `explain`, and the exit codes of `explain` and `init`.

use std::collections::BTreeSet;
use std::process::Command;

use apicheck_support::binary_install::APISERVER_TYPOS;
use apicheck_support::{APICHECK, FakeRoot, KEEPALIVED_CONF, Output, apicheck, binary};

use crate::{add_members, assert_kept, check};

const STATE: &str = include_str!("../check/state/format-1.json");
const CONFIG: &str = include_str!("0.1.0/keepalived.conf");

/// A control-plane node with the config that the release shipped.
fn node() -> FakeRoot {
    let root = FakeRoot::binary_install();
    root.write("/etc/passwd", "root:x:0:0::/root:\nprobe:x:900:900::/:\n");
    root.write("/etc/group", "root:x:0:\nprobe:x:900:\n");
    root.program(APICHECK);
    root.write(
        KEEPALIVED_CONF,
        CONFIG.replace("script_user root", "script_user probe"),
    );
    root
}

/// `explain --json -- COMMAND` as whoever runs the tests.
fn replay(command: &[String]) -> Output {
    let sandbox = check::sandbox();
    let user = Output::of(Command::new("id").arg("-un")).success();
    let config = sandbox.file("empty.conf", "");
    let mut explain = apicheck(&["explain", "--json", "--config", &config]);
    explain.args(["--user", user.trim(), "--timeout", "60", "--"]);
    Output::of(explain.args(command))
}

fn shell(script: &str) -> Vec<String> {
    ["/bin/sh", "-c", script].map(str::to_owned).into()
}

#[test]
fn every_member_of_the_report_is_written() {
    let root = node();
    root.write("/run/apicheck/apiserver.state", STATE);
    root.write("/peer.conf", CONFIG.replace("priority 103", "priority 102"));
    let mut reports = vec![root.report().json];
    root.write(APISERVER_TYPOS[0].file.path, APISERVER_TYPOS[0].text());
    reports.push(root.report_with(&["--peer", "/peer.conf"]).json);
    root.write(
        KEEPALIVED_CONF,
        CONFIG.replace("track_script", "track_scripts"),
    );
    reports.push(root.report().json);

    let sandbox = check::sandbox();
    let mut probe = vec![binary().display().to_string(), "--timeout=30".to_owned()];
    probe.extend(check::arguments(&sandbox, 200));
    reports.push(replay(&probe).json());
    reports.push(replay(&shell("echo fine")).json());

    let mut seen = BTreeSet::new();
    for report in &reports {
        assert_eq!(report["schema_version"], 1);
        add_members(&mut seen, "report", report);
    }
    let entry = Output::of(&mut apicheck(&["explain", "--json", "21"]));
    add_members(&mut seen, "entry", &entry.json());
    assert_kept("explain-members", &seen);
}

#[test]
fn explain_and_init_keep_their_exit_codes() {
    assert_eq!(replay(&shell("test -d /")).code, 0);
    assert_eq!(replay(&shell("exit 1")).code, 65);
    let root = node();
    assert_eq!(root.run("explain", &[]).code, 66);
    assert_eq!(root.run("explain", &["--no-such-flag"]).code, 64);

    assert_eq!(root.run("init", &["--target", "apiserver"]).code, 0);
    root.unit(
        "kube-apiserver",
        "ExecStart=/bin/kube-apiserver --secure-port=none",
    );
    assert_eq!(root.run("init", &["--target", "apiserver"]).code, 65);
    assert_eq!(root.run("init", &["--no-such-flag"]).code, 64);
}
