//! The verdict with all its evidence, for `--json`.

use std::time::Duration;

use serde_json::Value;

use super::Report;
use crate::format::json::{self, object};
use crate::format::time::timestamp;
use crate::format::x509::Certificate;
use crate::probe::{Exchange, readyz};

/// An apiserver has about 35.
const MAX_CHECKS: usize = 500;

pub fn line(report: &Report<'_>) -> String {
    let (outcome, description) = (&report.outcome, report.description.as_ref());
    let credentials = outcome.credentials.as_deref();
    let client = credentials.and_then(|credentials| credentials.client());
    let mut expiries = Vec::new();
    for (role, each) in outcome.certificates() {
        let mut value = certificate(each);
        value["role"] = role.into();
        expiries.push(value);
    }
    json::line(&object(vec![
        ("schema_version", 1.into()),
        ("reason", outcome.reason().id().into()),
        ("exit", outcome.exit_code().into()),
        ("tolerated", outcome.tolerated.into()),
        ("msg", description.map(|it| it.message.as_str()).into()),
        ("hint", description.map(|it| it.hint.as_str()).into()),
        ("micros", micros(report.elapsed)),
        ("targets", outcome.exchanges.iter().map(target).collect()),
        ("client", client.map(certificate).into()),
        ("certificates", expiries.into()),
    ]))
}

fn target(exchange: &Exchange) -> Value {
    let (trace, reply) = (&exchange.trace, exchange.reply.as_ref());
    let stages = trace
        .stages
        .iter()
        .map(|(phase, time)| object(vec![("name", phase.id().into()), ("micros", micros(*time))]));
    let checks = readyz::checks(reply.map_or("", |reply| &reply.body)).map(|check| {
        object(vec![
            ("name", check.name.into()),
            ("ok", check.passed.into()),
            ("detail", check.detail.into()),
        ])
    });
    let reason = exchange.failure.as_ref().map(|it| it.reason().id());
    object(vec![
        ("url", exchange.target.to_string().into()),
        ("address", trace.address.map(|it| it.to_string()).into()),
        ("reason", reason.unwrap_or("ok").into()),
        ("status", reply.map(|reply| reply.status).into()),
        ("stages", stages.collect()),
        ("chain", trace.chain.iter().map(certificate).collect()),
        ("checks", checks.take(MAX_CHECKS).collect()),
    ])
}

fn certificate(certificate: &Certificate) -> Value {
    object(vec![
        ("subject", certificate.subject.to_string().into()),
        ("issuer", certificate.issuer.to_string().into()),
        ("names", certificate.names.clone().into()),
        ("not_before", timestamp(certificate.not_before).into()),
        ("not_after", timestamp(certificate.not_after).into()),
    ])
}

fn micros(time: Duration) -> Value {
    (time.as_micros() as u64).into()
}
