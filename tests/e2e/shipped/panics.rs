//! The released binary aborts on a panic unless its hook exits first.

use apicheck_lab::Node;

#[test]
fn a_panic_in_the_check_or_in_a_rule_exits_70_and_names_its_line() {
    let node = Node::new();
    assert_eq!(node.apicheck(&["--insecure", "--test-panic"]).code, 70);
    assert_names_a_line(&node.wait_for_syslog("reason=internal"));

    let explained = node.apicheck(&["explain", "--test-panic"]);
    assert_eq!(explained.code, 70, "{explained}");
    assert!(explained.stderr.contains("a bug of its own"), "{explained}");
    assert_names_a_line(&explained.stderr);
    assert_eq!(explained.stdout, "");
}

#[track_caller]
fn assert_names_a_line(message: &str) {
    let (_, after_file) = message.split_once(".rs:").expect(message);
    let mut numbers = after_file.split(|c: char| !c.is_ascii_digit());
    let line: u32 = numbers.next().unwrap().parse().expect(message);
    assert_ne!(line, 0, "{message}");
}
