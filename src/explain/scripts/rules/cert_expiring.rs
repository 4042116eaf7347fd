//! Certificates that a check relies on, and that end within 30 days.

use super::replayed::subject;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::{Check, CheckFacts};
use crate::explain::service::rules::component_faults::fit;
use crate::format::time::{seconds, span, timestamp};
use crate::node::profile::CLIENT_CERTIFICATE;
use crate::reason::Reason;
use crate::report::state::EXPIRY_NOTICE;

pub(crate) const CERT_EXPIRING: &Kind = &Kind {
    id: "cert-expiring",
    harm: Harm::Later,
    meaning: "A certificate that the check relies on, that the clients' endpoint serves or that a \
        kubeconfig holds expires within 30 days. Nodes that were installed together then fail \
        together. It is an error once clients meet an expired one.",
    advice: "Renew it, with `kubeadm certs renew all` on kubeadm, and restart the control plane.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CERT_EXPIRING],
    judge,
};

#[derive(PartialEq)]
struct Expiry {
    /// `server`, `client` or `ca`.
    role: String,
    subject: String,
    end: u64,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let now = seconds(facts.started);
    let mut seen = Vec::new();
    for examined in facts.scripts.checks.iter() {
        for expiry in expiries(examined, now) {
            if !seen.contains(&expiry) {
                findings.extend(warning(facts, &examined.check, &expiry, now));
                seen.push(expiry);
            }
        }
    }
}

/// Without a trace, only the certificates in the check's own files are known.
fn expiries(examined: &CheckFacts, now: u64) -> Vec<Expiry> {
    if let Some(trace) = examined.verdicts().next() {
        // One that has expired and fails the check is reported as that failure.
        let certificates = (trace.certificates.iter())
            .filter(|certificate| certificate.not_after >= now || trace.reason == Reason::Ok);
        let expiries = certificates.map(|certificate| Expiry {
            role: certificate.role.clone().unwrap_or_default(),
            subject: certificate.subject.clone(),
            end: certificate.not_after,
        });
        return expiries.collect();
    }
    let Some(files) = &examined.credentials else {
        return Vec::new();
    };
    let ca = files.cas.iter().max_by_key(|ca| ca.not_after);
    let roles = [("client", files.client.as_ref()), ("ca", ca)].into_iter();
    let expiries = roles.filter_map(|(role, certificate)| {
        Some(Expiry {
            role: role.to_owned(),
            subject: certificate?.subject.to_string(),
            end: certificate?.not_after,
        })
    });
    expiries.collect()
}

fn warning(facts: &Facts, check: &Check, expiry: &Expiry, now: u64) -> Option<Finding> {
    if expiry.end >= now + EXPIRY_NOTICE {
        return None;
    }
    let (role, fix) = match &*expiry.role {
        "server" => {
            let words = Fix::new().say("renew it and restart the server; on kubeadm:");
            ("server", words.run("kubeadm certs renew all"))
        }
        "client" => ("client", renew_client(facts, check)),
        _ => (
            "CA",
            "rotate the cluster's CA, which `kubeadm certs renew` does not do".into(),
        ),
    };
    let message = headline(role, &expiry.subject, expiry.end, now);
    let finding = Finding::new(CERT_EXPIRING, subject(check), Severity::Warning, message);
    Some(
        finding
            .evidence(format!("it is valid until {}", timestamp(expiry.end)))
            .fix(fix),
    )
}

/// The same for the same certificate, whoever met it.
pub(crate) fn headline(role: &str, subject: &str, end: u64, now: u64) -> String {
    let when = match end.checked_sub(now) {
        Some(left) => format!("expires in {}", span(left)),
        None => format!("expired {} ago", span(now - end)),
    };
    fit([
        format!("the {role} certificate {subject} {when}"),
        format!("the {role} certificate {when}"),
    ])
}

/// The commands of `init`, if this is the certificate that they make.
fn renew_client(facts: &Facts, check: &Check) -> Fix {
    let arguments = check.command.apicheck_arguments().unwrap_or_default();
    let is_from_init = arguments
        .iter()
        .any(|word| word.to_string_lossy().ends_with(CLIENT_CERTIFICATE));
    match &facts.profile {
        Some(profile) if is_from_init && profile.identity.can_sign() => Fix::new()
            .say("renew it; this is safe while keepalived runs:")
            .then(fixes::run_all(&profile.identity.certificate_commands())),
        _ => "issue a new one; the check reads it afresh on every run".into(),
    }
}
