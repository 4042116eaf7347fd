//! Parse, dispatch, exit.

use std::process::ExitCode;
use std::time::Instant;

use apicheck::cli::{self, Action};
use apicheck::{check, explain, init};

/// musl's allocator maps and unmaps memory some forty times in one check; this one, twice.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> ExitCode {
    let started = Instant::now();
    ExitCode::from(match cli::parse(std::env::args_os().collect()) {
        Action::Check(invocation) => check::run(*invocation, started),
        Action::Explain(request) => explain::run(request),
        Action::Init(request) => init::run(&request),
        Action::Answer(answer) => answer.print(),
    })
}
