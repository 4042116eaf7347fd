//! Repeats a passing probe through the VIP, as the cluster's clients reach it.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::explain::check::own_check;
use crate::explain::finding::{Finding, FindingId, Severity, as_fix};
use crate::explain::replay;
use crate::explain::report::{Mark, Report};
use crate::explain::trace::{Trace, list, text};
use crate::format::json::object;
use crate::node::root::Root;
use crate::probe::kubeconfig::Kubeconfig;
use crate::probe::{Target, files};
use crate::sys::spawn::Context;

/// The most addresses that are probed for one check.
pub const MAX_VIPS: usize = 4;
/// Where kubeadm records the address that clients use.
const CLIENT_CONFIGS: [&str; 2] = ["/etc/kubernetes/admin.conf", "/etc/kubernetes/kubelet.conf"];

/// A check that passed on this node.
#[derive(Debug, Clone, Copy)]
pub struct Passed<'a> {
    /// Its options.
    pub options: &'a [OsString],
    /// Its targets.
    pub targets: &'a [Target],
    /// What it saw.
    pub trace: &'a Trace,
    /// Where it ran.
    pub context: &'a Context,
    /// How long it may take.
    pub limit: Duration,
}

/// Compares the served certificate with the VIPs and, if `is_up`, probes them. Returns the probes.
pub fn examine(passed: Passed, vips: &[IpAddr], is_up: bool, report: &mut Report) -> Vec<Value> {
    let mut reached = passed.targets.iter().zip(passed.trace.targets());
    // A failure that is tolerated may have come before any certificate.
    let Some((target, seen)) = reached.find(|(_, seen)| !list(&seen["chain"]).is_empty()) else {
        return Vec::new();
    };
    let names: Vec<_> = list(&seen["chain"][0]["names"]).iter().map(text).collect();
    let is_listed = |vip: &IpAddr| names.iter().any(|name| name.parse() == Ok(*vip));
    let endpoint = client_endpoint();
    // Beside the apiserver's VIP, an instance may carry others that have nothing to do with it.
    let mut chosen: Vec<_> = vips.iter().copied().filter(is_listed).collect();
    let mut other_name = None;
    if let Some(vip) = vips.first().filter(|_| chosen.is_empty()) {
        let used = endpoint
            .as_ref()
            .and_then(Target::ip)
            .filter(|it| vips.contains(it));
        chosen.push(used.unwrap_or(*vip));
        report
            .findings
            .add(unlisted(chosen[0], &names, endpoint.as_ref()));
        other_name = names.iter().find(|name| !name.contains('*')).copied();
    }
    chosen.truncate(if is_up { MAX_VIPS } else { 0 });
    let probes = chosen.into_iter().filter_map(|vip| {
        let at_vip = target.at(vip);
        let endpoint = endpoint.as_ref().filter(|it| it.ip() == Some(vip));
        let authority = endpoint.unwrap_or(&at_vip).authority();
        let url = at_vip.url().replacen(&at_vip.authority(), &authority, 1);
        probe(passed, &url, other_name, report)
    });
    probes.collect()
}

fn probe(passed: Passed, url: &str, name: Option<&str>, report: &mut Report) -> Option<Value> {
    let mut options = without(passed.options, &["--url", "--tolerate"]);
    options.extend(["--url".into(), url.into()]);
    if let Some(name) = name.filter(|_| !options.contains(&"--insecure".into())) {
        options = without(&options, &["--server-name"]);
        options.extend(["--server-name".into(), name.into()]);
    }
    let attempt = replay::attempt(&own_check(&options), passed.context, passed.limit).ok()?;
    let trace = Trace::find(&attempt.output)?;
    let url = url.split('?').next().unwrap_or(url);
    let mut mark = Mark::Sound;
    if !attempt.passed() {
        mark = Mark::Found(Severity::Warning);
        let id = FindingId::VipUnreachable;
        let message = format!("the check passes on this node and fails through {url}");
        let finding = Finding::new(id, Severity::Warning, message);
        report
            .findings
            .add(finding.evidence(trace.said()).fix(as_fix(id.advice())));
    }
    report.row(mark, "  via VIP", format!("{url}: {}", trace.reason.id()));
    Some(object(vec![("url", url.into()), ("trace", trace.json)]))
}

fn unlisted(vip: IpAddr, names: &[&str], endpoint: Option<&Target>) -> Finding {
    let host = endpoint.map(Target::host);
    let is_bypassed = endpoint.is_some_and(|it| it.ip().is_none() && names.contains(&it.host()));
    let severity = if is_bypassed {
        Severity::Note
    } else {
        Severity::Warning
    };
    let message = format!("the apiserver's certificate does not list the VIP {vip}");
    let mut finding = Finding::new(FindingId::VipNotInCert, severity, message);
    finding = finding.evidence(format!("it lists {}", names.join(" ")));
    (finding.evidence)
        .extend(host.map(|host| format!("this node's kubeconfig connects to {host}")));
    finding.fix(format!(
        "add {vip} to the certificate's names (`apiServer.certSANs` on kubeadm) and reissue it"
    ))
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
        } else if !text.split_once('=').is_some_and(|it| names.contains(&it.0)) {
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
