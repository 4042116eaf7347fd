//! Waiting on and locking file descriptors.

use std::ffi::c_int;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FlockOperation, flock, tell};
use rustix::io::{Errno, ioctl_fionread};
use rustix::ioctl::{Getter, Opcode, ioctl};

/// The slack of `poll` grows with its timeout, so long waits go a second at a time.
const LONGEST_POLL: Duration = Duration::from_secs(1);

/// What to wait for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Ready {
    /// A read would not block.
    Read,
    /// A write would not block.
    Write,
}

/// Waits until `fd` is ready, or fails with [`io::ErrorKind::TimedOut`] at `deadline`.
///
/// Socket timeouts will not do: the kernel rounds them up by as much as an eighth.
pub(crate) fn wait(fd: BorrowedFd<'_>, ready: Ready, deadline: Instant) -> io::Result<()> {
    let events = match ready {
        Ready::Read => PollFlags::IN,
        Ready::Write => PollFlags::OUT,
    };
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let timeout = Timespec::try_from(left.min(LONGEST_POLL)).map_err(|_| Errno::INVAL)?;
        match poll(&mut [PollFd::new(&fd, events)], Some(&timeout)) {
            Ok(0) | Err(Errno::INTR) => {}
            Ok(_) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

/// Whether it is a regular file. `fstat` would ask the file system, which may hang.
pub(crate) fn is_file(fd: BorrowedFd<'_>) -> bool {
    // Only regular files have a count of unread bytes and a position too.
    ioctl_fionread(fd).is_ok() && tell(fd).is_ok()
}

/// Takes the file's exclusive lock, or fails with [`io::ErrorKind::WouldBlock`].
pub(crate) fn try_lock(fd: BorrowedFd<'_>) -> io::Result<()> {
    Ok(flock(fd, FlockOperation::NonBlockingLockExclusive)?)
}

/// Whether the peer of a Unix socket has yet to read something that was sent to it.
pub(crate) fn has_unread_output(socket: BorrowedFd<'_>) -> io::Result<bool> {
    // SAFETY: on a socket, TIOCOUTQ writes one int and reads nothing.
    let queued = unsafe { ioctl(socket, Getter::<{ libc::TIOCOUTQ as Opcode }, c_int>::new()) };
    Ok(queued? > 0)
}
