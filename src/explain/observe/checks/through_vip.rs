//! Repeats a passing probe through the VIP, as the cluster's clients reach it.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::Path;

use super::Check;
use crate::explain::facts::Facts;
use crate::explain::observe::replay::Replay;
use crate::explain::watchdog::{READING, Watchdog};
use crate::node::root::Root;
use crate::probe::kubeconfig::Kubeconfig;
use crate::probe::{self, Target, files};
use crate::report::json::Verdict;

/// The most addresses that are probed for one check.
const MAX_VIPS: usize = 4;
/// Where kubeadm records the address that clients use.
const CLIENT_CONFIGS: [&str; 2] = ["/etc/kubernetes/admin.conf", "/etc/kubernetes/kubelet.conf"];

#[derive(Debug, Default)]
pub(crate) struct ThroughVip {
    pub(crate) unlisted: Option<Unlisted>,
    pub(crate) probes: Vec<VipProbe>,
}

/// The served certificate lists none of the VIPs that the check guards.
#[derive(Debug)]
pub(crate) struct Unlisted {
    /// The VIP that clients use, or else the first.
    pub(crate) vip: IpAddr,
    /// The names that the certificate does list.
    pub(crate) names: Vec<String>,
    /// The server in this node's kubeconfig.
    pub(crate) endpoint: Option<Target>,
}

#[derive(Debug)]
pub(crate) struct VipProbe {
    pub(crate) vip: IpAddr,
    /// Without its query.
    pub(crate) url: String,
    pub(crate) passed: bool,
    pub(crate) trace: Verdict,
}

/// Compares the served certificate with the VIPs and, if keepalived runs, probes them.
pub(super) fn observe(
    facts: &Facts,
    check: &Check,
    probe: &probe::Settings,
    replay: &Replay,
    watchdog: &Watchdog,
) -> ThroughVip {
    let mut observed = ThroughVip::default();
    let reached = replay.trace.iter().flat_map(|trace| &trace.targets);
    // A failure that is tolerated may have come before any certificate.
    let served = (probe.targets.iter().zip(reached))
        .find_map(|(target, seen)| Some((target, &seen.chain.first()?.names)));
    let Some((target, names)) = served else {
        return observed;
    };
    let limit = replay.limit * MAX_VIPS as u32 + READING;
    watchdog.stage("the probe through the VIP", limit);
    let (vips, endpoint) = (guarded_vips(facts, check), client_endpoint());
    // Beside the apiserver's VIP, an instance may carry others that have nothing to do with it.
    let is_listed = |vip: &IpAddr| names.iter().any(|name| name.parse() == Ok(*vip));
    let mut chosen: Vec<_> = vips.iter().copied().filter(is_listed).collect();
    let mut other_name = None;
    if let ([], Some(first)) = (&chosen[..], vips.first()) {
        let used = endpoint.as_ref().and_then(Target::ip);
        let vip = used.filter(|used| vips.contains(used)).unwrap_or(*first);
        chosen.push(vip);
        other_name = names.iter().find(|name| !name.contains('*'));
        observed.unlisted = Some(Unlisted {
            vip,
            names: names.clone(),
            endpoint: endpoint.clone(),
        });
    }
    if facts.installation.daemon.is_none() {
        return observed;
    }
    for vip in chosen.into_iter().take(MAX_VIPS) {
        let at_vip = target.at(vip);
        let endpoint = endpoint.as_ref().filter(|used| used.ip() == Some(vip));
        let authority = endpoint.unwrap_or(&at_vip).authority();
        let url = at_vip.url().replacen(&at_vip.authority(), &authority, 1);
        if let Some(trace) = replay.rerun_with(&options_for(check, &url, other_name)) {
            observed.probes.push(VipProbe {
                vip,
                url: url.split('?').next().unwrap_or(&url).to_owned(),
                passed: trace.exit == 0,
                trace,
            });
        }
    }
    observed
}

fn guarded_vips(facts: &Facts, check: &Check) -> Vec<IpAddr> {
    let (Some(config), Some(script)) = (facts.config(), &check.script) else {
        return Vec::new();
    };
    let guarded = (config.instances.iter()).filter(|instance| instance.is_guarded_by(&script.name));
    let addresses = guarded.flat_map(|instance| &instance.addresses);
    addresses.map(|address| address.ip).collect()
}

fn options_for(check: &Check, url: &str, server_name: Option<&String>) -> Vec<OsString> {
    let options = check.apicheck_options().unwrap_or_default();
    let mut options = without(&options, &["--url", "--tolerate"]);
    options.extend(["--url".into(), url.into()]);
    if let Some(name) = server_name
        && !options.contains(&"--insecure".into())
    {
        options = without(&options, &["--server-name"]);
        options.extend(["--server-name".into(), name.into()]);
    }
    options
}

/// The server in this node's own kubeconfig, whose port may be that of a balancer.
fn client_endpoint() -> Option<Target> {
    CLIENT_CONFIGS.iter().map(Path::new).find_map(|path| {
        let bytes = Root::host().read(path, files::MAX_FILE).ok()?;
        Target::parse(Kubeconfig::parse(&bytes, path, None).ok()?.server()?).ok()
    })
}

/// The options less those with these names, each of which takes a value.
fn without(options: &[OsString], names: &[&str]) -> Vec<OsString> {
    let mut kept = Vec::new();
    let mut words = options.iter();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        if names.contains(&&*text) {
            words.next();
        } else if !(text.split_once('=')).is_some_and(|(name, _)| names.contains(&name)) {
            kept.push(word.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_removed_in_both_spellings() {
        let options = ["--url", "a", "--ca", "/b", "--url=c", "--insecure"].map(OsString::from);
        assert_eq!(without(&options, &["--url"]), ["--ca", "/b", "--insecure"]);
    }
}
