//! Other hosts do not reach the VIP. The `service` area reports the endpoints that fail when dialled.

use super::blockage::{self, Blockage, Blocked};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::path::observe::VipPath;
use crate::explain::rule::Rule;
use crate::explain::vrrp::rules::heard;
use crate::keepalived::config::Instance;

pub(crate) const VIP_UNREACHABLE: &FindingKind = &FindingKind {
    id: "vip-unreachable",
    harm: Harm::Now,
    meaning: "Clients cannot use the VIP. Their packets end before its holder, in the holder's \
        firewall or routing, or on the way back; or nothing healthy listens behind it. It is a \
        warning where no client is known to be affected, and a note for a client that the \
        firewall refuses while others like it get through.",
    advice: "Run `apicheck explain --run` on the node that holds the VIP while a client keeps \
        trying. It says where the packets end, and names the firewall rule if there is one.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_UNREACHABLE],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let mut reported = Vec::new();
    for instance in heard::instances(facts) {
        if !reported.contains(&&instance.drops_traffic) {
            findings.extend(dropped_by_keepalived(facts, instance));
            reported.push(&instance.drops_traffic);
        }
    }
    // The VIPs of one interface tend to share one fault.
    let mut reported = Vec::new();
    for path in &facts.path.vips {
        if let Some(client) = path.unanswered() {
            let words = format!("{client} got no answer from the VIP, and no client was served");
            findings.doubt(words);
        }
        for blocked in blockage::find(&facts.path, path) {
            let fault = (path.link.index, blocked.blockage.clone(), blocked.severity);
            let is_now = path.is_held || blocked.blockage == Blockage::SentToBackup;
            if is_now && !reported.contains(&fault) && !is_known(facts, path, &blocked) {
                findings.add(unreachable(facts, path, &blocked));
                reported.push(fault);
            }
        }
    }
}

/// Whether it is the work of the firewall rule that keepalived itself adds.
fn is_known(facts: &Facts, path: &VipPath, blocked: &Blocked) -> bool {
    let drops = matches!(path.instance_in(facts), Some(it) if it.drops_traffic.is_some());
    drops && [Blockage::Filtered, Blockage::ArpUnanswered].contains(&blocked.blockage)
}

fn unreachable(facts: &Facts, path: &VipPath, blocked: &Blocked) -> Finding {
    let vip = Thing::Vip(path.vip());
    let finding = blocked.finding(VIP_UNREACHABLE, Subject::Path(path.vip()), facts, path);
    let finding = finding.breaks((blocked.severity == Severity::Error).then(|| vip.clone()));
    match blocked.blockage {
        // A second holder draws packets away, and drops those that come from its own address.
        Blockage::NotDelivered | Blockage::SentToBackup | Blockage::AnswerLost => {
            finding.follows([Thing::Interface(path.link.name.clone()), vip])
        }
        Blockage::GatewaySilent => finding.follows([Thing::Interface(path.link.name.clone())]),
        _ => finding,
    }
}

/// This is read from the config, so that it also bars a candidate.
fn dropped_by_keepalived(facts: &Facts, instance: &Instance) -> Option<Finding> {
    let line = instance.drops_traffic.as_ref()?;
    let vip = instance.addresses.first()?.ip;
    let mut keywords = ["vrrp_strict", "strict_mode", "no_accept"].into_iter();
    let keyword = keywords.find(|word| line.find(word).is_some());
    let keyword = keyword.unwrap_or("vrrp_strict");
    let words = if instance.strict.as_ref() == Some(line) {
        "remove it on every node at once, since it also changes what adverts carry. A reload would leave the rule in place"
    } else {
        "remove it on every node. A reload would leave the rule in place"
    };
    let fix = Fix::new().say(words).then(fixes::remove(line, keyword));
    let subject = Subject::Instance(instance.name.clone());
    let message = format!("{keyword} drops all traffic to the VIP");
    let why = format!(
        "the master adds a firewall rule against packets for {vip}, as suits a router that only forwards"
    );
    let finding = VIP_UNREACHABLE.error(subject, message).at(line);
    let finding = finding.breaks(heard::vips(instance)).evidence(why);
    Some(finding.fix(fix.then(fixes::restart(facts))))
}
