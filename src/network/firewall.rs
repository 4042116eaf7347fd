//! Where this node could be dropping packets. No rule is read, only the names of the chains.

use std::fs;

use super::field;
use super::interfaces::Interfaces;
use super::netlink::{self, Entry};

const NFTA_CHAIN_TABLE: u16 = 1;
const NFTA_CHAIN_NAME: u16 = 3;
const NFTA_CHAIN_HOOK: u16 = 4;
const NFTA_CHAIN_TYPE: u16 = 7;
const NFTA_HOOK_HOOKNUM: u16 = 1;

#[derive(Debug, Clone, Default)]
pub(crate) struct Firewall {
    /// nftables' chains that filter IP packets. Legacy iptables does not show here.
    pub(crate) chains: Vec<Chain>,
    /// The interfaces that drop IPv4 packets whose source is routed through another.
    pub(crate) strict_reverse_path: Vec<u32>,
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
    /// Reads the calling thread's namespace. What we may not see is left out.
    pub(crate) fn read(interfaces: &Interfaces) -> Self {
        let mode = |name: &str| {
            let text = fs::read_to_string(format!("/proc/sys/net/ipv4/conf/{name}/rp_filter"));
            text.ok()?.trim().parse::<u8>().ok()
        };
        let links = interfaces.links.iter();
        let strict = links.filter(|link| mode("all").max(mode(&link.name)) == Some(1));
        Self {
            chains: netlink::CHAINS.read(Chain::parse).unwrap_or_default(),
            strict_reverse_path: strict.map(|link| link.index).collect(),
        }
    }
}

impl Chain {
    fn parse(entry: &Entry) -> Option<Self> {
        if entry.text(NFTA_CHAIN_TYPE)? != "filter" {
            return None;
        }
        let family = match i32::from(entry.byte(0)?) {
            libc::NFPROTO_IPV4 => "ip",
            libc::NFPROTO_IPV6 => "ip6",
            libc::NFPROTO_INET => "inet",
            _ => return None,
        };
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
