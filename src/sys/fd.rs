//! Waiting on and locking file descriptors.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Instant;

/// What to wait for.
#[derive(Debug, Clone, Copy)]
pub enum Ready {
    /// A read would not block.
    Read,
    /// A write would not block.
    Write,
}

/// Waits until `fd` is ready, or fails with [`io::ErrorKind::TimedOut`] at `deadline`.
///
/// Socket timeouts will not do: the kernel rounds them up by as much as an eighth.
pub fn wait(fd: BorrowedFd<'_>, ready: Ready, deadline: Instant) -> io::Result<()> {
    let events = match ready {
        Ready::Read => libc::POLLIN,
        Ready::Write => libc::POLLOUT,
    };
    let mut entry = libc::pollfd {
        fd: fd.as_raw_fd(),
        events,
        revents: 0,
    };
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        // poll's slack grows with its timeout, so long waits go a second at a time.
        let millis = if left.as_secs() > 0 {
            1000
        } else {
            left.subsec_millis() + 1
        };
        // SAFETY: `entry` is one valid pollfd, and the count says one.
        match unsafe { libc::poll(&mut entry, 1, millis as libc::c_int) } {
            1.. => return Ok(()),
            0 => {}
            _ => match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => {}
                error => return Err(error),
            },
        }
    }
}

/// Takes the file's exclusive lock, or fails with [`io::ErrorKind::WouldBlock`].
pub fn try_lock(fd: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: flock takes no pointer, and `fd` is open while it is borrowed.
    match unsafe { libc::flock(fd.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
