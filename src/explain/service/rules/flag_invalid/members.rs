//! etcd's list of members.

use std::collections::HashSet;

use super::urls::{self, items};
use crate::explain::service::rules::component_faults::{
    Faults, Impact, OptionDefect, Remedy, quote, replacements,
};
use crate::node::etcd::url::{Defaults, UrlUser};
use crate::node::etcd::{MAX_ITEMS, defaults};
use crate::node::flags::{Flag, Flags};
use crate::node::source::Traced;
use crate::probe::{Target, UrlParts};

/// `--initial-cluster`, which etcd reads only while it has no data.
pub(super) fn check(faults: &mut Faults, flags: &Flags, flag: &Flag, has_data: bool, intact: bool) {
    let before = faults.found.len();
    let impact = if has_data {
        Impact::Harmless
    } else {
        Impact::Stops
    };
    let (mut is_sound, mut own_urls) = (flag.value.is_known(), Vec::new());
    let name = flags.value("name").unwrap_or("default");
    if let Some(name) = flags.get("name").filter(|name| name.value.contains('=')) {
        name_with_equals(faults, impact, name, flag);
        is_sound = false;
    } else if items(&flag.value).any(|item| !item.is_empty() && !item.contains('=')) {
        unnamed_members(faults, impact, flags, flag);
        is_sound = false;
    } else {
        for (member, url) in items(&flag.value).filter_map(|item| item.split_once('=')) {
            is_sound &= urls::check(faults, impact, flags, flag, url, UrlUser::Member);
            own_urls.extend((member == name).then_some(url));
        }
    }
    let knows_name =
        !flags.is_partial && flags.get("name").is_none_or(|name| name.value.is_known());
    if is_sound && let Some(url) = repeated_url(&flag.value) {
        let what = format!("lists the URL {url} twice");
        let remedy = Remedy::advice("give each member its own address");
        faults.in_value(
            impact,
            flag,
            url,
            OptionDefect::new("lists a URL twice", &what),
            remedy,
        );
    } else if is_sound && intact && knows_name {
        own_member(faults, impact, flags, flag, &own_urls);
    }
    if !has_data {
        return;
    }
    for fault in faults.found.iter_mut().skip(before) {
        let note = "etcd ignores the list while it has data, so this fails only when the member is rebuilt";
        fault.finding.evidence.push(note.to_owned());
    }
}

fn repeated_url(members: &Traced) -> Option<&str> {
    let mut seen = HashSet::new();
    let mut urls = items(members)
        .filter_map(|item| item.split_once('='))
        .map(|(_, url)| url);
    urls.find(|url| !seen.insert(*url))
}

fn unnamed_members(faults: &mut Faults, impact: Impact, flags: &Flags, flag: &Flag) {
    let Defaults { scheme, port } = defaults(flags, flag);
    let name = flags.value("name").unwrap_or("default");
    let own = flags
        .value("initial-advertise-peer-urls")
        .filter(|urls| !urls.contains(','));
    let mut meant = Vec::new();
    for item in flag
        .value
        .split(',')
        .take(MAX_ITEMS)
        .filter(|item| !item.is_empty())
    {
        meant.push(match own {
            _ if item.contains('=') => item.to_owned(),
            Some(own) if item == name || item == own => format!("{name}={own}"),
            _ if item.contains("://") => format!("{}={item}", UrlParts::split(item).bare_host()),
            _ => format!("{item}={scheme}://{item}:{port}"),
        });
    }
    let what = format!(
        "is {}, but each member is written NAME=URL",
        quote(&flag.value)
    );
    let fault = faults.misspelled(
        impact,
        flag,
        &flag.value,
        OptionDefect::new("is not a list of NAME=URL", &what),
        &meant.join(","),
    );
    let note =
        "each other member needs the --name and --initial-advertise-peer-urls that it has itself";
    fault.finding.evidence.push(note.to_owned());
}

/// This member must be in the list, under its name and with the URLs that it advertises.
fn own_member(faults: &mut Faults, impact: Impact, flags: &Flags, flag: &Flag, own_urls: &[&str]) {
    let name = flags.value("name").unwrap_or("default");
    let advertised = flags.value("initial-advertise-peer-urls").unwrap_or("");
    // etcd resolves names before it compares, so only addresses can be told apart here.
    let is_address = |url: &str| {
        !url.ends_with('/') && Target::parse(url).is_ok_and(|target| target.ip().is_some())
    };
    match own_urls {
        [] => {
            let what = format!("has no member {}, which is this etcd's name", quote(name));
            let complaint = OptionDefect::new("lacks this member", &what);
            let mut members = flag
                .value
                .split(',')
                .filter_map(|item| item.split_once('='));
            match members.find(|(_, url)| *url == advertised) {
                Some((other, _)) => faults.misspelled(impact, flag, other, complaint, name),
                None => {
                    let remedy = Remedy::advice("set --name to this member's name in the list");
                    faults.in_value(impact, flag, &flag.value, complaint, remedy)
                }
            };
        }
        [url] if *url != advertised && is_address(url) && is_address(advertised) => {
            let what = format!("gives {name} the URL {url}, but it advertises {advertised}");
            faults.misspelled(
                impact,
                flag,
                url,
                OptionDefect::new("has the wrong URL", &what),
                advertised,
            );
        }
        _ => {}
    }
}

/// etcd ends a member's name at the first `=`, so no list can name a member that has one.
fn name_with_equals(faults: &mut Faults, impact: Impact, name: &Flag, list: &Flag) {
    let (prefix, meant) = name
        .value
        .split_at(name.value.rfind('=').map_or(0, |at| at + 1));
    let listed = items(&list.value).filter(|item| {
        item.strip_prefix(&*name.value)
            .is_some_and(|url| url.starts_with('='))
    });
    let places = listed
        .map(|item| (&list.value, &item[..prefix.len()]))
        .chain([(&name.value, prefix)]);
    let edits = places.map(|(value, part)| (value.part(part), value.edit(part, "")));
    let advice = format!(
        "name the member {}, here and in {}",
        quote(meant),
        &*list.key
    );
    let fix = replacements(faults.sources, edits.collect()).unwrap_or_else(|| advice.into());
    let detail = format!(
        "is {}, but the name of a member cannot have `=` in it",
        quote(&name.value)
    );
    faults.in_value(
        impact,
        name,
        &name.value,
        OptionDefect::new("has `=` in it", &detail),
        Remedy::advice(fix),
    );
}
