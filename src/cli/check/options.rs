//! The check's options, as help, the man page and completions show them.

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, Command, ValueHint};

/// How an option is given.
#[derive(Clone, Copy)]
enum Takes {
    Nothing,
    One(&'static str),
    Many(&'static str),
}

use Takes::{Many, Nothing, One};

#[rustfmt::skip]
const OPTIONS: &[(&str, Takes, &str)] = &[
    ("url", Many("URL"), "What to probe; may be repeated [default: https://127.0.0.1:6443/readyz]"),
    ("ca", One("FILE"), "Trust only the CA certificates in this PEM file"),
    ("cert", One("FILE"), "Client certificate"),
    ("key", One("FILE"), "Its private key [default: in the certificate's file]"),
    ("token-file", One("FILE"), "Bearer token, which is sent only over verified TLS"),
    ("kubeconfig", One("FILE"), "Take the CA and credentials from a kubeconfig, but not its server"),
    ("context", One("NAME"), "The kubeconfig's context [default: its current one]"),
    ("server-name", One("NAME"), "Name to verify [default: the URL's host; on loopback also kubernetes]"),
    ("insecure", Nothing, "Do not verify the server's certificate"),
    ("timeout", One("DURATION"), "Deadline for the whole process, from 10ms to 60s [default: 2s]"),
    ("retry", Nothing, "Until the deadline, ask again after a failure that may pass by itself"),
    ("exclude", Many("CHECK"), "Leave this check out of /readyz; may be repeated"),
    ("tolerate", Many("REASON"), "Log this reason as WARN and exit 0; may be repeated"),
    ("log-file", One("FILE"), "Append log lines here as well as to syslog"),
    ("syslog-socket", One("PATH"), "Syslog's socket [default: /dev/log]"),
    ("tag", One("TAG"), "The check's name in syslog and metrics [default: apicheck]"),
    ("state-file", One("FILE"), "Remember the last runs, and log only changes and reminders"),
    ("metrics-file", One("FILE"), "Write metrics for node_exporter's textfile collector"),
    ("no-record", Nothing, "Write no syslog, log, state or metrics"),
    ("json", Nothing, "Print the verdict, timings, certificates and checks as JSON"),
];

/// The `check` command.
pub(crate) fn command() -> Command {
    let command = Command::new("check")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Probe the apiserver, and exit with the reason's code (the default)")
        .args(OPTIONS.iter().map(argument).map(with_rules));
    // Nothing else can make a sound build panic, and the released binary must exit 70 then.
    command.arg(argument(&("test-panic", Nothing, "")).hide(true))
}

/// Some of the check's options, for another command to share.
pub(crate) fn options_named(names: &[&str]) -> impl Iterator<Item = Arg> {
    let named = OPTIONS.iter().filter(|(name, ..)| names.contains(name));
    named.map(argument)
}

/// Whether the check has an option of this name.
pub(crate) fn exists(name: &str) -> bool {
    OPTIONS.iter().any(|(option, ..)| *option == name)
}

/// Refuses options that contradict each other, or that would silently do nothing.
fn with_rules(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "insecure" => argument.conflicts_with("ca"),
        "key" => argument.requires("cert"),
        "context" => argument.requires("kubeconfig"),
        _ => argument,
    }
}

fn argument(&(name, takes, help): &(&'static str, Takes, &'static str)) -> Arg {
    let argument = Arg::new(name).long(name).help(help);
    let (value, action) = match takes {
        // `explain` adds switches to a command line that may have them already.
        Nothing => return argument.action(ArgAction::SetTrue).overrides_with(name),
        One(value) => (value, ArgAction::Set),
        Many(value) => (value, ArgAction::Append),
    };
    argument
        .action(action)
        .value_name(value)
        .value_parser(ValueParser::os_string())
        .value_hint(match value {
            "FILE" | "PATH" => ValueHint::FilePath,
            _ => ValueHint::Other,
        })
}
