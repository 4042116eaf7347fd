//! Kubelets' certificate signing requests that nobody approves, or nobody signs.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::ask::{self, Question};
use super::fault::{Faults, Remedy};
use crate::explain::finding::{Finding, FindingId, Severity};
use crate::format::pem;
use crate::format::text::{clip, shell_word};
use crate::probe::files::MAX_FILE;

/// The most requests that are read.
const MAX_REQUESTS: usize = 500;
/// The most requesters that a finding lists.
const MAX_LISTED: usize = 10;
const WAIT: Duration = Duration::from_secs(4);
const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";
const NEVER_APPROVED: &str = "Kubernetes never approves a kubelet's serving certificate by itself; \
                              without one the node is Ready, but kubectl logs and exec fail";

/// What a request waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// A person or an add-on, to approve a serving certificate.
    ServingApproval,
    /// The controller manager, to approve a client certificate.
    ClientApproval,
    /// The controller manager, to sign what is approved.
    Signature,
}

/// The requests of one user to one signer that wait for the same thing.
#[derive(Debug)]
struct Pile<'a> {
    wait: Wait,
    user: &'a str,
    signer: &'a str,
    count: usize,
    oldest: &'a str,
    /// The creation time and name of the only one that the kubelet still waits for.
    newest: (&'a str, &'a str),
}

/// The apiserver's list of requests, or why it cannot be had.
pub fn list(apiserver: &Question) -> Result<Value, String> {
    let mut why = "the apiserver does not answer".to_owned();
    for version in ["v1", "v1beta1"] {
        let path = format!(
            "/apis/certificates.k8s.io/{version}/certificatesigningrequests?limit={MAX_REQUESTS}"
        );
        let Some(Ok(reply)) = ask::one(apiserver.about(&path), WAIT) else {
            break;
        };
        why = format!("the apiserver answers {}", reply.status);
        match reply.status {
            200 => return serde_json::from_str(&reply.body).map_err(|_| why + " with no list"),
            401 | 403 => {
                return Err(
                    "the check's identity may not list them; try: kubectl get csr".to_owned(),
                );
            }
            404 => {}
            _ => break,
        }
    }
    Err(why)
}

/// A finding for each kind of wait in a list.
pub fn pending(list: &Value) -> Vec<(Wait, Finding)> {
    let piles = piles(list);
    let mut found = Vec::new();
    for wait in [Wait::Signature, Wait::ClientApproval, Wait::ServingApproval] {
        let piles: Vec<&Pile<'_>> = piles.iter().filter(|pile| pile.wait == wait).collect();
        if !piles.is_empty() {
            let is_cut = list["metadata"]["continue"]
                .as_str()
                .is_some_and(|it| !it.is_empty());
            found.push((wait, describe(wait, &piles, is_cut)));
        }
    }
    found
}

fn piles(list: &Value) -> Vec<Pile<'_>> {
    fn text(value: &Value) -> &str {
        value.as_str().unwrap_or("")
    }
    fn items(value: &Value) -> &[Value] {
        value.as_array().map_or(&[], |items| items)
    }
    let mut piles: Vec<Pile<'_>> = Vec::new();
    for request in items(&list["items"]).iter().take(MAX_REQUESTS) {
        let (spec, status, metadata) = (&request["spec"], &request["status"], &request["metadata"]);
        let has = |kind: &str| {
            items(&status["conditions"])
                .iter()
                .any(|it| it["type"] == kind)
        };
        let (user, signer) = (text(&spec["username"]), text(&spec["signerName"]));
        let is_kubelet = signer.contains("kubelet")
            || user.starts_with("system:node:")
            || user.starts_with("system:bootstrap:");
        let is_serving =
            signer == SERVING_SIGNER || items(&spec["usages"]).iter().any(|it| it == "server auth");
        let wait = match (has("Approved"), is_serving) {
            _ if !is_kubelet
                || has("Denied")
                || has("Failed")
                || !text(&status["certificate"]).is_empty() =>
            {
                continue;
            }
            (true, _) => Wait::Signature,
            (false, true) => Wait::ServingApproval,
            (false, false) => Wait::ClientApproval,
        };
        let newest = (
            text(&metadata["creationTimestamp"]),
            text(&metadata["name"]),
        );
        match piles
            .iter_mut()
            .find(|it| (it.wait, it.user, it.signer) == (wait, user, signer))
        {
            Some(pile) => {
                pile.count += 1;
                pile.oldest = pile.oldest.min(newest.0);
                pile.newest = pile.newest.max(newest);
            }
            None => piles.push(Pile {
                wait,
                user,
                signer,
                count: 1,
                oldest: newest.0,
                newest,
            }),
        }
    }
    piles
}

fn describe(wait: Wait, piles: &[&Pile<'_>], is_cut: bool) -> Finding {
    let count: usize = piles.iter().map(|pile| pile.count).sum();
    let listed = &piles[..piles.len().min(MAX_LISTED)];
    let names: Vec<String> = listed
        .iter()
        .map(|it| shell_word(&clip(it.newest.1, 253)))
        .collect();
    let approve = format!(
        "check with `kubectl describe csr` that each asks only for its own node, then approve the newest\n    \
         kubectl certificate approve -- {}",
        names.join(" ")
    );
    let (kind, state, why, fix) = match wait {
        Wait::ServingApproval => (
            "serving ",
            "never approved",
            NEVER_APPROVED,
            approve
                + "\nfor good, run an approver add-on, or turn the kubelets' serverTLSBootstrap off",
        ),
        Wait::ClientApproval => (
            "client ",
            "never approved",
            "the controller manager approves these, if it runs and the requester is bound to \
             the nodeclient or selfnodeclient role",
            approve,
        ),
        Wait::Signature => (
            "",
            "approved, but nobody signs",
            "signing is the controller manager's job",
            "see that kube-controller-manager runs, with --cluster-signing-cert-file and \
             --cluster-signing-key-file"
                .to_owned(),
        ),
    };
    let more = if is_cut { " or more" } else { "" };
    let noun = if count == 1 {
        "request is"
    } else {
        "requests are"
    };
    let message = format!("{count}{more} kubelet {kind}certificate {noun} {state}");
    let mut finding = Finding::new(FindingId::CsrPending, Severity::Warning, message).fix(fix);
    for pile in listed {
        let signer = if pile.signer.is_empty() {
            "the cluster's CA"
        } else {
            pile.signer
        };
        let line = format!(
            "{}: {} to {signer}, since {}",
            pile.user, pile.count, pile.oldest
        );
        finding.evidence.push(clip(&line, 400));
    }
    if piles.len() > listed.len() {
        finding.evidence.push(format!(
            "and {} more requesters",
            piles.len() - listed.len()
        ));
    }
    finding.evidence(why)
}

/// What the kubelet's own files suggest: it asks for a serving certificate, and has none in date.
pub fn local(kubelet: &Faults<'_>, now: u64) -> Option<Finding> {
    let setup = kubelet.component.effective();
    let flag = setup.flags.get("rotate-server-certificates")?;
    setup.flags.switch(&flag.name).filter(|is_on| *is_on)?;
    let directory = setup
        .flags
        .value("cert-dir")
        .unwrap_or("/var/lib/kubelet/pki");
    let path = Path::new(directory).join("kubelet-server-current.pem");
    let state = match setup.view.read(&path, MAX_FILE) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".to_owned(),
        read => {
            let (_, certificate) = pem::certificates(&read.ok()?).ok()?.swap_remove(0);
            (now > certificate.not_after).then(|| certificate.validity_at(now))?
        }
    };
    let message =
        "the kubelet asks for a serving certificate and has none, so its requests are piling up";
    let mut finding = Finding::new(FindingId::CsrPending, Severity::Warning, message);
    kubelet.point(&mut finding, &flag.value, Remedy::advice(""));
    let fix = format!(
        "list the requests, and approve this node's newest\n    kubectl get csr\n    kubectl certificate approve NAME\n\
         for good, run an approver add-on, or turn {} off",
        &*flag.key
    );
    let finding = finding.evidence(format!("{} {state}", path.display()));
    Some(finding.evidence(NEVER_APPROVED).fix(fix).inferred())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn request(name: &str, user: &str, usage: &str, status: Value) -> Value {
        json!({
            "metadata": {"name": name, "creationTimestamp": format!("2026-01-0{}", name.len())},
            "spec": {"username": user, "usages": [usage]},
            "status": status,
        })
    }

    #[test]
    fn an_old_server_without_signers_is_sorted_by_usage() {
        let condition = |kind| json!({"conditions": [{"type": kind}]});
        let issued = json!({"conditions": [{"type": "Approved"}], "certificate": "LS0t"});
        let list = json!({"items": [
            request("a;a", "system:node:a", "server auth", json!({})),
            request("a", "system:node:a", "server auth", json!({})),
            request("b", "system:node:b", "client auth", condition("Approved")),
            request("c", "system:node:c", "server auth", condition("Denied")),
            request("d", "system:node:d", "server auth", issued),
            request("e", "someone", "client auth", json!({})),
        ]});
        let [
            (Wait::Signature, unsigned),
            (Wait::ServingApproval, serving),
        ] = &pending(&list)[..]
        else {
            panic!("{:?}", pending(&list));
        };
        assert_eq!(
            unsigned.message,
            "1 kubelet certificate request is approved, but nobody signs"
        );
        assert_eq!(
            serving.evidence[0],
            "system:node:a: 2 to the cluster's CA, since 2026-01-01"
        );
        assert!(serving.fix.as_ref().unwrap().contains("approve -- 'a;a'\n"));
    }
}
