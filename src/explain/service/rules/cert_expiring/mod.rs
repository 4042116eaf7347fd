//! Certificates that end soon, have ended, or are not valid yet, wherever they were seen.

mod renewal;

use self::renewal::Renewal;
use super::flag_invalid::files::is_loaded;
use super::groups;
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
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

fn judge(facts: &Facts, findings: &mut Findings) {
    let now = seconds(facts.started);
    let mut due = Vec::new();
    for all in groups(&facts.service.certificates, |first, other| {
        first.subject == other.subject && first.not_after == other.not_after
    }) {
        let ends_soon = all.iter().all(|it| it.not_after < now + notice(facts, it));
        let is_reported = all[0].not_after < now && is_of_failing_check(facts, all[0]);
        if (ends_soon || now < all[0].not_before) && !is_reported {
            let renewal = Renewal::of(facts, &all, now);
            due.push(Sightings { all, renewal });
        }
    }
    due.sort_by_key(|one| one.all[0].not_after);
    // One finding speaks for all that the same steps renew, and that are in the same state.
    let has_ended = |one: &Sightings| one.all[0].not_after < now;
    for group in groups(due, |first, other| {
        has_ended(first) == has_ended(other) && first.renewal.shares_fix_with(other.renewal)
    }) {
        findings.add(finding(facts, &group, now));
    }
}

/// A check that fails on a certificate which only it has met reports that itself.
fn is_of_failing_check(facts: &Facts, seen: &SeenCertificate) -> bool {
    let CertificatePlace::Check(name) = &seen.place else {
        return false;
    };
    let reason = facts.scripts.checks.named(name).and_then(|it| it.reason());
    reason.is_some_and(|reason| reason != Reason::Ok)
}

fn kubeconfig<'a>(facts: &'a Facts, seen: &SeenCertificate) -> Option<&'a ClientConfig> {
    let mut configs = facts.service.endpoint.kubeconfigs.iter();
    configs.find(|it| seen.usage == CertificateRole::Client && seen.place.file() == Some(&it.path))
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
    let headline = headline(facts, group, now);
    let mut finding = Finding::new(CERT_EXPIRING, subject(every()), severity, headline)
        .at_if_known(first.place.file().map(Span::file))
        .evidence_from(group.iter().map(|one| validity(&one.all, now)));
    if is_invalid {
        finding = finding
            .harm(Harm::Now)
            .breaks(every().flat_map(|seen| broken(facts, seen)));
    }
    let renewals: Vec<_> = group.iter().map(|one| one.renewal).collect();
    finding.fix(renewal::fix(facts, &renewals, now))
}

fn validity(all: &[&SeenCertificate], now: u64) -> String {
    let places: Vec<String> = all.iter().take(3).map(|seen| place(&seen.place)).collect();
    let time = match all[0].not_before {
        start if now < start => format!("from {}", timestamp(start)),
        _ => format!("until {}", timestamp(all[0].not_after)),
    };
    format!("{} is valid {time}: {}", all[0].subject, places.join(", "))
}

fn headline(facts: &Facts, group: &[Sightings], now: u64) -> String {
    let first = group[0].all[0];
    let when = |is, expires| match first.not_after.checked_sub(now) {
        _ if now < first.not_before => format!("{is} not valid yet"),
        Some(left) => format!("{expires} in {}", span(left)),
        None => format!("expired {} ago", span(now - first.not_after)),
    };
    if group.len() > 1 {
        return format!("{} certificates {}", group.len(), when("are", "expire"));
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
    let when = when("is", "expires");
    let short = format!("the {usage} certificate {when}");
    fit([format!("{name} {when}"), short])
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
    let best = subjects.min_by_key(|(rank, _)| *rank);
    best.map_or(Subject::Endpoint, |(_, subject)| subject)
}

/// Whether the cluster or its clients are known to need it. A check's failure is a finding of its own.
fn is_in_use(facts: &Facts, seen: &SeenCertificate) -> bool {
    match &seen.place {
        CertificatePlace::Kubeconfig(_) => {
            kubeconfig(facts, seen).is_none_or(|config| config.owner != Owner::Person)
        }
        CertificatePlace::Option {
            component, name, ..
        } => {
            let component = &facts.inventory.components[*component];
            is_loaded(component.role, &component.configured.flags, name)
        }
        CertificatePlace::Served { is_used, .. } => *is_used,
        CertificatePlace::File(_) | CertificatePlace::Etcd(_) | CertificatePlace::Check(_) => false,
    }
}

fn broken(facts: &Facts, seen: &SeenCertificate) -> Vec<Thing> {
    let file = seen.place.file().map(|it| Thing::Certificate(it.into()));
    let is_served = match &seen.place {
        CertificatePlace::Option { role, name, .. } => {
            *role == Role::ApiServer && name == "tls-cert-file"
        }
        place => matches!(place, CertificatePlace::Served { .. }),
    };
    // The kubelet exits when its own certificate has expired.
    let is_kubelets = kubeconfig(facts, seen).is_some_and(|it| it.owner == Owner::Kubelet);
    let kubelet = is_kubelets.then_some(Thing::ComponentStart(Role::Kubelet));
    let served = is_served.then_some(Thing::ServingCertificate);
    file.into_iter().chain(served.or(kubelet)).collect()
}
