//! Threads and locks that never panic for want of a thread or for another's panic.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

/// Starts a thread; `None` if the system has none to give.
pub(crate) fn spawn(job: impl FnOnce() + Send + 'static) -> Option<thread::JoinHandle<()>> {
    thread().spawn(job).ok()
}

/// A thread to be. Its stated size keeps the standard library from reading RUST_MIN_STACK.
pub(crate) fn thread() -> thread::Builder {
    thread::Builder::new().stack_size(512 << 10)
}

/// A panic elsewhere must not keep the verdict from being read.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
