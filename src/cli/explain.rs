//! The arguments of `apicheck explain`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, value_parser};

use crate::format::time;
use crate::keepalived::installation;
use crate::keepalived::version::Version;

const AFTER_HELP: &str = "\
Examples:
  apicheck explain                      Judge this node as it runs
  apicheck explain --run                Also run scripts, and trace the firewall
  apicheck explain --config new.conf    Test a config before keepalived loads it
  apicheck explain -- /etc/check.sh     Run a command as keepalived would
  apicheck explain 21                   Say what an exit code means

Without --run or a COMMAND, no script but apicheck itself is run, and nothing on the node changes.

Exit codes: 0 sound; 65 faulty; 66 unproven, because something that matters could not be seen; \
64 wrong arguments; 70 a bug in apicheck; 74 the report or the metrics could not be written.";

/// The arguments that are of no use in looking up a code, a reason or a finding.
const DIAGNOSING: [&str; 12] = [
    "metrics-file",
    "config",
    "script",
    "peer",
    "run",
    "root",
    "keepalived-version",
    "user",
    "timeout",
    "lint",
    "listen",
    "command",
];
const NOT_WITH_COMMAND: [&str; 5] = ["script", "peer", "root", "lint", "listen"];
/// As good as for ever, and still safe to add to a clock.
const LONGEST: Duration = Duration::from_secs(365 * time::DAY);

/// What `explain` was asked.
#[derive(Debug, Clone)]
pub struct ExplainOptions {
    /// The question.
    pub question: Form,
    /// Whether to answer in JSON.
    pub json: bool,
}

/// The forms of `explain`.
#[derive(Debug, Clone)]
pub enum Form {
    /// What does this code, reason or finding mean?
    Meaning(String),
    /// What is wrong with this node?
    Diagnosis(ExplainSettings),
}

/// What to diagnose.
#[derive(Debug, Clone, Default)]
pub struct ExplainSettings {
    /// Where to look for keepalived.
    pub keepalived: installation::Request,
    /// Examine this script alone.
    pub(crate) script: Option<String>,
    /// The other nodes' configurations.
    pub(crate) peers: Vec<PathBuf>,
    /// Whether configured scripts other than apicheck may be replayed.
    pub(crate) run: bool,
    /// Replay this instead of the configured scripts, unless it is empty.
    pub(crate) command: Vec<OsString>,
    /// Who runs `command`.
    pub(crate) user: Option<String>,
    /// keepalived's timeout for `command`.
    pub(crate) timeout: Option<Duration>,
    /// Judge the files alone, and look at nothing of this machine.
    pub(crate) lint: bool,
    /// The longest time to listen for adverts; `None` is what the question needs.
    pub(crate) listen: Option<Duration>,
    /// Where to write the verdict as metrics.
    pub(crate) metrics_file: Option<PathBuf>,
    /// Make the rules panic, to test what follows.
    pub(crate) panics: bool,
}

/// The subcommand.
pub(crate) fn command() -> Command {
    Command::new("explain")
        .about("Find out why the VIP does not work, or why a check fails under keepalived")
        .after_help(AFTER_HELP)
        .arg(
            Arg::new("topic")
                .value_name("CODE|REASON|FINDING")
                .help("Say what this exit code, reason or finding means")
                .value_parser(value_parser!(OsString))
                .conflicts_with_all(DIAGNOSING),
        )
        .arg(path("config", "FILE").help("Judge this config as a candidate, unless keepalived has loaded it [default: judge the node as it runs]"))
        .arg(option("script", "NAME").help("Examine this vrrp_script alone"))
        .arg(
            path("peer", "FILE")
                .help("Another node's config, to compare with this one's; repeatable")
                .action(ArgAction::Append),
        )
        .arg(
            switch("run")
                .help("Also run scripts other than apicheck, with their side effects, and trace dropped packets")
                .conflicts_with("root"),
        )
        .arg(path("root", "DIR").help("Read a node's files under DIR; run and probe nothing"))
        .arg(
            option("keepalived-version", "VERSION")
                .help("Apply the rules of this keepalived release [default: the running or installed one, else the newest]")
                .value_parser(version),
        )
        .arg(for_command("user", "NAME").help("Run COMMAND as this user [default: the user that keepalived would pick]"))
        .arg(
            for_command("timeout", "DURATION")
                .help("keepalived's timeout for COMMAND [default: that of its vrrp_script, else 10s]")
                .value_parser(timeout),
        )
        .arg(
            switch("lint")
                .help("Judge the files alone, on any machine; run and probe nothing")
                .requires("config")
                .conflicts_with_all(["run", "listen"]),
        )
        .arg(
            option("listen", "DURATION")
                .help("Listen for adverts no longer than this; 0 skips it [default: as needed, at most 15s]")
                .value_parser(duration)
                .conflicts_with("root"),
        )
.arg(path("metrics-file", "FILE").help("Also write the verdict, the findings, the holders and the certificates as Prometheus metrics"))
        .arg(switch("test-panic").hide(true))
        .arg(switch("json").help("Print JSON"))
        .arg(
            Arg::new("command")
                .value_name("COMMAND")
                .help("Replay this as keepalived would run it")
                .value_parser(value_parser!(OsString))
                .num_args(1..)
                .last(true)
                .conflicts_with_all(NOT_WITH_COMMAND),
        )
}

/// What the arguments ask for.
pub(crate) fn parse(matches: &ArgMatches) -> ExplainOptions {
    let question = match matches.get_one::<OsString>("topic") {
        Some(topic) => Form::Meaning(topic.to_string_lossy().into_owned()),
        None => Form::Diagnosis(settings(matches)),
    };
    let json = matches.get_flag("json");
    ExplainOptions { question, json }
}

fn settings(matches: &ArgMatches) -> ExplainSettings {
    let all = |name| matches.get_many::<OsString>(name).into_iter().flatten();
    let path = |name| all(name).next().map(PathBuf::from);
    let text = |name| Some(all(name).next()?.to_string_lossy().into_owned());
    ExplainSettings {
        keepalived: installation::Request {
            root: path("root"),
            config: path("config"),
            version: matches.get_one("keepalived-version").copied(),
        },
        script: text("script"),
        peers: all("peer").map(PathBuf::from).collect(),
        run: matches.get_flag("run"),
        command: all("command").cloned().collect(),
        user: text("user"),
        timeout: matches.get_one("timeout").copied(),
        lint: matches.get_flag("lint"),
        listen: matches.get_one("listen").copied(),
        metrics_file: path("metrics-file"),
        panics: matches.get_flag("test-panic"),
    }
}

fn switch(name: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue)
}

fn option(name: &'static str, value: &'static str) -> Arg {
    let option = Arg::new(name).long(name).value_name(value);
    option.value_parser(value_parser!(OsString))
}

fn path(name: &'static str, value: &'static str) -> Arg {
    option(name, value).value_hint(ValueHint::AnyPath)
}

/// An option that needs a COMMAND. clap waives that beside an option which rules COMMAND out.
fn for_command(name: &'static str, value: &'static str) -> Arg {
    let option = option(name, value).requires("command");
    option.conflicts_with_all(NOT_WITH_COMMAND)
}

fn version(text: &str) -> Result<Version, String> {
    Version::from_str(text).map_err(|error| error.to_string())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = time::parse_duration(text);
    let duration = duration.ok_or("write it as 2s or 1500ms; a bare number is seconds")?;
    Ok(duration.min(LONGEST))
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let timeout = duration(text)?;
    if timeout < Duration::from_millis(1) {
        return Err("it must be at least 1ms");
    }
    Ok(timeout)
}
