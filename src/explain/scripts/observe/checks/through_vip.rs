//! Where a passing check's server would be met through the VIP. `observe::endpoint` dials it.

use std::net::IpAddr;

use super::CheckFacts;
use crate::explain::model::Node;
use crate::explain::model::dial::{Ca, Dial};
use crate::format::x509::first_usable_name;
use crate::node::kubeconfigs::contents;
use crate::probe::CredentialOptions;
use crate::probe::files::MAX_FILE;
use crate::probe::kubeconfig::Kubeconfig;

/// The most addresses that are probed for one check.
const MAX_VIPS: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct ThroughVip {
    /// The VIPs that the check guards, less those that its server's certificate leaves out.
    pub(crate) vips: Vec<IpAddr>,
    /// The names in that certificate, if they include none of the VIPs. `vips` then has them all.
    pub(crate) other_names: Option<Vec<String>>,
    /// The check's request with its trust. Its identity is meant for its own target, and stays out.
    pub(crate) dial: Option<Dial>,
}

pub(super) fn observe(node: &Node, examined: &CheckFacts) -> Option<ThroughVip> {
    let (probe, trace) = (examined.probe.as_ref()?, examined.trace()?);
    // A failure that is tolerated may have come before any certificate.
    let (target, names) = (probe.targets.iter().zip(&trace.targets))
        .find_map(|(target, seen)| Some((target, &seen.chain.first()?.names)))
        .filter(|_| examined.replay_passed())?;
    let guarded = examined.check.guarded(node).into_iter();
    let addresses = guarded.flat_map(|instance| &instance.addresses);
    let mut vips: Vec<_> = addresses.map(|address| address.ip).collect();
    // Beside the apiserver's VIP, an instance may carry others that have nothing to do with it.
    let is_listed = |vip: &IpAddr| names.iter().any(|name| name.parse() == Ok(*vip));
    let (mut other_names, mut server_name) = (None, probe.credentials.server_name.clone());
    if vips.iter().any(is_listed) {
        vips.retain(is_listed);
    } else if !vips.is_empty() {
        other_names = Some(names.clone());
        server_name = first_usable_name(names).cloned();
    }
    vips.truncate(MAX_VIPS);
    let dial = Some(Dial {
        target: target.clone(),
        ca: ca(node, &probe.credentials),
        server_name,
    });
    Some(ThroughVip {
        vips,
        other_names,
        dial,
    })
}

fn ca(node: &Node, options: &CredentialOptions) -> Option<Ca> {
    if options.insecure {
        return None;
    }
    let root = &node.installation.root;
    let file = options.ca.as_ref().or(options.kubeconfig.as_ref())?;
    let mut pem = root.read(file, MAX_FILE).ok()?;
    if options.ca.is_none() {
        let config = Kubeconfig::parse(&pem, file, options.context.as_deref()).ok()?;
        pem = contents(root, &config.ca().ok()?)?;
    }
    let file = file.clone();
    Some(Ca { file, pem })
}
