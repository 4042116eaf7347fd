//! The members of the cluster, as this node's etcd lists them for its peers.
//!
//! The metrics alone will not do: they keep a removed member, and lack one that never connected.

use std::time::Duration;

use serde::Deserialize;

use super::Metrics;
use crate::explain::service::observe::request::{Request, side_by_side};
use crate::node::component::Setup;
use crate::node::etcd;
use crate::probe::{Failure, Target};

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
    let flags = &local.flags;
    let mut members = ask_for_list(local, limit).unwrap_or_default();
    members.truncate(MAX_MEMBERS);
    let is_in_touch = |it: &Member| metrics.id == Some(it.id) || metrics.connected.contains(&it.id);
    if members.is_empty() {
        // etcd gives no list to a peer certificate that lacks its own address.
        let advertised = flags.value("initial-advertise-peer-urls");
        members.extend(advertised.map(|urls| Member {
            id: metrics.id.unwrap_or(0),
            name: etcd::member_name(flags).to_owned(),
            peer_urls: urls.split(',').map(str::to_owned).collect(),
            ..Member::default()
        }));
    } else if members.iter().all(is_in_touch) {
        return members;
    }
    // Its own address is tried too, since its peers verify its certificate there.
    let failures = side_by_side(&members, |member| {
        let target = Target::parse(member.peer_urls.first()?).ok()?;
        let peer = as_peer(local, target, flags.value("peer-trusted-ca-file"))?;
        peer.about("/version")?.ask(limit).err()
    });
    for (member, failure) in members.iter_mut().zip(failures) {
        member.failure = failure.filter(|failure| !failure.is_our_limit());
    }
    members
}

fn ask_for_list(local: &Setup, limit: Duration) -> Option<Vec<Member>> {
    let urls = etcd::listed(&local.flags, "listen-peer-urls");
    // The address is one that etcd has bound, and its certificate need not name it.
    let own = as_peer(local, urls.into_iter().next()?, None)?;
    serde_json::from_str(&own.get("/members", limit)?.body).ok()
}

fn as_peer(local: &Setup, target: Target, ca: Option<&str>) -> Option<Request> {
    let value = |name| local.flags.value(name);
    let cert = value("peer-client-cert-file").or(value("peer-cert-file"));
    let key = value("peer-client-key-file").or(value("peer-key-file"));
    Request::with_files(target, &local.view, [ca, cert, key]).ok()
}
