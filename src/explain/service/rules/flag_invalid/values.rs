//! The shape of options' values: quotes, lists, addresses and ports.

use std::net::IpAddr;

use super::{members, urls};
use crate::explain::service::rules::component_faults::{
    Faults, Impact, OptionDefect, Remedy, quote,
};
use crate::node::component::{Setup, Starter};
use crate::node::etcd::url::UrlUser;
use crate::node::flags::{Flag, Flags};
use crate::node::role::Role;
use crate::node::systemd::Version;
use crate::node::systemd::words::Quoting;
use crate::probe::UrlParts;

/// Checks every option that counts. With `intact` syntax, an absent option is a fault too.
pub(super) fn check(
    faults: &mut Faults,
    setup: &Setup,
    has_data: bool,
    intact: bool,
    systemd: Version,
) {
    let (component, flags) = (faults.seen.component, &setup.flags);
    let role = component.role;
    for flag in flags.all() {
        // Repeating this one option adds to it.
        let is_servers = flag.name == "etcd-servers" && role == Role::ApiServer;
        if flag.value.is_empty() || !(is_servers || flags.counts(flag)) {
            continue;
        }
        match &*flag.name {
            _ if flag.is_quoted() => quotes(faults, flags, flag, systemd),
            _ if is_servers => urls::check_list(faults, flags, flag, UrlUser::Client),
            "initial-cluster" if role == Role::Etcd => {
                members::check(faults, flags, flag, has_data, intact)
            }
            "listen-client-urls" | "listen-peer-urls" => {
                urls::check_list(faults, flags, flag, UrlUser::Listener)
            }
            name if name.ends_with("-urls") && role == Role::Etcd => {
                urls::check_list(faults, flags, flag, UrlUser::Member)
            }
            "authorization-mode" | "enable-admission-plugins" if flag.value.contains(", ") => {
                let complaint = OptionDefect::new("has a stray space", "has a space in its list");
                faults.misspelled(
                    Impact::Stops,
                    flag,
                    &flag.value,
                    complaint,
                    &flag.value.replace(' ', ""),
                );
            }
            _ if flag.value.is_known() => scalar(faults, flag),
            _ => {}
        }
    }
    // One that runs without the option has found etcd some other way.
    let runs_so =
        component.process.is_some() && component.effective().flags.get("etcd-servers").is_none();
    if role == Role::ApiServer
        && intact
        && !flags.is_partial
        && flags.get("etcd-servers").is_none()
        && !runs_so
    {
        let headline = "kube-apiserver gets no --etcd-servers, so it exits".to_owned();
        let advice =
            "add the option. If a variable holds it, make sure that the command uses that variable";
        let at = setup.program.clone().unwrap_or_default();
        faults.add(Impact::Stops, headline, &at, Remedy::advice(advice));
    }
}

fn quotes(faults: &mut Faults, flags: &Flags, flag: &Flag, systemd: Version) {
    let value = &flag.value;
    let endings = [
        "-servers", "-urls", "-cluster", "-address", "-port", "-range", "file", "config",
    ];
    let is_parsed = endings.iter().any(|ending| flag.name.ends_with(ending));
    let impact = if is_parsed {
        urls::impact_in_list(flags, flag)
    } else {
        Impact::MayStop
    };
    let edits = value.matches(&value[..1]).map(|mark| value.edit(mark, ""));
    let remedy = Remedy::edits(edits.collect(), "remove the quotes");
    let is_in_unit = matches!(faults.seen.component.starter, Starter::Unit { .. });
    let detail = if is_in_unit && systemd.quoting() == Quoting::AtStart {
        "gets its quotes as part of the value: systemd 219 removes only quotes around a whole word"
    } else {
        "gets its quotes as part of the value, since no shell removes them"
    };
    faults.in_value(
        impact,
        flag,
        value,
        OptionDefect::new("keeps its quotes", detail),
        remedy,
    );
}

fn scalar(faults: &mut Faults, flag: &Flag) {
    let value = flag.value.trim();
    let is_range = |range: &str| {
        let (address, bits) = range.trim().split_once('/').unwrap_or(("", ""));
        let longest = if address.contains(':') { 128 } else { 32 };
        address.parse::<IpAddr>().is_ok() && bits.parse().is_ok_and(|bits: u8| bits <= longest)
    };
    let (is_valid, expected) = match &*flag.name {
        "advertise-address" | "bind-address" => (value.parse::<IpAddr>().is_ok(), "an IP address"),
        "secure-port" => (value.parse::<u16>().is_ok(), "a port number"),
        "service-cluster-ip-range" => (
            value.split(',').all(is_range),
            "a range such as 10.96.0.0/12",
        ),
        _ => return,
    };
    if is_valid {
        return;
    }
    let what = format!("is {}, not {expected}", quote(value));
    let complaint = OptionDefect::new("is malformed", &what);
    let address = UrlParts::split(value).bare_host();
    if flag.name.ends_with("address") && address.parse::<IpAddr>().is_ok() {
        faults.misspelled(Impact::Stops, flag, value, complaint, address);
    } else {
        faults.in_value(
            Impact::Stops,
            flag,
            value,
            complaint,
            Remedy::advice(format!("write {expected}")),
        );
    }
}
