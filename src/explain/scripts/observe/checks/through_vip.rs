//! Where a passing check's server would be met through the VIP. `observe::endpoint` dials it.

use std::net::IpAddr;

use super::Check;
use crate::explain::model::Node;
use crate::explain::model::dial::{Ca, Dial};
use crate::explain::scripts::observe::replay::Replay;
use crate::format::x509::first_usable_name;
use crate::node::kubeconfigs::contents;
use crate::probe::files::MAX_FILE;
use crate::probe::kubeconfig::Kubeconfig;
use crate::probe::{self, CredentialOptions};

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

pub(super) fn observe(
    node: &Node,
    check: &Check,
    probe: &probe::Settings,
    replay: &Replay,
) -> ThroughVip {
    let reached = replay.trace.iter().flat_map(|trace| &trace.targets);
    // A failure that is tolerated may have come before any certificate.
    let served = (probe.targets.iter().zip(reached))
        .find_map(|(target, seen)| Some((target, &seen.chain.first()?.names)));
    let Some((target, names)) = served else {
        return ThroughVip::default();
    };
    let mut vips = guarded_vips(node, check);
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
    let ca = ca(node, &probe.credentials);
    let dial = Some(Dial {
        target: target.clone(),
        ca,
        server_name,
    });
    ThroughVip {
        vips,
        other_names,
        dial,
    }
}

fn guarded_vips(node: &Node, check: &Check) -> Vec<IpAddr> {
    let (Some(config), Some(script)) = (node.config(), &check.script) else {
        return Vec::new();
    };
    let guarded = (config.instances.iter()).filter(|instance| instance.is_guarded_by(&script.name));
    let addresses = guarded.flat_map(|instance| &instance.addresses);
    addresses.map(|address| address.ip).collect()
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
    Some(Ca {
        file: file.clone(),
        pem,
    })
}
