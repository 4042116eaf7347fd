//! A `vrrp_instance`, as keepalived runs it once defaults and conflicts are resolved.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use super::hmac::Hmac;
use super::line::{Defaulted, Line, Setting};
pub(crate) use crate::network::Password;

/// The priority of an instance that owns its addresses.
pub(crate) const OWNER_PRIORITY: u8 = 255;
/// The priority of an instance that sets none.
pub(crate) const DEFAULT_PRIORITY: u8 = 100;
/// The largest weight that keepalived accepts without complaint.
pub const MAX_WEIGHT: i32 = 253;
/// Where IPv4 adverts go unless the config says otherwise.
pub(crate) const MULTICAST_GROUP_4: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 18);
/// Where IPv6 adverts go unless the config says otherwise.
pub(crate) const MULTICAST_GROUP_6: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 0x12);

/// A `vrrp_instance` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instance {
    pub(crate) name: String,
    /// The line that opens the block.
    pub(crate) line: Line,
    pub(crate) interface: Option<Setting<String>>,
    /// `virtual_router_id`, if it is a number from 1 to 255.
    pub(crate) router_id: Option<Setting<u8>>,
    /// The last line with `virtual_router_id`, valid or not.
    pub(crate) router_id_line: Option<Line>,
    /// `priority`. The default is 100, or 255 with `state MASTER`.
    pub priority: Defaulted<u8>,
    /// The version of VRRP, 2 or 3: from `version`, the address family or `vrrp_version`.
    pub(crate) version: Defaulted<u8>,
    /// Whether adverts travel over IPv6. The first address of any kind in the block decides.
    pub(crate) is_ipv6: bool,
    /// `advert_int`, rounded as the version of VRRP requires.
    pub(crate) advert_int: Defaulted<Duration>,
    /// How many adverts it must miss before it takes over.
    pub(crate) missed_adverts: u32,
    /// `authentication`, if keepalived honours it. VRRP 3 and strict mode have none.
    pub(crate) authentication: Option<Authentication>,
    /// `auth_hmac`, if keepalived honours it. It takes the place of `authentication`.
    pub(crate) hmac: Option<Hmac>,
    /// Whether VRRP 3 over IPv4 has VRRP 2's checksum, by `v3_checksum_as_v2` here or in `global_defs`.
    pub(crate) has_v2_checksum: Defaulted<bool>,
    /// The line with `unicast_fault_no_peer`.
    pub(crate) faults_without_peer: Option<Line>,
    /// Whether a value comes from an environment that was not seen. A default stands in for it.
    pub(crate) has_unknown_value: bool,
    /// `unicast_src_ip` or `mcast_src_ip`.
    pub(crate) source: Option<Setting<IpAddr>>,
    /// `unicast_peer`. With none, adverts go to [`Instance::multicast_group`].
    pub(crate) unicast_peers: Vec<Setting<IpAddr>>,
    /// `mcast_dst_ip`, or else `vrrp_mcast_group4` or `vrrp_mcast_group6`.
    pub(crate) multicast_group: Defaulted<IpAddr>,
    /// The interface that `use_vmac` or `use_ipvlan` makes to carry the VIPs, with its name unless
    /// keepalived chooses one, such as `vrrp.51`.
    pub(crate) virtual_link: Option<Option<String>>,
    /// `virtual_ipaddress` and `virtual_ipaddress_excluded`, in the order written.
    pub(crate) addresses: Vec<Address>,
    /// The first entry of `virtual_ipaddress` that keepalived drops.
    pub(crate) invalid_address: Option<Line>,
    /// `no_virtual_ipaddress`.
    pub(crate) needs_no_address: bool,
    /// Whether a change of state runs a script, or adds routes or rules.
    pub(crate) has_side_effects: bool,
    /// The line with `vrrp_strict` or `strict_mode`, if strict mode is on.
    pub(crate) strict: Option<Line>,
    /// The line that makes keepalived drop traffic to the VIP: `no_accept`, or strict mode.
    pub(crate) drops_traffic: Option<Line>,
    pub(crate) dont_track_primary: bool,
    /// The `nopreempt` line, if keepalived honours it.
    pub(crate) nopreempt: Option<Line>,
    /// `preempt_delay`, if keepalived honours it.
    pub(crate) preempt_delay: Duration,
    /// What it tracks, then what reaches it through its sync group.
    pub(crate) tracks: Vec<Track>,
}

impl Instance {
    pub(super) fn new(name: &str, line: &Line) -> Self {
        Self {
            name: name.to_owned(),
            line: line.clone(),
            interface: None,
            router_id: None,
            router_id_line: None,
            priority: Defaulted::unset(DEFAULT_PRIORITY),
            version: Defaulted::unset(2),
            is_ipv6: false,
            advert_int: Defaulted::unset(Duration::from_secs(1)),
            missed_adverts: 3,
            authentication: None,
            hmac: None,
            has_v2_checksum: Defaulted::unset(false),
            faults_without_peer: None,
            has_unknown_value: false,
            source: None,
            unicast_peers: Vec::new(),
            multicast_group: Defaulted::unset(MULTICAST_GROUP_4.into()),
            virtual_link: None,
            addresses: Vec::new(),
            invalid_address: None,
            needs_no_address: false,
            has_side_effects: false,
            strict: None,
            drops_traffic: None,
            dont_track_primary: false,
            nopreempt: None,
            preempt_delay: Duration::ZERO,
            tracks: Vec::new(),
        }
    }

    /// The router id, if the instance has a valid one.
    pub(crate) fn vrid(&self) -> Option<u8> {
        self.router_id.as_ref().map(|id| id.value)
    }

    pub(crate) fn interface_name(&self) -> Option<&str> {
        self.interface.as_ref().map(|name| name.value.as_str())
    }

    /// Whether adverts go to listed peers and not to a multicast group.
    pub(crate) fn is_unicast(&self) -> bool {
        !self.unicast_peers.is_empty()
    }

    /// Whether `unicast_peer` lists `ip`.
    pub(crate) fn sends_to(&self, ip: IpAddr) -> bool {
        self.unicast_peers.iter().any(|peer| peer.value == ip)
    }

    /// Whether the priority is 255, which no weight changes.
    pub(crate) fn is_owner(&self) -> bool {
        self.priority.value == OWNER_PRIORITY
    }

    /// The addresses that adverts carry.
    pub(crate) fn advertised(&self) -> impl Iterator<Item = &Address> + Clone {
        self.addresses.iter().filter(|address| !address.excluded)
    }

    /// Whether `ip` is one of the VIPs.
    pub(crate) fn has_address(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.ip == ip)
    }

    /// The tracks of every kind that keepalived does not discard.
    pub(crate) fn active_tracks(&self) -> impl Iterator<Item = &Track> + Clone {
        self.tracks.iter().filter(|track| track.ignored.is_none())
    }

    /// Its own entry for what `other` tracks, unless keepalived discards that.
    pub(crate) fn same_track(&self, other: &Track) -> Option<&Track> {
        self.active_tracks().find(|own| own.names_same(other))
    }

    /// Every entry of `track_script`, discarded or not.
    pub fn script_tracks(&self) -> impl Iterator<Item = &Track> + Clone {
        let tracks = self.tracks.iter();
        tracks.filter(|track| track.kind == Tracked::Script)
    }

    /// The entries of `track_script` that keepalived does not discard.
    pub(crate) fn active_scripts(&self) -> impl Iterator<Item = &Track> + Clone {
        self.script_tracks().filter(|track| track.ignored.is_none())
    }

    /// Whether keepalived lets the script of this name decide for the instance.
    pub(crate) fn is_guarded_by(&self, script: &str) -> bool {
        self.active_scripts().any(|track| &*track.name == script)
    }

    /// Whether it tracks something of this name, or has it as an interface.
    pub(crate) fn depends_on(&self, name: &str) -> bool {
        let mut addresses = self.addresses.iter();
        self.interface_name() == Some(name)
            || addresses.any(|address| address.device.as_deref() == Some(name))
            || self.active_tracks().any(|track| &*track.name == name)
    }

    /// Whether it names no check of a service at all.
    pub(crate) fn is_unguarded(&self) -> bool {
        self.script_tracks().next().is_none() && !self.has_other_checks()
    }

    /// Whether it tracks a process, a file or a BFD session.
    pub(crate) fn has_other_checks(&self) -> bool {
        let mut kinds = self.tracks.iter().map(|track| track.kind);
        kinds.any(|kind| matches!(kind, Tracked::Process | Tracked::File | Tracked::Bfd))
    }
}

/// A VIP.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) ip: IpAddr,
    /// The length of the mask; that of a single host if none is written.
    pub(crate) prefix: u8,
    /// `dev`, which puts the address on another interface than the instance's.
    pub(crate) device: Option<String>,
    /// Whether it is in `virtual_ipaddress_excluded`, and so left out of adverts.
    pub(crate) excluded: bool,
    /// `no_track`: its loss, or that of its `dev`, is no fault of the instance.
    pub(crate) no_track: bool,
    /// `noprefixroute`: the kernel adds no route for its subnet.
    pub(crate) no_prefix_route: bool,
    pub(crate) line: Line,
}

/// An `authentication` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Authentication {
    pub(crate) kind: Setting<AuthType>,
    pub(crate) password: Setting<Password>,
}

/// The operand of `auth_type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum AuthType {
    /// `PASS`: adverts carry the password in clear.
    Pass,
    /// `AH`: adverts are signed, and travel as IP protocol 51.
    Ah,
}

/// An entry of `track_script`, `track_process` or one of their like.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Track {
    pub(crate) kind: Tracked,
    /// The block or interface that the entry names.
    pub name: Arc<str>,
    pub(crate) line: Line,
    /// The entry's own weight or else the block's, with the line that decides it.
    pub weight: Setting<Weight>,
    /// Why keepalived discards the entry.
    pub ignored: Option<Ignored>,
}

impl Track {
    /// Whether both name the same script, process, file or interface.
    pub(crate) fn names_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }
}

/// What an instance can track.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tracked {
    Script,
    Interface,
    Process,
    File,
    Bfd,
}

impl Tracked {
    /// The keyword that opens the list.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Script => "track_script",
            Self::Interface => "track_interface",
            Self::Process => "track_process",
            Self::File => "track_file",
            Self::Bfd => "track_bfd",
        }
    }
}

/// What a check's result does to an instance's priority.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Weight {
    /// Negative applies while failing, positive while passing; 0 puts the instance into FAULT.
    pub amount: i32,
    pub(crate) reverse: bool,
}

/// Why a [`Track`] has no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ignored {
    /// No block of that name is defined above it.
    Undefined,
    /// Something other than `weight N` follows the name.
    BadOption,
    /// It has a weight, and the instance has priority 255.
    Owner,
    /// It has a weight, and the instance is in a sync group that allows none.
    SyncGroup,
    /// It has no weight, and keepalived 2.1 discards it in either of those cases all the same.
    EveryScript,
}
