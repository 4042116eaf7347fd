//! `apicheck explain`: gather findings about a node and present them.

mod areas;
mod causes;
mod daemon;
mod diagnose;
mod facts;
mod findings;
mod firewall;
mod fixes;
mod lint;
mod lookup;
mod model;
mod observe;
mod path;
mod recheck;
mod render;
mod rule;
mod scripts;
mod service;
mod standby;
mod timeline;
mod unloaded;
mod vrrp;
mod watchdog;

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

pub use areas::kinds;
pub use findings::FindingKind;
pub use render::Screen;

pub use crate::sys::spawn::launch_if_asked;

use self::lookup::Topic;
use self::render::wrap::DEFAULT_WIDTH;
use crate::cli::explain::{ExplainOptions, Form};
use crate::cli::{EXIT_UNWRITTEN, print_answer};
use crate::reason::Reason;
use crate::report::metrics;
use crate::sys::signal;

/// How long to wait for another run that is writing the same metrics.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// Answers on stdout and returns the exit code.
pub fn run(request: ExplainOptions) -> u8 {
    // The release build would otherwise abort.
    std::panic::set_hook(Box::new(|panic| {
        remark(&format!("error: apicheck hit a bug of its own: {panic}"));
        signal::exit(Reason::Internal.code())
    }));
    match answer(request, screen()) {
        Ok((text, code)) => print_answer(&text, code),
        Err(message) => {
            remark(&format!("error: {message}"));
            Reason::Usage.code()
        }
    }
}

/// The text of the answer and its exit code, or why the request cannot be served.
pub fn answer(request: ExplainOptions, screen: Screen) -> Result<(String, u8), String> {
    let settings = match request.question {
        Form::Meaning(name) => {
            return Ok((Topic::named(&name)?.render(request.json, screen.width), 0));
        }
        Form::Diagnosis(settings) => settings,
    };
    let metrics_file = settings.metrics_file.clone();
    let (shared, judgement) = diagnose::diagnose(settings)?;
    let facts = shared.as_ref().map(|shared| shared.read());
    let report = render::Report::new(facts.as_deref(), judgement);
    let text = if request.json {
        render::json::render(&report)
    } else {
        render::text::render(&report, screen)
    };
    if let Some(path) = metrics_file {
        let deadline = Instant::now() + LOCK_WAIT;
        if let Err(error) = metrics::replace(&path, &render::metrics::render(&report), deadline) {
            let path = path.display();
            remark(&format!(
                "error: cannot write --metrics-file {path}: {error}"
            ));
            return Ok((text, EXIT_UNWRITTEN));
        }
    }
    Ok((text, report.exit_code()))
}

/// Writes a line to stderr.
fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", render::mask::clean(line));
}

fn screen() -> Screen {
    if !io::stdout().is_terminal() {
        return Screen::default();
    }
    let is_refused = std::env::var_os("NO_COLOR").is_some();
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col.into());
    Screen {
        colour: !is_refused && !is_dumb,
        width: if columns > 0 { columns } else { DEFAULT_WIDTH },
    }
}
