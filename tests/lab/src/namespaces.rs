//! Namespaces that cannot outlive this process.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use nix::sched::{CloneFlags, setns, unshare};
use nix::unistd::Uid;

/// A set of namespaces whose first process waits for the end of a pipe from us. However we end,
/// it then exits, and the kernel kills the other processes and frees the mounts and the network.
pub(crate) struct Namespaces {
    holder: Child,
}

impl Namespaces {
    /// Makes the namespaces and runs `script` in them, with `argument` as `$1`.
    pub(crate) fn new(script: &str, argument: &str) -> Self {
        assert!(
            Uid::effective().is_root(),
            "the lab makes network and mount namespaces, so it needs root"
        );
        // A shell stays as process 1 because it reaps orphans while it waits for cat.
        let script = format!("{script}\nexec sh -c 'echo ready; cat; exit'");
        let mut holder = Command::new("unshare")
            .args([
                "--net",
                "--mount",
                "--uts",
                "--pid",
                "--fork",
                "--mount-proc",
            ])
            .args(["sh", "-ec", &script, "init", argument])
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("unshare, from util-linux");
        let mut line = String::new();
        BufReader::new(holder.stdout.as_mut().expect("piped"))
            .read_line(&mut line)
            .expect("the holder's output");
        let namespaces = Self { holder };
        assert_eq!(line, "ready\n", "cannot set up namespaces; see stderr");
        namespaces
    }

    /// A process in these namespaces, the PID one apart, as the host numbers it.
    pub(crate) fn pid(&self) -> u32 {
        self.holder.id()
    }

    /// Runs `work` on a thread that has joined the namespaces named as in `/proc/PID/ns`.
    pub(crate) fn enter<T: Send>(&self, kinds: &[&str], work: impl FnOnce() -> T + Send) -> T {
        let open = |kind| File::open(format!("/proc/{}/ns/{kind}", self.pid()));
        let files: Vec<File> = kinds
            .iter()
            .map(|kind| open(kind).expect("a namespace of the holder"))
            .collect();
        let inside = || {
            // Threads share their root directory, and may not change mount namespace while they do.
            unshare(CloneFlags::CLONE_FS).expect("a root directory of this thread's own");
            for file in files {
                setns(file, CloneFlags::empty()).expect("joining a namespace");
            }
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Namespaces {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.holder.wait();
    }
}
