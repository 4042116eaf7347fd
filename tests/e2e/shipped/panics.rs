//! The released binary aborts on a panic unless its hook exits first.

use apicheck_lab::Node;

#[test]
fn a_panic_in_the_check_or_in_a_rule_exits_70() {
    let node = Node::new();
    assert_eq!(node.apicheck(&["--insecure", "--test-panic"]).code, 70);
    node.wait_for_syslog("reason=internal");

    let explained = node.apicheck(&["explain", "--test-panic"]);
    assert_eq!(explained.code, 70, "{explained}");
    assert!(explained.stderr.contains("a bug of its own"), "{explained}");
    assert_eq!(explained.stdout, "");
}
