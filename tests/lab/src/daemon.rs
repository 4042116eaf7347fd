//! Processes that keep running on a node, and the faults that can be done to them.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::Node;
use crate::node::LOG_DIRECTORY;

/// A running process. Dropping it kills its process group.
#[must_use = "the process is killed when this is dropped"]
pub struct Daemon {
    node: Node,
    command: Command,
    child: Child,
    log: PathBuf,
}

impl Node {
    /// Starts a command on the node and leaves it running, with its output going to a log.
    pub fn spawn(&self, mut command: Command) -> Daemon {
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        let name = Path::new(command.get_program()).file_name();
        let log = self.path(&format!(
            "{LOG_DIRECTORY}/{}.{}",
            name.unwrap_or_default().display(),
            SERIAL.fetch_add(1, Ordering::Relaxed)
        ));
        let file = File::create(&log).expect("a log file");
        command.process_group(0).stdin(Stdio::null());
        command.stdout(file.try_clone().expect("a descriptor"));
        command.stderr(file);
        Daemon {
            node: self.clone(),
            child: self.start(&mut command),
            command,
            log,
        }
    }
}

impl Daemon {
    /// The process id as the host numbers it. Inside the node it has another.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has written to standard output and standard error, restarts included.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("the log")).into_owned()
    }

    /// Sends a signal to the process itself.
    pub fn signal(&self, signal: Signal) {
        kill(self.id(), signal).expect("signalling a daemon");
    }

    /// Stops it as a starved or deadlocked process is stopped: its sockets stay open.
    pub fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
    }

    /// Undoes [`Self::freeze`].
    pub fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// Asks it to shut down, and does not wait. kube-apiserver goes on serving for its
    /// `--shutdown-delay-duration`.
    pub fn drain(&self) {
        self.signal(Signal::SIGTERM);
    }

    /// Asks it to shut down and waits until it has. keepalived then leaves no address behind.
    pub fn stop(&mut self) {
        self.drain();
        self.wait();
    }

    /// Kills it and its process group at once.
    pub fn kill(&mut self) {
        // Once the child is reaped, its number may be another process's.
        if self.exit_code().is_none() {
            let _ = killpg(self.id(), Signal::SIGKILL);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }

    /// Kills it if it still runs, and starts the same command again without waiting for it.
    pub fn restart(&mut self) {
        self.kill();
        self.child = self.node.start(&mut self.command);
    }

    /// The exit code, or 128 plus a signal, if it has ended.
    pub fn exit_code(&mut self) -> Option<i32> {
        let status = self.child.try_wait().expect("a daemon's status");
        status.map(crate::run::code)
    }

    /// Waits for it to end and returns [`Self::exit_code`].
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        let node = self.node.clone();
        node.wait_for_some("a daemon to exit", || self.exit_code())
    }

    /// Waits for `condition`, and fails at once if the process ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        let node = self.node.clone();
        node.wait_for(what, || {
            if let Some(code) = self.exit_code() {
                panic!("exit {code} while waiting for {what}\n{}", node.logs());
            }
            condition()
        });
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.pid().cast_signed())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
    }
}
