//! The verdict with all its evidence: what `--json` prints, and what `explain` reads back.
//!
//! Members stand in alphabetical order, which is the order that they are printed in.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::format::{time, x509};
use crate::probe::failure::Description;
use crate::probe::{Exchange, Failure, Outcome, Phase, readyz};
use crate::reason::Reason;

const SCHEMA_VERSION: u32 = 1;
/// An apiserver has about 35 checks.
const MAX_CHECKS: usize = 500;

/// One run of the check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RunJson {
    /// The certificates that the check depends on, each with its role.
    pub(crate) certificates: Vec<Certificate>,
    /// The certificate that the check presents.
    pub(crate) client: Option<Certificate>,
    pub(crate) exit: u8,
    pub(crate) hint: Option<String>,
    /// The time from the start of the process to the verdict.
    pub(crate) micros: u64,
    #[serde(rename = "msg")]
    pub(crate) message: Option<String>,
    pub(crate) reason: Reason,
    pub(crate) schema_version: u32,
    /// The targets in order, up to the one that decided.
    pub(crate) targets: Vec<TargetJson>,
    pub(crate) tolerated: bool,
}

/// How far the request to one URL came.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TargetJson {
    /// The address that accepted the connection.
    pub(crate) address: Option<SocketAddr>,
    /// The certificates that the server sent, its own first.
    pub(crate) chain: Vec<Certificate>,
    pub(crate) checks: Vec<CheckJson>,
    pub(crate) reason: Reason,
    pub(crate) stages: Vec<Stage>,
    pub(crate) status: Option<u16>,
    pub(crate) url: String,
}

/// The time spent in one phase.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub(crate) micros: u64,
    #[serde(rename = "name")]
    pub(crate) phase: Phase,
}

/// One line of a verbose `/readyz`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CheckJson {
    pub(crate) detail: String,
    pub(crate) name: String,
    pub(crate) ok: bool,
}

/// What a certificate says. Times are seconds since 1970, and are printed as RFC 3339.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Certificate {
    pub(crate) issuer: String,
    pub(crate) names: Vec<String>,
    #[serde(with = "time::rfc3339")]
    pub(crate) not_after: u64,
    #[serde(with = "time::rfc3339")]
    pub(crate) not_before: u64,
    /// `server`, `client` or `ca`; only in [`RunJson::certificates`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) role: Option<String>,
    pub(crate) subject: String,
}

impl RunJson {
    /// The HTTP status from the last target that was asked, if it replied.
    #[cfg(feature = "diagnose")]
    pub(crate) fn status(&self) -> Option<u16> {
        self.targets.last()?.status
    }

    pub(crate) fn new(
        outcome: &Outcome,
        description: Option<&Description>,
        elapsed: Duration,
    ) -> Self {
        let credentials = outcome.credentials.as_deref();
        let client = credentials.and_then(|credentials| credentials.client());
        let mut certificates = Vec::new();
        for (role, certificate) in outcome.certificates() {
            certificates.push(Certificate {
                role: Some(role.to_owned()),
                ..certificate.into()
            });
        }
        Self {
            certificates,
            client: client.map(Certificate::from),
            exit: outcome.exit_code(),
            hint: description.map(|description| description.hint.clone()),
            micros: micros(elapsed),
            message: description.map(|description| description.message.clone()),
            reason: outcome.reason(),
            schema_version: SCHEMA_VERSION,
            targets: outcome.exchanges.iter().map(TargetJson::from).collect(),
            tolerated: outcome.tolerated,
        }
    }
}

impl From<&Exchange> for TargetJson {
    fn from(exchange: &Exchange) -> Self {
        let (trace, reply) = (&exchange.trace, exchange.reply.as_ref());
        let stages = trace.stages.iter().map(|&(phase, time)| Stage {
            micros: micros(time),
            phase,
        });
        let checks = readyz::checks(reply.map_or("", |reply| &reply.body)).map(|check| CheckJson {
            detail: check.detail,
            name: check.name,
            ok: check.passed,
        });
        let failure = exchange.failure.as_ref();
        Self {
            address: trace.address,
            chain: trace.chain.iter().map(Certificate::from).collect(),
            checks: checks.take(MAX_CHECKS).collect(),
            reason: failure.map_or(Reason::Ok, Failure::reason),
            stages: stages.collect(),
            status: reply.map(|reply| reply.status),
            url: exchange.target.to_string(),
        }
    }
}

impl From<&x509::Certificate> for Certificate {
    fn from(certificate: &x509::Certificate) -> Self {
        Self {
            issuer: certificate.issuer.to_string(),
            names: certificate.names.clone(),
            not_after: certificate.not_after,
            not_before: certificate.not_before,
            role: None,
            subject: certificate.subject.to_string(),
        }
    }
}

fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::json;

    /// As release 0.1.0 prints it.
    const RELEASED: &str = concat!(
        r#"{"certificates":[{"issuer":"CN=ca","names":[],"not_after":"2036-01-01T00:00:00Z","#,
        r#""not_before":"2026-01-01T00:00:00Z","role":"ca","subject":"CN=ca"}],"client":null,"#,
        r#""exit":42,"hint":"wait","micros":900,"msg":"500","reason":"not-ready","#,
        r#""schema_version":1,"targets":[{"address":"[::1]:6443","chain":[{"issuer":"CN=ca","#,
        r#""names":["cp1"],"not_after":"2027-01-01T00:00:00Z","not_before":"2026-01-01T00:00:00Z","#,
        r#""subject":"CN=api"}],"checks":[{"detail":"failed","name":"log","ok":false}],"#,
        r#""reason":"not-ready","stages":[{"micros":80,"name":"connect"}],"status":500,"#,
        r#""url":"https://[::1]:6443/readyz"}],"tolerated":false}"#,
        "\n"
    );

    #[test]
    fn the_released_line_is_read_and_printed_unchanged() {
        let verdict: RunJson = serde_json::from_str(RELEASED).unwrap();
        assert_eq!(verdict.reason, Reason::NotReady);
        assert_eq!(verdict.targets[0].chain[0].not_after, 1_798_761_600);
        assert_eq!(json::line(&verdict), RELEASED);
    }
}
