//! A process that ends a run when apicheck is interrupted or killed.
//!
//! A run has a session of its own, so no signal to apicheck reaches it.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;

use super::{image, supervise};

/// The `argv[0]` that makes apicheck the guard.
pub(super) const NAME: &str = "apicheck-guard";

/// Waits for the end of a pipe that only this process holds open. Dropping it ends the guard.
pub(super) struct Guard(Child);

impl Guard {
    pub(super) fn start() -> io::Result<Self> {
        let mut command = Command::new(image::OWN);
        // In a group of its own, it outlives a signal to the whole of ours.
        command.arg0(NAME).env_clear().process_group(0);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.stdin(Stdio::piped()).spawn().map(Self)
    }

    /// Names the session to end.
    pub(super) fn watch(&mut self, leader: &Child) -> io::Result<()> {
        let pipe = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        pipe.write_all(leader.id().to_string().as_bytes())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// What the guard's process does.
pub(super) fn serve() -> Option<()> {
    let leader @ 2.. = io::read_to_string(io::stdin()).ok()?.parse().ok()? else {
        return None;
    };
    supervise::kill_session(Pid::from_raw(leader)?);
    Some(())
}
