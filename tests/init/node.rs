//! `init` on a node's files.

use std::ops::Deref;

pub use apicheck_support::{APICHECK as PROGRAM, KEEPALIVED_CONF as CONFIG};
use apicheck_support::{FakeRoot, Severity};

use crate::printed::Printed;

pub struct Node(FakeRoot);

impl Deref for Node {
    type Target = FakeRoot;

    fn deref(&self) -> &FakeRoot {
        &self.0
    }
}

impl Node {
    /// A node that has apicheck and no control plane.
    pub fn new() -> Self {
        Self(FakeRoot::with_apicheck())
    }

    /// Has systemd start this command at boot.
    pub fn service(&self, name: &str, command: &str) {
        self.unit(name, &format!("ExecStart={command}"));
        self.enable(name);
    }

    /// Runs `init` alone.
    #[track_caller]
    pub fn print(&self, options: &[&str]) -> Printed {
        let output = self.run("init", options);
        assert_eq!(output.code, 0, "{output}");
        Printed {
            block: output.stdout,
            remarks: output.stderr,
        }
    }

    /// Runs `init`, and asserts that `explain` has nothing against a config made of its block.
    #[track_caller]
    pub fn init(&self, options: &[&str]) -> Printed {
        let printed = self.print(options);
        assert_eq!(
            self.objections(&printed.config(101), &[]),
            [""; 0],
            "{}",
            printed.block
        );
        printed
    }

    /// The ids of the errors and warnings that `explain` has about this config.
    pub fn objections(&self, config: &str, options: &[&str]) -> Vec<String> {
        self.write("/tried.conf", config);
        let report = self.report_with(&[&["--config", "/tried.conf"], options].concat());
        (report.findings.into_iter())
            .filter(|finding| finding.severity != Severity::Note)
            .filter(|finding| finding.file.as_deref() == Some("/tried.conf"))
            .map(|finding| finding.id)
            // Without root, the test cannot give its files to root.
            .filter(|id| id != "script-insecure")
            .collect()
    }
}
