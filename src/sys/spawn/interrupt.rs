//! Holds back Ctrl-C and other requests to stop until every run has been cleared away.
//!
//! A run has its own session, so the terminal's signal does not reach it.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::thread;

use libc::c_int;

const STOPS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

static RUNS: AtomicUsize = AtomicUsize::new(0);
/// The signal that is being held back, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// A run in progress. After a request to stop, the last one to be dropped ends the process.
pub(super) struct Running(());

impl Running {
    pub(super) fn begin() -> Self {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| STOPS.into_iter().for_each(catch));
        RUNS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let is_last = RUNS.fetch_sub(1, SeqCst) == 1;
        if is_last && is_pending() {
            die_of(PENDING.load(SeqCst));
        }
        // What was cut short must not be reported as a result.
        while is_pending() {
            thread::park();
        }
    }
}

/// Whether the process has been asked to stop.
pub(super) fn is_pending() -> bool {
    PENDING.load(SeqCst) != 0
}

fn catch(signal: c_int) {
    extern "C" fn handler(signal: c_int) {
        PENDING.store(signal, SeqCst);
        if RUNS.load(SeqCst) == 0 {
            die_of(signal);
        }
    }
    // SAFETY: the handler only uses atomics, `signal` and `raise`, which are safe in one.
    unsafe {
        let before = libc::signal(signal, handler as extern "C" fn(c_int) as usize);
        // `nohup` must keep its meaning.
        if before == libc::SIG_IGN {
            libc::signal(signal, before);
        }
    }
}

fn die_of(signal: c_int) {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
