//! What is taken to cause what, on a node where things do not run.

use std::process::Command;

use apicheck_lab::{Daemon, Node, program};
use apicheck_support::binary_install::{
    APISERVER_TYPOS, APISERVER_UNIT, APISERVER_VARIABLES, ETCD_TYPOS, ETCD_UNIT,
};

use super::{binary_install, configure_check, explain, unit_command};

#[test]
fn a_typo_in_etcds_unit_is_the_root_of_the_failing_check() {
    let node = binary_install();
    node.write(ETCD_UNIT.path, ETCD_TYPOS[0].text());
    let chain = "flag-invalid > component-down > etcd-unhealthy > component-down > check-fails";
    explain(&node).assert_chains(&[chain]);
}

#[test]
fn a_url_without_a_host_is_blamed_while_the_apiserver_stalls_and_after_it_dies() {
    let node = binary_install();
    configure_check(
        &node,
        "--insecure --url https://127.0.0.1:6443/readyz --timeout 1s",
    );
    let _etcd = node.spawn(unit_command(&node, "etcd", &[]));
    node.write(APISERVER_VARIABLES.path, APISERVER_TYPOS[0].text());
    let mut apiserver = node.spawn(unit_command(&node, "kube-apiserver", &[]));
    let report = explain(&node);
    assert_eq!(
        report
            .assert_chains(&["flag-invalid > check-fails"])
            .find_saying("flag-invalid: no host")
            .line,
        Some(2)
    );

    node.write(APISERVER_VARIABLES.path, APISERVER_VARIABLES.text);
    let report = explain(&node);
    report
        .find_saying("flag-invalid: no host")
        .assert_evidence("but its files do not");

    apiserver.kill();
    node.write(APISERVER_VARIABLES.path, APISERVER_TYPOS[0].text());
    explain(&node).assert_chains(&["flag-invalid > component-down > check-fails"]);
}

fn start_journald(node: &Node) -> Daemon {
    node.sh("rm -f /etc/machine-id; echo 0123456789abcdef0123456789abcdef >/etc/machine-id");
    // journald asks which control group it is in, and needs to change none.
    node.sh("unshare --cgroup mount -t cgroup2 -o ro none /sys/fs/cgroup");
    let mut journald = node.spawn(Command::new("/lib/systemd/systemd-journald"));
    journald.wait_until("journald", || {
        node.path("/run/systemd/journal/stdout").exists()
    });
    journald
}

/// Runs a server that fails, as `name` and with its output in the journal, until that has `words`.
fn fail_into_journal(node: &Node, name: &str, server: &Command, words: &str) {
    let mut logged = Command::new(program("systemd-cat"));
    logged
        .arg(format!("--identifier={name}"))
        .arg(server.get_program())
        .args(server.get_args());
    assert_ne!(node.run(&mut logged).code, 0);
    node.wait_for("the journal to have the line", || {
        node.sh("journalctl -q").contains(words)
    });
}

#[test]
fn an_option_that_the_log_calls_unknown_is_the_cause_though_the_unit_is_not_enabled() {
    let node = binary_install();
    let _etcd = node.spawn(unit_command(&node, "etcd", &[]));
    let _journald = start_journald(&node);
    node.sh("systemctl --root=/ disable kube-apiserver");
    let unit = APISERVER_UNIT.with("  --allow", "  --insecure-port=0 \\\n  --allow");
    node.write(APISERVER_UNIT.path, &unit);
    let apiserver = unit_command(&node, "kube-apiserver", &[]);
    fail_into_journal(&node, "kube-apiserver", &apiserver, "unknown flag");

    let chains = [
        "flag-invalid > component-down > check-fails",
        "unit-not-enabled",
    ];
    node.wait_for("etcd to start", || explain(&node).chains() == chains);
    let report = explain(&node);
    let cause = report.find("flag-invalid: --insecure-port is unknown");
    cause.assert_evidence("unknown flag: --insecure-port");
    assert_eq!(cause.corrected(&unit), APISERVER_UNIT.text);

    node.write(APISERVER_UNIT.path, APISERVER_UNIT.text);
    let report = explain(&node);
    report.assert_chains(&["component-down > check-fails", "unit-not-enabled"]);
    report
        .find("component-down")
        .says(&["journalctl -eu kube-apiserver.service"]);
}

#[test]
fn the_fatal_line_of_each_release_of_etcd_is_quoted() {
    let node = binary_install();
    let _journald = start_journald(&node);
    node.write(
        ETCD_UNIT.path,
        ETCD_UNIT.with("-name cp1", "-name cp1 --heartbeat-interval=1s"),
    );
    fail_into_journal(
        &node,
        "etcd",
        &unit_command(&node, "etcd", &[]),
        "invalid value",
    );
    let report = explain(&node);
    let cause = report.find("flag-invalid: --heartbeat-interval has an invalid value");
    cause.assert_evidence("invalid value \"1s\" for flag");
    assert_eq!(cause.effects, ["component-down"]);

    // As the child of process 1, etcd 3.4 writes to the journal itself, with no mark in the text.
    node.write(ETCD_UNIT.path, ETCD_UNIT.text);
    let old = node.old_etcd_command(&["--data-dir=/dev/null/data"]);
    let mut orphan = Command::new("unshare");
    orphan
        .args(["--pid", "--fork", "sh", "-c", "\"$@\"; exit", "sh"])
        .arg(old.get_program())
        .args(old.get_args());
    assert_ne!(node.run(&mut orphan).code, 0);
    node.wait_for("the fatal line", || {
        node.sh("journalctl -q -p crit").contains("/dev/null/data")
    });
    let fatal = node.sh("journalctl -q -p crit -o cat");
    explain(&node)
        .find("component-down: etcd is not running")
        .assert_evidence(fatal.trim());
}

#[test]
fn the_printed_command_enables_a_unit_with_or_without_an_install_section() {
    let node = binary_install();
    for unit in [ETCD_UNIT.text.to_owned(), ETCD_UNIT.with("WantedBy", "#")] {
        node.sh("rm /etc/systemd/system/multi-user.target.wants/etcd.service");
        node.write(ETCD_UNIT.path, unit);
        let report = explain(&node);
        assert!(
            report.chains()[0].starts_with("unit-not-enabled > component-down"),
            "{report}"
        );
        // No systemd runs here to start anything.
        let fix = report
            .find_saying("unit-not-enabled: etcd.service")
            .to_paste();
        let enable = fix.lines().next().unwrap().replace(" --now", "");
        node.sh(&enable.replace("systemctl", "systemctl --root=/"));
        assert!(explain(&node).chains()[0].starts_with("component-down"));
    }
}
