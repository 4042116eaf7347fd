//! What the report says of whether other hosts reach each VIP.

use serde_json::{Value, json};

use super::checklist::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;
use crate::explain::path::observe::VipPath;
use crate::explain::path::observe::flows::Stuck;
use crate::explain::path::observe::hosts::{Host, HostProbe};

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for path in &facts.path.vips {
        let subject = Subject::Path(path.vip());
        if (path.is_held && path.is_for_api)
            || path.unanswered().is_some()
            || checklist.worst(&subject).is_some()
        {
            let (seen, detail) = match why_untested(facts, path) {
                Some(why) => (Mark::Neutral, why),
                None => clients(path),
            };
            checklist.summary(&subject, seen, "path", format!("{}: {detail}", path.server));
        }
    }
}

pub(super) fn why_untested(facts: &Facts, path: &VipPath) -> Option<String> {
    let why = if let Some(error) = &facts.path.error {
        &format!("since packets cannot be watched: {error}")
    } else if facts.settings.listen.is_some_and(|limit| limit.is_zero()) {
        "because of --listen 0"
    } else if path.has_moved {
        "since the VIP moved meanwhile"
    } else {
        return None;
    };
    Some(format!("not tested, {why}"))
}

fn clients(path: &VipPath) -> (Mark, String) {
    if let Some(client) = path.unanswered() {
        let words = format!("no client served, and {client} got no answer");
        return (Mark::Neutral, words);
    }
    let served = path.served().count();
    let failures = path.clients.iter().filter_map(|client| client.failure);
    let answering = path.hosts.iter().filter(|host| host.answers_vip()).count();
    let clients = match (served, failures.count()) {
        (0, 0) if answering == 0 => {
            let words = "no evidence, since no client came and no neighbour answers";
            return (Mark::Neutral, words.to_owned());
        }
        (0, 0) => "no client came".to_owned(),
        (1, 0) => "1 client served".to_owned(),
        (_, 0) => format!("{served} clients served"),
        (_, failing) => format!("{served} of {} clients served", served + failing),
    };
    if path.has_overflowed {
        let words = "packets came too fast to read, so failures may have been missed";
        return (Mark::Neutral, format!("{clients}; {words}"));
    }
    if path.hosts.is_empty() || !path.is_held {
        return (Mark::sound_if(served > 0), clients);
    }
    let seen = Mark::sound_if(served > 0 || answering > 0);
    let hosts = format!("{answering} of {} neighbours answer it", path.hosts.len());
    (seen, format!("{clients}; {hosts}"))
}

pub(super) fn path_json(path: &VipPath) -> Value {
    let failing = path.clients.iter().filter_map(|client| {
        let failure = match client.failure? {
            Stuck::Unanswered => "unanswered",
            Stuck::Refused => "refused",
            Stuck::AnswerLost => "answer-lost",
            Stuck::LargeLost => "large-lost",
        };
        Some(json!({ "address": client.ip, "failure": failure }))
    });
    let host = |host: &Host| {
        json!({
            "address": host.ip,
            "is_gateway": host.is_gateway,
            "answers_node": host.answers_node(),
            "answers_vip": path.is_held.then(|| host.answers_vip()),
            "answers_full_size": host.answers(HostProbe::FullPing),
        })
    };
    json!({
        "address": path.vip(),
        "port": path.server.port(),
        "held_here": path.is_held,
        "clients_served": path.served().count(),
        "clients_failing": failing.collect::<Value>(),
        "neighbours": path.hosts.iter().map(host).collect::<Value>(),
    })
}
