//! The rows that say whether other hosts reach the VIP, and whether a standby could serve it.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::explain::path::observe::VipPath;

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for path in &facts.path.vips {
        let subject = Subject::Path(path.vip());
        if (path.is_held && path.is_for_api)
            || path.unanswered().is_some()
            || checklist.worst(&subject).is_some()
        {
            let (is_proven, detail) = clients(facts, path);
            checklist.summary(
                &subject,
                mark(is_proven),
                "path",
                format!("{}: {detail}", path.server),
            );
        }
    }
    if let Some((is_proven, detail)) = standby(facts) {
        checklist.summary(&Subject::Standby, mark(is_proven), "standby", detail);
    }
}

fn mark(is_proven: bool) -> Mark {
    if is_proven {
        Mark::Sound
    } else {
        Mark::Neutral
    }
}

/// Why nothing was seen, if so.
fn unseen(facts: &Facts, path: &VipPath) -> Option<String> {
    match &facts.path.error {
        Some(error) => Some(format!(
            "not tested, since packets cannot be watched: {error}"
        )),
        None if facts.settings.listen.is_some_and(|limit| limit.is_zero()) => {
            Some("not tested, because of --listen 0".to_owned())
        }
        None => path
            .has_moved
            .then(|| "not tested, since the VIP moved meanwhile".to_owned()),
    }
}

fn clients(facts: &Facts, path: &VipPath) -> (bool, String) {
    if let Some(why) = unseen(facts, path) {
        return (false, why);
    }
    if let Some(client) = path.unanswered() {
        return (
            false,
            format!("no client served, and {client} got no answer"),
        );
    }
    let served = path.served().count();
    let failing = path
        .clients
        .iter()
        .filter(|client| client.failure.is_some())
        .count();
    let answering = path.hosts.iter().filter(|host| host.answers_vip()).count();
    let clients = match (served, failing) {
        (0, 0) if answering == 0 => {
            return (
                false,
                "no evidence, since no client came and no neighbour answers".to_owned(),
            );
        }
        (0, 0) => "no client came".to_owned(),
        (1, 0) => "1 client served".to_owned(),
        (_, 0) => format!("{served} clients served"),
        _ => format!("{served} of {} clients served", served + failing),
    };
    if path.has_overflowed {
        return (
            false,
            format!("{clients}; packets came too fast to read, so failures may have been missed"),
        );
    }
    if path.hosts.is_empty() || !path.is_held {
        return (served > 0, clients);
    }
    let hosts = format!("{answering} of {} neighbours answer it", path.hosts.len());
    (served > 0 || answering > 0, format!("{clients}; {hosts}"))
}

fn standby(facts: &Facts) -> Option<(bool, String)> {
    let mut paths = facts.path.vips.iter();
    let path = paths.find(|path| path.is_for_api || !path.is_held)?;
    let rehearsal = facts.standby.rehearsal.as_ref();
    if path.is_held {
        let peers = rehearsal.map_or(&[][..], |rehearsal| &rehearsal.peers);
        let ready = peers.iter().filter(|peer| peer.works()).count();
        return Some(match peers.len() {
            0 => (
                false,
                "no peer was dialled; run `apicheck explain` on each backup".to_owned(),
            ),
            all => (
                ready == all,
                format!("{ready} of {all} known peers would serve the VIP"),
            ),
        });
    }
    if let Some(why) = unseen(facts, path) {
        return Some((false, why));
    }
    let answering = path.hosts.iter().filter(|host| host.answers_node()).count();
    let serves = rehearsal.is_some_and(|rehearsal| rehearsal.own.works());
    let mut parts = vec![format!(
        "{answering} of {} neighbours answer this node",
        path.hosts.len()
    )];
    if serves {
        parts.push("its server passes for the VIP".to_owned());
    }
    if !path.hosts.iter().any(|host| host.is_gateway) {
        parts.push(format!("no gateway on {}", path.link.name));
    }
    Some((serves && answering > 0, parts.join("; ")))
}
