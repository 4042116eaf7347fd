//! One node, one config: does the check run, and how is it started?

use std::process::Command;

use apicheck_lab::{Node, VIP};
use apicheck_support::Severity;
use serde_json::Value;

use super::harness::*;

const TEMPLATE: &str = "\
vrrp_script chk {
    script \"/opt/ha/record\"
    interval 1
    timeout 60
}
vrrp_instance V {
    interface eth0
    virtual_router_id 51
    priority 100
    version 3
    advert_int 0.2
    virtual_ipaddress {
        192.0.2.100/24
    }
    track_script {
        chk
    }
}
";
/// What is logged when a run has failed, or the VRRP process has crashed or given up.
const VERDICTS: [&str; 4] = [
    "exited with status",
    "died: Respawning",
    "exited due to",
    "exited with permanent error",
];

#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Runs,
    /// It does not, and this error says why.
    Blamed(&'static str),
    /// It depends on how keepalived was built.
    Either,
}

/// The template, with a check that always fails, and what is changed in and around it.
pub struct Case {
    name: &'static str,
    config: String,
    setup: &'static str,
    wrapper: &'static [&'static str],
    options: &'static [&'static str],
    expected: Expected,
}

pub fn case(name: &'static str) -> Case {
    Case {
        name,
        config: TEMPLATE.to_owned(),
        setup: "",
        wrapper: &[],
        options: &[],
        expected: Expected::Runs,
    }
}

impl Case {
    pub fn replace(mut self, old: &str, new: &str) -> Self {
        assert!(self.config.contains(old), "{}: no `{old}`", self.name);
        self.config = self.config.replace(old, new);
        self
    }

    /// What follows `script`.
    pub fn script(self, operand: &str) -> Self {
        self.replace("\"/opt/ha/record\"", operand)
    }

    /// Further lines for the script's block.
    pub fn with(self, lines: &str) -> Self {
        self.replace("    interval 1\n", &format!("    interval 1\n{lines}\n"))
    }

    pub fn globals(self, lines: &str) -> Self {
        self.before(&format!("global_defs {{\n{lines}\n}}"))
    }

    pub fn before(mut self, text: &str) -> Self {
        self.config = format!("{text}\n{}", self.config);
        self
    }

    pub fn after(mut self, text: &str) -> Self {
        self.config += &format!("{text}\n");
        self
    }

    /// Shell commands to run in `/opt/ha` once the config is written.
    pub fn setup(self, setup: &'static str) -> Self {
        Self { setup, ..self }
    }

    /// A command that keepalived is started through.
    pub fn through(self, wrapper: &'static [&'static str]) -> Self {
        Self { wrapper, ..self }
    }

    pub fn options(self, options: &'static [&'static str]) -> Self {
        Self { options, ..self }
    }

    pub fn blames(mut self, finding: &'static str) -> Self {
        self.expected = Expected::Blamed(finding);
        self
    }

    pub fn depends_on_the_build(mut self) -> Self {
        self.expected = Expected::Either;
        self
    }
}

pub fn check_all(cases: &[Case]) {
    run_all(cases, 4, |case| case.name, check);
}

fn check(case: &Case) {
    let node = Node::new();
    prepare(&node);
    configure(&node, &case.config);
    node.sh(&format!("touch {FAIL}; cd /opt/ha; {}", case.setup));
    let plain = node.keepalived_command();
    let mut command = Command::new("env");
    command.args(case.wrapper).arg(plain.get_program());
    command
        .args(plain.get_args())
        .args(case.options)
        .env_clear();
    command.envs(
        plain
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let mut keepalived = node.spawn(command);

    // An instance waits for its scripts' first results, so one that takes the VIP has none to come.
    let has_verdict =
        || (node.syslog().iter()).any(|line| VERDICTS.iter().any(|verdict| line.contains(verdict)));
    node.wait_for("keepalived to run the check or do without it", || {
        last_run(&node).is_some()
            || node.holds(VIP)
            || has_verdict()
            || keepalived.exit_code().is_some()
    });
    let (observed, report) = (last_run(&node), explain(&node, &[]));
    let scripts = report.json["scripts"].as_array().unwrap();
    let predicted = scripts.iter().find(|script| script["fate"] == "runs");
    assert_eq!(predicted.is_some(), observed.is_some(), "{report}");
    if let (Some(predicted), Some(observed)) = (predicted, &observed) {
        compare(&node, predicted, observed);
    }
    let errors = report.ids_of(Severity::Error);
    match case.expected {
        _ if !is_reference(&report) => {}
        Expected::Runs => assert!(observed.is_some(), "{report}"),
        Expected::Blamed(id) => assert!(observed.is_none() && errors.contains(&id), "{report}"),
        Expected::Either => {}
    }
    assert!(observed.is_some() || !errors.is_empty(), "{report}");
}

fn compare(node: &Node, predicted: &Value, observed: &Value) {
    for member in ["uid", "gid", "groups", "cwd", "umask"] {
        assert_eq!(predicted[member], observed[member], "{member}");
    }
    let argv = predicted["argv"].as_array().unwrap();
    let cmdline = observed["cmdline"].as_array().unwrap();
    if argv[0] == "sh" && argv[1] == "-c" {
        // What a shell makes of its text is for the shell to say.
        let text = argv[2].as_str().unwrap();
        let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin";
        let mut shell = Command::new("sh");
        shell
            .current_dir(observed["cwd"].as_str().unwrap())
            .env("PATH", path);
        node.run(shell.args(["-c", text]));
        return assert_eq!(last_run(node).unwrap()["cmdline"], observed["cmdline"]);
    }
    assert_eq!(predicted["variables"], observed["variables"]);
    if cmdline[0] == "/bin/sh" && cmdline.len() > argv.len() {
        // For a `#!` script, the kernel puts the interpreter and the file in place of argv[0].
        assert_eq!(
            (&cmdline[1], &cmdline[2..]),
            (&predicted["program"], &argv[1..])
        );
    } else {
        assert_eq!(cmdline, argv);
    }
}
