//! Puts a blockage into words, with its fix.

use std::net::IpAddr;

use super::{Blockage, Blocked};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Fix, Severity, Subject};
use crate::explain::firewall::{self, Opening};
use crate::explain::fixes;
use crate::explain::model::network::keeps_copies;
use crate::explain::path::observe::VipPath;
use crate::explain::path::observe::flows::Client;
use crate::explain::vrrp::rules::heard;
use crate::format::text::shell_word;
use crate::network::Mac;
use crate::network::arp::ArpSetting;
use crate::network::headers::TCP;
use crate::network::route::{NextHop, ReplyRoute};

/// The most hosts that a fix has a command for.
const MAX_NAMED: usize = 4;
/// The seconds between two announcements of the VIP.
const REFRESH: u8 = 10;

impl Blocked {
    pub(crate) fn finding(
        &self,
        kind: &'static FindingKind,
        subject: Subject,
        facts: &Facts,
        path: &VipPath,
    ) -> Finding {
        let words = Words {
            facts,
            path,
            blocked: self,
        };
        let severity = self.severity.max(facts.node_severity());
        let served: Vec<_> = path.served().map(|client| client.ip).collect();
        let served = (!served.is_empty() && path.is_held).then(|| list(&served));
        let finding = Finding::new(kind, subject, severity, words.headline())
            .evidence_from(words.evidence())
            .evidence_from(served.map(|list| format!("these clients get through: {list}")))
            .fix(words.fix());
        match self.severity {
            Severity::Note => finding.evidence("if this block is intended, nothing is wrong"),
            Severity::Warning if !self.are_clients => finding.inferred(),
            _ => finding,
        }
    }
}

struct Words<'a> {
    facts: &'a Facts,
    path: &'a VipPath,
    blocked: &'a Blocked,
}

impl Words<'_> {
    fn headline(&self) -> String {
        let (port, arp) = (self.path.server.port(), self.arp());
        match &self.blocked.blockage {
            Blockage::ArpUnanswered => match &self.path.arp_setting {
                Some(ArpSetting::Off(link)) => format!("ARP is switched off on {link}"),
                Some(_) => "arp_ignore keeps this node from answering for the VIP".into(),
                None => format!("this node does not answer {arp} for the VIP"),
            },
            Blockage::NotDelivered if self.path.reaches_anyone() => {
                format!("a host has a stale {arp} entry for the VIP")
            }
            Blockage::NotDelivered => "packets for the VIP do not reach this node".into(),
            Blockage::SentToBackup => format!("a stale {arp} entry sends clients to this backup"),
            Blockage::Rejected => "this node's routing rejects clients' packets".into(),
            Blockage::NoRoute => "replies from the VIP have no route".into(),
            Blockage::Discarded => "a route or rule discards replies from the VIP".into(),
            Blockage::DeadEnd { link, router } => match router {
                Some(_) => "replies from the VIP go to a router that is absent".into(),
                None => format!("replies from the VIP end on {link}"),
            },
            Blockage::Filtered => format!("this node's firewall stops port {port}"),
            Blockage::PortLost => format!("the network stops port {port} of this node"),
            Blockage::AnswerLost => "replies from the VIP are lost on the way back".into(),
            Blockage::LargeLost => "large packets are lost".into(),
            Blockage::GatewaySilent => "this node's gateway does not answer".into(),
        }
    }

    fn evidence(&self) -> Vec<String> {
        let VipPath { server, link, .. } = self.path;
        let (full_size, port, sender) = (self.path.full_size(), server.port(), self.sender());
        let (who, vip, link, arp) = (list(&self.blocked.who), server.ip(), &link.name, self.arp());
        let are_clients = self.blocked.are_clients;
        let seen = match &self.blocked.blockage {
            Blockage::ArpUnanswered => return self.arp_evidence(),
            Blockage::NotDelivered => format!(
                "probes to {who} are answered from this node's own address, and not from {vip}"
            ),
            Blockage::SentToBackup => {
                format!("their packets arrive here from {sender}, and another node holds {vip}")
            }
            Blockage::Rejected => format!(
                "the kernel does not accept their packets for {vip} on the interface at which they arrive"
            ),
            Blockage::NoRoute => format!("the kernel has no route from {vip} to {who}"),
            Blockage::Discarded => format!(
                "the kernel's route from {vip} to {who} is `blackhole`, `prohibit` or `unreachable`"
            ),
            Blockage::DeadEnd { link, router } => {
                let next = router.map_or("they do".into(), |ip| format!("the router {ip} does"));
                format!("replies to {who} leave by {link}, and {next} not answer {arp} there")
            }
            Blockage::Filtered if are_clients => "their packets arrive, the routes are in order, \
                but no answer from the server leaves this node"
                .into(),
            Blockage::Filtered => format!(
                "probes between {who} and port {port} of this node do not pass its firewall"
            ),
            Blockage::PortLost => {
                format!("probes to {who} are answered from another port, and not from {port}")
            }
            Blockage::AnswerLost => {
                let way =
                    |hop: &NextHop| format!(" by {} for {}", hop.link, named(hop.ip, hop.mac));
                let way = self.hop().map(way).unwrap_or_default();
                let seen =
                    format!("requests come from {sender}; replies leave{way}, and do not arrive");
                match self.clients().next() {
                    Some(client) if self.path.misdirects(&self.facts.path.interfaces, client) => {
                        seen + ". This node sends them to the wrong hardware address"
                    }
                    _ => seen,
                }
            }
            Blockage::LargeLost if are_clients => {
                "they connect, and stall at the first large packet".into()
            }
            Blockage::LargeLost => {
                format!("small pings to {who} are answered, and pings of {full_size} bytes are not")
            }
            Blockage::GatewaySilent => format!(
                "{who} does not answer {arp} on {link}, so clients behind it would get no reply"
            ),
        };
        let failing =
            are_clients.then(|| format!("connections to {server} keep failing for {who}"));
        let traced = self.trace_evidence();
        let traced = traced.filter(|_| self.blocked.blockage == Blockage::Filtered);
        failing.into_iter().chain([seen]).chain(traced).collect()
    }

    fn arp_evidence(&self) -> Vec<String> {
        let (who, vip) = (list(&self.blocked.who), self.path.vip());
        let asked = format!("requests for {vip} arrive from {who}, and no answer leaves");
        let setting = self.path.arp_setting.as_ref().map(|setting| match setting {
            ArpSetting::Off(link) => {
                format!("{link} has the flag NOARP, so no other host can find {vip} there")
            }
            ArpSetting::Ignored(settings) => {
                let value = |(part, value): &(String, u8)| format!("{value} for `{part}`");
                let values = Vec::from_iter(settings.iter().map(value)).join(" and ");
                format!("arp_ignore is {values}, so no other host can find {vip}")
            }
        });
        let asked = (!self.blocked.who.is_empty()).then_some(asked);
        asked.into_iter().chain(setting).collect()
    }

    fn trace_evidence(&self) -> Option<String> {
        Some(match self.path.trace.as_ref()? {
            Ok(Some(culprit)) => firewall::describe(culprit),
            Ok(None) => "the kernel's trace shows no rule of nftables that stops them".to_owned(),
            Err(error) => format!(
                "the rule cannot be named, since the trace needs root and nftables on Linux 5.12 or later: {error}"
            ),
        })
    }

    fn fix(&self) -> Fix {
        let (ip, vip, port) = (self.ip(), self.path.vip(), self.path.server.port());
        let link = shell_word(&self.path.link.name);
        let first = self.blocked.who.first().copied().unwrap_or(vip);
        match &self.blocked.blockage {
            _ if first != vip && self.facts.path.interfaces.is_local(first) => format!("this node has the address {first} too: give it to only one of the two hosts").into(),
            Blockage::ArpUnanswered => self.answer_arp(),
            Blockage::NotDelivered if !self.path.reaches_anyone() => Fix::new()
                .say(format!(
                    "if a cloud or hypervisor filters addresses, allow {vip} on every node's port: an allowed \
                     address pair on OpenStack, forged transmits on VMware, no IP filter on Proxmox. AWS, Azure \
                     and GCP move an address only through their API, so use their load balancer"
                ))
                .or(format!("if those hosts have another hardware address for {vip}, delete that entry there")),
            Blockage::NotDelivered if self.blocked.severity != Severity::Error => self.announce()
                .or(format!("if that host's own firewall drops packets from {vip} and it is no client, nothing is wrong")),
            Blockage::NotDelivered | Blockage::SentToBackup => self.announce(),
            Blockage::Rejected => format!(
                "route replies to them by the interface at which they arrive, or set `rp_filter` to 2 there: \
                 see `{ip} route get {vip} from {first} iif {link}`"
            ).into(),
            Blockage::Discarded => format!("remove the rule or route that discards them: see `{ip} rule` and `{ip} route show table all`").into(),
            Blockage::NoRoute | Blockage::DeadEnd { .. } => self.route_back(),
            Blockage::Filtered => self.open_port(),
            Blockage::PortLost => format!("allow TCP port {port} of this node in the switch or the security group").into(),
            Blockage::AnswerLost => Fix::new()
                .say(format!("if replies leave for the wrong host, correct this node's `{ip} route` or `{ip} neighbour`"))
                .or(format!("if that is the right host, have the switch or router let packets from {vip} pass")),
            Blockage::LargeLost => format!(
                "give this node's switch port, and each link on the way to those hosts, an MTU of {} or more. \
                 If that cannot be done, lower the MTU of {link} to theirs. `ping -M do -s SIZE {first}` shows what passes",
                self.path.link.mtu
            ).into(),
            Blockage::GatewaySilent => format!("correct the default route in this node's network settings: compare `{ip} route` with the other nodes").into(),
        }
    }

    fn answer_arp(&self) -> Fix {
        let [ip, sysctl] = ["ip", "sysctl"].map(|program| self.facts.network.command(program));
        match &self.path.arp_setting {
            Some(ArpSetting::Off(link)) => Fix::new()
                .say("switch it on now, and in the interface's saved settings")
                .run(format!("{ip} link set {} arp on", shell_word(link))),
            Some(ArpSetting::Ignored(settings)) => {
                // With slashes, a dot in an interface's name stays a dot.
                let lower = |fix: Fix, (part, _): &(String, u8)| {
                    fix.run(format!("{sysctl} -w {}", shell_word(&format!("net/ipv4/conf/{part}/arp_ignore=1"))))
                };
                settings.iter().fold(Fix::new().say("lower it now, and in /etc/sysctl.d, on every node"), lower)
            }
            None => "remove what drops those requests or their answers: a rule in `nft list ruleset` or in arptables, or the \
                     setting `arp_filter` or `rp_filter` where those hosts are routed by another interface".into(),
        }
    }

    /// keepalived announces a VIP only when it moves, and a host that missed that keeps its entry.
    fn announce(&self) -> Fix {
        let Some(instance) = self.path.instance_in(self.facts) else {
            return Fix::new();
        };
        let host = match self.blocked.are_clients {
            true => self.sender(),
            false => list(&self.blocked.who),
        };
        Fix::new()
            .say(format!("on every node, have the master announce the VIP every {REFRESH} s, which corrects such entries now and later"))
            .then(fixes::add_to_instance(instance, &format!("garp_master_refresh {REFRESH}")))
            .then(fixes::reload(self.facts))
            .or(format!("if that is set already, the entry is static or announcements are ignored: delete it on {host}"))
    }

    /// Replies should go back to the neighbour that the requests came from.
    fn route_back(&self) -> Fix {
        let (ip, vip, link) = (self.ip(), self.path.vip(), shell_word(&self.path.link.name));
        let first = self.blocked.who.first().copied().unwrap_or(vip);
        let lasting = match &self.blocked.blockage {
            Blockage::DeadEnd { link: other, .. } if *other != self.path.link.name => {
                format!("give {other} addresses and routes that do not overlap the clients' subnet")
            }
            _ => "correct the addresses and routes in this node's network settings".to_owned(),
        };
        let table = self.hop().and_then(|hop| hop.table);
        let table = table.map_or(String::new(), |table| format!(" table {table}"));
        let hop = self.hop().filter(|hop| hop.link == self.path.link.name);
        let command = |client: &Client| {
            let sender = self.facts.path.neighbour_at(client.mac, vip)?;
            let route = match self.blocked.blockage {
                _ if hop.is_some_and(|hop| hop.ip == sender) => return None,
                _ if sender == client.ip => client.ip.to_string(),
                Blockage::NoRoute => format!("default via {sender}"),
                _ => format!("{} via {sender}", client.ip),
            };
            Some(format!("{ip} route replace {route} dev {link}{table}"))
        };
        let mut commands: Vec<_> = self.clients().take(MAX_NAMED).filter_map(command).collect();
        commands.dedup();
        if commands.is_empty() {
            return format!("{lasting}: see `{ip} route get {first}` and `{ip} rule`").into();
        }
        let words =
            format!("{lasting}. Until then, send replies back the way that the requests come:");
        commands.into_iter().fold(Fix::new().say(words), Fix::run)
    }

    fn open_port(&self) -> Fix {
        let (vip, port) = (self.path.vip(), self.path.server.port());
        let culprit = match &self.path.trace {
            Some(Ok(Some(culprit))) => culprit,
            None => return format!("allow TCP port {port} to {vip} in this node's firewall. `apicheck explain --run` names the rule, and prints the command").into(),
            Some(_) => return format!(
                "allow TCP port {port} to {vip} in this node's firewall. Look for a count that grows in `iptables -L -nv` and \
                 `tc -s filter show dev {} ingress`, and for a full queue in `ss -ltn`",
                shell_word(&self.path.link.name)
            ).into(),
        };
        // With `use_vmac`, packets for the VIP arrive on an interface of its own.
        let interfaces = &self.facts.path.interfaces;
        let arrival = self.clients().find_map(|it| interfaces.link(it.link));
        let carrier = || interfaces.links_with(vip).find(|link| !keeps_copies(link));
        let who = &self.blocked.who[..self.blocked.who.len().min(MAX_NAMED)];
        let opening = Opening {
            protocol: TCP,
            port: Some(port),
            local: Some(vip).filter(|_| self.path.is_held),
            peers: who,
            link: &arrival.or_else(carrier).unwrap_or(&self.path.link).name,
        };
        let mut fix = firewall::allow(self.facts, culprit, &opening);
        if culprit.redirected_by.is_some() {
            return fix;
        }
        if !self.blocked.are_clients || who.len() < self.blocked.who.len() {
            fix = fix.say("do the same for every other host that needs the API");
        }
        if culprit.redirects {
            fix = fix.say("if nothing needs that rule any more, delete it instead");
        }
        // Where some get through, the firewall has a list, which is meant to keep others out.
        if self.path.served().next().is_some() {
            return fix;
        }
        let for_all = Opening {
            peers: &[],
            ..opening
        };
        fix.or("if every host may use the API, open the port to all of them")
            .then(firewall::allow(self.facts, culprit, &for_all))
    }

    fn clients(&self) -> impl Iterator<Item = &Client> {
        (self.path.clients.iter()).filter(|client| self.blocked.who.contains(&client.ip))
    }

    /// Where replies to the first client go.
    fn hop(&self) -> Option<&NextHop> {
        match self.clients().next()?.route.as_ref()? {
            ReplyRoute::Out(hop) => Some(hop),
            ReplyRoute::Missing | ReplyRoute::Discarded => None,
        }
    }

    /// The neighbour that hands over the first client's packets.
    fn sender(&self) -> String {
        let mac = self.clients().next().and_then(|client| client.mac);
        match (self.facts.path.neighbour_at(mac, self.path.vip()), mac) {
            (Some(ip), _) => named(ip, mac),
            (None, Some(mac)) => mac.to_string(),
            (None, None) => "a router".to_owned(),
        }
    }

    fn arp(&self) -> &'static str {
        let is_ipv4 = self.path.vip().is_ipv4();
        if is_ipv4 { "ARP" } else { "NDP" }
    }

    fn ip(&self) -> String {
        let option = if self.path.vip().is_ipv4() { "" } else { " -6" };
        self.facts.network.command("ip") + option
    }
}

fn named(ip: IpAddr, mac: Option<Mac>) -> String {
    mac.map_or(ip.to_string(), |mac| format!("{ip} ({mac})"))
}

fn list(addresses: &[IpAddr]) -> String {
    heard::list(addresses.iter().copied())
}
