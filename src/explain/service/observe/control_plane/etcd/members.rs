//! The members of the cluster, as this node's etcd lists them for its peers.
//!
//! The metrics alone will not do: they keep a removed member, and lack one that never connected.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use crate::explain::service::observe::control_plane::ask::Question;
use crate::format::json;
use crate::node::component::Setup;
use crate::node::etcd;
use crate::probe::CredentialOptions;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Member {
    pub(crate) id: u64,
    /// Empty until the member has started once.
    pub(crate) name: String,
    #[serde(rename = "peerURLs")]
    pub(crate) peer_urls: Vec<String>,
    #[serde(rename = "clientURLs")]
    pub(crate) client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub(crate) is_learner: bool,
}

/// Asks etcd's own peer port, with its own peer certificate. Empty if it will not say.
pub(super) fn list(local: &Setup, limit: Duration) -> Vec<Member> {
    let reply = question(local).and_then(|members| members.ask(limit).ok());
    let members = reply.and_then(|reply| json::parse::<Vec<Member>>(&reply.body).ok());
    members
        .unwrap_or_default()
        .into_iter()
        .take(etcd::MAX_ITEMS)
        .collect()
}

fn question(local: &Setup) -> Option<Question> {
    let target = etcd::listed(&local.flags, "listen-peer-urls")
        .into_iter()
        .next()?;
    let path = |name| local.flags.value(name).map(PathBuf::from);
    let options = CredentialOptions {
        // The address is one that etcd has bound, and its certificate need not name it.
        insecure: true,
        cert: path("peer-client-cert-file").or(path("peer-cert-file")),
        key: path("peer-client-key-file").or(path("peer-key-file")),
        ..CredentialOptions::default()
    };
    let credentials = Arc::new(local.view.credentials(&options).ok()?);
    Question {
        target,
        credentials,
    }
    .about("/members")
}
