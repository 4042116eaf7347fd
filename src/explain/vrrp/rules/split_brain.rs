//! VIPs that two nodes hold at once.

use super::{heard, logged};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Harm};
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Vip};
use crate::explain::vrrp::observe::wire::holders::{Holder, Sign};
use crate::keepalived::config::Instance;

pub(crate) const SPLIT_BRAIN: &FindingKind = &FindingKind {
    id: "split-brain",
    harm: Harm::Now,
    meaning: "Two nodes hold the VIP at once, for longer than an election takes. Each client \
        reaches whichever answered it last, and connections break as that changes.",
    advice: "One node does not get the other's adverts, or discards them. Run `apicheck explain` \
        on both: it names the cause where that shows on the node.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SPLIT_BRAIN],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for group in heard::lasting(facts) {
        let mut vips = group.vips.iter();
        findings.extend(vips.find_map(|vip| on_the_wire(facts, group, vip)));
    }
    for instance in heard::instances(facts) {
        if facts.vrrp.wire.of(instance).is_none() {
            findings.extend(in_the_log(facts, instance));
        }
    }
}

fn on_the_wire(facts: &Facts, group: &HeardGroup, vip: &Vip) -> Option<Finding> {
    let mut nodes: Vec<&Holder> = vip.others.iter().collect();
    nodes.retain(|holder| heard::is_node(group, vip, holder));
    let count = nodes.len() + usize::from(vip.is_here);
    if count < 2 {
        return None;
    }
    let message = format!("{count} nodes hold {}", vip.ip);
    let mut finding = split(facts, &group.instance, message);
    if vip.is_here {
        finding = finding.evidence(match group.own_priority() {
            Some(priority) => format!("this node has it, and advertises priority {priority}"),
            None => "this node has it".to_owned(),
        });
    }
    if nodes.iter().all(|it| it.sign == Sign::SecondAddress) {
        finding = finding.inferred();
    }
    let seen = nodes.iter().map(|it| heard::describe_holder(it, vip.ip));
    let names = Vec::from_iter(nodes.iter().map(|holder| holder.name()));
    let fix = format!("run `apicheck explain` on {}", names.join(" and on "));
    Some(finding.evidence_from(seen).fix(fix))
}

fn in_the_log(facts: &Facts, instance: &Instance) -> Option<Finding> {
    let quoted = logged::ongoing_rival(facts, instance)?.quoted();
    let finding = split(facts, instance, "another node is master too".to_owned())
        .evidence(format!("keepalived logs this at every advert:\n{quoted}"));
    Some(finding.fix("run `apicheck explain` on that node, which does not hear this one"))
}

fn split(facts: &Facts, instance: &Instance, message: String) -> Finding {
    heard::fault(SPLIT_BRAIN, facts, instance, message)
        .breaks(heard::vips(instance))
        .follows(heard::releases(instance))
        .follows(heard::adverts(instance))
}
