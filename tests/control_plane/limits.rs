//! Files past the limits are skipped aloud, and no finding is made up for what they hide.

use apicheck_support::FakeRoot;
use apicheck_support::binary_install::{APISERVER_UNIT, APISERVER_VARIABLES};

use crate::manifests::MANIFEST;

#[test]
fn an_oversized_environment_file_is_skipped() {
    let root = FakeRoot::binary_install();
    root.write(APISERVER_VARIABLES.path, "# padding\n".repeat(20_000));
    root.report()
        .assert_chains(&[])
        .assert_skipped("/etc/kubernetes/apiserver: larger than the limit of 128 KiB");
}

#[test]
fn a_device_is_not_read() {
    let root = FakeRoot::binary_install();
    root.remove(APISERVER_VARIABLES.path);
    let made = std::process::Command::new("mkfifo")
        .arg(root.path(APISERVER_VARIABLES.path))
        .status();
    assert!(made.unwrap().success());
    root.report()
        .assert_chains(&[])
        .assert_skipped("not a regular file");
}

#[test]
fn expansion_and_findings_are_capped() {
    let root = FakeRoot::binary_install();
    let large = format!(
        "{}A={}\n",
        APISERVER_VARIABLES.text,
        (0..10_000).map(|n| format!("x{n} ")).collect::<String>()
    );
    root.write(APISERVER_VARIABLES.path, large);
    root.write(
        APISERVER_UNIT.path,
        APISERVER_UNIT.with("$KUBE_NET ", &"$A ".repeat(10_000)),
    );
    let report = root.report();
    assert_eq!(report.chains(), ["flag-invalid"; 20]);
    report.assert_skipped("expanded arguments are past the limit");
}

#[test]
fn a_manifest_with_too_many_arguments_is_said_to_be_cut() {
    let root = FakeRoot::with_pki();
    let many = "    - --v=1\n".repeat(600) + "    - \"--etcd";
    root.write(MANIFEST.path, MANIFEST.with("    - \"--etcd", &many));
    root.report()
        .assert_chains(&[])
        .assert_skipped("past the limit");
}

#[test]
fn units_that_expand_too_far_together_are_skipped() {
    let root = FakeRoot::empty();
    root.write("/etc/options", format!("A=--v={}\n", "1".repeat(4000)));
    for number in 0..8 {
        let command = format!("ExecStart=/usr/bin/kube-scheduler{}", " $A".repeat(30));
        root.unit(
            &format!("kube{number}"),
            &format!("EnvironmentFile=/etc/options\n{command}"),
        );
    }
    root.unit(
        "kube-named",
        &format!("ExecStart=/usr/bin/kube-scheduler {}", "%n".repeat(2000)),
    );
    root.unit("kube-wordy", &"A=b\n".repeat(30_000));
    root.unit("kube-wordy-too", &"A=b\n".repeat(30_000));
    root.report()
        .assert_skipped("kube4.service and 3 more: its expanded arguments are past the limit")
        .assert_skipped("kube-named.service: its specifiers are past the limit")
        .assert_skipped("the files together are past the limit");
}
