//! Threads that `std::thread::spawn` does not suit.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::ptr;

const STACK_SIZE: usize = 512 << 10;

/// Starts a thread that is never joined.
///
/// Every run of the check starts its watchdog so. `std::thread` would also map a signal stack and
/// set up the C library's heap, which a run that lasts a millisecond can feel.
pub(crate) fn start<F: Fn() + Sync>(job: &'static F) -> io::Result<()> {
    extern "C" fn enter<F: Fn() + Sync>(job: *mut c_void) -> *mut c_void {
        // SAFETY: `start` passes a `&'static F`, which may be shared between threads.
        let job = unsafe { &*job.cast::<F>() };
        job();
        ptr::null_mut()
    }
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let job = ptr::from_ref(job).cast_mut().cast();
    // SAFETY: the attributes are initialised before use, and `job` is what `enter` expects.
    let error = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_SIZE);
        libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), enter::<F>, job)
    };
    match error {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Does `work` on a thread that ends with it, for a setting that changes its thread for good.
#[cfg(feature = "diagnose")]
pub(crate) fn on_spare<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    let mut result = None;
    run_to_end(name, Box::new(|| result = Some(work())))?;
    Ok(result.expect("a thread that did not panic has done its work"))
}

#[cfg(feature = "diagnose")]
fn run_to_end(name: &str, work: Box<dyn FnOnce() + Send + '_>) -> io::Result<()> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name(name.to_owned());
        let outcome = builder.spawn_scoped(scope, work)?.join();
        outcome.map_err(|panic| std::panic::resume_unwind(panic))
    })
}
