//! Daemons that `systemctl` starts and stops, so that a printed fix can be pasted.

use std::fs;
use std::process::Command;

use apicheck_support::Host;

use crate::{Node, program};

const SYSTEMCTL: &str = "/usr/local/bin/systemctl";
const UNITS: &str = "/run/lab/units";
const ROOT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

impl Node {
    /// Gives the node a stand-in `systemctl` that knows `keepalived` and `haproxy`.
    ///
    /// It has `start`, `stop`, `restart`, `reload` and their variants, `is-active`, `enable`,
    /// `disable`, `mask` and `unmask`. It does not wait for a daemon to be ready, nor restart one.
    pub fn install_systemctl(&self) {
        if self.path(UNITS).exists() {
            return;
        }
        self.install(SYSTEMCTL, 0o755, include_str!("systemctl.sh"));
        let keepalived = self.keepalived_command();
        let keepalived = keepalived.get_program().display();
        self.write_service("keepalived", &format!("exec {keepalived} --dont-fork"));
        let haproxy = "exec haproxy -W -db -f /etc/haproxy/haproxy.cfg";
        self.write_service("haproxy", haproxy);
    }

    /// Has `systemctl start NAME` run this shell script, which should end in `exec`.
    pub fn define_service(&self, name: &str, script: &str) {
        self.install_systemctl();
        self.write_service(name, script);
    }

    fn write_service(&self, name: &str, script: &str) {
        self.write(&format!("{UNITS}/{name}"), script);
    }

    /// Runs `systemctl` with these words, and asserts that it succeeds.
    #[track_caller]
    pub fn systemctl(&self, words: &str) {
        self.paste(&format!("systemctl {words}"));
    }

    /// The arguments of each call of `systemctl` so far.
    pub fn systemctl_calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("/run/lab/systemctl.log")).unwrap_or_default();
        log.lines().map(str::to_owned).collect()
    }

    /// Replaces the first `old` in a file, which must have it.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no {old:?} in {path}:\n{text}");
        self.edit_file(path, &text.replacen(old, new, 1));
    }

    /// Puts a server or a tool of the lab on root's `PATH`.
    pub fn install_program(&self, name: &str) {
        let real = program(name);
        self.sh(&format!("ln -sf {} /usr/local/bin/{name}", real.display()));
    }
}

impl Host for Node {
    fn read_file(&self, path: &str) -> String {
        self.read(path)
    }

    fn edit_file(&self, path: &str, text: &str) {
        let mut write = Command::new("sh");
        write.args(["-c", "cat >\"$0\"", path]);
        self.feed(&mut write, text.as_bytes()).success();
    }

    #[track_caller]
    fn paste(&self, command: &str) {
        self.install_systemctl();
        let mut shell = Command::new("/bin/bash");
        shell.args(["-ec", &format!("umask 022\n{command}")]);
        shell
            .env_clear()
            .envs([("PATH", ROOT_PATH), ("HOME", "/run/lab")]);
        self.run(&mut shell).success();
    }
}
