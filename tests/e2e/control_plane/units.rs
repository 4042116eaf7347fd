//! Each slip in a binary install's files, given to the real program.

use std::net::TcpStream;

use apicheck_lab::{APICHECK, Daemon, Node};

use super::report::{Report, mend};
use super::slips::{APISERVER_SLIPS, ETCD_SLIPS, ETCD_UNIT, Slip};
use super::{binary_install, explain, unit_command};

/// Starts the program from the broken file, then pastes the printed fix over the printed line.
fn start_broken_and_mend(node: &Node, slip: Slip, name: &str, first: &[&str]) -> Daemon {
    println!("{:?} for {:?}", slip.wrong, slip.right);
    node.write(slip.file.path, slip.text());
    let command = unit_command(node, name, first);
    let output = node.apicheck(&["explain", "--json", "--root", "/"]);
    let report = Report::parse(&output.stdout);
    node.write(
        slip.file.path,
        mend(report.find(slip.finding), &slip.text()),
    );
    // So the one start from the sound files proves every fix.
    assert_eq!(node.read(slip.file.path), slip.file.text);
    node.spawn(command)
}

#[test]
fn every_flagged_file_breaks_its_server_and_the_mended_files_start_both() {
    let node = binary_install();
    for slip in ETCD_SLIPS {
        let mut etcd = start_broken_and_mend(&node, *slip, "etcd", &[]);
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
    for (slip, port) in APISERVER_SLIPS.iter().zip(7000..) {
        let port = format!("--secure-port={port}");
        broken.push((
            slip,
            start_broken_and_mend(&node, *slip, "kube-apiserver", &[&port]),
        ));
    }
    for (slip, mut apiserver) in broken {
        println!("waiting for the end of {:?}", slip.wrong);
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
    apiserver.wait_until("the mended apiserver", || node.is_ready());
    explain(&node).assert_chains(&[]);

    // From a container the servers cannot be seen, which does not make them dead.
    let script = format!("unshare --pid --fork --mount-proc {APICHECK} explain --json");
    let contained = Report::parse(&node.sh(&script));
    assert!(
        contained
            .assert_chains(&[])
            .skipped()
            .contains("cannot be seen")
    );

    // With data, etcd ignores its member list, and explain only warns.
    node.write(ETCD_UNIT.path, ETCD_SLIPS[0].text());
    etcd.kill();
    let mut etcd = node.spawn(unit_command(&node, "etcd", &[]));
    etcd.wait_until("etcd to serve again", || {
        explain(&node).chains() == ["flag-invalid"]
    });
    assert_eq!(
        explain(&node).find("flag-invalid: NAME=URL")["severity"],
        "warning"
    );
}
