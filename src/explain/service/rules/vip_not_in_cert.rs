//! Serving certificates that do not list the VIP, or the name by which clients reach it.

use std::net::IpAddr;
use std::path::Path;

use super::endpoints::{self, Trouble};
use crate::explain::facts::Facts;
use crate::explain::findings::headline::fit;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::through_vip::ThroughVip;
use crate::explain::service::observe::endpoint::Endpoint;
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
    for (endpoint, answer, trouble) in endpoints::failing(facts) {
        if let (Trouble::Unlisted, Some(vip)) = (trouble, endpoint.vip()) {
            let names = answer.certificate.as_ref().map_or(&[][..], |it| &it.names);
            let mut finding = lacking(facts, vip, endpoint.dial.verified_name(), names);
            finding.severity = facts.node_severity();
            findings.add(finding.evidence_from(endpoints::named_in(facts, endpoint)));
            refused.push(vip);
        }
    }
    for through in facts.scripts.checks.iter().map(|it| &it.through_vip) {
        if !through.vips.iter().any(|vip| refused.contains(vip)) {
            findings.extend(unlisted(facts, through));
        }
    }
}

/// What a check's own server showed, where no client was seen to be turned away.
fn unlisted(facts: &Facts, through: &ThroughVip) -> Option<Finding> {
    let names = through.other_names.as_ref()?;
    let endpoint = facts.service.endpoint.of_clients().next();
    let used = endpoint.and_then(Endpoint::vip);
    let used = used.filter(|used| through.vips.contains(used));
    let vip = used.or(through.vips.first().copied())?;
    let mut finding = lacking(facts, vip, &vip.to_string(), names);
    if endpoint.is_some_and(|endpoint| is_unaffected(endpoint, names)) {
        finding.severity = Severity::Note;
    }
    Some(finding.evidence_from(endpoint.and_then(|it| endpoints::named_in(facts, it))))
}

/// Whether the clients use a name that is listed, or were seen to accept the VIP's certificate.
fn is_unaffected(endpoint: &Endpoint, names: &[String]) -> bool {
    let (target, mut answer) = (&endpoint.dial.target, endpoint.answer.iter());
    target.ip().is_none() && names.iter().any(|name| name == target.host())
        || endpoint.vip().is_some() && answer.any(|it| it.works() && it.is_verified)
}

fn lacking(facts: &Facts, vip: IpAddr, wanted: &str, names: &[String]) -> Finding {
    let names_for_it = [wanted, "the clients' endpoint"];
    let headline = fit(names_for_it.map(|it| format!("the certificate does not list {it}")));
    // A VIP that is mistyped in keepalived.conf is in no certificate.
    let lines = endpoints::lines_of(facts, vip).cloned().map(Thing::Line);
    VIP_NOT_IN_CERT
        .warning(Subject::Vip(vip), headline)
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
    let is_routable = |name: &&String| name.parse().is_ok_and(|ip: IpAddr| !ip.is_loopback());
    let listed = names.iter().rfind(is_routable).map(String::as_str);
    let address = profile.server.flags.value("advertise-address").or(listed)?;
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
