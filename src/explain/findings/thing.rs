//! The things that a fault can break. Causes follow from these: see `causes.rs`.

use std::net::IpAddr;
use std::path::PathBuf;

use crate::format::span::Line;
use crate::node::role::Role;

/// A finding says which of these it [breaks](super::Finding::breaks), and which of them, if broken,
/// it would [follow](super::Finding::follows) from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Thing {
    /// What a line of a file was meant to do. Broken: it is misread or ignored.
    Line(Line),
    /// A keyword of keepalived.conf, such as `track_script`. Broken: a misread line loses it.
    Keyword(&'static str),
    /// Broken: keepalived exits, or cannot be started.
    Startup,
    /// Broken: keepalived, which has run here, is not at work.
    Daemon,
    /// Broken: keepalived has not loaded the config that is on disk.
    Load,
    /// An interface by its name, `lo` included. Broken: it carries no traffic.
    Interface(String),
    /// An instance by its name. Broken: it takes no part in elections, as in FAULT.
    Instance(String),

    /// A script by its name. Broken: it fails under keepalived.
    Check(String),
    /// The checks of an instance. Broken: they cannot move the VIP away from a failing node.
    Guard(String),

    /// The group of an instance. Broken: its nodes do not hear or accept each other's adverts.
    Adverts(String),
    /// Broken: not exactly one host has this VIP, or other hosts do not reach it.
    Vip(IpAddr),
    /// Broken: this node keeps a VIP that keepalived does not claim.
    Release(IpAddr),
    /// Broken: the address in the kubeconfigs is not one that keepalived holds.
    ClientAddress,

    /// Broken: the local balancer serves nobody.
    Balancer,
    /// Broken: this node's component does not run, or does not serve. For etcd, see also `Storage`.
    Component(Role),
    /// Broken: this node's component exits, or nothing starts it.
    ComponentStart(Role),
    /// Broken: the component has a setting that some of its releases refuse.
    ComponentSettings(Role),
    /// Broken: etcd does not serve the apiserver, or fails some of its requests.
    Storage,
    /// Broken: the certificate that the apiserver presents has expired.
    ServingCertificate,
    /// The certificate in a kubeconfig or another file. Broken: it has expired.
    Certificate(PathBuf),
}
