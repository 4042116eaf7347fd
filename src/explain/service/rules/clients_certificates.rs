//! Certificates on the clients' path that end soon or have ended: the servers' and the kubeconfigs'.

use std::path::Path;

use super::endpoints::{self, file_names};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Severity, Span, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::scripts::rules::cert_expiring::{CERT_EXPIRING, headline};
use crate::explain::service::observe::dial::Answer;
use crate::format::pem;
use crate::format::text::{shell_path, shell_word};
use crate::format::time::{seconds, span, timestamp};
use crate::format::x509::Certificate;
use crate::node::balancer::Protocol;
use crate::node::distribution::Distribution;
use crate::node::kubeconfigs::{ClientConfig, Owner};
use crate::node::profile::certificates;
use crate::node::root::file_name;
use crate::probe::failure::{Position, TlsFault};
use crate::report::state::EXPIRY_NOTICE;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

const KUBEADM_DIRECTORY: &str = "/etc/kubernetes";
/// The files that `kubeadm certs renew` knows by name.
const RENEWABLE: [&str; 4] = [
    "admin.conf",
    "super-admin.conf",
    "controller-manager.conf",
    "scheduler.conf",
];
/// Where the kubelet keeps the certificate that it rotates.
const ROTATED: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/// A certificate that a client meets, and where.
struct Met<'a> {
    certificate: &'a Certificate,
    is_ca: bool,
    place: String,
    severity_if_expired: Severity,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let now = seconds(facts.started);
    let cas = trusted_cas(facts);
    let mut seen: Vec<&Certificate> = Vec::new();
    for met in met(facts, &cas) {
        if met.certificate.not_after < now + EXPIRY_NOTICE && !seen.contains(&met.certificate) {
            seen.push(met.certificate);
            findings.add(served(facts, &met, now));
        }
    }
    let ending = facts
        .service
        .endpoint
        .kubeconfigs
        .iter()
        .filter(|config| ends_soon(config, now));
    let (kubelets, others): (Vec<_>, Vec<_>) =
        ending.partition(|config| config.owner == Owner::Kubelet);
    for config in kubelets {
        findings.extend(
            own(facts, &[config], now)
                .map(|finding| finding.fix(renew_kubelet(facts, config, now))),
        );
    }
    findings.extend(own(facts, &others, now).map(|finding| finding.fix(renew(facts, &others))));
}

/// The longest-lived CA of each endpoint that answered.
fn trusted_cas(facts: &Facts) -> Vec<Certificate> {
    let answered = facts
        .service
        .endpoint
        .of_clients()
        .filter(|endpoint| endpoint.answer.is_some());
    let bundles = answered
        .filter_map(|endpoint| pem::intact_certificates(&endpoint.dial.ca.as_ref()?.pem).ok());
    bundles
        .filter_map(|bundle| {
            bundle
                .into_iter()
                .map(|(_, ca)| ca)
                .max_by_key(|ca| ca.not_after)
        })
        .collect()
}

fn met<'a>(facts: &'a Facts, cas: &'a [Certificate]) -> Vec<Met<'a>> {
    let mut found = Vec::new();
    let mut add = |answer: Option<&'a Answer>, place: String, severity_if_expired| {
        let (certificate, is_ca) = match answer.and_then(Answer::tls_fault) {
            Some(TlsFault::Expired {
                certificate,
                position,
                ..
            }) => (Some(certificate), *position != Position::Server),
            // It is another cluster's.
            Some(TlsFault::Untrusted { .. }) => (None, false),
            _ => (answer.and_then(|answer| answer.certificate.as_ref()), false),
        };
        found.extend(certificate.map(|certificate| Met {
            certificate,
            is_ca,
            place,
            severity_if_expired,
        }));
    };
    for endpoint in &facts.service.endpoint.all {
        let place = format!("{} serves it", endpoint.dial.target.authority());
        add(
            endpoint.answer.as_ref(),
            place,
            endpoints::severity(facts, endpoint),
        );
    }
    for balancer in facts
        .service
        .balancer
        .iter()
        .filter(|balancer| balancer.is_relied_on)
    {
        // Behind a balancer that ends TLS itself, clients never see the servers' certificates.
        if balancer.front.protocol == Protocol::PassedThrough {
            for backend in &balancer.backends {
                let place = format!(
                    "{} serves it behind {}",
                    backend.server.authority(),
                    balancer.service.name
                );
                add(backend.answer.as_ref(), place, facts.node_severity());
            }
        }
    }
    found.extend(cas.iter().map(|certificate| Met {
        certificate,
        is_ca: true,
        place: "this node's kubeconfigs trust it".to_owned(),
        severity_if_expired: facts.node_severity(),
    }));
    found
}

fn served(facts: &Facts, met: &Met, now: u64) -> Finding {
    let Certificate {
        subject, not_after, ..
    } = met.certificate;
    let message = headline(
        if met.is_ca { "CA" } else { "server" },
        &subject.to_string(),
        *not_after,
        now,
    );
    let fix = if met.is_ca {
        "rotate the cluster's CA, which `kubeadm certs renew` does not do".into()
    } else {
        renew_served(facts, now)
    };
    expiring(
        Subject::Endpoint,
        message,
        *not_after,
        now,
        met.severity_if_expired,
    )
    .breaks((*not_after < now).then_some(Thing::ServingCertificate))
    .evidence(format!("{subject}: {}", met.place))
    .fix(fix)
}

fn expiring(
    subject: Subject,
    message: String,
    end: u64,
    now: u64,
    if_expired: Severity,
) -> Finding {
    let (severity, harm) = if end < now {
        (if_expired, Harm::Now)
    } else {
        (Severity::Warning, Harm::Later)
    };
    Finding::new(CERT_EXPIRING, subject, severity, message)
        .harm(harm)
        .evidence(format!("it is valid until {}", timestamp(end)))
}

fn renew_served(facts: &Facts, now: u64) -> Fix {
    let file = facts
        .profile
        .as_ref()
        .and_then(|profile| profile.server.file("tls-cert-file"));
    let own = file
        .as_ref()
        .and_then(|file| certificates(&facts.root, file).into_iter().next());
    match (own, restart_distribution(facts)) {
        (None, _) => "renew it on the node that serves it; on kubeadm, with `kubeadm certs renew apiserver`".into(),
        (Some(own), _) if own.not_after >= now + EXPIRY_NOTICE => {
            "this node's certificate file is newer: run `apicheck explain` on the node that serves \
             the old one, and restart a server that has not loaded its new file"
                .into()
        }
        (Some(_), Some(restart)) => restart,
        (Some(_), None) if endpoints::has_kubeadm_ca(facts) => Fix::new()
            .say("on every node, renew it, and the apiserver loads it by itself. `kubeadm certs check-expiration` shows what else ends with it")
            .run("kubeadm certs renew apiserver"),
        (Some(_), None) => "on every node, sign a new one with the cluster's CA".into(),
    }
}

/// These distributions renew their certificates when they start.
fn restart_distribution(facts: &Facts) -> Option<Fix> {
    let unit = match facts.profile.as_ref()?.server.distribution {
        Distribution::K3s => "k3s",
        Distribution::Rke2 => "rke2-server",
        Distribution::K0s => "k0scontroller",
        Distribution::Kubeadm | Distribution::MicroK8s | Distribution::Binary => return None,
    };
    let words = "on every server in turn, restart the service, which renews it:";
    Some(
        Fix::new()
            .say(words)
            .run(format!("systemctl restart {unit}")),
    )
}

fn ends_soon(config: &ClientConfig, now: u64) -> bool {
    let Some(Certificate {
        not_before,
        not_after,
        ..
    }) = config.certificate
    else {
        return false;
    };
    // One that is rotated may be short-lived, and is replaced before the last tenth of its life.
    let is_rotated = config.owner == Owner::Kubelet && config.certificate_file.is_some();
    let notice = if is_rotated {
        EXPIRY_NOTICE.min(not_after.saturating_sub(not_before) / 10)
    } else {
        EXPIRY_NOTICE
    };
    not_after < now + notice
}

/// One finding for kubeconfigs that one command renews, with the earliest end among them.
fn own(facts: &Facts, configs: &[&ClientConfig], now: u64) -> Option<Finding> {
    let end_of = |config: &ClientConfig| {
        config
            .certificate
            .as_ref()
            .map_or(u64::MAX, |own| own.not_after)
    };
    let first = configs.iter().min_by_key(|config| end_of(config))?;
    let end = end_of(first);
    let when = match end.checked_sub(now) {
        Some(left) if configs.len() == 1 => format!("expires in {}", span(left)),
        Some(left) => format!("expire in {}", span(left)),
        None => format!("expired {} ago", span(now - end)),
    };
    let named: Vec<&ClientConfig> = configs
        .iter()
        .copied()
        .filter(|config| (end_of(config) < now) == (end < now))
        .collect();
    let message = super::component_faults::fit([
        format!("{} {when}", file_names(&named)?),
        format!("kubeconfigs {when}"),
    ]);
    let is_needed = named.iter().any(|config| config.owner != Owner::Person);
    let severity = if is_needed {
        facts.node_severity()
    } else {
        Severity::Warning
    };
    let paths = configs.iter().map(|config| config.path.clone()).collect();
    let mut finding = expiring(Subject::Kubeconfigs(paths), message, end, now, severity)
        .breaks(
            named
                .iter()
                .filter(|_| end < now)
                .map(|config| Thing::Certificate(config.path.clone())),
        )
        .at(Span::file(&first.path));
    finding.evidence = (configs.iter())
        .map(|config| {
            format!(
                "the client certificate of {} is valid until {}",
                file_name(&config.path),
                timestamp(end_of(config))
            )
        })
        .collect();
    Some(finding)
}

fn renew(facts: &Facts, configs: &[&ClientConfig]) -> Fix {
    if let Some(restart) = restart_distribution(facts) {
        return restart;
    }
    let is_kubeadms = |config: &&ClientConfig| {
        config.path.parent() == Some(Path::new(KUBEADM_DIRECTORY))
            && RENEWABLE.contains(&file_name(&config.path))
            && config.certificate_file.is_none()
    };
    if !endpoints::has_kubeadm_ca(facts) || !configs.iter().all(is_kubeadms) {
        return "sign a new client certificate for each with the cluster's CA, and restart what uses it".into();
    }
    let mut fix = Fix::new().say("run:");
    for config in configs {
        fix = fix.run(format!("kubeadm certs renew {}", file_name(&config.path)));
    }
    if configs
        .iter()
        .any(|config| config.owner == Owner::Component)
    {
        fix = fix.say("restart the pods of the controller manager and the scheduler");
    }
    fix.say("replace any copy, such as ~/.kube/config")
}

/// `kubeadm certs renew` leaves the kubelet's out, since the kubelet is meant to rotate it.
fn renew_kubelet(facts: &Facts, config: &ClientConfig, now: u64) -> Fix {
    if let Some(restart) = restart_distribution(facts) {
        return restart;
    }
    let file = shell_path(&config.path);
    let rotated = certificates(&facts.root, Path::new(ROTATED));
    if config.certificate_file.is_none()
        && rotated
            .first()
            .is_some_and(|rotated| rotated.not_after >= now + EXPIRY_NOTICE)
    {
        return Fix::new()
            .say("the kubelet has rotated its certificate, and this file still holds the first. Have it name the rotated one:")
            .run(format!("sed -i '/^ *client-/s#-data.*#: {ROTATED}#' {file}"))
            .then(endpoints::restart_kubelet(facts));
    }
    reissue_kubelet(facts, config).unwrap_or_else(|| {
        "sign a new client certificate for the kubelet where the CA's key is, or join this node again".into()
    })
}

fn reissue_kubelet(facts: &Facts, config: &ClientConfig) -> Option<Fix> {
    let subject = config.certificate.as_ref()?.subject.to_string();
    let node = subject
        .split_once("CN=system:node:")?
        .1
        .split([',', ' '])
        .next()?;
    if config.path != Path::new(KUBEADM_DIRECTORY).join("kubelet.conf")
        || !endpoints::has_kubeadm_ca(facts)
    {
        return None;
    }
    let (aside, target) = (format!("{KUBEADM_DIRECTORY}/reissued"), &config.target);
    let mut fix = Fix::new()
        .say("`kubeadm certs renew` leaves this file out. Write it afresh:")
        .run(format!(
            "kubeadm init phase kubeconfig kubelet --kubeconfig-dir {aside} --kubernetes-version \"$(kubeadm version -o short)\" --node-name {} --control-plane-endpoint {}{}",
            shell_word(node),
            shell_word(&target.authority()),
            advertised(facts, config).map(|address| format!(" --apiserver-advertise-address {}", shell_word(&address))).unwrap_or_default(),
        ))
        .run(format!("mv {aside}/kubelet.conf {KUBEADM_DIRECTORY} && rmdir {aside}"));
    if facts.root.exists(Path::new(ROTATED)) {
        fix = fix.run(format!("mv {ROTATED} {ROTATED}.old"));
    }
    Some(fix.then(endpoints::restart_kubelet(facts)))
}

/// Told no address, kubeadm would look for a default route.
fn advertised(facts: &Facts, config: &ClientConfig) -> Option<String> {
    let flag = facts
        .profile
        .as_ref()
        .and_then(|profile| profile.server.flags.value("advertise-address"));
    let address = config.target.ip().filter(|ip| !ip.is_loopback());
    flag.map(str::to_owned).or(address.map(|ip| ip.to_string()))
}
