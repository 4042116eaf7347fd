//! The lab's own promise, on which every other test relies: a node leaves the host alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use apicheck_lab::Node;

#[test]
fn a_node_leaves_nothing_on_the_host() {
    let node = Node::new();
    let files = [
        "/etc",
        "/usr/libexec",
        "/var/lib",
        "/opt",
        "/tmp",
        "/run",
        "/dev",
    ]
    .map(|directory| format!("{directory}/apicheck-lab-was-here"));
    for file in &files {
        node.write(file, "x");
        assert_eq!(node.read(file), "x");
        assert!(!Path::new(file).exists(), "{file} reached the host");
    }
    node.add_user("apicheck-lab", 4242, &["apicheck-lab-team"]);
    assert!(node.sh("id apicheck-lab").contains("(apicheck-lab-team)"));
    assert!(
        !fs::read_to_string("/etc/group")
            .unwrap()
            .contains("apicheck-lab")
    );

    let mut sleep = Command::new("sleep");
    sleep.arg("600");
    let daemon = node.spawn(sleep);
    let process = format!("/proc/{}", daemon.pid());
    assert!(Path::new(&process).exists());
    drop(daemon);
    assert!(!Path::new(&process).exists());
}
