//! Commands that run to their end on a node.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use apicheck_support::{Output, Report};

use crate::{APICHECK, Node};

impl Node {
    /// Runs a command on the node, in `/` and with empty input. Set its user, environment and
    /// directory on the [`Command`] as usual; its paths are the node's.
    pub fn run(&self, command: &mut Command) -> Output {
        self.feed(command, &[])
    }

    /// Like [`Self::run`], with this on standard input.
    pub fn feed(&self, command: &mut Command, input: &[u8]) -> Output {
        command.stdin(Stdio::piped());
        let mut child = self.start(command.stdout(Stdio::piped()).stderr(Stdio::piped()));
        let mut stdin = child.stdin.take().expect("piped");
        let output = thread::scope(|scope| {
            // A command is free to leave its input unread.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().expect("the command's output")
        });
        Output {
            command: format!("{command:?}"),
            code: code(output.status),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs a script with `sh -e` as root, asserts that it succeeds and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let script = format!("umask 022; PATH=$PATH:/usr/sbin:/sbin; {script}");
        self.run(Command::new("sh").args(["-ec", &script]))
            .success()
    }

    /// Runs the binary under test as root.
    pub fn apicheck(&self, arguments: &[&str]) -> Output {
        self.run(Command::new(APICHECK).args(arguments))
    }

    /// What `explain --json` says with these further arguments.
    #[track_caller]
    pub fn explain(&self, arguments: &[&str]) -> Report {
        self.apicheck(&[&["explain", "--json"], arguments].concat())
            .report()
    }

    /// The start of a shell command that runs the rest of its words in the node.
    pub fn nsenter(&self) -> String {
        let pid = self.pid();
        format!("nsenter --target {pid} --mount --net --uts --pid=/proc/{pid}/ns/pid_for_children")
    }

    pub(crate) fn start(&self, command: &mut Command) -> Child {
        self.enter(|| command.spawn())
            .unwrap_or_else(|error| panic!("{}: cannot run {command:?}: {error}", self.name()))
    }
}

/// An exit status as a shell reports it.
pub(crate) fn code(status: ExitStatus) -> i32 {
    status
        .code()
        .unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}
