//! The members of the cluster, as this node's etcd lists them for its peers.
//!
//! The metrics alone will not do: they keep a removed member, and lack one that never connected.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::Metrics;
use crate::explain::service::observe::control_plane::ask::{ServerRequest, side_by_side};
use crate::format::json;
use crate::node::component::Setup;
use crate::node::etcd;
use crate::probe::{CredentialOptions, Failure, Target};

/// The most members that are kept and asked.
const MAX_MEMBERS: usize = 16;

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
    /// Why this node's etcd could not talk to its peer port. It is tried only if a member is lost.
    #[serde(skip)]
    pub(crate) failure: Option<Failure>,
}

/// Asks etcd's own peer port, with its own peer certificate. If it will not say, only it is known.
pub(super) fn list(local: &Setup, metrics: &Metrics, limit: Duration) -> Vec<Member> {
    let own = etcd::listed(&local.flags, "listen-peer-urls")
        .into_iter()
        .next();
    // The address is one that etcd has bound, and its certificate need not name it.
    let reply = own.and_then(|own| {
        as_peer(local, own, None)?
            .about("/members")?
            .ask(limit)
            .ok()
    });
    let members = reply.and_then(|reply| json::parse::<Vec<Member>>(&reply.body).ok());
    let mut members = members.unwrap_or_default();
    members.truncate(MAX_MEMBERS);
    let is_in_touch =
        |member: &Member| metrics.id == Some(member.id) || metrics.connected.contains(&member.id);
    let is_whole = !members.is_empty() && members.iter().all(is_in_touch);
    if members.is_empty() {
        // etcd gives no list to a peer certificate that lacks its own address.
        members.extend(
            local
                .flags
                .value("initial-advertise-peer-urls")
                .map(|urls| Member {
                    id: metrics.id.unwrap_or(0),
                    name: local.flags.value("name").unwrap_or("default").to_owned(),
                    peer_urls: urls.split(',').map(str::to_owned).collect(),
                    ..Member::default()
                }),
        );
    }
    if !is_whole {
        // Its own address is tried too, since its peers verify its certificate there.
        let failures = side_by_side(&members, |member| {
            let target = Target::parse(member.peer_urls.first()?).ok()?;
            let ca = local.flags.value("peer-trusted-ca-file");
            as_peer(local, target, ca)?
                .about("/version")?
                .ask(limit)
                .err()
                .filter(|failure| !failure.is_our_limit())
        });
        for (member, failure) in members.iter_mut().zip(failures) {
            member.failure = failure;
        }
    }
    members
}

fn as_peer(local: &Setup, target: Target, ca: Option<&str>) -> Option<ServerRequest> {
    let path = |name| local.flags.value(name).map(PathBuf::from);
    let options = CredentialOptions {
        insecure: ca.is_none(),
        ca: ca.map(PathBuf::from),
        cert: path("peer-client-cert-file").or(path("peer-cert-file")),
        key: path("peer-client-key-file").or(path("peer-key-file")),
        server_name: Some(target.host().to_owned()),
        ..CredentialOptions::default()
    };
    let credentials = Arc::new(local.view.credentials(&options).ok()?);
    Some(ServerRequest {
        target,
        credentials,
    })
}
