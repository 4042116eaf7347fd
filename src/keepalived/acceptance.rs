//! Whether keepalived accepts a config's instances: by its rules, and by what `keepalived -t` prints.
//!
//! Interfaces that the node lacks are left to whoever knows the node.

use super::config::{Config, Instance, Line};
use super::version::Version;

/// What `keepalived -t` prints about an interface that makes the daemon exit.
const NO_INTERFACE: [&str; 2] = ["Non-existent interface specified", "Unknown interface!"];
/// What else it prints when the daemon would exit. It also complains, with the same exit status, of
/// much that the daemon lives with, such as a password of over eight characters.
const OTHER_REFUSALS: [&str; 9] = [
    "the virtual router id must be set",
    "at least one is required",
    "both use VRID",
    "duplicate VRID conflict",
    "Unicast peers are not supported in strict mode",
    "must have unicast_src_ip or interface",
    "address required if interface omitted",
    "cannot use VMAC if no interface",
    "is missing a parameter",
];

/// An instance that keepalived will not serve.
#[derive(Debug)]
pub(crate) struct Rejection<'a> {
    pub(crate) instance: &'a Instance,
    pub(crate) reason: Reason<'a>,
    /// Whether keepalived exits. If not, it runs the instance to no purpose.
    pub(crate) is_fatal: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Reason<'a> {
    /// `virtual_router_id` is absent, or is no number from 1 to 255.
    NoRouterId,
    /// This earlier instance has the same id on the same interface.
    SharedRouterId(&'a Instance),
    NoInterface,
    Loopback,
    /// No VIP is listed, or none is valid.
    NoAddress,
    /// It has unicast peers, and this line turns strict mode on.
    StrictUnicast(&'a Line),
}

impl<'a> Rejection<'a> {
    /// The line that is at fault, or else the one that opens the instance.
    pub(crate) fn line(&self) -> &'a Line {
        let instance = self.instance;
        let line = match self.reason {
            Reason::NoRouterId | Reason::SharedRouterId(_) => instance.router_id_line.as_ref(),
            Reason::NoInterface => None,
            Reason::Loopback => instance.interface.as_ref().map(|name| &name.line),
            Reason::NoAddress => instance.invalid_address.as_ref(),
            Reason::StrictUnicast(line) => Some(line),
        };
        line.unwrap_or(&instance.line)
    }

    /// Whether a line that was not read could put it right.
    pub(crate) fn is_for_want_of_a_line(&self) -> bool {
        *self.line() == self.instance.line
    }
}

/// Every reason for which this version of keepalived turns an instance down.
pub(crate) fn rejections(config: &Config, version: Version) -> Vec<Rejection<'_>> {
    let mut found = Vec::new();
    for (index, instance) in config.instances.iter().enumerate() {
        let mut reject = |reason, is_fatal| {
            found.push(Rejection {
                instance,
                reason,
                is_fatal,
            })
        };
        let mut earlier = config.instances[..index].iter();
        if instance.router_id.is_none() {
            reject(Reason::NoRouterId, true);
        } else if let Some(first) = earlier.find(|first| collide(first, instance, version)) {
            reject(Reason::SharedRouterId(first), true);
        }
        match instance.interface_name() {
            None if !can_do_without_interface(instance, version) => {
                reject(Reason::NoInterface, true)
            }
            Some("lo") => reject(Reason::Loopback, true),
            _ => {}
        }
        if instance.advertised().next().is_none() && !instance.needs_no_address {
            let is_fatal = instance.version.value == 3 || instance.strict.is_some();
            let is_meant =
                instance.invalid_address.is_none() && has_other_purpose(config, instance);
            if is_fatal || !is_meant {
                reject(Reason::NoAddress, is_fatal);
            }
        }
        // The releases in between test for unicast before they have found out that it is in use.
        if let Some(line) = &instance.strict
            && instance.is_unicast()
            && !(Version(2, 2, 5)..Version(2, 4, 0)).contains(&version)
        {
            reject(Reason::StrictUnicast(line), true);
        }
    }
    found
}

fn collide(first: &Instance, second: &Instance, version: Version) -> bool {
    if first.vrid() != second.vrid()
        || first.is_ipv6 != second.is_ipv6
        || first.interface_name() != second.interface_name()
    {
        return false;
    }
    if version < Version(2, 1, 0) {
        return true;
    }
    match (first.is_unicast(), second.is_unicast()) {
        (false, false) => first.multicast_group.value == second.multicast_group.value,
        (true, true) => {
            let source = |instance: &Instance| instance.source.as_ref().map(|source| source.value);
            let mut peers = first.unicast_peers.iter();
            let share_a_peer = peers.any(|peer| second.sends_to(peer.value));
            source(first) == source(second) && (share_a_peer || version < Version(2, 2, 5))
        }
        _ => false,
    }
}

/// 2.2.5 to 2.2.7 were meant to allow it too, and do not.
fn can_do_without_interface(instance: &Instance, version: Version) -> bool {
    let is_allowed =
        (Version(2, 1, 0)..Version(2, 2, 5)).contains(&version) || version >= Version(2, 2, 8);
    is_allowed && instance.is_unicast() && instance.source.is_some()
}

/// In a cloud, an instance may only elect the node on which a notify script moves an address.
fn has_other_purpose(config: &Config, instance: &Instance) -> bool {
    instance.has_side_effects
        || !instance.addresses.is_empty()
        || config.sync_group_of(instance).is_some()
}

/// Why `keepalived -t` says that the daemon would exit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    Interface,
    Other,
}

/// Reads the output of `keepalived -t`. Its exit status says nothing: 2.1 always gives 0.
pub(crate) fn refusal_in(output: &str) -> Option<Refusal> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
    if says(&NO_INTERFACE) {
        return Some(Refusal::Interface);
    }
    says(&OTHER_REFUSALS).then_some(Refusal::Other)
}
