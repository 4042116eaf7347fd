//! A thread for a system call that changes its thread for good.

use std::{io, panic, thread};

/// Does `work` on a thread that ends with it.
pub(crate) fn on_spare<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name(name.to_owned());
        let outcome = builder.spawn_scoped(scope, work)?.join();
        outcome.map_err(|payload| panic::resume_unwind(payload))
    })
}
