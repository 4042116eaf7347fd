//! Changes to the node's firewall and NAT.

use apicheck_lab::{FAR_SUBNET, VIP};

use super::{Action, Draw, NEAR_CLIENT, UNUSED};

pub(super) fn filter(draw: &mut Draw<'_>) -> Action {
    let (family, chain, rules) = match draw.random.u8(..10) {
        0..=4 => one_rule(draw),
        5 | 6 => deny_by_default(draw),
        7 | 8 => translation(draw),
        _ => {
            let hook = draw.pick(&["input", "output"]);
            let side = draw.pick(&["saddr", "daddr"]);
            let address = draw.pick(&[VIP, draw.own_address(), UNUSED]);
            let rule = format!("arp {side} ip {address} drop");
            ("arp", format!("filter hook {hook} priority 0"), rule)
        }
    };
    Action::Run(format!(
        "nft 'add table {family} site; add chain {family} site rules {{ type {chain}; {rules}; }}'"
    ))
}

/// A table's family, its chain's type and hook, and the rules.
type Table = (&'static str, String, String);

fn one_rule(draw: &mut Draw<'_>) -> Table {
    let hook = draw.pick(&["prerouting", "input", "input", "output", "postrouting"]);
    let matching = match hook.as_str() {
        "output" | "postrouting" => leaving(draw),
        _ => arriving(draw),
    };
    let verdict = match hook.as_str() {
        "input" | "output" => draw.pick(&["drop", "drop", "reject"]),
        _ => draw.pick(&["drop", "drop", "drop", "meta mark set 0x4000"]),
    };
    let chain = format!("filter hook {hook} priority 0");
    ("inet", chain, format!("{matching} {verdict}"))
}

/// A host firewall that may have forgotten an opening, or made it too narrow.
fn deny_by_default(draw: &mut Draw<'_>) -> Table {
    let mut rules = vec!["ct state established,related accept".to_owned()];
    for opening in [
        "iif lo",
        "ip protocol icmp",
        "ip protocol 112",
        "tcp dport { 6443, 8443 }",
    ] {
        match draw.random.u8(..5) {
            0 => {}
            1 if opening != "iif lo" => {
                rules.push(format!("ip saddr 192.0.2.0/24 {opening} accept"))
            }
            _ => rules.push(format!("{opening} accept")),
        }
    }
    rules.push(draw.pick(&["drop", "reject with icmpx admin-prohibited"]));
    let chain = "filter hook input priority 0".to_owned();
    ("inet", chain, rules.join("; "))
}

fn translation(draw: &mut Draw<'_>) -> Table {
    let port = draw.site.port();
    if draw.random.u8(..3) == 0 {
        let source = draw.pick(&["10.244.0.0/16", "192.0.2.0/24", VIP]);
        let target = draw.pick(&["masquerade", &format!("snat to {UNUSED}")]);
        let chain = "nat hook postrouting priority 100".to_owned();
        return ("ip", chain, format!("ip saddr {source} {target}"));
    }
    let destination = draw.pick(&[VIP, VIP, draw.own_address(), "10.96.0.1"]);
    let target = draw.pick(&[
        "dnat to 10.244.1.5",
        "redirect to 30443",
        &format!("dnat to {}", draw.own_address()),
        &format!("dnat to {}", draw.peer_address()),
    ]);
    let hook = draw.pick(&["prerouting", "prerouting", "output"]);
    let rule = format!("ip daddr {destination} tcp dport {port} {target}");
    ("ip", format!("nat hook {hook} priority -100"), rule)
}

/// An nft expression for some of the packets that come to a node.
pub(super) fn arriving(draw: &mut Draw<'_>) -> String {
    packets(draw, ["daddr", "saddr", "dport"])
}

/// An nft expression for some of the packets that a node sends.
pub(super) fn leaving(draw: &mut Draw<'_>) -> String {
    packets(draw, ["saddr", "daddr", "sport"])
}

/// The arguments name the fields that hold the node's address, the other host's and the node's port.
fn packets(draw: &mut Draw<'_>, [local, remote, local_port]: [&str; 3]) -> String {
    let hosts = draw.pick(&[
        "",
        &format!("ip {local} {VIP} "),
        &format!("ip {local} {VIP} "),
        &format!("ip {remote} {FAR_SUBNET} "),
        &format!("ip {remote} {NEAR_CLIENT} "),
        &format!("ip {remote} {} ", draw.peer_address()),
        &format!("ip {remote} 203.0.113.0/24 "),
    ]);
    let kind = draw.pick(&[
        &format!("tcp {local_port} {}", draw.site.port()),
        &format!("tcp {local_port} {}", draw.site.port()),
        &format!("tcp {local_port} 1024-9999"),
        &format!("tcp {local_port} 22"),
        "ip protocol 112",
        "ip protocol icmp",
        "ip protocol tcp",
        "ip length > 1200",
        "ip version 4",
    ]);
    hosts + &kind
}
