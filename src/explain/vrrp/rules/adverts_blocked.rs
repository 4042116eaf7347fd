//! Adverts that do not get through, and where they are lost.

use std::mem;
use std::path::Path;

use super::heard;
use super::peer_mismatch_unicast::{is_misaddressed, is_unlisted, wrong_address_at};
use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};
use crate::explain::vrrp::observe::wire::holders::Sign;
use crate::format::text::shell_word;
use crate::keepalived::config::{AuthType, Instance};
use crate::keepalived::log::{Event, State};
use crate::network::advert::{AH, VRRP};
use crate::network::firewall::{Chain, Hook};

pub(crate) const ADVERTS_BLOCKED: &Kind = &Kind {
    id: "adverts-blocked",
    harm: Harm::Now,
    meaning: "VRRP adverts are lost: in this node's input filter, in its output filter, or beyond \
        it. A node that hears no master becomes one, so two nodes hold the VIP.",
    advice: "VRRP is IP protocol 112 (51 with `auth_type AH`), not a port. Allow it in both \
        directions on every node, and in the security group or switch between them. Where the \
        network carries no multicast, list the other nodes in `unicast_peer`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[ADVERTS_BLOCKED],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for group in heard::lasting(facts) {
        let (input, output) = (on_input(facts, group), on_output(facts, group));
        if input.is_none() && output.is_none() {
            findings.extend(ours_lost(facts, group).or_else(|| theirs_lost(facts, group)));
        }
        findings.extend(input.into_iter().chain(output));
    }
}

fn blocked(facts: &Facts, group: &HeardGroup, message: impl Into<String>) -> Finding {
    Finding::new(
        ADVERTS_BLOCKED,
        heard::subject(&group.instance),
        facts.node_severity(),
        message,
    )
}

fn peers<'a>(facts: &'a Facts, group: &'a HeardGroup) -> impl Iterator<Item = &'a Master> {
    let masters = group.masters.iter();
    masters.filter(|master| heard::is_peer(facts, &group.instance, master))
}

fn on_input(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    // Adverts of another kind than ours need not be let in.
    let master =
        peers(facts, group).find(|master| !master.is_delivered && master.differences.is_empty())?;
    let (source, link) = (master.source(), &group.link.name);
    if group.sent.iter().any(|ours| ours.packet.source == source) {
        return Some(twin(facts, group, master));
    }
    let mut finding = blocked(facts, group, "this node's input filter drops adverts").evidence(
        format!("adverts from {source} arrive on {link}, and none reaches keepalived's socket"),
    );
    if !group.holds() {
        finding.severity = Severity::Warning;
        finding = finding
            .harm(Harm::Later)
            .evidence("this node will take the VIP too as soon as it may");
    }
    let route = facts.vrrp.wire.interfaces.route_to(source);
    let is_routed_back =
        route.is_some_and(|route| route.link.is_none_or(|link| link == group.link.index));
    let is_strict = facts
        .vrrp
        .wire
        .firewall
        .strict_reverse_path
        .contains(&group.link.index);
    if source.is_ipv4() && is_strict && !is_routed_back {
        let ip = facts.network.command("ip");
        let fix = Fix::new()
            .say("add the route that is missing, here and in the node's network settings")
            .run(format!("{ip} route add {source} dev {}", shell_word(link)));
        let why = format!("rp_filter drops them, since {source} is not routed through {link}");
        return Some(finding.evidence(why).fix(fix));
    }
    Some(finding.fix(allow(facts, group, Hook::Input, Hook::Prerouting)))
}

/// The kernel drops packets that come from one of its own addresses.
fn twin(facts: &Facts, group: &HeardGroup, master: &Master) -> Finding {
    let source = master.source();
    let host = master
        .stream
        .mac
        .map_or("it".to_owned(), |mac| mac.to_string());
    blocked(facts, group, format!("another node sends from {source} too"))
        .evidence(format!(
            "that is this node's address, so the kernel drops the adverts of {host}"
        ))
        .fix("give each node an address of its own, in its network settings and in any unicast_src_ip or mcast_src_ip")
}

fn on_output(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let instance = &group.instance;
    let is_running = facts.daemon.process.vrrp == Some(VrrpProcess::Running);
    if !is_running || !group.holds() || group.sends() || group.has_no_listener() {
        return None;
    }
    let has_failed = |event: &Event| matches!(event, Event::SendFailed { instance: name } if *name == instance.name);
    let logged = facts
        .log
        .run()
        .entries
        .iter()
        .rfind(|entry| has_failed(&entry.event));
    // An address that was left on a backup looks the same, but for the master's better priority.
    let is_master = match facts.log.run().state(&instance.name) {
        Some((state, _)) => state == State::Master,
        None => {
            logged.is_some()
                || peers(facts, group).any(|master| master.priority() < instance.priority.value)
                    && !instance.is_owner()
                    && instance.nopreempt.is_none()
        }
    };
    let is_silenced = group.has_disagreement()
        || heard::ongoing(facts, instance, |event| {
            heard::refusal(instance, event).is_some()
        })
        .is_some();
    if !is_master || logged.is_none() && (is_silenced || !facts.daemon_runs_this_config()) {
        return None;
    }
    let mut finding = blocked(facts, group, "this node's output filter drops adverts")
        .evidence(format!(
            "this node is master, and no advert leaves {}",
            group.link.name
        ))
        .fix(allow(facts, group, Hook::Output, Hook::Postrouting));
    finding = match logged {
        Some(entry) => finding.evidence(format!("keepalived logs:\n{}", entry.quoted())),
        None => finding.inferred(),
    };
    Some(finding)
}

/// A peer that we hear and outrank stays master, so it does not hear us.
fn ours_lost(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let ours = &group.sent.first()?.packet;
    let rival = peers(facts, group).find(|master| {
        heard::is_rival(group, master)
            && master.differences.is_empty()
            && !is_unlisted(&group.instance, master)
            && !is_misaddressed(facts, group, master)
            && (master.priority(), master.source()) < (ours.advert.priority, ours.source)
    })?;
    let source = rival.source();
    Some(
        blocked(facts, group, format!("{source} does not hear this node"))
            .evidence(format!(
                "our adverts leave {} with priority {}, and {source} stays master with {}",
                group.link.name,
                ours.advert.priority,
                rival.priority(),
            ))
            .evidence("they are lost beyond this node: on the way, in that node's input filter, or its keepalived discards them")
            .fix(beyond(&group.instance, &source.to_string())),
    )
}

/// A node has the VIP, and no advert of its own arrives.
fn theirs_lost(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let (vip, holder) = heard::silent_rival(group)?;
    if group.has_disagreement()
        || heard::refusal_as_master(facts, &group.instance).is_some()
        || wrong_address_at(facts, group, holder).is_some()
    {
        return None;
    }
    let name = holder
        .address
        .map_or("the other nodes".to_owned(), |address| address.to_string());
    let link = &group.link.name;
    let mut finding = blocked(facts, group, "adverts are lost beyond this node")
        .inferred()
        .evidence(format!(
            "{}, and no advert of its own arrives on {link}",
            heard::describe_holder(holder, vip.ip)
        ))
        .evidence(format!(
            "the network drops them, or that node's output filter does{}",
            if group.sends() {
                "; ours do leave"
            } else {
                ""
            },
        ))
        .evidence("or it has the address and is not master: keepalived died there, or something else added it");
    if holder.sign == Sign::SecondAddress {
        finding =
            finding.evidence("if it is none of your nodes, see `apicheck explain vip-conflict`");
    }
    let mut fix = Fix::new().say(beyond(&group.instance, &name));
    if !group.instance.is_unicast() {
        fix = fix.or("where the network carries no multicast, use `unicast_peer` on every node");
    }
    Some(finding.fix(fix))
}

fn beyond(instance: &Instance, other: &str) -> String {
    let protocol = protocol(instance);
    format!(
        "run `apicheck explain` on {other}. If no filter there drops adverts, have \
         the switch or the security group allow IP protocol {protocol}"
    )
}

fn protocol(instance: &Instance) -> u8 {
    match &instance.authentication {
        Some(authentication) if authentication.kind.value == AuthType::Ah => AH,
        _ => VRRP,
    }
}

/// Accepts adverts at the top of each chain on `hook`, or else on the rarer hook beside it.
fn allow(facts: &Facts, group: &HeardGroup, hook: Hook, rarer: Hook) -> Fix {
    let protocol = protocol(&group.instance);
    let (mut first, mut second) = (accept(facts, group, hook), accept(facts, group, rarer));
    let firewall = &facts.vrrp.wire.firewall;
    let (iptables, has_legacy) = if group.instance.is_ipv6 {
        ("ip6tables", firewall.has_legacy_v6)
    } else {
        ("iptables", firewall.has_legacy_v4)
    };
    if has_legacy {
        // Where both kinds are installed, plain `iptables` may be the other one.
        let legacy = format!("{iptables}-legacy");
        let has_both = facts.root.exists(&Path::new("/usr/sbin").join(&legacy));
        let program = facts
            .network
            .command(if has_both { &legacy } else { iptables });
        let chain = if hook == Hook::Input {
            "INPUT"
        } else {
            "OUTPUT"
        };
        first.push(format!("{program} -I {chain} -p {protocol} -j ACCEPT"));
    }
    if first.is_empty() {
        first = mem::take(&mut second);
    }
    let queue = mend_queue(facts, group);
    if first.is_empty() {
        return format!(
            "no filter chain was seen on their way, so {queue}. If there is none, allow IP \
             protocol {protocol} in whatever else filters here"
        )
        .into();
    }
    let words = format!(
        "allow IP protocol {protocol} now, and in the firewall's saved rules on every node"
    );
    let mut fix = first.into_iter().fold(Fix::new().say(words), Fix::run);
    if !second.is_empty() {
        fix = fix.or("if they are still lost, allow it in the other chains that they pass:");
        fix = second.into_iter().fold(fix, Fix::run);
    }
    fix.or(format!("if no chain drops them, {queue}"))
}

/// Traffic control drops packets outside the firewall, and looks the same from here.
fn mend_queue(facts: &Facts, group: &HeardGroup) -> String {
    format!(
        "remove the queue or tc filter that drops them: see `{} -s qdisc show dev {}`",
        facts.network.command("tc"),
        shell_word(&group.link.name)
    )
}

/// The commands for each of nftables' chains on a hook.
fn accept(facts: &Facts, group: &HeardGroup, hook: Hook) -> Vec<String> {
    let instance = &group.instance;
    let protocol = protocol(instance);
    let (family, iptables) = if instance.is_ipv6 {
        ("ip6", facts.network.command("ip6tables"))
    } else {
        ("ip", facts.network.command("iptables"))
    };
    let chains = facts.vrrp.wire.firewall.chains.iter();
    let chains =
        chains.filter(|chain| chain.hook == hook && ["inet", family].contains(&chain.family));
    let mut commands = Vec::new();
    for Chain {
        family,
        table,
        name,
        ..
    } in chains
    {
        let is_of_iptables =
            *family != "inet" && name.bytes().all(|byte| byte.is_ascii_uppercase());
        match table.as_str() {
            "firewalld" if hook == Hook::Input => {
                let zone = format!(
                    "--zone=\"$(firewall-cmd --get-zone-of-interface={} || firewall-cmd --get-default-zone)\"",
                    shell_word(&group.link.name)
                );
                commands.push(format!("firewall-cmd {zone} --add-protocol={protocol}"));
                commands.push(format!(
                    "firewall-cmd {zone} --add-protocol={protocol} --permanent"
                ));
            }
            "firewalld" => {}
            _ if is_of_iptables => commands.push(format!(
                "{iptables} -t {} -I {name} -p {protocol} -j ACCEPT",
                shell_word(table)
            )),
            _ => commands.push(format!(
                "{} insert rule {family} {} {} {} {protocol} accept",
                facts.network.command("nft"),
                shell_word(table),
                shell_word(name),
                if instance.is_ipv6 {
                    "ip6 nexthdr"
                } else {
                    "ip protocol"
                },
            )),
        }
    }
    commands
}
