//! Files past the limits are skipped aloud, and no finding is made up for what they hide.

use crate::bundle::Bundle;
use crate::manifests::MANIFEST;
use crate::slips::{APISERVER_UNIT, APISERVER_VARIABLES};

#[test]
fn an_oversized_environment_file_is_skipped() {
    let bundle = Bundle::binary_install();
    bundle.write(APISERVER_VARIABLES.path, "# padding\n".repeat(20_000));
    let skipped = bundle.explain().assert_chains(&[]).skipped();
    assert!(
        skipped.contains("/etc/kubernetes/apiserver: larger than the limit of 128 KiB"),
        "{skipped}"
    );
}

#[test]
fn a_device_is_not_read() {
    let bundle = Bundle::binary_install();
    std::fs::remove_file(bundle.path(APISERVER_VARIABLES.path)).unwrap();
    let made = std::process::Command::new("mkfifo")
        .arg(bundle.path(APISERVER_VARIABLES.path))
        .status();
    assert!(made.unwrap().success());
    assert!(
        bundle
            .explain()
            .assert_chains(&[])
            .skipped()
            .contains("not a regular file")
    );
}

#[test]
fn expansion_and_findings_are_capped() {
    let bundle = Bundle::binary_install();
    let large = format!("{}A={}\n", APISERVER_VARIABLES.text, "x ".repeat(30_000));
    bundle.write(APISERVER_VARIABLES.path, large);
    bundle.write(
        APISERVER_UNIT.path,
        APISERVER_UNIT.with("$KUBE_NET ", &"$A ".repeat(10_000)),
    );
    let report = bundle.explain();
    assert_eq!(report.chains(), ["flag-invalid"; 20]);
    assert!(
        report
            .skipped()
            .contains("expanded arguments are past the limit")
    );
}

#[test]
fn a_manifest_with_too_many_arguments_is_said_to_be_cut() {
    let bundle = Bundle::with_pki();
    let many = "    - --v=1\n".repeat(600) + "    - \"--etcd";
    bundle.write(MANIFEST.path, MANIFEST.with("    - \"--etcd", &many));
    assert!(
        bundle
            .explain()
            .assert_chains(&[])
            .skipped()
            .contains("past the limit")
    );
}
