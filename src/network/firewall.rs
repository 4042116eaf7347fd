//! Where this node could be dropping packets. No rule is read, only the names of the chains.

use std::fs;

use super::field;
use super::interfaces::Interfaces;
use super::netlink::{self, TableEntry};

const NFTA_CHAIN_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;

#[derive(Debug, Clone, Default)]
pub(crate) struct Firewall {
    /// nftables' chains that filter IP packets. Legacy iptables does not show here.
    pub(crate) chains: Vec<Chain>,
    /// Whether legacy iptables has its filter table loaded, for IPv4 and for IPv6.
    pub(crate) has_legacy_v4: bool,
    pub(crate) has_legacy_v6: bool,
    /// The interfaces that drop IPv4 packets whose source is routed through another.
    pub(crate) strict_reverse_path: Vec<u32>,
    /// The interfaces that answer ARP for the addresses of every other, with no filter in the way.
    pub(crate) answer_for_others: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Chain {
    /// `ip`, `ip6` or `inet`.
    pub(crate) family: &'static str,
    pub(crate) table: String,
    pub(crate) name: String,
    pub(crate) hook: Hook,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hook {
    Prerouting,
    Input,
    Output,
    Postrouting,
}

impl Firewall {
    /// Reads the calling thread's namespace. What may not be seen is left out.
    pub(crate) fn read(interfaces: &Interfaces) -> Self {
        let links_with = |setting: &str, value: u8| -> Vec<u32> {
            let read = |name: &str| ipv4_setting(name, setting);
            let links = interfaces.links.iter();
            let links = links.filter(|link| read("all").max(read(&link.name)) == Some(value));
            links.map(|link| link.index).collect()
        };
        Self {
            chains: netlink::CHAINS.read(Chain::parse).unwrap_or_default(),
            has_legacy_v4: has_legacy_filter("ip"),
            has_legacy_v6: has_legacy_filter("ip6"),
            strict_reverse_path: links_with("rp_filter", 1),
            answer_for_others: if may_filter_arp() {
                Vec::new()
            } else {
                links_with("arp_ignore", 0)
            },
        }
    }
}

/// A number under `net.ipv4.conf`, for `all` or an interface.
pub(super) fn ipv4_setting(part: &str, setting: &str) -> Option<u8> {
    let text = fs::read_to_string(format!("/proc/sys/net/ipv4/conf/{part}/{setting}"));
    text.ok()?.trim().parse().ok()
}

fn may_filter_arp() -> bool {
    let families = netlink::CHAINS.read(|chain| chain.byte(0).map(i32::from));
    families.unwrap_or_default().contains(&libc::NFPROTO_ARP) || has_legacy_filter("arp")
}

fn has_legacy_filter(family: &str) -> bool {
    let names = fs::read_to_string(format!("/proc/thread-self/net/{family}_tables_names"));
    names.is_ok_and(|names| names.lines().any(|name| name == "filter"))
}

impl Chain {
    fn parse(entry: &TableEntry) -> Option<Self> {
        if entry.text(NFTA_CHAIN_TYPE)? != "filter" {
            return None;
        }
        let family = family_name(entry.byte(0)?)?;
        let hook = entry.nested(NFTA_CHAIN_HOOK)?;
        let hook = match i32::from_be_bytes(field(hook.attribute(NFTA_HOOK_HOOKNUM)?, 0)?) {
            libc::NF_INET_PRE_ROUTING => Hook::Prerouting,
            libc::NF_INET_LOCAL_IN => Hook::Input,
            libc::NF_INET_LOCAL_OUT => Hook::Output,
            libc::NF_INET_POST_ROUTING => Hook::Postrouting,
            _ => return None,
        };
        Some(Self {
            family,
            table: entry.text(NFTA_CHAIN_TABLE)?,
            name: entry.text(NFTA_CHAIN_NAME)?,
            hook,
        })
    }
}

/// What `nft` calls a family of tables, if its chains see IP packets on this node's hooks.
pub(super) fn family_name(family: u8) -> Option<&'static str> {
    match i32::from(family) {
        libc::NFPROTO_IPV4 => Some("ip"),
        libc::NFPROTO_IPV6 => Some("ip6"),
        libc::NFPROTO_INET => Some("inet"),
        _ => None,
    }
}
