//! The members `paths` and `standbys`.

use serde_json::{Value, json};

use crate::explain::facts::Facts;
use crate::explain::path::observe::VipPath;
use crate::explain::path::observe::flows::Stuck;
use crate::explain::path::observe::hosts::{Host, HostProbe};

pub(super) fn paths(facts: &Facts) -> Value {
    facts.path.vips.iter().map(path).collect()
}

pub(super) fn standbys(facts: &Facts) -> Value {
    let peers = (facts.standby.rehearsal.iter()).flat_map(|rehearsal| &rehearsal.peers);
    peers
        .map(|peer| json!({ "address": peer.ip, "serves": peer.works() }))
        .collect()
}

fn path(path: &VipPath) -> Value {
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
