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
    let is_manager_down = plane
        .find(Role::ControllerManager)
        .is_some_and(|manager| manager.state.is_stopped);
    for wait in [Wait::Signature, Wait::ClientApproval, Wait::ServingApproval] {
        let mut waiting: Vec<_> = requests
            .waiting
            .iter()
            .filter(|request| request.wait == wait)
            .collect();
        let is_hopeless = is_manager_down && wait != Wait::ServingApproval;
        if waiting
            .iter()
            .any(|request| is_hopeless || now.saturating_sub(request.since) >= GRACE)
        {
            waiting.sort_by_key(|request| {
                (
                    &request.user,
                    &request.signer,
                    request.created,
                    &request.name,
                )
            });
            findings.add(from_list(wait, &waiting, requests.is_cut));
        }
    }
}

/// `waiting` is in order of requester, and then of age.
fn from_list(wait: Wait, waiting: &[&SigningRequest], is_cut: bool) -> Finding {
    let piles: Vec<_> = waiting
        .chunk_by(|older, newer| older.user == newer.user && older.signer == newer.signer)
        .collect();
    let listed = &piles[..piles.len().min(MAX_LISTED)];
    // A kubelet waits only for its newest request.
    let newest = listed.iter().filter_map(|pile| pile.last());
    let names: Vec<_> = newest
        .map(|request| shell_word(&clip(&request.name, 253)))
        .collect();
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
    let noun = if waiting.len() == 1 {
        "request is"
    } else {
        "requests are"
    };
    let headline = format!("{}{more} {kind} certificate {noun} {state}", waiting.len());
    let subject = Subject::ControlPlane(Part::Requests);
    let mut finding = Finding::new(CSR_PENDING, subject, Severity::Warning, headline).fix(fix);
    for pile in listed {
        let oldest = pile[0];
        let signer = if oldest.signer.is_empty() {
            "the cluster's CA"
        } else {
            &oldest.signer
        };
        let line = format!(
            "{}: {} to {signer}, since {}",
            oldest.user,
            pile.len(),
            time::timestamp(oldest.created)
        );
        finding.evidence.push(clip(&line, 400));
    }
    if piles.len() > listed.len() {
        finding.evidence.push(format!(
            "and {} more requesters",
            piles.len() - listed.len()
        ));
    }
    let manager =
        (wait != Wait::ServingApproval).then_some(Thing::Component(Role::ControllerManager));
    finding.evidence(why).follows(manager).keeps_fix()
}

/// What the kubelet's own files suggest: it asks for a serving certificate, and has none in date.
fn from_kubelet_files(plane: &ControlPlane, now: u64) -> Option<Finding> {
    let kubelet = plane.find(Role::Kubelet)?.component;
    let request = plane.serving_request.as_ref()?;
    let (flag, path) = (&request.flag, &request.file);
    let state = match request.not_after {
        _ if request
            .started
            .is_some_and(|started| now.saturating_sub(started) < GRACE) =>
        {
            return None;
        }
        Some(end) => format!("expired {} ago", time::span(now.checked_sub(end)?)),
        None => "does not exist".to_owned(),
    };
    let fix = Fix::new()
        .say(
            "list the requests, and approve this node's newest with `kubectl certificate approve`:",
        )
        .run("kubectl get csr")
        .say(format!(
            "to prevent this, run an approver add-on, or turn {} off",
            &*flag.key
        ));
    let subject = Subject::ControlPlane(Part::Requests);
    let mut finding = Finding::new(
        CSR_PENDING,
        subject,
        Severity::Warning,
        "the kubelet lacks the serving certificate it asks for",
    )
    .evidence(format!(
        "{} {state}, so its requests are piling up",
        path.display()
    ))
    .evidence(NEVER_APPROVED)
    .fix(fix)
    .inferred();
    finding.place = plane
        .inventory
        .sources
        .locate(&flag.value)
        .or(whole_file(kubelet));
    if plane.omitted.covers(true) {
        finding.severity = Severity::Note;
        finding = finding.evidence(
            "that file holds a key, so it may have been left out of this copy of the node's files",
        );
    }
    Some(finding)
}
