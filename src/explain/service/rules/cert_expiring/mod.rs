//! Certificates that end soon, have ended, or are not valid yet, wherever they were seen.

mod renewal;

use self::renewal::Renewal;
use super::component_faults::fit;
use super::flag_invalid::files::is_loaded;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Harm, Part, Severity, Span, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::credentials::CertificateRole;
use crate::explain::service::observe::certificates::{CertificatePlace, SeenCertificate};
use crate::format::time::{seconds, span, timestamp};
use crate::node::kubeconfigs::{ClientConfig, Owner};
use crate::node::role::Role;
use crate::node::root::file_name;
use crate::reason::Reason;
use crate::report::state::EXPIRY_NOTICE;

pub(crate) const CERT_EXPIRING: &FindingKind = &FindingKind {
    id: "cert-expiring",
    harm: Harm::Later,
    meaning: "A certificate of the control plane, of etcd, of a kubeconfig or of a check expires \
        within 30 days. Nodes that were installed together then fail together. It is an error once \
        a certificate that is in use has expired.",
    advice: "Renew it, with `kubeadm certs renew all` on kubeadm, and restart the control plane.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CERT_EXPIRING],
    judge,
};

/// One certificate, at each place where it was seen. This node's files come first.
struct Sightings<'a> {
    all: Vec<&'a SeenCertificate>,
    renewal: Renewal<'a>,
}

fn judge<'a>(facts: &'a Facts, findings: &mut Findings) {
    let now = seconds(facts.started);
    let mut left: Vec<_> = facts.service.certificates.iter().collect();
    let mut due = Vec::new();
    while let Some(&first) = left.first() {
        let is_same = |other: &mut &SeenCertificate| {
            (&other.subject, other.not_after) == (&first.subject, first.not_after)
        };
        let all: Vec<_> = left.extract_if(.., is_same).collect();
        // A check that fails on a certificate which only it has met reports that itself.
        let is_reported = first.not_after < now
            && matches!(&first.place, CertificatePlace::Check(name)
            if facts.scripts.checks.named(name).is_some_and(|examined| examined.reason().is_some_and(|reason| reason != Reason::Ok)));
        let is_due = now < first.not_before
            || all
                .iter()
                .all(|seen| seen.not_after < now + notice(facts, seen));
        if is_due && !is_reported {
            due.push(Sightings {
                renewal: Renewal::of(facts, &all, now),
                all,
            });
        }
    }
    due.sort_by_key(|one| one.all[0].not_after);
    // One finding speaks for all that the same steps renew, and that are in the same state.
    while let Some(first) = due.first() {
        let (has_ended, renewal) = (first.all[0].not_after < now, first.renewal.group());
        let is_alike = |one: &mut Sightings<'a>| {
            (one.all[0].not_after < now) == has_ended && one.renewal.group() == renewal
        };
        let group: Vec<_> = due.extract_if(.., is_alike).collect();
        findings.add(finding(facts, &group, now));
    }
}

fn kubeconfig<'a>(facts: &'a Facts, seen: &SeenCertificate) -> Option<&'a ClientConfig> {
    let mut configs = facts.service.endpoint.kubeconfigs.iter();
    configs.find(|config| {
        seen.usage == CertificateRole::Client && seen.place.file() == Some(&config.path)
    })
}

/// One that is rotated may be short-lived, and is replaced before the last tenth of its life.
fn notice(facts: &Facts, seen: &SeenCertificate) -> u64 {
    match kubeconfig(facts, seen) {
        Some(config) if config.owner == Owner::Kubelet && config.certificate_file.is_some() => {
            EXPIRY_NOTICE.min(seen.not_after.saturating_sub(seen.not_before) / 10)
        }
        _ => EXPIRY_NOTICE,
    }
}

fn finding(facts: &Facts, group: &[Sightings], now: u64) -> Finding {
    let first = group[0].all[0];
    let every = || group.iter().flat_map(|one| one.all.iter().copied());
    let is_invalid = first.not_after < now || now < first.not_before;
    let severity = match is_invalid && every().any(|seen| is_in_use(facts, seen)) {
        true => facts.node_severity(),
        false => Severity::Warning,
    };
    let mut finding = Finding::new(
        CERT_EXPIRING,
        subject(every()),
        severity,
        headline(facts, group, now),
    );
    finding.place = first.place.file().map(Span::file);
    for one in group {
        let places: Vec<String> = one
            .all
            .iter()
            .take(3)
            .map(|seen| place(&seen.place))
            .collect();
        let SeenCertificate {
            subject,
            not_before,
            not_after,
            ..
        } = one.all[0];
        let (word, time) = if now < *not_before {
            ("from", not_before)
        } else {
            ("until", not_after)
        };
        finding.evidence.push(format!(
            "{subject} is valid {word} {}: {}",
            timestamp(*time),
            places.join(", ")
        ));
    }
    if is_invalid {
        finding = finding
            .harm(Harm::Now)
            .breaks(every().flat_map(|seen| broken(facts, seen)));
    }
    let renewals: Vec<_> = group.iter().map(|one| one.renewal).collect();
    finding.fix(renewal::fix(facts, &renewals, now))
}

fn headline(facts: &Facts, group: &[Sightings], now: u64) -> String {
    let first = group[0].all[0];
    let when = |ending| match first.not_after.checked_sub(now) {
        _ if now < first.not_before => format!(
            "{} not valid yet",
            if group.len() == 1 { "is" } else { "are" }
        ),
        Some(left) => format!("expire{ending} in {}", span(left)),
        None => format!("expired {} ago", span(now - first.not_after)),
    };
    if group.len() > 1 {
        return format!("{} certificates {}", group.len(), when(""));
    }
    let usage = match first.usage {
        CertificateRole::Server => "server",
        CertificateRole::Client => "client",
        CertificateRole::Ca => "CA",
    };
    let name = match kubeconfig(facts, first) {
        Some(config) => file_name(&config.path).to_owned(),
        None => format!("the {usage} certificate {}", first.subject),
    };
    fit([
        format!("{name} {}", when("s")),
        format!("the {usage} certificate {}", when("s")),
    ])
}

fn place(place: &CertificatePlace) -> String {
    match place {
        CertificatePlace::Kubeconfig(_) | CertificatePlace::File(_) => format!("in {place}"),
        CertificatePlace::Option { role, name, .. } => {
            format!("in {place} ({}'s --{name})", role.name())
        }
        CertificatePlace::Served { .. } => format!("served at {place}"),
        CertificatePlace::Etcd(_) => format!("served by etcd at {place}"),
        CertificatePlace::Check(_) => format!("used by the check `{place}`"),
    }
}

/// The row of the checklist that is marked.
fn subject<'a>(all: impl Iterator<Item = &'a SeenCertificate>) -> Subject {
    let subjects = all.map(|seen| match &seen.place {
        CertificatePlace::Served { .. } => (0, Subject::Endpoint),
        CertificatePlace::Option { component, .. } => {
            (1, Subject::ControlPlane(Part::Components(vec![*component])))
        }
        CertificatePlace::Etcd(_) => (2, Subject::ControlPlane(Part::Etcd)),
        CertificatePlace::Check(name) => (3, Subject::Script(name.clone())),
        CertificatePlace::Kubeconfig(path) | CertificatePlace::File(path) => {
            (4, Subject::Kubeconfigs(vec![path.clone()]))
        }
    });
    subjects
        .min_by_key(|(rank, _)| *rank)
        .map_or(Subject::Endpoint, |(_, subject)| subject)
}

/// Whether the cluster or its clients are known to need it. A check's failure is a finding of its own.
fn is_in_use(facts: &Facts, seen: &SeenCertificate) -> bool {
    match &seen.place {
        CertificatePlace::Kubeconfig(_) => {
            kubeconfig(facts, seen).is_none_or(|config| config.owner != Owner::Person)
        }
        CertificatePlace::Option {
            component,
            role,
            name,
            ..
        } => is_loaded(
            *role,
            &facts.inventory.components[*component].configured.flags,
            name,
        ),
        CertificatePlace::Served { is_used, .. } => *is_used,
        CertificatePlace::File(_) | CertificatePlace::Etcd(_) | CertificatePlace::Check(_) => false,
    }
}

fn broken(facts: &Facts, seen: &SeenCertificate) -> Vec<Thing> {
    let file = seen
        .place
        .file()
        .map(|file| Thing::Certificate(file.to_owned()));
    let more = match &seen.place {
        CertificatePlace::Served { .. } => Some(Thing::ServingCertificate),
        CertificatePlace::Option {
            role: Role::ApiServer,
            name,
            ..
        } if name == "tls-cert-file" => Some(Thing::ServingCertificate),
        // The kubelet exits when its own certificate has expired.
        _ => kubeconfig(facts, seen)
            .filter(|config| config.owner == Owner::Kubelet)
            .map(|_| Thing::ComponentStart(Role::Kubelet)),
    };
    file.into_iter().chain(more).collect()
}
