//! Mistakes in a script's text: what its shell says under `-n`, and three slips that `-n` accepts.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::ScriptLine;
use super::files::Source;
use super::utilities::{PRINTERS, among};
use crate::format::text::base_name;
use crate::keepalived::shell::{self, Command, Damage, List, Runs};
use crate::sys::identity;

/// The user and group that own nothing.
const NOBODY: u32 = 65534;
const PATIENCE: Duration = Duration::from_secs(2);
/// What word processors and web pages put in place of `-` and `--`.
const DASHES: [char; 5] = ['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'];

/// A command that is valid shell, and cannot do what its author meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Slip {
    /// `[$a = b]`.
    BracketWithoutSpace,
    /// `NAME = value`.
    SpacedAssignment(String),
    /// An option that starts with a typographic dash.
    Dash(String),
}

/// Text that a shell cannot parse.
#[derive(Debug, Clone, Default)]
pub(crate) struct SyntaxError {
    pub(crate) line: ScriptLine,
    /// The shell's name and its words; `None` if no shell was asked.
    pub(crate) complaint: Option<(&'static str, String)>,
    /// The word or quote that seems to be missing.
    pub(crate) lacks: Option<&'static str>,
    /// Whether dash refuses it and bash does not.
    pub(crate) needs_bash: bool,
}

impl Slip {
    /// `words` are those of one command, not expanded.
    pub(super) fn in_command(words: &[String]) -> Option<Self> {
        let (first, last) = (words.first()?, words.last()?);
        let is_dashed = |word: &&String| {
            let rest = word.trim_start_matches(DASHES);
            rest.len() < word.len() && rest.starts_with(|c: char| c.is_ascii_alphabetic())
        };
        if among(PRINTERS, first) || among("test [[", first) {
            None
        } else if first.starts_with('[') && (first != "[" || last != "]" && last.ends_with(']')) {
            Some(Self::BracketWithoutSpace)
        } else if words.get(1).is_some_and(|word| word == "=") {
            shell::assignment(&format!("{first}=")).map(|_| Self::SpacedAssignment(first.clone()))
        } else {
            // Other programs, and functions, may be given any text to print.
            let takes_options = among("curl wget nc pgrep pidof killall ps grep", base_name(first));
            let word = words.iter().find(is_dashed)?;
            takes_options.then(|| Self::Dash(word.clone()))
        }
    }
}

impl SyntaxError {
    /// Asks the shell, at the cost of one from `budget`.
    ///
    /// With no budget left, or without that shell, it goes by what this crate's parser finds open.
    pub(super) fn find(
        shell: &str,
        source: &Source,
        list: &List,
        budget: &mut usize,
    ) -> Option<Self> {
        let shell = match shell {
            "dash" => "dash",
            // What bash refuses, the smaller shells refuse too.
            "bash" | "sh" | "ash" => "bash",
            // Its `-n` is not known to run nothing.
            _ => return None,
        };
        let text = up_to_exit(&source.text, list);
        if shell::plain_words(&text).is_some() {
            return None;
        }
        let mut error = Self::default();
        if let Some(Damage::Lacks(closer, number)) = shell::parse(&text).damage {
            (error.lacks, error.line) = (Some(closer), source.line(number));
        }
        let answer = (*budget > 0).then(|| parse_with(shell, &text));
        *budget = budget.saturating_sub(1);
        let Some(Ok(said)) = answer else {
            return error.lacks.map(|_| error);
        };
        // `bash: line 3: syntax error ...` or `dash: 3: Syntax error: ...`.
        let said = (said.as_ref()?.lines()).find(|line| !line.contains("warning:"))?;
        let (number, words) = said.split_once(": ")?.1.split_once(": ")?;
        if error.line.is_none() {
            error.line = source.line(number.trim_start_matches("line ").parse().ok()?);
        }
        error.complaint = Some((shell, words.to_owned()));
        error.needs_bash = shell == "dash" && matches!(parse_with("bash", &text), Ok(None));
        Some(error)
    }
}

/// A shell reads nothing below an `exit` that always runs and has its line to itself.
fn up_to_exit(text: &str, list: &List) -> String {
    let exit = list
        .iter()
        .find_map(|pipeline| match &pipeline.commands[..] {
            [Command::Simple(simple)] if pipeline.runs == Runs::Always => {
                (shell::spelling(simple.words.first()?) == "exit").then_some(simple.line)
            }
            _ => None,
        });
    let is_plain = |c: char| c.is_alphanumeric() || " \t$?_".contains(c);
    let line = |number: &usize| text.lines().nth(number - 1).unwrap_or_default();
    let exit = exit.filter(|number| line(number).chars().all(is_plain));
    let lines = text.split_inclusive('\n');
    lines.take(exit.unwrap_or(usize::MAX)).collect()
}

/// What this machine's shell says if it cannot parse `text`.
///
/// With `-n` it runs no command. It gets the text through a pipe, no environment and, if this
/// process is root's, the ids of `nobody`.
fn parse_with(shell: &str, text: &str) -> io::Result<Option<String>> {
    let (input, mut writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    writer.write_all(text.as_bytes())?;
    drop(writer);
    let mut command = process::Command::new(format!("/bin/{shell}"));
    if shell == "bash" {
        // A script may turn this on as it runs.
        command.args(["--norc", "-O", "extglob"]);
    }
    if identity::uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.arg("-n").env_clear().current_dir("/");
    command.stdin(input).stdout(Stdio::null());
    command.stderr(Stdio::piped());
    let (mut child, started) = (command.spawn()?, Instant::now());
    while child.try_wait()?.is_none() && started.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
    child.kill()?;
    let mut said = Vec::new();
    match (child.wait()?.code(), child.stderr) {
        (Some(0), _) => Ok(None),
        (Some(_), Some(mut stderr)) => {
            stderr.read_to_end(&mut said)?;
            Ok(Some(String::from_utf8_lossy(&said).into_owned()))
        }
        _ => Err(io::ErrorKind::TimedOut.into()),
    }
}
