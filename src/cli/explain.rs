//! The arguments of `apicheck explain`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use crate::keepalived::config::milliseconds;
use crate::keepalived::installation;

const AFTER_HELP: &str = "\
Without --run or a COMMAND, only apicheck itself is replayed, and nothing on the node changes.

Exit codes: 0 sound, 65 an error was found, 66 no error was found but a check could not be tried, \
64 usage.";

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
    Meaning(String),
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
    /// Judge the files alone, and look at nothing of this machine.
    pub lint: bool,
    /// The longest time to listen for adverts; `None` is what the question needs.
    pub listen: Option<Duration>,
}

/// The subcommand.
pub fn command() -> Command {
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        let arg = Arg::new(name).long(name).help(help);
        arg.value_name(value).value_parser(value_parser!(OsString))
    };
    let flag = |name: &'static str, help: &'static str| {
        let arg = Arg::new(name).long(name).help(help);
        arg.action(ArgAction::SetTrue)
    };
    Command::new("explain")
        .about("Find out why a check fails under keepalived, or why the VIP would not move")
        .after_help(AFTER_HELP)
        .arg(
            Arg::new("topic")
                .value_name("CODE|REASON|FINDING")
                .help("Say what this exit code, reason or finding means")
                .value_parser(value_parser!(OsString)),
        )
        .arg(option(
            "config",
            "FILE",
            "keepalived's config [default: the running daemon's, else the installed one]",
        ))
        .arg(option("script", "NAME", "Examine this vrrp_script alone"))
        .arg(
            option(
                "peer",
                "FILE",
                "Another node's config, for exact failover arithmetic; repeatable",
            )
            .action(ArgAction::Append),
        )
        .arg(flag(
            "run",
            "Also replay scripts other than apicheck, with whatever they do when they fail",
        ))
        .arg(option(
            "root",
            "DIR",
            "Read a node's files under DIR; run and probe nothing",
        ))
        .arg(option(
            "keepalived-version",
            "VERSION",
            "Whose rules apply [default: the running or installed one, else the newest]",
        ))
        .arg(option(
            "user",
            "NAME",
            "Who runs COMMAND [default: whom keepalived would pick]",
        ))
        .arg(option(
            "timeout",
            "SECONDS",
            "keepalived's timeout for COMMAND [default: that of its vrrp_script, else 10]",
        ))
        .arg(
            flag("lint", "Judge the files alone, on any machine; run and probe nothing")
                .requires("config")
                .conflicts_with_all(["topic", "run", "command", "listen"]),
        )
        .arg(
            Arg::new("listen")
                .long("listen")
                .value_name("DURATION")
                .help("Listen for adverts no longer than this; 0 skips it [default: as needed, at most 15s]")
                .value_parser(humantime::parse_duration)
                .conflicts_with_all(["topic", "root", "command"]),
        )
        .arg(flag("json", "Print JSON"))
        .arg(
            Arg::new("command")
                .value_name("COMMAND")
                .help("Replay this as keepalived would run it")
                .value_parser(value_parser!(OsString))
                .num_args(1..)
                .last(true),
        )
}

/// What the arguments ask for, or what is wrong with them.
pub fn parse(matches: &ArgMatches) -> Result<Request, String> {
    let given = |name: &str| match name {
        "run" => matches.get_flag(name),
        _ => matches.contains_id(name),
    };
    let diagnosing = [
        "config",
        "script",
        "peer",
        "run",
        "root",
        "keepalived-version",
        "user",
        "timeout",
    ];
    let any = |names: &[&'static str]| names.iter().copied().find(|name| given(name));
    if given("topic") && given("command") {
        return Err("everything that belongs to COMMAND goes after `--`".to_owned());
    }
    if let Some(name) = matches.get_one::<OsString>("topic") {
        let topic = name.to_string_lossy().into_owned();
        return match any(&diagnosing) {
            Some(name) => Err(format!(
                "--{name} is of no use with `{topic}`, which is taken for a code, reason or finding; \
                 a config goes after --config, and a command after `--`"
            )),
            None => Ok(request(Question::Meaning(topic), matches)),
        };
    }
    if given("root") && (given("run") || given("command")) {
        return Err("--root runs nothing, so it takes neither --run nor a COMMAND".to_owned());
    }
    match (
        given("command"),
        any(&["script", "peer"]),
        any(&["user", "timeout"]),
    ) {
        (true, Some(name), _) => Err(format!("--{name} is of no use with a COMMAND")),
        (false, _, Some(name)) => Err(format!("--{name} needs a COMMAND, after `--`")),
        _ => Ok(request(Question::Diagnosis(settings(matches)?), matches)),
    }
}

fn request(question: Question, matches: &ArgMatches) -> Request {
    let json = matches.get_flag("json");
    Request { question, json }
}

fn settings(matches: &ArgMatches) -> Result<Settings, String> {
    let all = |name| matches.get_many::<OsString>(name).into_iter().flatten();
    let path = |name| all(name).next().map(PathBuf::from);
    let text = |name| all(name).next().map(|it| it.to_string_lossy().into_owned());
    let version = text("keepalived-version").map(|text| {
        (text.parse()).map_err(|error| format!("--keepalived-version {text}: {error}"))
    });
    let timeout = text("timeout").map(|text| {
        let millis = milliseconds(text.strip_suffix('s').unwrap_or(&text));
        (millis.filter(|it| *it > 0).map(Duration::from_millis))
            .ok_or_else(|| format!("--timeout {text}: give a number of seconds above 0"))
    });
    Ok(Settings {
        keepalived: installation::Request {
            root: path("root"),
            config: path("config"),
            version: version.transpose()?,
        },
        script: text("script"),
        peers: all("peer").map(PathBuf::from).collect(),
        run: matches.get_flag("run"),
        command: all("command").cloned().collect(),
        user: text("user"),
        timeout: timeout.transpose()?,
        lint: matches.get_flag("lint"),
        listen: matches.get_one("listen").copied(),
    })
}
