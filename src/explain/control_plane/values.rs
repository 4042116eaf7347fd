//! The shape of options' values: URLs, member lists, addresses and ports.

use std::net::IpAddr;
use std::path::Path;

use super::fault::{Faults, Impact, Remedy, quote};
use super::url::{self, Defaults, Reader};
use crate::explain::finding::FindingId;
use crate::node::component::Setup;
use crate::node::flags::{Flag, Flags};
use crate::node::network;
use crate::node::role::Role;
use crate::node::source::{Traced, UNKNOWN};
use crate::probe::Target;

/// The most items that are examined in one list.
pub const MAX_ITEMS: usize = 64;
const QUOTES: [char; 2] = ['"', '\''];

/// Checks every option that counts. With `intact` syntax, an absent option is a fault too.
pub fn check(faults: &mut Faults<'_>, setup: &Setup, intact: bool) {
    let (role, flags) = (faults.component.role, &setup.flags);
    for flag in flags.all() {
        // Repeating this one option adds to it.
        let is_servers = flag.name == "etcd-servers" && role == Role::ApiServer;
        if flag.value.is_empty() || !(is_servers || flags.counts(flag)) {
            continue;
        }
        match &*flag.name {
            _ if is_quoted(&flag.value) => quotes(faults, flags, flag),
            _ if is_servers => urls(faults, flags, flag, Reader::Client),
            "initial-cluster" if role == Role::Etcd => members(faults, setup, flag, intact),
            "listen-client-urls" | "listen-peer-urls" => {
                urls(faults, flags, flag, Reader::Listener)
            }
            name if name.ends_with("-urls") && role == Role::Etcd => {
                urls(faults, flags, flag, Reader::Member)
            }
            "authorization-mode" | "enable-admission-plugins" if flag.value.contains(", ") => {
                let (what, meant) = ("has a space in its list", flag.value.replace(' ', ""));
                faults.misspelled(Impact::Stops, flag, &flag.value, what, &meant);
            }
            _ if flag.value.is_known() => scalar(faults, flag),
            _ => {}
        }
    }
    if role == Role::ApiServer && intact && !flags.is_partial && flags.get("etcd-servers").is_none()
    {
        let message = "kube-apiserver gets no --etcd-servers, and exits without it".to_owned();
        let at = setup.program.clone().unwrap_or_default();
        let remedy = Remedy::advice(
            "add the option; if a variable holds it, see that the command names that variable",
        );
        faults.add(FindingId::FlagInvalid, Impact::Stops, message, &at, remedy);
    }
}

/// The apiserver's etcd endpoints that can be dialled: each with its option, and as written.
pub fn etcd_servers(flags: &Flags) -> Vec<(&Flag, &str)> {
    let mut servers = Vec::new();
    for flag in flags
        .all()
        .iter()
        .filter(|flag| flag.name == "etcd-servers")
    {
        for item in flag.value.split(',').take(MAX_ITEMS) {
            // The list is read as CSV, which takes double quotes round a single item.
            let inner = item.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
            let url = inner.unwrap_or(item);
            if url::flaw(url, Reader::Client, defaults(flags, flag)).is_none() {
                servers.push((flag, url));
            }
        }
    }
    servers
}

/// Whether quotes that were meant for a shell have reached the program.
pub fn is_quoted(value: &str) -> bool {
    value.len() > 1 && value.starts_with(QUOTES) && value.ends_with(&value[..1])
}

fn defaults(flags: &Flags, flag: &Flag) -> Defaults {
    let (certificate, port) = match &*flag.name {
        "etcd-servers" => ("etcd-cafile", 2379),
        name if name.contains("client") => ("cert-file", 2379),
        name if name.contains("metrics") => ("", 2381),
        _ => ("peer-cert-file", 2380),
    };
    let scheme = flags.get(certificate).map_or("http", |_| "https");
    Defaults { scheme, port }
}

/// What a bad item does. The apiserver is content with one endpoint that works.
fn impact_in_list(flags: &Flags, flag: &Flag) -> Impact {
    let has_other = !flag.value.is_known() || !etcd_servers(flags).is_empty();
    match flag.name == "etcd-servers" && has_other {
        true => Impact::Odd,
        false => Impact::Stops,
    }
}

fn quotes(faults: &mut Faults<'_>, flags: &Flags, flag: &Flag) {
    let value = &flag.value;
    let endings = [
        "-servers", "-urls", "-cluster", "-address", "-port", "-range", "file", "config",
    ];
    let impact = match endings.iter().any(|ending| flag.name.ends_with(ending)) {
        true => impact_in_list(flags, flag),
        false => Impact::MayStop,
    };
    let edits: Vec<_> = value
        .matches(&value[..1])
        .map(|it| value.edit(it, ""))
        .collect();
    let remedy = Remedy {
        edits: &edits,
        advice: "remove the quotes",
    };
    let what = "gets its quotes as part of the value, since no shell removes them";
    faults.in_value(impact, flag, value, what, remedy);
}

fn urls(faults: &mut Faults<'_>, flags: &Flags, flag: &Flag, reader: Reader) {
    let impact = impact_in_list(flags, flag);
    for item in items(&flag.value) {
        one_url(faults, impact, flag, item, reader, defaults(flags, flag));
    }
}

fn items(value: &Traced) -> impl Iterator<Item = &str> {
    let items = value.split(',').take(MAX_ITEMS);
    items.filter(|item| !item.contains(UNKNOWN))
}

/// Whether the URL is sound.
fn one_url(
    faults: &mut Faults<'_>,
    impact: Impact,
    flag: &Flag,
    url: &str,
    reader: Reader,
    defaults: Defaults,
) -> bool {
    let Some(flaw) = url::flaw(url, reader, defaults) else {
        return true;
    };
    let gap = url.trim().matches([';', ' ', '\u{ff0c}']).next();
    let what = format!("has the URL {}, which {}", quote(url), flaw.why);
    let start = flag.value.offset(url);
    if let Some(gap) = gap.filter(|_| url.matches("://").count() > 1) {
        faults.misspelled(impact, flag, gap, "needs commas between its URLs", ",");
    } else if url.is_empty() {
        let comma = &flag.value[start.saturating_sub(1)..][..1];
        faults.misspelled(impact, flag, comma, "has a comma too many", "");
    } else if let Some(meant) = flaw.meant {
        faults.misspelled(impact, flag, url, &what, &meant);
    } else {
        let scheme = match url.starts_with("https") {
            true => "https",
            false => defaults.scheme,
        };
        let advice = format!("write it as {scheme}://ADDRESS:{}", defaults.port);
        faults.in_value(impact, flag, url, &what, Remedy::advice(&advice));
    }
    false
}

/// `--initial-cluster`, which etcd reads only while it has no data.
fn members(faults: &mut Faults<'_>, setup: &Setup, flag: &Flag, intact: bool) {
    let (flags, before) = (&setup.flags, faults.found.len());
    let has_data = has_data(setup);
    let impact = if has_data { Impact::Odd } else { Impact::Stops };
    let (mut is_sound, mut own_urls) = (flag.value.is_known(), Vec::new());
    let name = flags.value("name").unwrap_or("default");
    if items(&flag.value).any(|item| !item.is_empty() && !item.contains('=')) {
        unnamed_members(faults, impact, flags, flag);
        is_sound = false;
    } else {
        for (member, url) in items(&flag.value).filter_map(|item| item.split_once('=')) {
            is_sound &= one_url(
                faults,
                impact,
                flag,
                url,
                Reader::Member,
                defaults(flags, flag),
            );
            own_urls.extend((member == name).then_some(url));
        }
    }
    let knows_name = !flags.is_partial && flags.get("name").is_none_or(|it| it.value.is_known());
    if is_sound && let Some(url) = repeated_url(&flag.value) {
        let what = format!("lists the URL {url} twice");
        let remedy = Remedy::advice("give each member its own address");
        faults.in_value(impact, flag, url, &what, remedy);
    } else if is_sound && intact && knows_name {
        own_member(faults, impact, flags, flag, &own_urls);
    }
    for fault in faults.found.iter_mut().skip(before).filter(|_| has_data) {
        let note =
            "etcd ignores the list while it has data, so this will bite when the member is rebuilt";
        fault.finding.evidence.push(note.to_owned());
    }
}

fn repeated_url(members: &Traced) -> Option<&str> {
    let urls = || items(members).filter_map(|item| Some(item.split_once('=')?.1));
    let is_repeat = |(at, url): &(usize, &str)| urls().take(*at).any(|it| it == *url);
    Some(urls().enumerate().find(is_repeat)?.1)
}

fn unnamed_members(faults: &mut Faults<'_>, impact: Impact, flags: &Flags, flag: &Flag) {
    let Defaults { scheme, port } = defaults(flags, flag);
    let name = flags.value("name").unwrap_or("default");
    let own = flags
        .value("initial-advertise-peer-urls")
        .filter(|it| !it.contains(','));
    let mut meant = Vec::new();
    for item in flag
        .value
        .split(',')
        .take(MAX_ITEMS)
        .filter(|item| !item.is_empty())
    {
        let host = item.rsplit('/').next().and_then(|it| it.split(':').next());
        meant.push(match own {
            _ if item.contains('=') => item.to_owned(),
            Some(own) if item == name || item == own => format!("{name}={own}"),
            _ if item.contains("://") => format!("{}={item}", host.unwrap_or(item)),
            _ => format!("{item}={scheme}://{item}:{port}"),
        });
    }
    let what = format!(
        "is {}, but each member is written NAME=URL",
        quote(&flag.value)
    );
    let fault = faults.misspelled(impact, flag, &flag.value, &what, &meant.join(","));
    let note =
        "each other member needs the --name and --initial-advertise-peer-urls that it has itself";
    fault.finding.evidence.push(note.to_owned());
}

/// This member must be in the list, under its name and with the URLs that it advertises.
fn own_member(
    faults: &mut Faults<'_>,
    impact: Impact,
    flags: &Flags,
    flag: &Flag,
    own_urls: &[&str],
) {
    let name = flags.value("name").unwrap_or("default");
    let advertised = flags.value("initial-advertise-peer-urls").unwrap_or("");
    // etcd resolves names before it compares, so only addresses can be told apart here.
    let is_address =
        |url: &str| !url.ends_with('/') && Target::parse(url).is_ok_and(|it| it.ip().is_some());
    match own_urls {
        [] => {
            let what = format!("has no member {}, which is this etcd's name", quote(name));
            let mut members = flag
                .value
                .split(',')
                .filter_map(|item| item.split_once('='));
            match members.find(|(_, url)| *url == advertised) {
                Some((other, _)) => faults.misspelled(impact, flag, other, &what, name),
                None => {
                    let remedy = Remedy::advice("set --name to this member's name in the list");
                    faults.in_value(impact, flag, &flag.value, &what, remedy)
                }
            };
        }
        [url] if *url != advertised && is_address(url) && is_address(advertised) => {
            let what = format!("gives {name} the URL {url}, but it advertises {advertised}");
            faults.misspelled(impact, flag, url, &what, advertised);
        }
        _ => {}
    }
}

fn has_data(setup: &Setup) -> bool {
    let flags = &setup.flags;
    let default = format!("{}.etcd", flags.value("name").unwrap_or("default"));
    let data = Path::new(flags.value("data-dir").unwrap_or(&default));
    let log = flags
        .value("wal-dir")
        .map_or(data.join("member/wal"), Into::into);
    let listed = setup
        .view
        .outside(&log)
        .and_then(|log| setup.view.root.list(&log));
    match listed {
        Ok(files) => !files.is_empty(),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

fn scalar(faults: &mut Faults<'_>, flag: &Flag) {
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
    let address = value
        .rsplit("://")
        .next()
        .and_then(|it| it.split([':', '/']).next());
    match address.filter(|it| flag.name.ends_with("address") && it.parse::<IpAddr>().is_ok()) {
        Some(address) => faults.misspelled(Impact::Stops, flag, value, &what, address),
        None => {
            let advice = format!("write {expected}");
            faults.in_value(Impact::Stops, flag, value, &what, Remedy::advice(&advice))
        }
    };
}

/// An apiserver that is to pick its own address needs a default route to pick it by.
pub fn check_advertised(faults: &mut Faults<'_>, flags: &Flags) {
    let is_vague = |value: &str| (value.parse()).is_ok_and(|it: IpAddr| it.is_unspecified());
    let flag = flags
        .get("advertise-address")
        .filter(|flag| is_vague(&flag.value));
    let binds_nothing = flags.value("bind-address").is_none_or(is_vague);
    if let Some(flag) = flag.filter(|_| binds_nothing && !network::has_default_route()) {
        let what = "asks for the address of the default route, and this node has no such route";
        let remedy = Remedy::advice("write this node's own address");
        faults.in_value(Impact::Stops, flag, &flag.value, what, remedy);
    }
}
