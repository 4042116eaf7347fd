//! From arguments to validated settings.

pub mod check;
#[cfg(feature = "diagnose")]
pub mod explain;
#[cfg(feature = "diagnose")]
pub(crate) mod init;
pub mod notify;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{ArgMatches, Command};

use crate::format::text::escape;
use crate::reason::Reason;

/// The subcommands that check nothing. Any other command line is the check's, mistakes included.
pub(crate) const INTERACTIVE: [&str; 4] = ["explain", "init", "notify", "help"];

/// The exit code in place of 0 when an answer could not be written.
pub(crate) const EXIT_UNWRITTEN: u8 = 74;

/// What the command line asks for.
#[derive(Debug)]
pub enum Action {
    /// Run the check, or log why it cannot be run.
    Check(Box<check::Invocation>),
    /// End the connections to a VIP that has left.
    Notify(Box<notify::Invocation>),
    /// Diagnose the node, or say what a name means.
    #[cfg(feature = "diagnose")]
    Explain(explain::ExplainOptions),
    /// Print a `vrrp_script` block.
    #[cfg(feature = "diagnose")]
    Init(init::InitOptions),
    /// Print a text and stop.
    Answer(Printout),
}

/// Help, the version, or a mistake outside the check.
#[derive(Debug)]
pub struct Printout {
    text: String,
    is_mistake: bool,
}

/// Reads the arguments, the first of which is the program's name.
pub fn parse(arguments: Vec<OsString>) -> Action {
    let rest = arguments.get(1..).unwrap_or_default();
    let interactive = |first: &OsString| INTERACTIVE.iter().any(|name| first == name);
    if !rest.first().is_some_and(interactive)
        && let Some(invocation) = check::parse(rest)
    {
        return Action::Check(Box::new(invocation));
    }
    parse_other(arguments)
}

/// Reads a command line that is not the check's. It stays out of the pages that each check maps.
#[inline(never)]
fn parse_other(arguments: Vec<OsString>) -> Action {
    if let [_, first, options @ ..] = &arguments[..]
        && first == "notify"
        && let Some(invocation) = notify::parse(options)
    {
        return Action::Notify(Box::new(invocation));
    }
    match command().try_get_matches_from(arguments) {
        Ok(matches) => subcommand(&matches).unwrap_or_else(|problem| {
            Action::Answer(Printout {
                text: format!("error: {problem}"),
                is_mistake: true,
            })
        }),
        Err(error) => Action::Answer(Printout {
            text: error.to_string(),
            is_mistake: error.use_stderr(),
        }),
    }
}

fn subcommand(matches: &ArgMatches) -> Result<Action, String> {
    match matches.subcommand() {
        #[cfg(feature = "diagnose")]
        Some(("explain", matches)) => Ok(Action::Explain(explain::parse(matches))),
        #[cfg(feature = "diagnose")]
        Some(("init", matches)) => Ok(Action::Init(init::parse(matches))),
        #[cfg(not(feature = "diagnose"))]
        Some((name @ ("explain" | "init"), _)) => Err(format!(
            "this apicheck was built without the `diagnose` feature, so it has no `{name}`"
        )),
        Some((other, _)) => Err(format!("{other} takes no options before it")),
        None => Err("expected a command".to_owned()),
    }
}

/// The whole command line, for help, the man page and completions.
pub fn command() -> Command {
    check::command()
        .name("apicheck")
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(
            "With no command, apicheck runs the check. Every FILE is an absolute path.\n\
             \n\
             Examples:\n  \
             apicheck --ca /etc/kubernetes/pki/ca.crt   Check the apiserver of a kubeadm node\n  \
             apicheck init                              Print the lines for keepalived.conf\n  \
             apicheck explain                           Find out why the VIP does not work\n  \
             apicheck explain 21                        Say what an exit code means",
        )
        .args_conflicts_with_subcommands(true)
        .subcommand(check::command().display_name("apicheck"))
        .subcommand(notify::command())
        .subcommands(diagnosing_commands())
}

#[cfg(feature = "diagnose")]
fn diagnosing_commands() -> [Command; 2] {
    [explain::command(), init::command()]
}

/// Stand-ins that take any arguments, so that the error can say why the command is missing.
#[cfg(not(feature = "diagnose"))]
fn diagnosing_commands() -> [Command; 2] {
    ["explain", "init"].map(|name| {
        let anything = clap::Arg::new("any")
            .num_args(1..)
            .allow_hyphen_values(true);
        let command = Command::new(name).about("Not in this build");
        command.disable_help_flag(true).arg(anything)
    })
}

impl Printout {
    /// Prints it, and gives the exit code.
    pub fn print(&self) -> u8 {
        let text: String = self.text.lines().map(|line| escape(line) + "\n").collect();
        if self.is_mistake {
            let _ = io::stderr().write_all(text.as_bytes());
            return Reason::Usage.code();
        }
        print_answer(&text, Reason::Ok.code())
    }
}

/// Prints an answer and gives its exit code, but never success for one that was lost.
///
/// A reader that has seen enough and closed its pipe changes nothing.
pub(crate) fn print_answer(text: &str, code: u8) -> u8 {
    let mut stdout = io::stdout();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "error: cannot write the answer: {error}");
            if code == Reason::Ok.code() {
                EXIT_UNWRITTEN
            } else {
                code
            }
        }
        _ => code,
    }
}
