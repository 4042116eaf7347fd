//! Settings that were pasted from a guide, a script or another node.

use apicheck_support::binary_install::{
    APISERVER_UNIT, APISERVER_VARIABLES, ETCD_UNIT, ETCD_VARIABLES, File,
};
use apicheck_support::{FakeRoot, Report, Severity};

fn explain(file: File, text: &str) -> Report {
    let root = FakeRoot::binary_install();
    root.write(file.path, text);
    root.report()
}

#[test]
fn the_backslashes_of_a_here_document_are_one_finding() {
    for (file, lines, pasted) in [
        (ETCD_UNIT, "line 4, 5, 6, 7", ":7 to:"),
        (APISERVER_VARIABLES, "line 5", ":5 to:"),
    ] {
        let doubled = file.text.replace('\\', r"\\");
        let report = explain(file, &doubled);
        report.assert_chains(&["unit-syntax"]);
        let finding = report.find_saying("unit-syntax: two backslashes");
        finding.assert_evidence(lines);
        finding.says(&[pasted]);
    }
}

#[test]
fn a_list_continued_after_a_comma_is_one_finding() {
    let unit = ETCD_UNIT.with(
        "cp1=https://127.0.0.1:2380",
        "cp2=https://cp2:2380,\\\n cp1=https://127.0.0.1:2380",
    );
    let report = explain(ETCD_UNIT, &unit);
    report.assert_chains(&["flag-invalid"]);
    let finding = report.find_saying("flag-invalid: cuts a value");
    assert_eq!(finding.line, Some(6));
    assert!(finding.fix().contains("on one line"));
}

#[test]
fn a_secret_that_is_cut_from_its_option_is_not_shown() {
    let variables = APISERVER_VARIABLES.with("-v=1", "--oidc-client-secret= hunter2");
    let report = explain(APISERVER_VARIABLES, &variables);
    report.find_saying("flag-invalid: cuts a value");
    assert!(!report.to_string().contains("hunter2"), "{report}");
}

#[test]
fn the_characters_of_a_web_page_are_named() {
    let unit = APISERVER_UNIT.with("  --allow", "\u{a0} --allow");
    let report = explain(APISERVER_UNIT, &unit);
    let finding = report.find_saying("flag-invalid: no-break space");
    assert_eq!(finding.corrected(&unit), APISERVER_UNIT.text);

    let variables = APISERVER_VARIABLES
        .with("\"--etcd", "\u{201c}--etcd")
        .replace("2379\"", "2379\u{201d}");
    let report = explain(APISERVER_VARIABLES, &variables);
    report
        .assert_chains(&["flag-invalid"])
        .find_saying("flag-invalid: curly quote");
}

#[test]
fn a_misread_name_is_not_looked_for_among_the_members() {
    let root = FakeRoot::binary_install();
    root.write(ETCD_UNIT.path, ETCD_UNIT.with("  -name cp1 \\\n", ""));
    let variables = format!("{}ETCD_NAME=\"cp1\" # this node\n", ETCD_VARIABLES.text);
    root.write(ETCD_VARIABLES.path, variables);
    root.report().assert_chains(&["unit-syntax"]);
}

#[test]
fn two_members_cannot_share_a_url() {
    let unit = ETCD_UNIT.with("=cp1=", "=cp2=https://127.0.0.1:2380,cp1=");
    let report = explain(ETCD_UNIT, &unit);
    assert_eq!(
        report.find_saying("flag-invalid: twice").severity,
        Severity::Error
    );
}

#[test]
fn a_variable_of_the_guide_leaves_a_url_without_a_host() {
    let unit = APISERVER_UNIT.with(
        "$KUBE_ETCD_SERVERS",
        "--etcd-servers=https://${INTERNAL_IP}:2379",
    );
    let report = explain(APISERVER_UNIT, &unit);
    let finding = report.find_saying("flag-invalid: a variable is not set");
    assert!(finding.fix().contains("https://ADDRESS:2379"));
}

#[test]
fn an_argument_of_a_manifest_keeps_its_spaces_and_backslash() {
    for wrong in ["Node,RBAC \\", "Node, RBAC"] {
        let root = FakeRoot::empty();
        let manifest = format!(
            "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-apiserver\n    \
             - --etcd-servers=http://a:2379\n    - --authorization-mode={wrong}\n"
        );
        root.write("/etc/kubernetes/manifests/kube-apiserver.yaml", manifest);
        let report = root.report();
        report.assert_chains(&["flag-invalid"]);
        let line = report
            .find_saying("flag-invalid: kube-apiserver")
            .to_paste();
        assert_eq!(line, "    - --authorization-mode=Node,RBAC");
    }
}

#[test]
fn a_unit_that_lost_its_line_ends_is_split_again() {
    let words: Vec<_> = ETCD_UNIT.text.split_whitespace().collect();
    for pasted in [
        words.join(" "),
        ETCD_UNIT.text.replacen('\n', " ", 2),
        ETCD_UNIT.with("\nExecStart", " ExecStart"),
    ] {
        let root = FakeRoot::binary_install();
        root.write(ETCD_UNIT.path, &pasted);
        let report = root.report();
        report
            .assert_chains(&["unit-syntax"])
            .find("unit-syntax: run together")
            .follow(&root);
        let corrected = root.read(ETCD_UNIT.path);
        assert_eq!(corrected.split_whitespace().collect::<Vec<_>>(), words);
        root.report().assert_chains(&[]);
    }
}

#[test]
fn the_lines_that_systemd_ignores_are_one_finding() {
    let notes = "remember to open the firewall\n".repeat(17);
    let report = explain(ETCD_UNIT, &format!("{notes}{}", ETCD_UNIT.text));
    let finding = report
        .assert_chains(&["unit-syntax"])
        .find("unit-syntax: ignores a line");
    finding.assert_evidence("on line 2, 3, 4");
}
