//! The rows for the local balancer and for the clients' endpoints.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Subject};
use crate::explain::service::observe::balancer::BalancerFacts;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::service::observe::endpoint::Endpoint;
use crate::explain::service::rules::endpoints;

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    if let Some(balancer) = &facts.service.balancer {
        let seen = if balancer.is_serving()
            && balancer
                .backends
                .iter()
                .any(|backend| backend.answer.is_some())
        {
            Mark::Sound
        } else {
            Mark::Neutral
        };
        checklist.summary(
            &Subject::Balancer,
            seen,
            "balancer",
            describe_balancer(balancer),
        );
    }
    for endpoint in &facts.service.endpoint.all {
        let Some(answer) = &endpoint.answer else {
            continue;
        };
        let is_shared = has_second_holder(facts, endpoint);
        let is_doubted = endpoint
            .vip()
            .is_some_and(|vip| checklist.worst(&Subject::Vip(vip)) == Some(Severity::Error));
        let seen = if answer.works() && !is_shared && !is_doubted {
            Mark::Sound
        } else {
            Mark::Neutral
        };
        let mut detail = format!("{}: {}", endpoint.dial.target.origin(), outcome(answer));
        if is_shared {
            detail += "\nmore than one host answers for the VIP";
        } else if endpoint.is_held_here {
            detail += "; the probe did not leave this node";
        }
        checklist.summary(&endpoints::subject(endpoint), seen, "endpoint", detail);
    }
}

fn has_second_holder(facts: &Facts, endpoint: &Endpoint) -> bool {
    let mut heard = facts.vrrp.wire.groups.iter().flat_map(|group| &group.vips);
    heard.any(|vip| {
        Some(vip.ip) == endpoint.vip() && usize::from(vip.is_here) + vip.others.len() > 1
    })
}

fn outcome(answer: &DialResult) -> String {
    let unverified = if answer.certificate.is_some() && !answer.is_verified {
        ", not verified"
    } else {
        ""
    };
    match answer.status {
        _ if !answer.works() => answer.reason().id().to_owned(),
        Some(200..300) => format!("ok{unverified}"),
        Some(status) => format!("answers {status} to a request without credentials{unverified}"),
        None => format!("wants a client certificate{unverified}"),
    }
}

fn describe_balancer(balancer: &BalancerFacts) -> String {
    let (name, port) = (&balancer.service.name, balancer.front.port);
    if !balancer.is_listening() {
        return format!("{name}: not serving port {port}");
    }
    let answers = balancer
        .backends
        .iter()
        .filter_map(|backend| Some((backend, backend.answer.as_ref()?)));
    let (working, failing): (Vec<_>, Vec<_>) = answers.partition(|(_, answer)| answer.works());
    let mut lines = vec![match working.len() + failing.len() {
        0 => format!("{name} on port {port}; its servers could not be asked"),
        asked => format!(
            "{name} on port {port}: {} of {asked} apiservers answer",
            working.len()
        ),
    }];
    for (backend, answer) in failing {
        lines.push(format!(
            "{}: {}",
            backend.server.authority(),
            answer.reason().id()
        ));
    }
    lines.join("\n")
}
