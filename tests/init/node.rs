//! A node's files in a directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::printed::Printed;

pub const CONFIG: &str = "/etc/keepalived/keepalived.conf";
pub const PROGRAM: &str = "/usr/libexec/keepalived/apicheck";

pub struct Node(TempDir);

impl Node {
    /// A node that has apicheck and nothing else.
    pub fn new() -> Self {
        let node = Self(tempfile::tempdir().unwrap());
        node.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\n");
        node.write("/etc/group", "root:x:0:\n");
        node.write(PROGRAM, "\x7fELF");
        fs::set_permissions(node.path(PROGRAM), fs::Permissions::from_mode(0o755)).unwrap();
        node
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(&path[1..])
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn unit(&self, name: &str, command: &str) {
        let path = format!("/etc/systemd/system/{name}.service");
        self.write(&path, format!("[Service]\nExecStart={command}\n"));
        let link = self.path(&format!(
            "/etc/systemd/system/multi-user.target.wants/{name}.service"
        ));
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        let _ = std::os::unix::fs::symlink(path, link);
    }

    pub fn run(&self, subcommand: &str, options: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_apicheck"));
        command.args([subcommand, "--root"]).arg(self.0.path());
        command.args(options).output().unwrap()
    }

    /// Runs `init` alone.
    #[track_caller]
    pub fn print(&self, options: &[&str]) -> Printed {
        let output = self.run("init", options);
        assert!(output.status.success(), "{output:?}");
        Printed {
            block: String::from_utf8(output.stdout).unwrap(),
            remarks: String::from_utf8(output.stderr).unwrap(),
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
        let output = self.run(
            "explain",
            &[&["--json", "--config", "/tried.conf"], options].concat(),
        );
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        // Without root, the test cannot give its files to root.
        let is_objection = |it: &&Value| {
            it["severity"] != "note" && it["file"] == "/tried.conf" && it["id"] != "script-insecure"
        };
        findings
            .filter(is_objection)
            .map(|it| it["id"].as_str().unwrap().to_owned())
            .collect()
    }
}
