//! The members `endpoint`, `balancer` and `certificates`.

use serde_json::{Value, json};

use super::path;
use crate::explain::facts::Facts;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::service::observe::endpoint::{Endpoint, KnownFrom};

/// The first endpoint that was dialled, with any further ones as its `others`.
pub(super) fn endpoint(facts: &Facts) -> Value {
    let dialled = facts
        .service
        .endpoint
        .all
        .iter()
        .filter(|endpoint| endpoint.answer.is_some());
    let mut entries = dialled.map(|endpoint| entry(facts, endpoint));
    let Some(mut first) = entries.next() else {
        return Value::Null;
    };
    first["others"] = entries.collect();
    first
}

fn entry(facts: &Facts, endpoint: &Endpoint) -> Value {
    let (files, answer) = (
        facts.service.endpoint.files_of(endpoint),
        endpoint.answer.as_ref(),
    );
    json!({
        "url": endpoint.dial.target.origin(),
        "known_from": match endpoint.source {
            KnownFrom::Kubeconfigs(_) => "kubeconfig",
            KnownFrom::Balancer => "balancer",
            KnownFrom::Assumed => "assumed",
        },
        "kubeconfigs": files.iter().map(|config| path(&config.path)).collect::<Value>(),
        "addresses": endpoint.addresses,
        "vip": endpoint.vip(),
        "held_here": endpoint.is_held_here,
        "works": answer.map(DialResult::works),
        "verified": answer.is_some_and(|answer| answer.is_verified && answer.status.is_some()),
        "trace": answer.map(|answer| &answer.trace),
    })
}

pub(super) fn balancer(facts: &Facts) -> Value {
    let Some(balancer) = &facts.service.balancer else {
        return Value::Null;
    };
    let backends = balancer.backends.iter().map(|backend| {
        let answer = backend.answer.as_ref();
        json!({
            "address": backend.server.authority(),
            "works": answer.map(DialResult::works),
            "reason": answer.map(|answer| answer.trace.reason),
        })
    });
    json!({
        "program": balancer.service.program,
        "config": path(&balancer.config.file),
        "pid": balancer.running.as_ref().map(|running| running.oldest.pid),
        "port": balancer.front.port,
        "listening": balancer.is_listening(),
        "backends": backends.collect::<Value>(),
    })
}

/// The requests to the VIPs that a check guards.
pub(super) fn through_vip(facts: &Facts, examined: &CheckFacts) -> Value {
    let endpoints =
        (examined.through_vip.vips.iter()).filter_map(|vip| facts.service.endpoint.at_vip(*vip));
    let entries = endpoints.filter_map(|endpoint| {
        let trace = &endpoint.answer.as_ref()?.trace;
        Some(json!({ "url": endpoint.dial.target.to_string(), "trace": trace }))
    });
    entries.collect()
}

pub(super) fn certificates(facts: &Facts) -> Value {
    let entries = facts.service.certificates.iter().map(|seen| {
        json!({ "source": seen.place.to_string(), "subject": seen.subject, "not_after": seen.not_after })
    });
    entries.collect()
}
