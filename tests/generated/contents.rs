//! What the reference says, taken from the command line's definition and the two catalogues.
//! Its text marks code with backquotes.

use apicheck::cli;
use apicheck::explain::{self, FindingKind};
use apicheck::reason::Reason;
use clap::{Arg, Command};

pub const OPTIONS: &str = "`apicheck OPTIONS` is short for `apicheck check OPTIONS`. The check takes \
    only absolute paths, and reads no environment variable.";

pub const EXIT_CODES: &str = "Each cause of failure has its own exit code, which keepalived logs. \
    `apicheck explain CODE` prints its entry. Codes 1 to 3 and 126 upward are never used, so they \
    come from some other program. `apicheck explain` itself exits 0 when the node is sound, 65 \
    when it finds an error, 66 when it finds none but cannot try or see something that matters, \
    64 for bad usage, 70 for a bug of its own, and 74 when it cannot write its answer.";

pub const FINDINGS: &str = "What `apicheck explain` can report. `apicheck explain ID` prints one \
    entry. A finding is an error, a warning or a note, and only an error changes the exit code.";

/// One way to run the program.
pub struct Usage {
    pub name: String,
    pub about: String,
    pub synopsis: String,
    /// Each option as it is written, with its help.
    pub options: Vec<(String, String)>,
    pub paragraphs: Vec<String>,
}

/// An exit code or a finding.
pub struct Entry {
    pub code: Option<u8>,
    pub id: &'static str,
    pub meaning: &'static str,
    pub advice: &'static str,
}

pub fn usages() -> Vec<Usage> {
    let mut program = cli::command();
    program.build();
    let commands = program.get_subcommands_mut();
    commands
        .filter(|command| command.get_name() != "help")
        .map(usage)
        .collect()
}

pub fn exit_codes() -> Vec<Entry> {
    let entry = |reason: &Reason| Entry {
        code: Some(reason.code()),
        id: reason.id(),
        meaning: reason.meaning(),
        advice: reason.advice(),
    };
    Reason::ALL.iter().map(entry).collect()
}

pub fn findings() -> Vec<Entry> {
    let entry = |finding: &FindingKind| Entry {
        code: None,
        id: finding.id,
        meaning: finding.meaning,
        advice: finding.advice,
    };
    explain::kinds().map(entry).collect()
}

fn usage(command: &mut Command) -> Usage {
    let synopsis = command.render_usage().to_string();
    let after = command.get_after_long_help().or(command.get_after_help());
    let after = after.map(ToString::to_string).unwrap_or_default();
    let options = command.get_arguments().filter(|arg| !arg.is_hide_set());
    Usage {
        name: format!("apicheck {}", command.get_name()),
        about: command.get_about().expect("a description").to_string(),
        synopsis: synopsis.trim_start_matches("Usage: ").into(),
        options: options
            .filter(|arg| arg.get_id() != "help")
            .map(option)
            .collect(),
        paragraphs: after.split_terminator("\n\n").map(String::from).collect(),
    }
}

fn option(arg: &Arg) -> (String, String) {
    let help = arg.get_long_help().or(arg.get_help());
    let mut help = help
        .unwrap_or_else(|| panic!("{arg} has no help"))
        .to_string();
    if arg.get_action().takes_values() {
        for default in arg.get_default_values() {
            help += &format!(" [default: {}]", default.display());
        }
        let values = arg.get_possible_values();
        if !values.is_empty() && !arg.is_hide_possible_values_set() {
            let names = Vec::from_iter(values.iter().map(|value| value.get_name()));
            help += &format!(" [one of: {}]", names.join(", "));
        }
    }
    let dashes = if arg.is_last_set() { "-- " } else { "" };
    let written = arg.to_string().replace(['<', '>', '[', ']'], "");
    (format!("{dashes}{written}"), help.replace('\n', " "))
}
