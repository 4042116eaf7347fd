//! Serving certificates that do not list the VIP, or the name by which clients reach it.

use std::net::IpAddr;
use std::path::Path;

use super::component_faults::fit;
use super::endpoints::{self, Failing, Trouble};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::through_vip::ThroughVip;
use crate::format::text::shell_word;
use crate::node::distribution::Distribution;
use crate::node::profile::Profile;

pub(crate) const VIP_NOT_IN_CERT: &FindingKind = &FindingKind {
    id: "vip-not-in-cert",
    harm: Harm::Now,
    meaning: "The apiserver's certificate does not list the VIP, or the name that the kubeconfigs \
        have for it, so clients refuse it. Clients that use a listed DNS name are not affected.",
    advice: "Add it to the certificate's names (`apiServer.certSANs` on kubeadm, `tls-san` on k3s \
        and RKE2) and reissue the certificate.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_NOT_IN_CERT],
    judge,
};

const KUBEADM_PKI: &str = "/etc/kubernetes/pki";

fn judge(facts: &Facts, findings: &mut Findings) {
    let mut refused = Vec::new();
    for failing in endpoints::failing(facts) {
        if let (Trouble::Unlisted, Some(vip)) = (&failing.trouble, failing.endpoint.vip()) {
            findings.add(refused_by_clients(facts, &failing, vip));
            refused.push(vip);
        }
    }
    for examined in facts.scripts.checks.iter() {
        if !examined
            .through_vip
            .vips
            .iter()
            .any(|vip| refused.contains(vip))
        {
            findings.extend(unlisted(facts, &examined.through_vip));
        }
    }
}

fn refused_by_clients(facts: &Facts, failing: &Failing, vip: IpAddr) -> Finding {
    let dial = &failing.endpoint.dial;
    let wanted = dial.server_name.as_deref().unwrap_or(dial.target.host());
    let names = (failing.answer.certificate.as_ref()).map_or(&[][..], |served| &served.names);
    let mut finding = lacking(facts, vip, wanted, names, facts.node_severity());
    finding
        .evidence
        .extend(endpoints::named_in(facts, failing.endpoint));
    finding
}

/// What a check's own server showed, where no client was seen to be turned away.
fn unlisted(facts: &Facts, through: &ThroughVip) -> Option<Finding> {
    let names = through.other_names.as_ref()?;
    let endpoint = facts.service.endpoint.of_clients().next();
    let used = endpoint.and_then(|endpoint| endpoint.vip());
    let vip = used
        .filter(|used| through.vips.contains(used))
        .or(through.vips.first().copied())?;
    let is_harmless = endpoint.is_some_and(|endpoint| {
        let host = endpoint.dial.target.host();
        endpoint.dial.target.ip().is_none() && names.iter().any(|name| name == host)
            || endpoint
                .answer
                .as_ref()
                .is_some_and(|answer| answer.works() && answer.is_verified)
                && endpoint.vip().is_some()
    });
    let severity = if is_harmless {
        Severity::Note
    } else {
        Severity::Warning
    };
    let mut finding = lacking(facts, vip, &vip.to_string(), names, severity);
    finding
        .evidence
        .extend(endpoint.and_then(|endpoint| endpoints::named_in(facts, endpoint)));
    Some(finding)
}

fn lacking(
    facts: &Facts,
    vip: IpAddr,
    wanted: &str,
    names: &[String],
    severity: Severity,
) -> Finding {
    let message = fit([
        format!("the certificate does not list {wanted}"),
        "the certificate does not list the clients' endpoint".to_owned(),
    ]);
    // A VIP that is mistyped in keepalived.conf is in no certificate.
    let addresses = facts
        .instances()
        .iter()
        .flat_map(|instance| &instance.addresses);
    let lines = addresses
        .filter(|address| address.ip == vip)
        .map(|address| Thing::Line(address.line.clone()));
    Finding::new(VIP_NOT_IN_CERT, Subject::Vip(vip), severity, message)
        .follows(lines.chain([Thing::ClientAddress]))
        .evidence(format!("it lists {}", names.join(" ")))
        .fix(fix(facts, wanted))
}

fn fix(facts: &Facts, wanted: &str) -> Fix {
    let advice = format!("add {wanted} to the certificate's names, and reissue it");
    let Some(profile) = &facts.profile else {
        return advice.into();
    };
    if profile.trust.lists(wanted) {
        return "this node's certificate file has it: run `apicheck explain` on the other nodes"
            .into();
    }
    match profile.server.distribution {
        Distribution::K3s | Distribution::Rke2 => Fix::new()
            .say("on every server, add this to config.yaml and restart the service:")
            .text(format!("tls-san:\n  - \"{wanted}\"")),
        Distribution::K0s => {
            format!("add {wanted} to `spec.api.sans` in k0s.yaml, and restart each controller")
                .into()
        }
        _ => with_kubeadm(facts, profile, wanted).unwrap_or_else(|| advice.into()),
    }
}

/// The new pair is made aside, so that a failure leaves the old one in place.
fn with_kubeadm(facts: &Facts, profile: &Profile, wanted: &str) -> Option<Fix> {
    let served = profile.server.file("tls-cert-file")?;
    if served != Path::new(KUBEADM_PKI).join("apiserver.crt") || !facts.inventory.has_kubeadm_ca {
        return None;
    }
    let mut names = profile.trust.names()?.to_vec();
    names.push(wanted.to_owned());
    // Told no address, kubeadm would look for a default route.
    let listed = names
        .iter()
        .rfind(|name| name.parse().is_ok_and(|ip: IpAddr| !ip.is_loopback()));
    let address = profile
        .server
        .flags
        .value("advertise-address")
        .or(listed.map(String::as_str))?;
    let aside = format!("{KUBEADM_PKI}/reissued");
    Some(
        Fix::new()
            .say("reissue the certificate, which the apiserver then loads by itself. Each other node needs the commands from its own report:")
            .run(format!("mkdir -p -m 700 {aside}"))
            .run(format!("cp -p {KUBEADM_PKI}/ca.* {aside}"))
            .run(format!(
                "kubeadm init phase certs apiserver --cert-dir {aside} --kubernetes-version \"$(kubeadm version -o short)\" --apiserver-advertise-address {} --apiserver-cert-extra-sans {}",
                shell_word(address),
                shell_word(&names.join(",")),
            ))
            .run(format!("mv {aside}/apiserver.* {KUBEADM_PKI}"))
            .run(format!("rm -r {aside}"))
            .say("add it to `apiServer.certSANs` in the ConfigMap kubeadm-config too, for nodes that join later"),
    )
}
