//! Hosts that answer for a VIP and take no part in VRRP.

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Harm, Subject, Thing};
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::Vip;
use crate::explain::vrrp::observe::wire::holders::{Holder, Sign};

pub(crate) const VIP_CONFLICT: &FindingKind = &FindingKind {
    id: "vip-conflict",
    harm: Harm::Now,
    meaning: "A host that is not one of the cluster's nodes answers for the VIP, so some clients \
        reach that host instead.",
    advice: "Find the host by its hardware address in the switch's table or the DHCP leases, give \
        it another address, and keep the VIP out of the DHCP pool.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_CONFLICT],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for group in heard::lasting(facts) {
        for vip in &group.vips {
            let mut others = vip.others.iter();
            if let Some(stranger) = others.find(|holder| !heard::is_node(group, vip, holder)) {
                findings.add(conflict(facts, vip, stranger));
            }
        }
    }
}

fn conflict(facts: &Facts, vip: &Vip, stranger: &Holder) -> Finding {
    let message = format!("another host answers for {}", vip.ip);
    let seen = heard::describe_holder(stranger, vip.ip);
    let subject = Subject::Vip(vip.ip);
    let mut finding = Finding::new(VIP_CONFLICT, subject, facts.node_severity(), message)
        .breaks([Thing::Vip(vip.ip)])
        .follows([Thing::Release(vip.ip)])
        .evidence(format!("{seen}, and sends no adverts"));
    if let Some(master) = vip.others.iter().find(|holder| !holder.is_silent()) {
        finding = finding.evidence(format!("the master is {}", master.name()));
    } else if stranger.sign == Sign::NotAPeer {
        finding = finding.evidence("it is none of this instance's peers");
    } else {
        finding = finding.inferred().evidence(
            "it was not seen to have any other address. If it is a node of this cluster, \
             its adverts do not reach this node: see `apicheck explain adverts-blocked`",
        );
    }
    let host = stranger.mac.map_or(stranger.name(), |mac| mac.to_string());
    finding.fix(format!(
        "find {host} in the switch's table or the DHCP leases, give it another address, and keep \
         the VIP out of the DHCP pool"
    ))
}
