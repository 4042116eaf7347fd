//! The shape of options' values: quotes, lists, addresses and ports.

use std::net::IpAddr;

use super::setting::Setting;
use super::{members, urls};
use crate::explain::findings::headline::quote;
use crate::explain::service::rules::component_faults::{Fault, Impact, correction};
use crate::node::etcd::url::UrlUser;
use crate::node::role::Role;
use crate::probe::UrlParts;

/// The endings of the options whose value is parsed, so that a quote in it is refused.
const PARSED: [&str; 8] = [
    "-servers", "-urls", "-cluster", "-address", "-port", "-range", "file", "config",
];

/// What is known of a component, apart from its options.
#[derive(Clone, Copy)]
pub(super) struct Known {
    /// Whether all its options were read as they were meant, so that an absent one is a fault too.
    pub(super) is_intact: bool,
    pub(super) has_etcd_data: bool,
    /// Whether it is started by a systemd that leaves the quotes inside a word.
    pub(super) keeps_quotes: bool,
}

pub(super) fn check(setting: Setting, known: Known) -> Vec<Fault> {
    let (flag, is_etcd) = (setting.flag, setting.role == Role::Etcd);
    // Repeating `--etcd-servers` adds to it.
    if flag.value.is_empty() || !(setting.is_etcd_servers() || setting.flags.counts(flag)) {
        return Vec::new();
    }
    match &*flag.name {
        _ if flag.is_quoted() => vec![quotes(setting, known)],
        _ if setting.is_etcd_servers() => urls::check_list(setting, UrlUser::Client),
        "initial-cluster" if is_etcd => members::check(setting, known),
        "listen-client-urls" | "listen-peer-urls" => urls::check_list(setting, UrlUser::Listener),
        name if name.ends_with("-urls") && is_etcd => urls::check_list(setting, UrlUser::Member),
        "authorization-mode" | "enable-admission-plugins" if flag.value.contains(", ") => {
            let (meant, detail) = (flag.value.replace(' ', ""), "has a space in its list");
            vec![setting.misspelled(&flag.value, &meant, "has a stray space", detail)]
        }
        _ if flag.value.is_known() => Vec::from_iter(scalar(setting)),
        _ => Vec::new(),
    }
}

fn quotes(setting: Setting, known: Known) -> Fault {
    let (name, value) = (&setting.flag.name, &setting.flag.value);
    let impact = if PARSED.iter().any(|ending| name.ends_with(ending)) {
        urls::impact_in_list(setting)
    } else {
        Impact::MayStop
    };
    let edits = value.matches(&value[..1]).map(|mark| value.edit(mark, ""));
    let fix = correction(setting.sources, value, &edits.collect::<Vec<_>>());
    let detail = if known.keeps_quotes {
        "gets its quotes as part of the value: systemd 219 removes only quotes around a whole word"
    } else {
        "gets its quotes as part of the value, since no shell removes them"
    };
    let fix = fix.unwrap_or("remove the quotes".into());
    setting
        .fault("keeps its quotes", detail, fix)
        .impact(impact)
}

fn scalar(setting: Setting) -> Option<Fault> {
    let (flag, value) = (setting.flag, setting.flag.value.trim());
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
        _ => return None,
    };
    if is_valid {
        return None;
    }
    let (short, detail) = (
        "is malformed",
        format!("is {}, not {expected}", quote(value)),
    );
    let address = UrlParts::split(value).bare_host();
    if flag.name.ends_with("address") && address.parse::<IpAddr>().is_ok() {
        return Some(setting.misspelled(value, address, short, &detail));
    }
    let advice = format!("write {expected}").into();
    Some(setting.fault_at(&setting.part(value), short, &detail, advice))
}
