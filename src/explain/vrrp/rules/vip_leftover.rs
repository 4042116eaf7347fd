//! A VIP that stays on a node whose keepalived does not claim it.

use std::net::IpAddr;

use super::heard;
use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Subject, Thing};
use crate::explain::model::Scope;
use crate::explain::model::network::{KUBE_PROXY_LINK, keeps_copies};
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::Vip;
use crate::explain::vrrp::observe::wire::holders::Holder;
use crate::format::text::shell_word;
use crate::format::time::{seconds, timestamp};
use crate::keepalived::config::Instance;
use crate::keepalived::log::State;

pub(crate) const VIP_LEFTOVER: &FindingKind = &FindingKind {
    id: "vip-leftover",
    harm: Harm::Now,
    meaning: "This node has the VIP while its keepalived is dead, a backup or in FAULT, or has \
        a copy on `lo` or `kube-ipvs0`. It answers for the address beside the real master, and no failure will move it.",
    advice: "Start keepalived, or delete the address. If it comes back, take it out of the node's \
        own network configuration.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_LEFTOVER],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    if !matches!(facts.scope(), Scope::Node | Scope::Candidate)
        || facts.daemon.process.other.is_some()
    {
        return;
    }
    for (instance, vip) in facts.held_vips() {
        let Some(why) = disclaimer(facts, instance) else {
            continue;
        };
        // Deleting the VIP would cut off a node that has no other address there.
        let own = facts.vrrp.wire.of(instance).and_then(|it| it.own_address);
        let is_only_address = own.is_none_or(|own| own.is_ipv4() != vip.is_ipv4());
        let (subject, message) = (Subject::Vip(vip), format!("{vip} is left on this node"));
        let mut finding = Finding::new(VIP_LEFTOVER, subject, facts.node_severity(), message)
            .evidence(format!("{why}, so no failure will take the address away"))
            .breaks([Thing::Release(vip)])
            .follows(heard::interface(instance).filter(|_| is_only_address))
            .follows([Thing::Daemon]);
        finding.fix = delete(facts, vip);
        findings.add(finding);
    }
    for vip in facts.vrrp.wire.groups.iter().flat_map(|group| &group.vips) {
        findings.extend(copy(facts, vip));
    }
}

/// A copy on a dummy or loopback interface is harmless only while the node keeps quiet about it.
fn copy(facts: &Facts, vip: &Vip) -> Option<Finding> {
    let (ip, link) = (vip.ip, vip.copy_on.as_deref()?);
    let is_of_service = link == KUBE_PROXY_LINK;
    let answering = &facts.vrrp.wire.firewall.answer_for_others;
    let is_answered = ip.is_ipv4()
        && answering.contains(&vip.segment?)
        && (!vip.is_here || vip.others.iter().any(Holder::is_silent));
    let traps_clients = is_of_service && facts.service.endpoint.client_address() == Some(ip);
    if !is_answered && !traps_clients {
        return None;
    }
    let mut finding = VIP_LEFTOVER.warning(Subject::Vip(ip), format!("{ip} is on {link} too"));
    if is_answered {
        finding.severity = facts.node_severity();
        finding = finding
            .breaks([Thing::Release(ip)])
            .evidence("with arp_ignore 0, every node that has the copy answers ARP for it");
    }
    Some(if is_of_service {
        finding
            .evidence("kube-proxy puts a Service's addresses on every node, whose connections to the VIP then never leave it")
            .fix(format!(
                "give another address to the Service that `kubectl get services -A | grep -wF {ip}` shows"
            ))
    } else {
        let command = facts.network.command("sysctl") + " -w net.ipv4.conf.all.arp_ignore=1";
        let words = "on every node that has the copy, now and in /etc/sysctl.d:";
        finding.fix(Fix::new().say(words).run(command))
    })
}

/// Why keepalived is not what holds the instance's addresses here.
fn disclaimer(facts: &Facts, instance: &Instance) -> Option<String> {
    if facts.installation.daemon.is_none() {
        return Some("keepalived is not running".to_owned());
    }
    if facts.daemon.process.vrrp? != VrrpProcess::Running {
        return Some("keepalived's VRRP process is not running".to_owned());
    }
    // An edit may have given the instance an address that another one holds today.
    if !facts.daemon_runs_this_config() {
        return None;
    }
    let Some((state, entry)) = facts.log.run().state(&instance.name) else {
        return outranked(facts, instance);
    };
    let state_name = match state {
        State::Master => return None,
        State::Backup => "BACKUP",
        State::Fault => "FAULT",
    };
    // The addresses were read after the start of the observation, and a log may lag or lose lines.
    let is_settled = entry.time + 1 < seconds(facts.started);
    // The wire outweighs the log: a master advertises, and a backup has a master.
    let group = facts.vrrp.wire.of(instance);
    let is_disproved =
        group.is_some_and(|it| it.sends() || state == State::Backup && it.masters.is_empty());
    let (name, since) = (&instance.name, timestamp(entry.time));
    (is_settled && !is_disproved)
        .then(|| format!("`{name}` has been in {state_name} since {since}"))
}

/// With no log, a node that is silent while it hears a better master is a backup.
fn outranked(facts: &Facts, instance: &Instance) -> Option<String> {
    let group = facts.vrrp.wire.of(instance)?;
    let [master] = group.masters.as_slice() else {
        return None;
    };
    let is_obeyed =
        master.is_delivered && master.agrees() && master.priority() >= instance.priority.value;
    let streams = facts.vrrp.wire.recording.streams();
    let mut sent = streams.filter(|stream| stream.is_outgoing);
    let has_sent = sent.any(|stream| Some(stream.packet.advert.router_id) == instance.vrid());
    let words = format!(
        "{} is master, and this node sends no advert",
        master.source()
    );
    (is_obeyed && group.has_lasted() && !has_sent).then_some(words)
}

fn delete(facts: &Facts, vip: IpAddr) -> Option<Fix> {
    let interfaces = facts.network.interfaces.as_ref()?;
    let link = interfaces
        .links_with(vip)
        .min_by_key(|it| keeps_copies(it))?;
    let address = interfaces.subnets_of(link.index).find(|it| it.ip == vip)?;
    let (ip, link) = (facts.network.command("ip"), shell_word(&link.name));
    let fix = Fix::new().run(format!("{ip} address delete {address} dev {link}"));
    Some(fix.say("if it comes back at boot, take it out of the node's network configuration"))
}
