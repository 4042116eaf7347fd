//! Notify scripts are judged as real keepalived treats them, and are never run.

use apicheck_lab::{Node, VIP};

use super::{SCRIPT, config, explain, install_script};

#[test]
fn a_notify_script_is_faulted_exactly_if_keepalived_does_not_run_it() {
    for (line, change, fault) in [
        (format!("\"{SCRIPT} up\""), "true", None),
        (format!("\"{SCRIPT} up\" probe"), "true", None),
        (
            format!("\"{SCRIPT} up\"> /var/log/x"),
            "true",
            Some("script-user"),
        ),
        (format!("{SCRIPT} up"), "true", Some("script-user")),
        (SCRIPT.to_owned(), "rm", Some("script-missing")),
        (
            format!("{SCRIPT} probe"),
            "chmod 700",
            Some("script-not-executable"),
        ),
        (
            SCRIPT.to_owned(),
            "sed -i 's/$/\\r/'",
            Some("script-exec-fails"),
        ),
    ] {
        let node = Node::new();
        node.add_user("probe", 900, &[]);
        node.install("/run/ran", 0o666, "");
        install_script(&node, "echo ran >>/run/ran");
        node.sh(&format!("{change} {SCRIPT}"));
        let hooked = format!("priority 101\nadvert_int 0.1\nversion 3\nnotify_master {line}");
        let _keepalived = node
            .keepalived(&config("/usr/bin/test -e /run/ran", "").replace("priority 101", &hooked));
        node.wait_for("the VIP", || node.holds(VIP));
        let runs = if fault.is_none() { "ran\n" } else { "" };
        node.wait_for("the notify script", || node.read("/run/ran") == runs);
        let report = explain(&node, &["--run"]);
        let causes: Vec<_> = report
            .causes()
            .iter()
            .map(|cause| &*cause.id)
            .filter(|id| id.starts_with("script-") || *id == "daemon-complains")
            .collect();
        assert_eq!(causes, fault.as_slice(), "{line}:\n{report}");
        assert_eq!(node.read("/run/ran"), runs, "{line}");
    }
}
