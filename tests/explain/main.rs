//! `apicheck explain`, with no root and no real server.

mod bundle;
mod command;
mod lookup;
mod output;
mod usage;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const CONFIG: &str = "/etc/keepalived/keepalived.conf";
const APICHECK: &str = "/usr/libexec/keepalived/apicheck";

/// What a run printed.
#[derive(Debug)]
struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The ids of the findings, in order.
    fn ids(&self) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        findings
            .iter()
            .map(|it| it["id"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    fn says(&self, texts: &[&str]) -> &Self {
        for text in texts {
            assert!(
                self.stdout.contains(text),
                "no {text} in {}{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }
}

fn explain(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_apicheck"));
    command.arg("explain").args(arguments).current_dir("/");
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command
}

fn run(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    Output {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// A node's files, for `--root`.
struct Bundle(TempDir);

impl Bundle {
    /// A node with apicheck installed, and this config.
    fn new(config: &str) -> Self {
        let bundle = Self(TempDir::new().unwrap());
        bundle.write(
            "/etc/passwd",
            "root:x:0:0::/root:/bin/sh\nprobe:x:900:900::/:/bin/sh\n",
        );
        bundle.write("/etc/group", "root:x:0:\nprobe:x:900:\n");
        bundle.write(CONFIG, config);
        bundle.install(APICHECK, "\x7fELF");
        bundle.install("/bin/sh", "\x7fELF");
        bundle
    }

    fn path(&self, path: &str) -> String {
        format!("{}{path}", self.0.path().display())
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let file = self.path(path);
        fs::create_dir_all(Path::new(&file).parent().unwrap()).unwrap();
        fs::write(&file, contents).unwrap();
        // Whatever the umask, the user `probe` can reach it.
        for (index, part) in Path::new(path).ancestors().enumerate() {
            let mode = Permissions::from_mode(if index == 0 { 0o644 } else { 0o755 });
            fs::set_permissions(self.path(part.to_str().unwrap()), mode).unwrap();
        }
    }

    fn install(&self, path: &str, contents: &str) {
        self.write(path, contents);
        fs::set_permissions(self.path(path), Permissions::from_mode(0o755)).unwrap();
    }

    fn explain(&self, arguments: &[&str]) -> Output {
        let mut command = explain(&["--root", &self.path(""), "--keepalived-version", "2.2.7"]);
        let mut output = run(command.args(arguments));
        output.stdout = output.stdout.replace(&self.path(""), "");
        output
    }
}

/// A sound config around this command. It does not run as root, so no file's owner matters.
fn config(command: &str) -> String {
    format!(
        "\
vrrp_script chk {{
    script \"{command}\"
    user probe
    interval 3
    weight -20
}}
vrrp_instance api {{
    interface eth0
    virtual_router_id 51
    priority 101
    virtual_ipaddress {{
        192.0.2.100/24
    }}
    track_script {{
        chk
    }}
}}
"
    )
}
