//! Names the firewall rule that stops some traffic, and writes the narrowest way past it.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use super::findings::Fix;
use super::fixes::run_all;
use super::model::Node;
use crate::format::text::shell_word;
use crate::network::firewall::{Firewall, Hook};
use crate::network::namespace::Namespace;
use crate::network::trace::{self, Culprit, Traffic};
use crate::node::journal::run_tool;

/// The traffic that a fix lets through.
pub(crate) struct Opening<'a> {
    pub(crate) protocol: u8,
    /// The TCP port on this node.
    pub(crate) port: Option<u16>,
    /// The address on this node.
    pub(crate) local: Option<IpAddr>,
    /// The addresses at the other end; any if it is empty.
    pub(crate) peers: &'a [IpAddr],
    /// The interface, which decides firewalld's zone.
    pub(crate) link: &'a str,
}

/// Traces some traffic for at most `limit`. It adds a table meanwhile, so it is only for `--run`.
pub(crate) fn find_rule(
    namespace: &Namespace,
    traffic: &Traffic,
    limit: Duration,
) -> io::Result<Option<Culprit>> {
    namespace.enter(|| Ok(trace::watch(traffic, limit)?.map(with_text)))
}

fn with_text(culprit: Culprit) -> Culprit {
    Culprit {
        text: rule_text(&culprit),
        redirected_by: culprit.redirected_by.map(|rule| Box::new(with_text(*rule))),
        ..culprit
    }
}

fn rule_text(culprit: &Culprit) -> Option<String> {
    let end = format!(" # handle {}", culprit.handle?);
    let (family, table, chain) = (culprit.family, &culprit.table, &culprit.chain);
    let listing = run_tool("nft", &["--handle", "list", "chain", family, table, chain])?;
    let listing = String::from_utf8_lossy(&listing);
    let rule = listing.lines().find_map(|line| line.strip_suffix(&end))?;
    Some(rule.trim().to_owned())
}

/// A line of evidence.
pub(crate) fn describe(culprit: &Culprit) -> String {
    let (family, table, chain) = (culprit.family, &culprit.table, &culprit.chain);
    let verb = match culprit.redirects {
        true => "redirects",
        false => "drops",
    };
    let what = match culprit.handle {
        Some(handle) => format!("the rule with handle {handle} in"),
        None => "the policy of".to_owned(),
    };
    let quoted = culprit.text.as_ref().map(|text| format!(":\n> {text}"));
    let start = match &culprit.redirected_by {
        Some(rule) => describe(rule) + "\nafter that,",
        None => "the kernel's trace shows that".to_owned(),
    };
    let quoted = quoted.unwrap_or_default();
    format!("{start} {what} chain `{chain}` of table `{family} {table}` {verb} them{quoted}")
}

/// Accepts the traffic just before the place that stops it.
pub(crate) fn allow(node: &Node, culprit: &Culprit, opening: &Opening) -> Fix {
    if culprit.redirected_by.is_some() {
        // Nothing tells which of the two rules is meant, and a way past the wrong one does harm.
        return Fix::new()
            .say("if the redirect is needed, as for a container's port, let the packets pass to their new address in the chain that drops them")
            .or("if nothing needs the redirect any more, delete it");
    }
    let verb = culprit.handle.map_or("add", |_| "insert");
    let fix = Fix::new().say("let them pass now, and in the firewall's saved rules on every node");
    fix.then(run_all(&commands(node, culprit, opening, verb)))
}

/// With no trace, accepts traffic with `opening.peers` at the top of each nftables chain on a hook.
pub(crate) fn chain_commands(
    node: &Node,
    known: &Firewall,
    hook: Hook,
    opening: &Opening,
) -> Vec<String> {
    let families = ["inet", family_of(opening.peers)];
    let chains = known.chains.iter();
    let chains = chains.filter(|chain| chain.hook == hook && families.contains(&chain.family));
    let is_incoming = hook == Hook::Input;
    let places = chains.map(|it| Culprit::chain(it.family, &it.table, &it.name, is_incoming));
    places
        .flat_map(|place| commands(node, &place, opening, "insert"))
        .collect()
}

/// The same for legacy iptables, which no trace sees. Plain `iptables` may be the other kind.
pub(crate) fn legacy_commands(
    node: &Node,
    known: &Firewall,
    hook: Hook,
    opening: &Opening,
) -> Vec<String> {
    let family = family_of(opening.peers);
    let is_loaded = match family {
        "ip" => known.has_legacy_v4,
        _ => known.has_legacy_v6,
    };
    let is_input = hook == Hook::Input;
    let chain = if is_input { "INPUT" } else { "OUTPUT" };
    let place = Culprit::chain(family, "filter", chain, hook == Hook::Input);
    let program = format!("\"$(command -v {family}tables-legacy || echo {family}tables)\"");
    let peers = opening.peers.iter().filter(|_| is_loaded);
    let commands = peers.map(|peer| iptables(&program, &place, opening, Some(*peer)));
    commands.map(|line| node.network.command(&line)).collect()
}

fn family_of(addresses: &[IpAddr]) -> &'static str {
    let is_ipv6 = addresses.iter().any(IpAddr::is_ipv6);
    if is_ipv6 { "ip6" } else { "ip" }
}

/// `verb` is what `nft` does with the new rule: `insert` or `add`.
fn commands(node: &Node, culprit: &Culprit, opening: &Opening, verb: &str) -> Vec<String> {
    let mut peers: Vec<_> = opening.peers.iter().copied().map(Some).collect();
    if peers.is_empty() {
        peers.push(None);
    }
    let is_of_iptables = matches!(culprit.family, "ip" | "ip6")
        && ["filter", "nat", "mangle", "raw"].contains(&culprit.table.as_str())
        && (culprit.chain.bytes().any(|byte| byte.is_ascii_uppercase())
            || culprit.chain.starts_with("ufw"));
    let for_peer = |peer| {
        if culprit.table == "firewalld" && culprit.is_incoming && !culprit.redirects {
            let command = firewalld(opening, peer);
            vec![command.clone(), command + " --permanent"]
        } else if is_of_iptables {
            let program = format!("{}tables", culprit.family);
            let command = iptables(&program, culprit, opening, peer);
            vec![node.network.command(&command)]
        } else {
            vec![node.network.command(&nft(verb, culprit, opening, peer))]
        }
    };
    peers.into_iter().flat_map(for_peer).collect()
}

/// The letters that stand for the other end and for this node: `s`ource and `d`estination.
fn ends(culprit: &Culprit) -> (char, char) {
    match culprit.is_incoming {
        true => ('s', 'd'),
        false => ('d', 's'),
    }
}

fn nft(verb: &str, culprit: &Culprit, opening: &Opening, peer: Option<IpAddr>) -> String {
    let (there, here) = ends(culprit);
    let (table, chain) = (shell_word(&culprit.table), shell_word(&culprit.chain));
    let mut words = vec![format!(
        "nft {verb} rule {} {table} {chain}",
        culprit.family
    )];
    words.extend(culprit.handle.map(|handle| format!("position {handle}")));
    for (end, ip) in [(there, peer), (here, opening.local)] {
        words.extend(ip.map(|ip| format!("{} {end}addr {ip}", family_of(&[ip]))));
    }
    words.push(match opening.port {
        Some(port) => format!("tcp {here}port {port}"),
        None => format!("meta l4proto {}", opening.protocol),
    });
    words.join(" ") + " accept"
}

fn iptables(program: &str, culprit: &Culprit, opening: &Opening, peer: Option<IpAddr>) -> String {
    let (there, here) = ends(culprit);
    let (table, chain) = (&culprit.table, shell_word(&culprit.chain));
    let mut words = vec![format!("{program} -t {table} -I {chain}")];
    for (end, ip) in [(there, peer), (here, opening.local)] {
        words.extend(ip.map(|ip| format!("-{end} {ip}")));
    }
    words.push(match opening.port {
        Some(port) => format!("-p tcp --{here}port {port}"),
        None => format!("-p {}", opening.protocol),
    });
    words.join(" ") + " -j ACCEPT"
}

fn firewalld(opening: &Opening, peer: Option<IpAddr>) -> String {
    let mut words = vec!["rule".to_owned()];
    if let Some(ip) = peer.or(opening.local) {
        words.push(format!("family=ipv{}", if ip.is_ipv4() { 4 } else { 6 }));
    }
    words.extend(peer.map(|ip| format!("source address={ip}")));
    words.extend(opening.local.map(|ip| format!("destination address={ip}")));
    words.push(match opening.port {
        Some(port) => format!("port port={port} protocol=tcp"),
        None => format!("protocol value={}", opening.protocol),
    });
    format!(
        "firewall-cmd --zone=\"$(firewall-cmd --get-zone-of-interface={} || firewall-cmd --get-default-zone)\" --add-rich-rule='{} accept'",
        shell_word(opening.link),
        words.join(" ")
    )
}
