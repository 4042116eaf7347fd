//! Parse, dispatch, exit.

use std::process::ExitCode;
use std::time::Instant;

use apicheck::check;
use apicheck::cli::{self, Action};

fn main() -> ExitCode {
    let started = Instant::now();
    ExitCode::from(match cli::parse(std::env::args_os().collect()) {
        Action::Check(invocation) => check::run(*invocation, started),
        Action::Answer(answer) => answer.print(),
    })
}
