//! Adverts that do not get through, and where they are lost.

use std::net::IpAddr;

use super::{heard, logged, peer_mismatch};
use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Step, Thing};
use crate::explain::firewall::{self, Opening};
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::explain::vrrp::observe::wire::holders::Sign;
use crate::format::text::shell_word;
use crate::keepalived::log::{InstanceEvent, State};
use crate::network::firewall::Hook;

pub(crate) const ADVERTS_BLOCKED: &FindingKind = &FindingKind {
    id: "adverts-blocked",
    harm: Harm::Now,
    meaning: "VRRP adverts are lost: in this node's input filter, in its output filter, or beyond \
        it. A node that hears no master becomes one, so two nodes hold the VIP.",
    advice: "VRRP is IP protocol 112 (51 with `auth_type AH`), not a port. Allow it between the \
        nodes, in their firewalls and in the security group or switch. `--run` names the rule that \
        drops it. Where the network carries no multicast, list the other nodes in `unicast_peer`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[ADVERTS_BLOCKED],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let mut found: Vec<Finding> = Vec::new();
    for group in heard::lasting(facts) {
        let mut own: Vec<Finding> = on_input(facts, group).into_iter().collect();
        own.extend(on_output(facts, group));
        if own.is_empty() {
            own.extend(ours_lost(facts, group).or_else(|| theirs_lost(facts, group)));
        }
        for finding in own {
            match found.iter_mut().find(|it| it.message == finding.message) {
                Some(known) => merge(known, finding),
                None => found.push(finding),
            }
        }
    }
    findings.extend(found);
    let traces = facts.vrrp.traces.iter();
    for error in traces.filter_map(|(_, culprit)| culprit.as_ref().err()) {
        let why = format!("the kernel cannot trace packets: {error}");
        findings.skip("the rule that drops adverts", why);
    }
}

/// One filter drops the adverts of every instance, but each may need a command of its own.
fn merge(known: &mut Finding, other: Finding) {
    known.severity = known.severity.min(other.severity);
    known.harm = known.harm.min(other.harm);
    known.broken.extend(other.broken);
    let Some(Fix { steps }) = &mut known.fix else {
        return;
    };
    let is_command = |step: &Step| matches!(step, Step::Run(_));
    let others = other.fix.unwrap_or_default().steps;
    for command in others.into_iter().filter(is_command) {
        if !steps.contains(&command) {
            let last = steps.iter().rposition(is_command);
            steps.insert(last.map_or(steps.len(), |last| last + 1), command);
        }
    }
}

fn blocked(facts: &Facts, group: &HeardGroup, message: impl Into<String>) -> Finding {
    heard::fault(ADVERTS_BLOCKED, facts, &group.instance, message)
        .breaks(heard::adverts(&group.instance))
        .follows(heard::interface(&group.instance))
}

/// A loss that is concluded from silence, which other faults cause too.
fn concluded(finding: Finding, group: &HeardGroup) -> Finding {
    finding
        .inferred()
        .follows(heard::releases(&group.instance))
        .follows([Thing::Adverts(group.instance.name.clone()), Thing::Daemon])
}

fn on_input(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    // Adverts of another kind than this node's need not be let in.
    let mut masters = group.masters.iter();
    let master = masters.find(|master| !master.is_delivered && master.agrees())?;
    let (wire, source, link) = (&facts.vrrp.wire, master.source(), &group.link);
    let name = &link.name;
    if group.sent.iter().any(|own| own.packet.source == source) {
        let mac = master.stream.mac;
        let host = mac.map_or("that node".to_owned(), |mac| mac.to_string());
        let message = format!("another node sends from {source} too");
        let why = format!("that is this node's address, so the kernel drops the adverts of {host}");
        return Some(blocked(facts, group, message).evidence(why).fix(
            "give each node an address of its own, in its network settings and in any unicast_src_ip or mcast_src_ip",
        ));
    }
    let seen =
        format!("adverts from {source} arrive on {name}, and none reaches keepalived's socket");
    let mut finding =
        blocked(facts, group, "this node's input filter drops adverts").evidence(seen);
    if !group.holds() {
        finding.severity = Severity::Warning;
        finding.harm = Harm::Later;
        finding = finding.evidence("this node hears no master, so it will take the VIP too");
    }
    let route = wire.interfaces.route_to(source);
    let is_routed_back = route.is_some_and(|route| route.link.is_none_or(|out| out == link.index));
    let is_strict = source.is_ipv4() && wire.firewall.strict_reverse_path.contains(&link.index);
    if is_strict && !is_routed_back {
        let ip = facts.network.command("ip");
        let fix = Fix::new()
            .say("add the route that is missing, here and in the node's network settings")
            .run(format!("{ip} route add {source} dev {}", shell_word(name)));
        let why = format!("rp_filter drops them, since {source} is not routed through {name}");
        return Some(finding.evidence(why).fix(fix));
    }
    Some(with_opening(facts, group, finding, Hook::Input, &[source]))
}

fn on_output(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let (instance, run) = (&group.instance, facts.log.run());
    if facts.daemon.process.vrrp != Some(VrrpProcess::Running) || !group.is_mute() {
        return None;
    }
    let mut entries = run.entries.iter();
    let failure = entries.rfind(|it| it.about(&instance.name) == Some(InstanceEvent::SendFailed));
    // An address that was left on a backup looks the same, but for the master's better priority.
    let would_win = !instance.is_owner()
        && instance.nopreempt.is_none()
        && heard::peers(facts, group).any(|peer| peer.priority() < instance.priority.value);
    let is_master = match run.state(&instance.name) {
        Some((state, _)) => state == State::Master,
        None => failure.is_some() || would_win,
    };
    let is_silenced =
        group.has_disagreement() || logged::ongoing_refusal(facts, instance).is_some();
    let is_certain =
        !is_silenced && facts.daemon_runs_this_config() && group.has_outlasted_an_election();
    if !is_master || failure.is_none() && !is_certain {
        return None;
    }
    let (link, peers) = (&group.link.name, group.destinations());
    let finding = blocked(facts, group, "this node's output filter drops adverts")
        .evidence(format!("this node is master, and no advert leaves {link}"));
    let finding = match failure {
        Some(entry) => finding.evidence(format!("keepalived logs:\n{}", entry.quoted())),
        None => concluded(finding, group),
    };
    Some(with_opening(facts, group, finding, Hook::Output, &peers))
}

/// Adds the fix that lets the adverts from or to `peers` pass, and no others.
fn with_opening(
    facts: &Facts,
    group: &HeardGroup,
    finding: Finding,
    hook: Hook,
    peers: &[IpAddr],
) -> Finding {
    let (protocol, link) = (group.protocol(), group.link.name.as_str());
    let opening = Opening {
        protocol,
        port: None,
        local: None,
        peers,
        link,
    };
    let mut traces = facts.vrrp.traces.iter();
    let trace = traces.find(|((traced, peer), _)| *traced == protocol && peers.contains(peer));
    let traced = trace.and_then(|(_, culprit)| culprit.as_ref().ok());
    if let Some(Some(culprit)) = traced
        && culprit.is_incoming == (hook == Hook::Input)
    {
        let fix = firewall::allow(facts, culprit, &opening).say(what_else(facts, hook));
        return finding.evidence(firewall::describe(culprit)).fix(fix);
    }

    let known = &facts.vrrp.wire.firewall;
    let mut commands = firewall::legacy_commands(facts, known, hook, &opening);
    if traced != Some(&None) {
        commands.extend(firewall::chain_commands(facts, known, hook, &opening));
    }
    let (tc, link) = (facts.network.command("tc"), shell_word(link));
    let queue =
        format!("a queue or a tc filter may drop them: see `{tc} -s qdisc show dev {link}`");
    let next = match trace {
        Some(_) => queue,
        None => format!(
            "`apicheck explain --run` names the rule that drops them. If it finds none, {queue}"
        ),
    };
    if commands.is_empty() {
        return finding.fix(next);
    }
    let words = format!("allow IP protocol {protocol} now, and in the firewall's saved rules");
    let fix = commands.into_iter().fold(Fix::new().say(words), Fix::run);
    let otherwise = format!("if they are still lost, {next}");
    finding.fix(fix.say(what_else(facts, hook)).or(otherwise))
}

/// A firewall that drops adverts often drops all that it was not told about.
fn what_else(facts: &Facts, hook: Hook) -> String {
    let port = match facts.service.endpoint.of_clients().next() {
        Some(endpoint) => format!("TCP port {}", endpoint.dial.target.port()),
        None => "the service's port (6443 for an apiserver)".to_owned(),
    };
    let direction = if hook == Hook::Input { "from" } else { "to" };
    format!(
        "each node must allow adverts {direction} each of the others. If this firewall drops by \
         default, clients need {port} too. Run `apicheck explain` again to see that"
    )
}

/// Finds a lower-priority peer that is still master, which means that this node's adverts do not reach it.
fn ours_lost(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let ours = &group.sent.first()?.packet;
    let rival = group.masters.iter().find(|master| {
        heard::is_rival(group, master)
            && master.agrees()
            && !peer_mismatch::is_astray(facts, group, master)
            && (master.priority(), master.source()) < (ours.advert.priority, ours.source)
    })?;
    let source = rival.source();
    let finding = blocked(facts, group, format!("{source} does not hear this node"))
        .follows(heard::adverts(&group.instance))
        .evidence(format!(
            "this node's adverts leave {} with priority {}, and {source} stays master with {}",
            group.link.name,
            ours.advert.priority,
            rival.priority(),
        ))
        .evidence(
            "the network or that node's input filter drops them, or its keepalived discards them",
        );
    Some(finding.fix(beyond(group, &source.to_string())))
}

/// Finds a node that has the VIP, and from which no advert arrives.
fn theirs_lost(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let (vip, holder) = heard::silent_rival(group)?;
    // A mismatch silences a master with no advert lost.
    if group.has_disagreement() || logged::refusal_in_this_state(facts, &group.instance).is_some() {
        return None;
    }
    let (seen, link) = (heard::describe_holder(holder, vip.ip), &group.link.name);
    let mut finding = concluded(blocked(facts, group, "adverts are lost beyond this node"), group)
        .evidence(format!("{seen}, and no advert from it arrives on {link}"))
        .evidence("the network or that node's output filter drops them, or its unicast_peer lacks this node")
        .evidence("or it has the address and is not master: keepalived died there, or something else added it");
    if holder.sign == Sign::SecondAddress {
        let doubt = "if it is no node of this cluster, see `apicheck explain vip-conflict`";
        finding = finding.evidence(doubt);
    }
    let name = holder.address.map(|ip| ip.to_string());
    let mut fix = Fix::new().say(beyond(group, name.as_deref().unwrap_or("the other nodes")));
    if !group.instance.is_unicast() {
        fix = fix.or("where the network carries no multicast, use `unicast_peer` on every node");
    }
    Some(finding.fix(fix))
}

fn beyond(group: &HeardGroup, other: &str) -> String {
    format!(
        "run `apicheck explain` on {other}. If no filter there drops adverts, have \
         the switch or the security group allow IP protocol {} between the nodes",
        group.protocol()
    )
}
