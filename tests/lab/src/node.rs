//! A throwaway machine: its files, accounts and logs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Network;
use crate::namespaces::Namespaces;
use crate::syslog::Syslog;

/// Where a node keeps its daemons' output.
pub(crate) const LOG_DIRECTORY: &str = "/run/lab/log";

/// Long enough for kube-apiserver to start on a starved machine.
const PATIENCE: Duration = Duration::from_secs(180);

/// A machine with its own network, processes, host name, `/run`, `/dev` and syslog.
///
/// `/etc`, `/usr`, `/var`, `/opt` and `/tmp` start as the host's, less any control plane, and
/// changes to them stay in the node. Other directories are the host's own: do not write there.
/// Clones are the same node. It vanishes with the last of them, or when this process dies.
#[derive(Clone)]
pub struct Node(Arc<Parts>);

struct Parts {
    name: String,
    address: String,
    syslog: Syslog,
    namespaces: Namespaces,
    _network: Network,
}

impl Node {
    /// The node `cp1`, 192.0.2.11, alone on its network. See [`Network`] for several.
    #[expect(clippy::new_without_default, reason = "it starts processes")]
    pub fn new() -> Self {
        Network::new().node(1)
    }

    /// A machine with no interface yet, and without the binary under test.
    pub(crate) fn isolated(name: &str, address: &str, network: Network) -> Self {
        let namespaces = Namespaces::new(include_str!("node.sh"), name);
        let syslog = namespaces.enter(&["mnt", "net"], || Syslog::listen(Path::new("/dev/log")));
        Self(Arc::new(Parts {
            name: name.to_owned(),
            address: address.to_owned(),
            syslog,
            namespaces,
            _network: network,
        }))
    }

    /// The host name.
    pub fn name(&self) -> String {
        self.0.name.clone()
    }

    /// The address of `eth0`.
    pub fn address(&self) -> String {
        self.0.address.clone()
    }

    /// Whether an interface has this IPv4 address now.
    pub fn holds(&self, address: &str) -> bool {
        let routes = fs::read_to_string(format!("/proc/{}/net/fib_trie", self.pid()));
        let routes = routes.expect("the node's routes");
        routes
            .split("|-- ")
            .any(|leaf| leaf.lines().next() == Some(address) && leaf.contains("/32 host LOCAL"))
    }

    /// Runs `work` in the node's network, as do the threads and processes that it starts.
    /// Files are still the host's. This is how a stand-in server gets to listen on a node.
    pub fn in_network<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.namespaces.enter(&["net"], work)
    }

    /// Runs `work` so that the processes it starts are wholly in the node. It cannot start threads.
    pub(crate) fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let kinds = ["net", "uts", "pid_for_children", "mnt"];
        self.0.namespaces.enter(&kinds, work)
    }

    /// The N of `cpN`.
    pub(crate) fn number(&self) -> u8 {
        let number = self.0.name.trim_start_matches("cp").parse();
        number.expect("a control-plane node")
    }

    pub(crate) fn pid(&self) -> u32 {
        self.0.namespaces.pid()
    }

    /// The path by which this process reaches a file of the node. An absolute symlink on the
    /// way leads back to the host.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path(path)
    }

    /// A file's text.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match self.0.namespaces.enter(&["mnt"], || fs::read(path)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => panic!("{}: cannot read {path}: {error}", self.name()),
        }
    }

    /// Writes a file of root's with mode 0644, and any directory above it.
    #[track_caller]
    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.install(path, 0o644, contents);
    }

    /// Writes a file of root's with this mode, and any directory above it.
    #[track_caller]
    pub fn install(&self, path: &str, mode: u32, contents: impl AsRef<[u8]>) {
        // Were we to open the file, another test's fork could hold it "busy" when it is executed.
        let mut install = Command::new("install");
        install.args(["-D", "-m", &format!("{mode:o}"), "/dev/stdin", path]);
        self.feed(&mut install, contents.as_ref()).success();
    }

    /// Adds an account whose own group has the same name and number, as a member of `groups`,
    /// which are made if need be.
    #[track_caller]
    pub fn add_user(&self, name: &str, id: u32, groups: &[&str]) {
        self.sh(&format!(
            "echo '{name}:x:{id}:{id}::/nonexistent:/bin/sh' >>/etc/passwd
             echo '{name}:x:{id}:' >>/etc/group"
        ));
        for group in groups {
            self.sh(&format!("groupadd -f {group}; usermod -aG {group} {name}"));
        }
    }

    /// Every line that `/dev/log` has received, with its header.
    pub fn syslog(&self) -> Vec<String> {
        self.0.syslog.lines()
    }

    /// Forgets the syslog lines so far.
    pub fn clear_syslog(&self) {
        self.0.syslog.clear();
    }

    /// Waits for a syslog line that contains `text`, and returns the first.
    #[track_caller]
    pub fn wait_for_syslog(&self, text: &str) -> String {
        self.wait_for_some(&format!("`{text}` in syslog"), || {
            self.syslog().into_iter().find(|line| line.contains(text))
        })
    }

    /// Polls until `condition` holds. After three minutes, panics with the node's logs.
    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.wait_for_some(what, || condition().then_some(()));
    }

    /// Like [`Self::wait_for`], for a value.
    #[track_caller]
    pub fn wait_for_some<T>(&self, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            let attempted = Instant::now();
            if let Some(value) = attempt() {
                return value;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "{}: gave up waiting for {what}\n{}",
                self.name(),
                self.logs()
            );
            // Costly attempts are spaced out, to leave the CPU to whatever we are waiting for.
            let pause = attempted.elapsed() * 5;
            thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_millis(400)));
        }
    }

    /// The end of syslog and of each daemon's output, for a failure's message.
    pub fn logs(&self) -> String {
        self.0.logs()
    }
}

impl Parts {
    fn path(&self, path: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/root{path}", self.namespaces.pid()))
    }

    fn logs(&self) -> String {
        let mut logs = self.section("syslog", &self.syslog.lines().join("\n"), 40);
        let files = fs::read_dir(self.path(LOG_DIRECTORY)).into_iter().flatten();
        for file in files.flatten() {
            let bytes = fs::read(file.path()).unwrap_or_default();
            let title = file.file_name().display().to_string();
            logs += &self.section(&title, &String::from_utf8_lossy(&bytes), 12);
        }
        logs
    }

    fn section(&self, title: &str, text: &str, count: usize) -> String {
        let lines: Vec<&str> = text.lines().collect();
        let tail = &lines[lines.len().saturating_sub(count)..];
        let tail: String = tail.iter().map(|line| format!("{line:.400}\n")).collect();
        format!("--- {} {title}\n{tail}", self.name)
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if thread::panicking() {
            eprint!("{}", self.logs());
        }
    }
}
