//! Parse, dispatch, exit.

use std::process::ExitCode;
use std::time::Instant;

use apicheck::cli::{self, Action};
use apicheck::{check, notify};

/// musl's allocator maps and unmaps memory some forty times in one check; this one, twice.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> ExitCode {
    let started = Instant::now();
    let arguments: Vec<_> = std::env::args_os().collect();
    #[cfg(feature = "diagnose")]
    if let Some(code) = apicheck::explain::launch_if_asked(&arguments) {
        return code.into();
    }
    ExitCode::from(match cli::parse(arguments) {
        Action::Check(invocation) => check::run(*invocation, started),
        Action::Notify(invocation) => notify::run(&invocation, started),
        #[cfg(feature = "diagnose")]
        Action::Explain(options) => apicheck::explain::run(options),
        #[cfg(feature = "diagnose")]
        Action::Init(options) => apicheck::init::run(&options),
        Action::Answer(answer) => answer.print(),
    })
}
