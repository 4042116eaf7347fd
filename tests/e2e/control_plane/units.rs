//! Each typo in a binary install's files, given to the real program.

use std::net::TcpStream;

use apicheck_lab::{Daemon, Node};
use apicheck_support::Severity;
use apicheck_support::binary_install::{APISERVER_TYPOS, ETCD_TYPOS, ETCD_UNIT, Typo};

use super::{CONTAINED, binary_install, explain, explain_under, unit_command};

/// Starts the program from the broken file, then pastes the printed fix over the printed line.
fn start_broken_and_fix(node: &Node, typo: Typo, name: &str, first: &[&str]) -> Daemon {
    println!("{:?} for {:?}", typo.wrong, typo.right);
    node.write(typo.file.path, typo.text());
    let command = unit_command(node, name, first);
    let report = node.explain(&["--root", "/"]);
    node.write(
        typo.file.path,
        report.find_saying(typo.finding).corrected(&typo.text()),
    );
    // So the one start from the sound files proves every fix.
    assert_eq!(node.read(typo.file.path), typo.file.text);
    node.spawn(command)
}

#[test]
fn every_flagged_file_breaks_its_server_and_the_corrected_files_start_both() {
    let node = binary_install();
    for typo in ETCD_TYPOS {
        let mut etcd = start_broken_and_fix(&node, *typo, "etcd", &[]);
        assert_ne!(etcd.wait(), 0, "{}", etcd.log());
        node.sh("rm -rf /var/lib/etcd");
    }
    let mut etcd = node.spawn(unit_command(&node, "etcd", &[]));

    let address = ("127.0.0.1", 2379);
    etcd.wait_until("etcd to listen", || {
        node.in_network(|| TcpStream::connect(address).is_ok())
    });

    // Those that cannot dial etcd take 20 s to give up, so they all run at once.
    let mut broken = Vec::new();
    for (typo, port) in APISERVER_TYPOS.iter().zip(7000..) {
        let port = format!("--secure-port={port}");
        broken.push((
            typo,
            start_broken_and_fix(&node, *typo, "kube-apiserver", &[&port]),
        ));
    }
    for (typo, mut apiserver) in broken {
        println!("waiting for the end of {:?}", typo.wrong);
        assert_ne!(apiserver.wait(), 0, "{}", apiserver.log());
        assert!(
            !apiserver.log().contains("connection refused"),
            "etcd was not there"
        );
    }

    let mut apiserver = node.spawn(unit_command(
        &node,
        "kube-apiserver",
        &["--secure-port=6443"],
    ));
    apiserver.wait_until("the corrected apiserver", || node.is_ready());
    explain(&node).assert_chains(&[]);

    // From a container the servers cannot be seen, which does not make them dead.
    let contained = explain_under(&node, CONTAINED);
    contained
        .assert_chains(&[])
        .assert_skipped("cannot be seen");

    // With data, etcd ignores its member list, and explain only warns.
    node.write(ETCD_UNIT.path, ETCD_TYPOS[0].text());
    etcd.kill();
    let mut etcd = node.spawn(unit_command(&node, "etcd", &[]));
    etcd.wait_until("etcd to serve again", || {
        explain(&node).chains() == ["flag-invalid"]
    });
    assert_eq!(
        explain(&node)
            .find_saying("flag-invalid: NAME=URL")
            .severity,
        Severity::Warning
    );
}
