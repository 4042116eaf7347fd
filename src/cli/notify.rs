//! The arguments of `apicheck notify`. As with the check, a mistake in them must be logged.

use std::ffi::{OsStr, OsString};
use std::net::IpAddr;

use clap::builder::ValueParser;
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Command};

use super::check::{self, Arguments, Mistake};
use crate::report::Output;

/// The check's options that `notify` has too.
const LOG_OPTIONS: [&str; 3] = ["log-file", "syslog-socket", "tag"];
const EXAMPLE: &str = "write notify_backup \"/usr/libexec/keepalived/apicheck notify --vip ADDRESS\", with the quotes";

const AFTER_HELP: &str = "\
When the VIP moves, an idle client such as a watch is not told, and hangs for half a minute. This
command makes it reconnect at once. It does nothing while this node holds the address. It accepts
the arguments that keepalived adds for a `notify` line.

Example, inside the vrrp_instance:
  notify_backup \"/usr/libexec/keepalived/apicheck notify --vip 192.0.2.100\" root
  notify_fault \"/usr/libexec/keepalived/apicheck notify --vip 192.0.2.100\" root
  notify_stop \"/usr/libexec/keepalived/apicheck notify --vip 192.0.2.100\" root

Exit codes: 0 done, 71 clients could not be told, 51 time ran out, 64 usage.";

/// One run of the hook.
#[derive(Debug, Clone)]
pub struct Invocation {
    /// What to do, or what is wrong with the arguments.
    pub(crate) request: Result<Request, Mistake>,
    /// Where the line goes.
    pub(crate) output: Output,
}

/// What the hook is asked to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Request {
    /// At least one address.
    pub(crate) vips: Vec<IpAddr>,
    /// Whether keepalived says that this node is now master. It may not have added the VIP yet.
    pub(crate) is_master: bool,
}

/// The subcommand.
pub(crate) fn command() -> Command {
    let vip = Arg::new("vip")
        .long("vip")
        .value_name("ADDRESS")
        .help("The VIP, or several; may be repeated")
        .required(true)
        .num_args(1..)
        .action(ArgAction::Append)
        .value_parser(ValueParser::os_string());
    Command::new("notify")
        .about("End the connections to a VIP that has left this node; for keepalived's hooks")
        .after_help(AFTER_HELP)
        .arg(vip)
        .args(check::options_named(&LOG_OPTIONS))
}

/// Reads the arguments after `notify`. `None` if they ask for help.
pub(crate) fn parse(words: &[OsString]) -> Option<Invocation> {
    // keepalived adds INSTANCE or GROUP, the name, the state and, in most releases, the priority.
    let added = words
        .iter()
        .position(|word| word == "INSTANCE" || word == "GROUP");
    let (options, added) = words.split_at(added.unwrap_or(words.len()));
    let parsed = command().no_binary_name(true).try_get_matches_from(options);
    let mut mistakes = Vec::new();
    let output = check::log_output(&Arguments::Raw(options), &mut mistakes);
    let vips = match &parsed {
        Ok(matches) => matches
            .get_raw("vip")
            .into_iter()
            .flatten()
            .map(vip)
            .collect(),
        Err(error) if !error.use_stderr() => return None,
        Err(error) if error.kind() == ErrorKind::MissingRequiredArgument => {
            Err(Mistake::usage("notify needs --vip", EXAMPLE))
        }
        Err(error) => Err(Mistake::from(error).with_hint(EXAMPLE)),
    };
    let request = vips.and_then(|vips| match mistakes.into_iter().next() {
        Some(mistake) => Err(mistake),
        None => Ok(Request {
            vips,
            is_master: added.get(2).is_some_and(|state| state == "MASTER"),
        }),
    });
    Some(Invocation { request, output })
}

/// An address, which may have a prefix length as it does in keepalived.conf.
fn vip(value: &OsStr) -> Result<IpAddr, Mistake> {
    let text = value.to_string_lossy();
    let address = match text.split_once('/') {
        Some((address, length)) if length.parse::<u8>().is_ok() => address,
        _ => &text,
    };
    let problem = match address.parse::<IpAddr>().map(|ip| ip.to_canonical()) {
        Ok(ip) if ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() => "cannot be a VIP",
        Ok(ip) => return Ok(ip),
        Err(_) => "is not an IP address",
    };
    let hint = "give the address from virtual_ipaddress, with no port";
    Err(Mistake::value("--vip", value, problem, hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(line: &str) -> Request {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        parse(&words).unwrap().request.unwrap()
    }

    #[test]
    fn addresses_may_be_listed_or_repeated_before_keepaliveds_arguments() {
        let expected = Request {
            vips: vec![
                "192.0.2.100".parse().unwrap(),
                "2001:db8::1".parse().unwrap(),
            ],
            is_master: false,
        };
        for line in [
            "--vip 192.0.2.100 2001:db8::1",
            "--vip 192.0.2.100/24 --vip=2001:db8::1/64 INSTANCE -odd BACKUP 100",
            "--vip ::ffff:192.0.2.100 2001:db8::1 GROUP MASTER FAULT",
        ] {
            assert_eq!(request(line), expected, "{line}");
        }
        assert!(request("--vip 192.0.2.100 INSTANCE api MASTER 100").is_master);
    }
}
