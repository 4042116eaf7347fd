//! Lists the kubelets' certificate signing requests that are still waiting.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::explain::service::observe::request::Request;
use crate::format::{pem, time};
use crate::node::component::Component;
use crate::node::flags::Flag;
use crate::node::process::Process;
use crate::probe::files::MAX_FILE;

/// The most requests that are read.
const MAX_REQUESTS: usize = 500;
/// A page of them is about 1 MiB.
const MAX_REPLY: usize = 4 << 20;
const WAIT: Duration = Duration::from_secs(4);
const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

#[derive(Debug)]
pub(crate) struct Requests {
    pub(crate) waiting: Vec<SigningRequest>,
    /// Whether the cluster has more than were listed.
    pub(crate) is_cut: bool,
}

#[derive(Debug)]
pub(crate) struct SigningRequest {
    pub(crate) name: String,
    pub(crate) user: String,
    /// Empty before Kubernetes 1.18.
    pub(crate) signer: String,
    pub(crate) wait: Wait,
    /// When it was filed, in seconds since the epoch.
    pub(crate) created: u64,
    /// When its present wait began.
    pub(crate) since: u64,
}

/// What a request waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    /// A person or an add-on, to approve a serving certificate.
    ServingApproval,
    /// The controller manager, to approve a client certificate.
    ClientApproval,
    /// The controller manager, to sign what is approved.
    Signature,
}

/// A kubelet that asks the cluster for its serving certificate.
#[derive(Debug)]
pub(crate) struct ServingRequest {
    /// The setting that makes it ask.
    pub(crate) flag: Flag,
    /// Where it keeps the certificate.
    pub(crate) file: PathBuf,
    /// When that certificate ends; `None` if the file does not exist.
    pub(crate) not_after: Option<u64>,
    /// When the kubelet started.
    pub(crate) started: Option<u64>,
}

impl ServingRequest {
    pub(super) fn of(kubelet: &Component) -> Option<Self> {
        let setup = kubelet.effective();
        let flag = setup.flags.get("rotate-server-certificates")?.clone();
        setup.flags.switch(&flag.name).filter(|is_on| *is_on)?;
        let directory = setup.flags.value("cert-dir");
        let directory = directory.unwrap_or("/var/lib/kubelet/pki");
        let file = Path::new(directory).join("kubelet-server-current.pem");
        let not_after = match setup.view.read(&file, MAX_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(pem::certificates(&read.ok()?).ok()?.first()?.1.not_after),
        };
        let started = kubelet.process.as_ref().and_then(Process::started);
        Some(Self {
            flag,
            file,
            not_after,
            started: started.map(time::seconds),
        })
    }
}

#[derive(Deserialize)]
struct RequestList {
    #[serde(default)]
    metadata: Metadata,
    items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    creation_timestamp: Option<String>,
    r#continue: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    username: String,
    signer_name: String,
    usages: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
    certificate: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    last_update_time: Option<String>,
}

/// `None` if the apiserver gives this identity no list.
pub(super) fn list(apiserver: &Request) -> Option<Requests> {
    for version in ["v1", "v1beta1"] {
        let path = format!(
            "/apis/certificates.k8s.io/{version}/certificatesigningrequests?limit={MAX_REQUESTS}"
        );
        let reply = apiserver.about(&path)?.send(WAIT, MAX_REPLY).0.ok()?;
        match reply.status {
            200 => return parse(&reply.body),
            404 => {}
            _ => return None,
        }
    }
    None
}

fn parse(body: &str) -> Option<Requests> {
    let list: RequestList = serde_json::from_str(body).ok()?;
    let items = list.items.into_iter().take(MAX_REQUESTS);
    Some(Requests {
        is_cut: !list.metadata.r#continue.is_empty(),
        waiting: items.filter_map(waiting).collect(),
    })
}

fn waiting(item: Item) -> Option<SigningRequest> {
    let (metadata, spec, status) = (item.metadata, item.spec, item.status);
    let condition = |kind: &str| status.conditions.iter().find(|it| it.r#type == kind);
    let is_kubelet = spec.signer_name.contains("kubelet")
        || spec.username.starts_with("system:node:")
        || spec.username.starts_with("system:bootstrap:");
    let is_over =
        condition("Denied").or(condition("Failed")).is_some() || !status.certificate.is_empty();
    if !is_kubelet || is_over {
        return None;
    }
    let is_serving = spec.signer_name == SERVING_SIGNER
        || spec.usages.iter().any(|usage| usage == "server auth");
    let approval = condition("Approved");
    let wait = match approval {
        Some(_) => Wait::Signature,
        None if is_serving => Wait::ServingApproval,
        None => Wait::ClientApproval,
    };
    let seconds = |text: &Option<String>| {
        let parsed = humantime::parse_rfc3339(text.as_ref()?);
        parsed.ok().map(time::seconds)
    };
    let created = seconds(&metadata.creation_timestamp).unwrap_or(0);
    let approved = approval.and_then(|approval| seconds(&approval.last_update_time));
    Some(SigningRequest {
        name: metadata.name,
        user: spec.username,
        signer: spec.signer_name,
        wait,
        created,
        since: approved.unwrap_or(created),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn request(name: &str, user: &str, usage: &str, status: Value) -> Value {
        json!({
            "metadata": {"name": name, "creationTimestamp": "1970-01-01T00:00:07Z"},
            "spec": {"username": user, "usages": [usage]},
            "status": status,
        })
    }

    #[test]
    fn an_old_server_without_signers_is_sorted_by_usage() {
        let condition = |kind| json!({"conditions": [{"type": kind, "lastUpdateTime": "1970-01-01T00:00:09Z"}]});
        let issued = json!({"conditions": [{"type": "Approved"}], "certificate": "LS0t"});
        let list = json!({"items": [
            request("a", "system:node:a", "server auth", json!({})),
            request("b", "system:node:b", "client auth", condition("Approved")),
            request("c", "system:node:c", "server auth", condition("Denied")),
            request("d", "system:node:d", "server auth", issued),
            request("e", "someone", "client auth", json!({})),
        ]});
        let waiting = parse(&list.to_string()).unwrap().waiting;
        let found: Vec<_> = waiting
            .iter()
            .map(|request| (&*request.name, request.wait, request.since))
            .collect();
        assert_eq!(
            found,
            [("a", Wait::ServingApproval, 7), ("b", Wait::Signature, 9)]
        );
    }
}
