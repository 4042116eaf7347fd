//! Certificate requests that pile up.

use super::component_faults::whole_file;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Part, Severity, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::ControlPlane;
use crate::explain::service::observe::control_plane::requests::{SigningRequest, Wait};
use crate::format::text::{clip, shell_word};
use crate::format::time;
use crate::node::role::Role;

pub(crate) const CSR_PENDING: &FindingKind = &FindingKind {
    id: "csr-pending",
    harm: Harm::Now,
    meaning: "Certificate signing requests pile up, because nobody approves them or nobody signs \
        them. Kubernetes never approves a kubelet's serving certificate by itself.",
    advice: "Review them with `kubectl get csr` and approve them with `kubectl certificate \
        approve`. If they are approved already, look at the controller manager.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CSR_PENDING],
    judge,
};

/// The seconds that an approver or a signer gets. A new controller manager takes 15 to lead.
const GRACE: u64 = 30;
/// The most requesters that a finding lists.
const MAX_LISTED: usize = 10;
const NEVER_APPROVED: &str = "Kubernetes never approves a kubelet's serving certificate by itself; \
    without one the node is Ready, but kubectl logs and exec fail";

fn judge(facts: &Facts, findings: &mut Findings) {
    let (plane, now) = (&facts.service.control_plane, time::seconds(facts.started));
    let Some(requests) = &plane.requests else {
        return findings.extend(from_kubelet_files(plane, now));
    };
    let manager = plane.find(Role::ControllerManager);
    let is_manager_down = manager.is_some_and(|manager| manager.state.is_stopped);
    let mut sorted: Vec<_> = requests.waiting.iter().collect();
    sorted.sort_by_key(|it| (&it.user, &it.signer, it.created, &it.name));
    for wait in [Wait::Signature, Wait::ClientApproval, Wait::ServingApproval] {
        let mut waiting = sorted.clone();
        waiting.retain(|request| request.wait == wait);
        let is_hopeless = is_manager_down && wait != Wait::ServingApproval;
        let is_late = |it: &&SigningRequest| is_hopeless || now.saturating_sub(it.since) >= GRACE;
        if waiting.iter().any(is_late) {
            findings.add(from_list(wait, &waiting, requests.is_cut));
        }
    }
}

/// `waiting` is in order of requester, and then of age.
fn from_list(wait: Wait, waiting: &[&SigningRequest], is_cut: bool) -> Finding {
    let piles = waiting.chunk_by(|old, new| old.user == new.user && old.signer == new.signer);
    let piles: Vec<_> = piles.collect();
    let listed = &piles[..piles.len().min(MAX_LISTED)];
    // A kubelet waits only for its newest request.
    let newest = listed.iter().filter_map(|pile| pile.last());
    let names: Vec<_> = newest.map(|it| shell_word(&clip(&it.name, 253))).collect();
    let approve = Fix::new()
        .say("check with `kubectl describe csr` that each asks only for its own node, then approve the newest:")
        .run(format!("kubectl certificate approve -- {}", names.join(" ")));
    let (kind, state, why, fix) = match wait {
        Wait::ServingApproval => (
            "serving",
            "unapproved",
            NEVER_APPROVED,
            approve.say("to prevent this, run an approver add-on, or turn the kubelets' serverTLSBootstrap off"),
        ),
        Wait::ClientApproval => (
            "client",
            "unapproved",
            "the controller manager approves a kubelet's client certificate, if it runs and the \
             requester is bound to the nodeclient or selfnodeclient role",
            approve,
        ),
        Wait::Signature => (
            "kubelet",
            "unsigned",
            "they are approved, but the controller manager has not signed them",
            "make sure that kube-controller-manager runs, with --cluster-signing-cert-file and --cluster-signing-key-file".into(),
        ),
    };
    let more = if is_cut { "+" } else { "" };
    let headline = match waiting.len() {
        1 => format!("1{more} {kind} certificate request is {state}"),
        count => format!("{count}{more} {kind} certificate requests are {state}"),
    };
    let unlisted = piles.len() - listed.len();
    let manager = Thing::Component(Role::ControllerManager);
    CSR_PENDING
        .warning(Subject::ControlPlane(Part::Requests), headline)
        .evidence_from(listed.iter().map(|pile| describe(pile[0], pile.len())))
        .evidence_from((unlisted > 0).then(|| format!("and {unlisted} more requesters")))
        .evidence(why)
        .follows((wait != Wait::ServingApproval).then_some(manager))
        .fix(fix)
        .keeps_fix()
}

fn describe(oldest: &SigningRequest, count: usize) -> String {
    let signer = match &*oldest.signer {
        "" => "the cluster's CA",
        named => named,
    };
    let (user, since) = (&oldest.user, time::timestamp(oldest.created));
    clip(&format!("{user}: {count} to {signer}, since {since}"), 400)
}

/// What the kubelet's own files suggest: it asks for a serving certificate, and has none in date.
fn from_kubelet_files(plane: &ControlPlane, now: u64) -> Option<Finding> {
    let kubelet = plane.find(Role::Kubelet)?.component;
    let request = plane.serving_request.as_ref()?;
    let (key, path) = (&request.flag.key, request.file.display());
    let is_new = (request.started).is_some_and(|started| now.saturating_sub(started) < GRACE);
    let state = match request.not_after {
        _ if is_new => return None,
        Some(end) => format!("expired {} ago", time::span(now.checked_sub(end)?)),
        None => "does not exist".to_owned(),
    };
    let cure =
        "list the requests, and approve this node's newest with `kubectl certificate approve`:";
    let prevention = format!("to prevent this, run an approver add-on, or turn {key} off");
    let headline = "the kubelet lacks the serving certificate it asks for";
    let place = plane.inventory.sources.locate(&request.flag.value);
    let mut finding = CSR_PENDING
        .warning(Subject::ControlPlane(Part::Requests), headline)
        .at_if_known(place.or(whole_file(kubelet)))
        .evidence(format!("{path} {state}, so its requests are piling up"))
        .evidence(NEVER_APPROVED)
        .fix(Fix::from(cure).run("kubectl get csr").say(prevention))
        .inferred();
    if plane.omitted.covers(true) {
        finding.severity = Severity::Note;
        finding = finding.evidence(
            "that file holds a key, so it may have been left out of this copy of the node's files",
        );
    }
    Some(finding)
}
