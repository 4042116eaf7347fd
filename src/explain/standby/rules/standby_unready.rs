//! A node that would be given the VIP could not serve it.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Harm, Subject, Thing};
use crate::explain::path::observe::VipPath;
use crate::explain::path::rules::blockage::{self, Blockage};
use crate::explain::rule::Rule;
use crate::explain::service::observe::dial::DialResult;
use crate::explain::standby::observe::peers::{Dialled, Rehearsal};
use crate::node::role::Role;
use crate::reason::Reason;

pub(crate) const STANDBY_UNREADY: &FindingKind = &FindingKind {
    id: "standby-unready",
    harm: Harm::Later,
    meaning: "A node that would be given the VIP could not serve it: because of its listener, \
        certificate, firewall, ARP settings, routes, MTU or gateway. A backup tests itself, and the \
        holder dials the peers that it knows of.",
    advice: "Run `apicheck explain --run` on that node, and repair it before the next failover.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[STANDBY_UNREADY],
    judge,
};

const FOR_NOW: &str = "clients would fail once this backup is given the VIP";

fn judge(facts: &Facts, findings: &mut Findings) {
    let rehearsal = facts.standby.rehearsal.as_ref();
    let mut reported = Vec::new();
    let is_elsewhere = |path: &&VipPath| !path.is_held && !path.has_moved;
    for path in facts.path.vips.iter().filter(is_elsewhere) {
        for blocked in blockage::find(&facts.path, path) {
            let fault = (path.link.index, blocked.blockage.clone());
            if blocked.blockage != Blockage::SentToBackup && !reported.contains(&fault) {
                let finding = blocked.finding(STANDBY_UNREADY, Subject::Standby, facts, path);
                let link = Thing::Interface(path.link.name.clone());
                findings.add(finding.evidence(FOR_NOW).follows([link]));
                reported.push(fault);
            }
        }
        if let Some(rehearsal) = rehearsal.filter(|rehearsal| rehearsal.vip == path.vip()) {
            findings
                .extend(no_listener(facts, path).or_else(|| wrong_certificate(facts, rehearsal)));
        }
    }
    // A server that takes only the VIP would fail at any node's own address.
    if let Some(rehearsal) = rehearsal.filter(|rehearsal| rehearsal.own.works()) {
        let peers = rehearsal.peers.iter();
        findings.extend(peers.filter_map(|peer| of_peer(facts, rehearsal, peer)));
    }
}

/// A fault of this backup.
fn unready(facts: &Facts, message: &str, evidence: String) -> Finding {
    let severity = facts.node_severity();
    Finding::new(STANDBY_UNREADY, Subject::Standby, severity, message)
        .evidence(evidence)
        .evidence(FOR_NOW)
}

fn no_listener(facts: &Facts, path: &VipPath) -> Option<Finding> {
    let instance = path.instance_in(facts)?;
    // A notify script may start the server, and NAT or IPVS may lead to one that has no socket here.
    let has_ipvs = !facts.config()?.virtual_servers.is_empty();
    let is_elsewhere =
        instance.has_side_effects || has_ipvs || facts.standby.rehearsal.as_ref()?.own.works();
    // A node whose check fails is not given the VIP.
    let is_guarded = facts.scripts.checks.iter().any(|it| it.fails_at_server());
    if path.is_listening? || path.is_port_free && is_elsewhere || is_guarded {
        return None;
    }
    let (vip, port) = (path.vip(), path.server.port());
    let message = format!("nothing here listens on port {port} of the VIP");
    let finding = if path.is_port_free {
        unready(facts, &message, "no socket listens on that port".to_owned())
            .fix("start the server, and make the check fail when it is down")
    } else {
        let why = format!("the server on that port is bound to other addresses than {vip}");
        unready(facts, &message, why).fix(
            "have it listen on every address: for the apiserver, remove `--bind-address` and restart it",
        )
    };
    Some(finding.follows([Thing::Balancer, Thing::Component(Role::ApiServer)]))
}

fn wrong_certificate(facts: &Facts, rehearsal: &Rehearsal) -> Option<Finding> {
    let answer = rehearsal.own.small.as_ref()?;
    // Behind a balancer it may be any backend's.
    let is_own = !(facts.service.balancer.as_ref()).is_some_and(|balancer| balancer.is_relied_on);
    let what = certificate_fault(rehearsal, answer).filter(|_| is_own)?;
    let finding = unready(facts, "clients would refuse this node's certificate", what);
    let fix = format!(
        "reissue this node's serving certificate from the cluster's CA, with {} among its names. \
         `apicheck explain vip-not-in-cert` says how",
        rehearsal.name
    );
    let has_expired = (answer.reason() == Reason::TlsExpired).then_some(Thing::ServingCertificate);
    Some(finding.fix(fix).follows(has_expired))
}

fn certificate_fault(rehearsal: &Rehearsal, answer: &DialResult) -> Option<String> {
    let names = answer.certificate.as_ref()?.names.join(" ");
    let name = &rehearsal.name;
    match answer.reason() {
        Reason::TlsName => Some(format!("its certificate lists {names}, and not {name}")),
        Reason::TlsExpired => Some("its certificate is out of date".to_owned()),
        Reason::TlsUntrusted => Some("its certificate is signed by another CA".to_owned()),
        _ => None,
    }
}

/// A warning, since the fault is another node's, and its check may keep the VIP away from it.
fn of_peer(facts: &Facts, rehearsal: &Rehearsal, peer: &Dialled) -> Option<Finding> {
    let (small, large) = (peer.small.as_ref()?, peer.large.as_ref()?);
    let (ip, port) = (peer.ip, rehearsal.port);
    // A node that is switched off, or says that it is not ready, is not given the VIP.
    let neighbours = &facts.path.interfaces.neighbours;
    let is_up = neighbours.iter().any(|known| known.ip == ip);
    let what = match small.reason() {
        _ if small.works() && (large.works() || large.status.is_some()) => return None,
        _ if small.works() => {
            "it answers a small request, and not one that fills a packet".to_owned()
        }
        Reason::Refused if !rehearsal.are_peers_listed => return None,
        Reason::Refused => format!("it refuses connections to port {port}"),
        _ if !is_up || small.status.is_some() => return None,
        _ => certificate_fault(rehearsal, small)
            .unwrap_or(format!("it is up, and does not answer on port {port}")),
    };
    let fix =
        format!("run `apicheck explain --run` on {ip}, and compare its firewall with this node's");
    let finding = STANDBY_UNREADY
        .warning(Subject::Standby, format!("{ip} could not serve the VIP"))
        .evidence(what)
        .evidence("this node passes the same test at its own address");
    Some(finding.fix(fix))
}
