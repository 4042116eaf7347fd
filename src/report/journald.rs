//! Staying alive until journald knows whose line it has read.
//!
//! journald looks up a sender's unit in /proc after it has read the line. If the check has exited
//! by then, `journalctl -u keepalived` lacks the line. journald handles one datagram at a time and
//! ignores empty ones, so once it has taken an empty one after ours, it has done with ours.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use crate::probe::lock;
use crate::sys::fd;

/// The kernel has no way to wait for an empty queue, so we look, ever less often.
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// The socket on which this run last sent journald a line, if it sent any.
#[derive(Debug, Default)]
pub(super) struct Journal(Mutex<Option<UnixDatagram>>);

impl Journal {
    /// Remembers a syslog socket that has taken a line, if journald is at its other end.
    pub(super) fn keep(&self, socket: UnixDatagram) {
        if is_journald(&socket) {
            *lock(&self.0) = Some(socket);
        }
    }

    /// Returns once journald has handled this run's lines, or at `deadline`.
    pub(super) fn wait(&self, deadline: Instant) {
        if let Some(socket) = lock(&self.0).take() {
            // The lines are sent either way, and `journalctl -t` shows them.
            let _ = wait_until_handled(&socket, deadline);
        }
    }
}

fn is_journald(socket: &UnixDatagram) -> bool {
    let Ok(peer) = socket.peer_addr() else {
        return false;
    };
    peer.as_pathname().is_some_and(|path| {
        // On CentOS 7 it binds /dev/log itself, where later releases have a link.
        path.ends_with("systemd/journal/dev-log")
            || (path == Path::new("/dev/log") && Path::new("/run/systemd/journal/socket").exists())
    })
}

fn wait_until_handled(socket: &UnixDatagram, deadline: Instant) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let (mut marked, mut pause) = (false, FIRST_PAUSE);
    loop {
        if !marked {
            match socket.send(&[]) {
                Ok(_) => marked = true,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() || (marked && !fd::has_unread_output(socket.as_fd())?) {
            return Ok(());
        }
        thread::sleep(pause.min(left));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_lasts_until_the_reader_comes_back_for_more() {
        let (ours, journald) = UnixDatagram::pair().unwrap();
        ours.send(b"line").unwrap();
        let deadline = Instant::now() + Duration::from_secs(600);
        let waiting = thread::spawn(move || wait_until_handled(&ours, deadline));

        assert_eq!(journald.recv(&mut [0; 8]).unwrap(), 4);
        thread::sleep(LONGEST_PAUSE * 5);
        assert!(!waiting.is_finished());
        assert_eq!(journald.recv(&mut [0; 8]).unwrap(), 0);
        waiting.join().unwrap().unwrap();
    }
}
