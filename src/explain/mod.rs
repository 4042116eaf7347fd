//! `apicheck explain`: gather findings about a node and present them.

mod catalogue;
mod check;
pub mod config;
pub mod control_plane;
mod diagnose;
pub mod finding;
mod given;
mod lookup;
mod overview;
mod render;
mod replay;
mod report;
mod selinux;
mod trace;
mod trial;
mod vip;
mod watchdog;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

pub use lookup::Topic;
pub use report::{EXIT_FAULTY, EXIT_UNPROVEN};

use crate::keepalived::installation;
use crate::reason::Reason;
use crate::sys::signal;

/// What `explain` was asked.
#[derive(Debug, Clone)]
pub struct Request {
    /// The question.
    pub question: Question,
    /// Whether to answer in JSON.
    pub json: bool,
}

/// The forms of `explain`.
#[derive(Debug, Clone)]
pub enum Question {
    /// What does this code, reason or finding mean?
    Meaning(Topic),
    /// What is wrong with this node?
    Diagnosis(Settings),
}

/// What to diagnose.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Where to look for keepalived.
    pub keepalived: installation::Request,
    /// Examine this script alone.
    pub script: Option<String>,
    /// The other nodes' configurations.
    pub peers: Vec<PathBuf>,
    /// Whether configured scripts other than apicheck may be replayed.
    pub run: bool,
    /// Replay this instead of the configured scripts, unless it is empty.
    pub command: Vec<OsString>,
    /// Who runs `command`.
    pub user: Option<String>,
    /// keepalived's timeout for `command`.
    pub timeout: Option<Duration>,
}

/// Answers on stdout and returns the exit code, which does not depend on anyone reading the answer.
pub fn run(request: Request) -> u8 {
    // The release build would otherwise abort.
    std::panic::set_hook(Box::new(|panic| {
        remark(&format!("error: apicheck hit a bug of its own: {panic}"));
        signal::exit(Reason::Internal.code())
    }));
    match answer(request, colour()) {
        Ok((text, code)) => {
            let _ = io::stdout().write_all(text.as_bytes());
            code
        }
        Err(message) => {
            remark(&format!("error: {message}"));
            Reason::Usage.code()
        }
    }
}

/// The text of the answer and its exit code, or why the request cannot be served.
pub fn answer(request: Request, colour: bool) -> Result<(String, u8), String> {
    let settings = match request.question {
        Question::Meaning(topic) => return Ok((topic.render(request.json), 0)),
        Question::Diagnosis(settings) => settings,
    };
    let report = watchdog::supervise(move |watchdog| diagnose::diagnose(&settings, watchdog))?;
    let text = match request.json {
        true => render::json::render(&report),
        false => render::text::render(&report, colour),
    };
    Ok((text, report.exit_code()))
}

/// Writes a line to stderr.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", render::mask::clean(line));
}

fn colour() -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some();
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    io::stdout().is_terminal() && !is_refused && !is_dumb
}
