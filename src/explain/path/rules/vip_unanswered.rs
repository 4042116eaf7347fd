//! VIPs that this node holds, and for which its own kernel gives other hosts no answer.

use super::vip_unreachable::VIP_UNREACHABLE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Subject, Thing};
use crate::explain::path::observe::silent::SilentVip;
use crate::explain::rule::Rule;
use crate::format::text::shell_word;
use crate::network::reach::Silence;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.examined_config().is_none() {
        return;
    }
    let mut reported = Vec::new();
    for silent in &facts.path.silent_vips {
        let cause = (&silent.link, &silent.why);
        if !reported.contains(&cause) {
            findings.add(unanswered(facts, silent));
            reported.push(cause);
        }
    }
}

fn unanswered(facts: &Facts, silent: &SilentVip) -> Finding {
    let SilentVip { vip, link, .. } = silent;
    let ip = facts.network.command("ip");
    let (headline, evidence, fix) = match &silent.why {
        Silence::ArpOff => (
            format!("ARP is switched off on {link}"),
            format!("it has the flag NOARP, so no other host can find {vip} there"),
            Fix::new()
                .say("switch it on now, and in the interface's saved settings")
                .run(format!("{ip} link set {} arp on", shell_word(link))),
        ),
        Silence::ArpIgnored(settings) => {
            let sysctl = facts.network.command("sysctl");
            let mut fix = Fix::new().say("lower it now, and in /etc/sysctl.d, on every node");
            let mut values = Vec::new();
            for (part, value) in settings {
                // With slashes, a dot in an interface's name stays a dot.
                let setting = shell_word(&format!("net/ipv4/conf/{part}/arp_ignore=1"));
                fix = fix.run(format!("{sysctl} -w {setting}"));
                values.push(format!("{value} for {part}"));
            }
            let values = values.join(" and ");
            (
                "arp_ignore keeps this node from answering for the VIP".to_owned(),
                format!("it is {values}, so ARP requests for {vip} on {link} get no reply"),
                fix,
            )
        }
        Silence::NoRoute(host) => (
            "replies from the VIP have no route".to_owned(),
            format!("the kernel has no route from {vip} to {host}, which is on its segment"),
            format!(
                "remove the rule or route that discards them, or restore the segment's route: \
                 see `{ip} rule` and `{ip} route show table all`{}",
                if vip.is_ipv6() { ", with -6" } else { "" }
            )
            .into(),
        ),
        Silence::WrongLink { host, link: other } => (
            format!("replies from the VIP leave by {other}"),
            format!("{host} was heard on {link}, and no host of its subnet on {other}"),
            format!(
                "give {other} addresses and routes that do not overlap the VIP's subnet: see \
                 `{ip} route get {host} from {vip}`"
            )
            .into(),
        ),
    };
    let subject = Subject::Instance(silent.instance.clone());
    let finding = Finding::new(VIP_UNREACHABLE, subject, facts.node_severity(), headline)
        .breaks([Thing::Vip(*vip)])
        .evidence(evidence)
        .evidence("requests from this node itself do not leave it, and so still work")
        .fix(fix);
    match silent.why {
        Silence::WrongLink { .. } => finding.inferred(),
        _ => finding,
    }
}
