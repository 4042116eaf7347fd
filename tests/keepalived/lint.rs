//! `explain --lint`: the files alone, on any machine.

use std::fs;
use std::path::Path;
use std::process::Command;

use apicheck_support::{Output, binary};
use tempfile::TempDir;

use crate::bundle::{APICHECK, Bundle, CHECK, config};

/// A config repository.
struct Repository(TempDir);

impl Repository {
    fn with(files: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        for (name, text) in files {
            fs::write(directory.path().join(name), text).unwrap();
        }
        Self(directory)
    }

    /// Runs a line of bash in it, where `lint` is the command under test.
    fn run(&self, line: &str) -> Output {
        let script = format!("lint() {{ \"$0\" explain --lint --json \"$@\"; }}; {line}");
        let mut bash = Command::new("bash");
        Output::of(
            bash.arg("-c")
                .arg(script)
                .arg(binary())
                .current_dir(self.0.path()),
        )
    }
}

fn node(priority: u8) -> String {
    let command = format!("{APICHECK} --ca /etc/kubernetes/pki/ca.crt");
    config(&command, "user nobody_has_this").replace("101", &priority.to_string())
}

#[test]
fn the_shipped_configs_pass_with_nothing_skipped() {
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("keepalived");
    for name in ["direct", "haproxy", "static-pod"] {
        let file = shipped.join(name).join("keepalived.conf");
        let report = Repository::with(&[])
            .run(&format!("lint --config '{}'", file.display()))
            .report();
        assert_eq!(
            (report.exit, report.findings.len(), report.skipped.len()),
            (0, 0, 0),
            "{report}"
        );
    }
}

#[test]
fn nothing_of_this_machine_is_looked_at() {
    let repository = Repository::with(&[("check.sh", "#!/bin/sh\r\npgrep kube-apiserver\r\n")]);
    let script = repository.0.path().join("check.sh");
    let text =
        config(script.to_str().unwrap(), "user nobody_has_this").replace("eth0", "no-such-link");
    fs::write(repository.0.path().join("a.conf"), text).unwrap();
    let report = repository
        .run("chmod +x a.conf; lint --config a.conf")
        .report();
    assert_eq!((report.exit, report.findings.len()), (0, 0), "{report}");
    assert_eq!(report.json["keepalived"]["version_source"], "assumed");
    assert!(report.json["host"].is_null(), "{}", report.json);
}

#[test]
fn apichecks_own_arguments_are_checked() {
    for (options, words) in [
        ("--insecrue", "--insecure"),
        (
            "--ca ca.crt",
            "write the path that the file has on the node",
        ),
        ("--insecure --timeout soon", "soon"),
    ] {
        let repository =
            Repository::with(&[("a.conf", &config(&format!("{APICHECK} {options}"), ""))]);
        let report = repository.run("lint --config a.conf").report();
        report.assert_errors(&["check-fails"]);
        report.find("check-fails").says(&[words]);
    }
}

#[test]
fn an_error_in_any_file_fails_and_is_reported_once() {
    for (old, new, id) in [
        ("_id 51", "_id 300", "config-rejected"),
        ("_id 51", "_id 52", "peer-mismatch"),
        ("        check_api", "chek_api", "script-not-tracked"),
        ("--ca", "--cacret", "check-fails"),
        ("priority 100", "priority 150", "no-failover"),
    ] {
        let repository = Repository::with(&[
            ("a.conf", &node(102)),
            ("b.conf", &node(101)),
            ("c.conf", &node(100).replace(old, new)),
        ]);
        let report = repository
            .run("lint --config a.conf --peer a.conf --peer b.conf --peer c.conf")
            .report();
        assert_eq!((report.exit, report.outline().len()), (65, 1), "{report}");
        assert!(report.findings[0].is(id), "{report}");
        assert!(
            report.findings[0]
                .file
                .as_ref()
                .unwrap()
                .ends_with("c.conf"),
            "{report}"
        );
    }
}

#[test]
fn one_file_with_ids_is_judged_for_each() {
    let shared = |priority: u8| {
        node(101).replace(
            "priority 101",
            &format!("@cp1 priority 101\n@cp2 priority {priority}"),
        )
    };
    let lint = |priority| {
        Repository::with(&[("a.conf", &shared(priority))])
            .run("lint --config a.conf")
            .report()
    };
    assert_eq!(lint(100).findings, []);
    lint(150).assert_errors(&["no-failover"]);
}

#[test]
fn one_nodes_warning_does_not_hide_anothers_error() {
    for (idle, tracking) in [("cp1", "cp2"), ("cp2", "cp1")] {
        let text = config(&format!("{APICHECK} --no-such-flag"), "").replace(
            "priority 101",
            &format!("@{idle} priority 100\n@{tracking} priority 101"),
        );
        let (top, tracked) = text.split_once("track_script {").unwrap();
        let text = format!("{top}track_script {{\n@{tracking} {}", tracked.trim_start());
        let report = Repository::with(&[("a.conf", &text)])
            .run("lint --config a.conf")
            .report();
        report.assert_errors(&["check-fails", "script-not-tracked"]);
    }
}

#[test]
fn a_warning_that_the_nodes_share_is_printed_once() {
    let [a, b] = [101, 100].map(|priority| node(priority).replace("weight -20", "weight 0"));
    let report = Repository::with(&[("a.conf", &a), ("b.conf", &b)])
        .run("lint --config a.conf --peer b.conf")
        .report();
    assert_eq!(report.ids(), ["all-fail-no-vip"], "{report}");
    report.findings[0].says(&["the same is at", "b.conf"]);
    assert!(report.hook_note.is_some(), "{report}");
}

#[test]
fn the_files_may_come_through_pipes() {
    let repository = Repository::with(&[("a.conf", &node(101)), ("b.conf", &node(100))]);
    for (line, exit) in [
        ("lint --config <(cat a.conf) --peer <(cat b.conf)", 0),
        (
            "cat a.conf | lint --config /dev/stdin --peer <(sed s/51/52/ b.conf)",
            65,
        ),
        ("sed s/51/300/ a.conf | lint --config /dev/stdin", 65),
    ] {
        let report = repository.run(line).report();
        assert_eq!(report.exit, exit, "{line}: {report}");
    }
}

#[test]
fn includes_beside_the_file_are_read_and_those_of_a_node_are_not_missed() {
    let text = node(101);
    let (script, instance) = text.split_at(text.find("vrrp_instance").unwrap());
    let main = |include: &str| format!("include {include}\n{instance}");
    let repository = Repository::with(&[
        ("near.conf", &main("script.inc")),
        ("far.conf", &main("/etc/keepalived/script.inc")),
        ("script.inc", &script.replace("--ca", "--cacret")),
    ]);
    repository
        .run("lint --config near.conf")
        .report()
        .assert_errors(&["check-fails"]);
    let report = repository.run("lint --config far.conf").report();
    assert_eq!((report.exit, report.findings.len()), (0, 0), "{report}");
    report.assert_skipped("the files included at");
}

#[test]
fn with_a_root_scripts_and_accounts_are_read_there() {
    let (bundle, repository) = (
        Bundle::new(),
        Repository::with(&[("a.conf", &config(CHECK, "user probe"))]),
    );
    let lint = || {
        repository
            .run(&format!(
                "lint --config a.conf --root '{}'",
                bundle.path("/").display()
            ))
            .report()
    };
    assert_eq!(lint().exit, 0);
    bundle.chmod(CHECK, 0o700);
    lint().assert_errors(&["script-not-executable"]);
    bundle.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
    lint().assert_errors(&["script-user"]);
}

#[test]
fn the_manuals_hook_and_workflow_step_gate_a_repository() {
    let manual = include_str!("../../docs/explain.md");
    let commands = manual
        .lines()
        .filter_map(|line| line.split_once(": apicheck explain --lint"));
    let commands: Vec<_> = commands
        .map(|(_, options)| options.replace("keepalived/", ""))
        .collect();
    assert_eq!(commands.len(), 2);
    for options in commands {
        for (third, exit) in [(node(100), 0), (node(100).replace("_id 51", "_id 52"), 65)] {
            let repository = Repository::with(&[
                ("cp1.conf", &node(102)),
                ("cp2.conf", &node(101)),
                ("cp3.conf", &third),
            ]);
            assert_eq!(
                repository.run(&format!("lint {options}")).report().exit,
                exit
            );
        }
    }
}

#[test]
fn a_secret_in_a_variable_is_masked_in_a_file_a_pipe_and_a_peer() {
    let misused = "$KEY=s3cr3t99\n".to_owned()
        + &node(101).replace(
            "priority 101",
            "priority $KEY\n authentication {\n auth_type PASS\n auth_pass $KEY\n }",
        );
    let repository = Repository::with(&[("bad.conf", &misused), ("good.conf", &node(102))]);
    for files in [
        "--config bad.conf",
        "--config <(cat bad.conf)",
        "--config good.conf --peer bad.conf",
    ] {
        let output = repository.run(&format!("lint {files}"));
        output.says(&["priority $KEY", "***"]);
        assert!(!output.stdout.contains("s3cr3t99"), "{files}: {output}");
    }
}
