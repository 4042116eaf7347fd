//! Keeps signals from ending the process, which keepalived 1.3.5 can count as success.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use libc::c_int;

use crate::reason::Reason;

/// Requests to stop, which [`wait_for_stop`] collects.
const STOPS: [(c_int, &str); 4] = [
    (libc::SIGTERM, "SIGTERM"),
    (libc::SIGINT, "SIGINT"),
    (libc::SIGHUP, "SIGHUP"),
    (libc::SIGQUIT, "SIGQUIT"),
];
/// Signals that a process raises on itself and cannot hold back.
const CRASHES: [c_int; 5] = [
    libc::SIGABRT,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGTRAP,
];

/// The exit code once there is a verdict; until then, more than any code.
static VERDICT: AtomicU16 = AtomicU16::new(u16::MAX);

/// Holds back every signal that can be, here and in later threads, and turns a crash into an exit.
pub(crate) fn shield() {
    let mut held = signal_set(libc::sigfillset, &[]);
    for signal in CRASHES {
        // SAFETY: `held` is an initialised set.
        unsafe { libc::sigdelset(&mut held, signal) };
        exit_on(signal);
    }
    mask(libc::SIG_SETMASK, &held);
}

/// Fixes the exit code, unless it is already fixed. Returns whether this call did.
pub(crate) fn latch(code: u8) -> bool {
    VERDICT
        .compare_exchange(u16::MAX, code.into(), Ordering::SeqCst, Ordering::SeqCst)
        .is_ok()
}

/// The exit code, if it is fixed.
pub(crate) fn latched() -> Option<u8> {
    VERDICT.load(Ordering::SeqCst).try_into().ok()
}

/// Waits for a request to stop and names it; `None` at `deadline`. Needs [`shield`].
pub(crate) fn wait_for_stop(deadline: Instant) -> Option<&'static str> {
    let stops = signal_set(libc::sigemptyset, &STOPS.map(|(signal, _)| signal));
    loop {
        let left = deadline.checked_duration_since(Instant::now())?;
        let timeout = libc::timespec {
            tv_sec: left.as_secs() as _,
            tv_nsec: left.subsec_nanos() as _,
        };
        // SAFETY: the set and the timeout are valid, and the signal's details may be null.
        let caught = unsafe { libc::sigtimedwait(&stops, ptr::null_mut(), &timeout) };
        if let Some((_, name)) = STOPS.iter().find(|(signal, _)| *signal == caught) {
            return Some(name);
        }
    }
}

/// Ends the process, without a log line, after `time` or on SIGTERM: for when no thread can be had.
pub(crate) fn exit_after(time: Duration) {
    let signals = [libc::SIGALRM, libc::SIGTERM];
    signals.into_iter().for_each(exit_on);
    mask(libc::SIG_UNBLOCK, &signal_set(libc::sigemptyset, &signals));
    // A timer of zero would never fire.
    let time = time.max(Duration::from_millis(1));
    let timer = libc::itimerval {
        it_interval: libc::timeval {
            tv_sec: 0,
            tv_usec: 0,
        },
        it_value: libc::timeval {
            tv_sec: time.as_secs() as _,
            tv_usec: time.subsec_micros() as _,
        },
    };
    // SAFETY: `timer` is valid, and the old value may be null.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()) };
}

/// Ends every thread at once, running no exit handler that could block.
pub(crate) fn exit(code: u8) -> ! {
    // SAFETY: _exit takes no pointer and may be called from anywhere, a signal handler included.
    unsafe { libc::_exit(code.into()) }
}

fn exit_on(signal: c_int) {
    extern "C" fn handler(signal: c_int) {
        let reason = match signal {
            libc::SIGALRM => Reason::Deadline,
            libc::SIGTERM => Reason::Killed,
            _ => Reason::Internal,
        };
        exit(latched().unwrap_or(reason.code()))
    }
    // SAFETY: all zeroes is a valid sigaction, and the handler only loads an atomic and exits.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

fn mask(how: c_int, set: &libc::sigset_t) {
    // SAFETY: `set` is an initialised set, and the old mask may be null.
    unsafe { libc::pthread_sigmask(how, set, ptr::null_mut()) };
}

fn signal_set(
    start: unsafe extern "C" fn(*mut libc::sigset_t) -> c_int,
    added: &[c_int],
) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: a zeroed set is initialised, and each call gets a valid pointer to it.
    unsafe {
        start(set.as_mut_ptr());
        for &signal in added {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}
