//! The settings that keep the kernel from answering ARP for an address.

use super::firewall::ipv4_setting;
use super::interfaces::Link;

/// The values of `arp_ignore` that answer only within the address's own subnet, and never.
const SAME_SUBNET: u8 = 2;
const NEVER: u8 = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ArpSetting {
    /// This interface has the flag NOARP, which stops IPv6's neighbour discovery too.
    Off(String),
    /// The parts of `net.ipv4.conf`, `all` or an interface, whose `arp_ignore` forbids the answer.
    Ignored(Vec<(String, u8)>),
}

impl ArpSetting {
    /// Examines the calling thread's namespace. `is_alone` says that the address has no subnet.
    pub(crate) fn find(link: &Link, is_ipv4: bool, is_alone: bool) -> Option<Self> {
        if !link.has_arp {
            // An ipvlan in layer 3 mode has no ARP by design, and a link without a MAC never has.
            let needs_arp = link.mac.is_some() && link.kind.as_deref() != Some("ipvlan");
            return needs_arp.then(|| Self::Off(link.name.clone()));
        }
        let forbids = |value| is_ipv4 && (value == NEVER || value == SAME_SUBNET && is_alone);
        let mut settings: Vec<_> = ["all", &link.name]
            .into_iter()
            .filter_map(|part| Some((part.to_owned(), ipv4_setting(part, "arp_ignore")?)))
            .collect();
        // The kernel goes by the greater of the two.
        let effective = settings.iter().map(|(_, value)| *value).max()?;
        settings.retain(|(_, value)| forbids(*value));
        forbids(effective).then_some(Self::Ignored(settings))
    }
}
