//! A VIP that stays on a node whose keepalived does not claim it.

use std::net::IpAddr;

use super::Rule;
use crate::explain::facts::{Facts, Scope};
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Subject};
use crate::explain::observe::daemon::VrrpProcess;
use crate::format::text::shell_word;
use crate::format::time::{seconds, timestamp};
use crate::keepalived::config::Instance;
use crate::keepalived::log::State;

pub(crate) const VIP_LEFTOVER: &Kind = &Kind {
    id: "vip-leftover",
    harm: Harm::Now,
    meaning: "This node has the VIP while its keepalived is dead, a backup or in FAULT. It answers \
        for the address beside the real master, and no failure will move it.",
    advice: "Start keepalived, or delete the address. If it comes back, take it out of the node's \
        own network configuration.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[VIP_LEFTOVER],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    if !matches!(facts.scope(), Scope::Node | Scope::Candidate) || facts.daemon.other.is_some() {
        return;
    }
    for (instance, vip) in facts.held_vips() {
        let Some(why) = disclaimer(facts, instance) else {
            continue;
        };
        let message = format!("{vip} is left on this node");
        let mut finding = Finding::new(
            VIP_LEFTOVER,
            Subject::Vip(vip),
            facts.node_severity(),
            message,
        )
        .evidence(format!("{why}, so no failure will take the address away"));
        finding.fix = delete(facts, vip);
        findings.add(finding);
    }
}

/// Why keepalived is not what holds the instance's addresses here.
fn disclaimer(facts: &Facts, instance: &Instance) -> Option<String> {
    if facts.installation.daemon.is_none() {
        return Some("keepalived is not running".to_owned());
    }
    if facts.daemon.vrrp? != VrrpProcess::Running {
        return Some("keepalived's VRRP process is not running".to_owned());
    }
    // An edit may have given the instance an address that another one holds today.
    if !facts.daemon_runs_this_config() {
        return None;
    }
    let (state, entry) = facts.log.run().state(&instance.name)?;
    let state = match state {
        State::Master => return None,
        State::Backup => "BACKUP",
        State::Fault => "FAULT",
    };
    // The addresses were read after the start of the observation, and a log may lag or lose lines.
    let is_settled = entry.time + 1 < seconds(facts.started);
    let advertises = facts
        .wire
        .of(instance)
        .is_some_and(|picture| picture.sends());
    (is_settled && !advertises).then(|| {
        format!(
            "{} has been in {state} since {}",
            instance.name,
            timestamp(entry.time)
        )
    })
}

fn delete(facts: &Facts, vip: IpAddr) -> Option<Fix> {
    let interfaces = facts.network.interfaces.as_ref()?;
    let link = interfaces.links_with(vip).find(|link| !link.is_loopback)?;
    let address = interfaces
        .addresses_of(link.index)
        .find(|address| address.subnet.ip == vip)?;
    let command = format!(
        "ip address delete {} dev {}",
        address.subnet,
        shell_word(&link.name)
    );
    Some(
        Fix::new()
            .run(command)
            .say("if it comes back at boot, take it out of the node's network configuration"),
    )
}
