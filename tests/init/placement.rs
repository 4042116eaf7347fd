//! The program's path, the state file, and keepalived as a static pod.

use crate::node::{Node, PROGRAM};

const MANIFEST: &str = "/etc/kubernetes/manifests/keepalived.yaml";

#[test]
fn state_is_kept_only_where_its_directory_is_provided() {
    let node = Node::new();
    assert!(!node.init(&[]).options().contains("--state-file"));
    node.write("/usr/lib/tmpfiles.d/apicheck.conf", "");
    assert!(
        node.init(&[])
            .options()
            .ends_with("--state-file /run/apicheck/apiserver.state")
    );
}

#[test]
fn metrics_are_written_only_where_node_exporter_has_its_directory() {
    for directory in [
        "prometheus/node-exporter",
        "node_exporter/textfile_collector",
    ] {
        let node = Node::new();
        assert!(!node.init(&[]).options().contains("--metrics-file"));
        node.write(&format!("/var/lib/{directory}/apt.prom"), "");
        let expected = format!("--metrics-file /var/lib/{directory}/apicheck.prom");
        assert!(node.init(&[]).options().ends_with(&expected));
    }
}

#[test]
fn a_program_that_is_not_installed_gets_the_command_for_that() {
    let node = Node::new();
    node.remove(PROGRAM);
    let printed = node.print(&[]);
    assert!(printed.block.contains(PROGRAM));
    assert_eq!(
        printed.to_paste("install the program"),
        format!("install -D -m 0755 apicheck {PROGRAM}\n")
    );
}

#[test]
fn a_static_pod_gets_the_mounts_that_it_lacks() {
    let node = Node::new();
    let pod = |mounts: &str, volumes: &str| {
        let indented = |lines: &str| {
            lines
                .lines()
                .map(|line| format!("    {line}\n"))
                .collect::<String>()
        };
        let (mounts, volumes) = (indented(mounts), indented(volumes));
        format!(
            "spec:\n  containers:\n  - name: keepalived\n    volumeMounts:\n{mounts}  volumes:\n{volumes}"
        )
    };
    node.write(MANIFEST, pod("", ""));
    let printed = node.init(&[]);
    assert!(printed.options().ends_with("--log-file /proc/1/fd/2"));
    let pasted = printed.to_paste("static pod");
    assert!(
        pasted.contains("{path: \"/etc/kubernetes/pki/ca.crt\", type: File}"),
        "{pasted}"
    );
    let (mounts, volumes) = pasted.split_at(pasted.find("- {name: apicheck-0, hostPath").unwrap());

    for manifest in [
        &pod(mounts, volumes),
        include_str!("../../keepalived/static-pod/keepalived.yaml"),
    ] {
        node.write(MANIFEST, manifest);
        assert!(
            node.init(&[])
                .remarks
                .contains("mounts all that the check needs")
        );
    }
}
