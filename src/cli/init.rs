//! The arguments of `apicheck init`.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

const AFTER_HELP: &str = "\
The lines for keepalived.conf go to stdout, and notes go to stderr. Nothing on the node changes.

Examples:
  apicheck init                    On a node that has a keepalived.conf
  apicheck init --vip 192.0.2.100  For a new group
  apicheck init --peer cp2.conf    To join the group that another node runs

Exit codes: 0 printed, 65 no block would work on this node, 64 usage.";

/// What the check is to probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    /// This node's apiserver.
    ApiServer,
    /// This node's haproxy or nginx.
    Balancer,
}

/// What the user asked for.
#[derive(Debug, Clone, Default)]
pub struct InitOptions {
    /// `--target`; `None` leaves it to what the node has.
    pub(crate) layer: Option<Layer>,
    /// `--root`.
    pub(crate) root: Option<PathBuf>,
    /// Each `--peer`.
    pub(crate) peers: Vec<PathBuf>,
    /// Each `--vip`.
    pub(crate) vips: Vec<IpAddr>,
}

/// The subcommand.
pub(crate) fn command() -> Command {
    let path = |name: &'static str, value: &'static str, help: &'static str| {
        let arg = Arg::new(name).long(name).help(help);
        arg.value_name(value).value_parser(value_parser!(OsString))
    };
    Command::new("init")
        .about("Print the lines of keepalived.conf that suit this node")
        .after_help(AFTER_HELP)
        .arg(
            Arg::new("target")
                .long("target")
                .value_name("TARGET")
                .value_parser(["apiserver", "balancer"])
                .help("What to check [default: a local balancer if the VIP leads to one, else the apiserver]"),
        )
        .arg(path("root", "DIR", "Read a node's files under DIR; probe nothing"))
        .arg(path("peer", "FILE", "Another node's config, to fit the lines to its priority and protocol; may be repeated").action(ArgAction::Append))
        .arg(
            Arg::new("vip")
                .long("vip")
                .value_name("ADDRESS")
                .value_parser(value_parser!(IpAddr))
                .action(ArgAction::Append)
                .help("The VIP, if no keepalived.conf names it yet; may be repeated"),
        )
}

/// What the arguments ask for.
pub(crate) fn parse(matches: &ArgMatches) -> InitOptions {
    let paths = |name| {
        matches
            .get_many::<OsString>(name)
            .into_iter()
            .flatten()
            .map(PathBuf::from)
    };
    let layer = matches
        .get_one::<String>("target")
        .map(|name| match &**name {
            "balancer" => Layer::Balancer,
            _ => Layer::ApiServer,
        });
    InitOptions {
        layer,
        root: paths("root").next(),
        peers: paths("peer").collect(),
        vips: matches
            .get_many("vip")
            .into_iter()
            .flatten()
            .copied()
            .collect(),
    }
}
