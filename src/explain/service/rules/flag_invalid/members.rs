//! etcd's list of members.

use std::collections::HashSet;

use super::setting::Setting;
use super::urls::{self, items};
use super::values::Known;
use crate::explain::findings::headline::quote;
use crate::explain::service::rules::component_faults::{Fault, Impact, MAX_FAULTS, corrections};
use crate::node::etcd::url::{Defaults, UrlUser};
use crate::node::etcd::{MAX_ITEMS, defaults, member_name};
use crate::node::flags::Flag;
use crate::probe::{Target, UrlParts};

/// `--initial-cluster`, which etcd reads only while it has no data.
pub(super) fn check(list: Setting, known: Known) -> Vec<Fault> {
    let (value, name) = (&list.flag.value, list.flags.get("name"));
    let mut faults = if let Some(name) = name.filter(|name| name.value.contains('=')) {
        vec![name_with_equals(list, name)]
    } else if items(value).any(|item| !item.is_empty() && !item.contains('=')) {
        vec![unnamed_members(list)]
    } else {
        let faults = members(list).filter_map(|(_, url)| urls::check(list, url, UrlUser::Member));
        faults.take(MAX_FAULTS).collect()
    };
    if faults.is_empty() && value.is_known() {
        let knows_name =
            known.is_intact && !list.flags.is_partial && name.is_none_or(|it| it.value.is_known());
        faults.extend(repeated_url(list).or_else(|| own_member(list).filter(|_| knows_name)));
    }
    if !known.has_etcd_data {
        return faults;
    }
    let note =
        "etcd ignores the list while it has data, so this fails only when the member is rebuilt";
    let soften = |fault: Fault| fault.impact(Impact::Harmless).evidence(note);
    faults.into_iter().map(soften).collect()
}

/// Each name with its URL.
fn members(list: Setting<'_>) -> impl Iterator<Item = (&str, &str)> {
    items(&list.flag.value).filter_map(|item| item.split_once('='))
}

fn repeated_url(list: Setting) -> Option<Fault> {
    let mut seen = HashSet::new();
    let (_, url) = members(list).find(|(_, url)| !seen.insert(*url))?;
    let detail = format!("lists the URL {url} twice");
    let advice = "give each member its own address".into();
    Some(list.fault_at(&list.part(url), "lists a URL twice", &detail, advice))
}

fn unnamed_members(list: Setting) -> Fault {
    let Defaults { scheme, port } = defaults(list.flags, list.flag);
    let (value, name) = (&list.flag.value, member_name(list.flags));
    let own = list.flags.value("initial-advertise-peer-urls");
    let written = value.split(',').take(MAX_ITEMS).filter(|it| !it.is_empty());
    let meant = written.map(|item| match own.filter(|urls| !urls.contains(',')) {
        _ if item.contains('=') => item.to_owned(),
        Some(own) if item == name || item == own => format!("{name}={own}"),
        _ if item.contains("://") => format!("{}={item}", UrlParts::split(item).bare_host()),
        _ => format!("{item}={scheme}://{item}:{port}"),
    });
    let meant = meant.collect::<Vec<_>>().join(",");
    let detail = format!("is {}, but each member is written NAME=URL", quote(value));
    let fault = list.misspelled(value, &meant, "is not a list of NAME=URL", &detail);
    fault.evidence(
        "each other member needs the --name and --initial-advertise-peer-urls that it has itself",
    )
}

/// This member must be in the list, under its name and with the URLs that it advertises.
fn own_member(list: Setting) -> Option<Fault> {
    let (flags, name) = (list.flags, member_name(list.flags));
    let advertised = flags.value("initial-advertise-peer-urls").unwrap_or("");
    // etcd resolves names before it compares, so only addresses can be told apart here.
    let is_address = |url: &str| {
        !url.ends_with('/') && Target::parse(url).is_ok_and(|target| target.ip().is_some())
    };
    let own: Vec<_> = members(list).filter(|(it, _)| *it == name).collect();
    match own[..] {
        [] => {
            let (short, advice) = (
                "lacks this member",
                "set --name to this member's name in the list",
            );
            let detail = format!("has no member {}, which is this etcd's name", quote(name));
            Some(match members(list).find(|(_, url)| *url == advertised) {
                Some((other, _)) => list.misspelled(other, name, short, &detail),
                None => list.fault(short, &detail, advice),
            })
        }
        [(_, url)] if url != advertised && is_address(url) && is_address(advertised) => {
            let detail = format!("gives {name} the URL {url}, but it advertises {advertised}");
            Some(list.misspelled(url, advertised, "has the wrong URL", &detail))
        }
        _ => None,
    }
}

/// etcd ends a member's name at the first `=`, so no list can name a member that has one.
fn name_with_equals(list: Setting, flag: &Flag) -> Fault {
    let (name, key, members) = (&flag.value, &list.flag.key, &list.flag.value);
    let (prefix, meant) = name.split_at(name.rfind('=').map_or(0, |at| at + 1));
    let listed = items(members).filter(|item| item.starts_with(&format!("{name}=")));
    let places = listed.map(|item| members.part(&item[..prefix.len()]));
    let places = places.chain([name.part(prefix)]);
    let mut edits: Vec<_> = places
        .map(|at| (at.clone(), vec![at.edit(&at, "")]))
        .collect();
    edits.sort_by_key(|(at, _)| at.span(at));
    let advice = format!("name the member {}, here and in {key}", quote(meant));
    let fix = corrections(list.sources, &edits).unwrap_or(advice.into());
    let name = quote(name);
    let detail = format!("is {name}, but the name of a member cannot have `=` in it");
    Setting { flag, ..list }.fault("has `=` in it", &detail, fix)
}
