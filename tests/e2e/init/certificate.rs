//! The commands that `init` prints for the check's certificate.

use std::thread;

use apicheck_lab::Node;

use super::{init, passes};

#[test]
fn a_certificate_is_renewed_with_no_failure_of_a_running_check() {
    let node = Node::new();
    let _servers = (node.etcd(&[]), node.apiserver(&["--anonymous-auth=false"]));
    node.issue_client_certificate("/etc/apicheck/client", "/CN=apicheck", -1);
    let printed = init(&node);
    assert!(
        printed.remarks.contains("has expired"),
        "{}",
        printed.remarks
    );
    node.wait_for("the check to pass", || passes(&node, &printed));

    node.issue_client_certificate("/etc/apicheck/client", "/CN=apicheck", 5);
    let options = format!("{} --timeout 30", printed.options());
    let options: Vec<&str> = options.split(' ').collect();
    thread::scope(|scope| {
        let renewal = scope.spawn(|| {
            let commands = init(&node).to_paste("expires soon");
            for _ in 0..10 {
                node.sh(&commands);
            }
        });
        while !renewal.is_finished() {
            node.apicheck(&options).success();
        }
    });
    assert!(!init(&node).remarks.contains("openssl"));
}
