//! The statements of a `vrrp_instance` block.

use std::net::IpAddr;
use std::time::Duration;

use super::instance::{
    Address, AuthType, DEFAULT_PRIORITY, InitialState, Instance, Password, VirtualLink,
};
use super::line::Setting;
use super::problem::{MisreadLine, ProblemKind, Problems};
use super::statement::Statement;
use super::words::{leading_integer, milliseconds, plain_words};
use crate::keepalived::version::Version;

/// An instance, and the statements whose effect depends on lines that may follow.
pub(crate) struct InstanceDraft {
    pub(crate) instance: Instance,
    pub(crate) strict: Option<Setting<bool>>,
    pub(crate) accept: Option<Setting<bool>>,
    pub(crate) version: Option<Setting<u8>>,
    pub(crate) missed_adverts: Option<u32>,
    pub(crate) multicast_group: Option<Setting<IpAddr>>,
    pub(crate) auth_type: Option<Setting<AuthType>>,
    pub(crate) password: Option<Setting<Password>>,
    /// Whether an address has fixed [`Instance::is_ipv6`] yet.
    has_family: bool,
}

impl InstanceDraft {
    pub(crate) fn new(instance: Instance) -> Self {
        Self {
            instance,
            strict: None,
            accept: None,
            version: None,
            missed_adverts: None,
            multicast_group: None,
            auth_type: None,
            password: None,
            has_family: false,
        }
    }

    pub(crate) fn apply(
        &mut self,
        statement: &Statement,
        version: Version,
        problems: &mut Problems,
    ) {
        let (word, line) = (statement.operand(0), statement.line.clone());
        let instance = &mut self.instance;
        match statement.keyword {
            "interface" => instance.interface = Some(statement.setting(word.to_owned())),
            "virtual_router_id" => {
                instance.written_router_id = Some(statement.setting(word.to_owned()));
                if let Some(id) = number_from_1_to_255(word, version) {
                    instance.router_id = Some(statement.setting(id));
                }
            }
            "state" if word == "MASTER" => {
                instance.initial_state = statement.setting(InitialState::Master).into();
            }
            "state" => instance.initial_state = statement.setting(InitialState::Backup).into(),
            "priority" => {
                let priority = number_from_1_to_255(word, version);
                instance.priority = statement
                    .setting(priority.unwrap_or(DEFAULT_PRIORITY))
                    .into();
                if priority.is_none() {
                    let used = Some(DEFAULT_PRIORITY.into());
                    problems.report(statement.bad_value(0, "a whole number from 1 to 255", used));
                }
            }
            "advert_int" => match milliseconds(word) {
                Some(millis @ 10..=255_000) => {
                    instance.advert_int = statement.setting(Duration::from_millis(millis)).into();
                }
                _ => problems.report(statement.bad_value(0, "seconds from 0.01 to 255", None)),
            },
            "nopreempt" => instance.nopreempt = Some(line),
            "preempt" => instance.nopreempt = None,
            "preempt_delay" => {
                let millis = milliseconds(word).filter(|&millis| millis <= 1_000_000);
                let delay = Duration::from_millis(millis.unwrap_or(0));
                instance.preempt_delay = statement.setting(delay).into();
            }
            "use_vmac" | "use_ipvlan" => {
                instance.virtual_link = Some(statement.setting(virtual_link(statement)));
            }
            "no_virtual_ipaddress" => instance.needs_no_address = version >= Version(2, 2, 8),
            keyword if keyword.starts_with("notify") => instance.has_side_effects = true,
            "dont_track_primary" => instance.dont_track_primary = Some(line),
            "native_ipv6" if !self.has_family => (instance.is_ipv6, self.has_family) = (true, true),
            "unicast_src_ip" | "mcast_src_ip" => {
                if let Some(ip) = self.address_of_our_family(unmasked(word), statement, problems) {
                    self.instance.source = Some(statement.setting(ip));
                }
            }
            "mcast_dst_ip" => {
                let group = self.address_of_our_family(unmasked(word), statement, problems);
                self.multicast_group = group.map(|ip| statement.setting(ip));
            }
            "version" => self.version = Some(statement.setting(if word == "3" { 3 } else { 2 })),
            "strict_mode" => self.strict = Some(statement.setting(statement.enables())),
            "accept" => self.accept = Some(statement.setting(true)),
            "no_accept" => self.accept = Some(statement.setting(false)),
            "v3_checksum_as_v2" => {
                instance.has_v2_checksum = statement.setting(statement.enables()).into()
            }
            "unicast_fault_no_peer" => instance.faults_without_peer = Some(line),
            "down_timer_adverts" => self.missed_adverts = word.parse().ok(),
            _ => {}
        }
    }

    /// Takes `ADDRESS[/PREFIX] [dev NAME] ...`.
    pub(crate) fn add_address(
        &mut self,
        entry: &Statement,
        excluded: bool,
        problems: &mut Problems,
    ) {
        let (word, prefix) = entry.keyword.split_once('/').unwrap_or((entry.keyword, ""));
        let ip = if excluded {
            address(word, entry, problems)
        } else {
            self.address_of_our_family(word, entry, problems)
        };
        let Some(ip) = ip else {
            if !excluded {
                self.instance
                    .invalid_address
                    .get_or_insert(entry.line.clone());
            }
            return;
        };
        let longest = if ip.is_ipv6() { 128 } else { 32 };
        let has_option = |option| entry.operands.iter().any(|word| word == option);
        let mut options = entry.operands.iter().skip_while(|word| *word != "dev");
        self.instance.addresses.push(Address {
            ip,
            prefix: prefix.parse().unwrap_or(longest).min(longest),
            device: options.nth(1).cloned(),
            excluded,
            no_track: has_option("no_track"),
            no_prefix_route: has_option("noprefixroute"),
            line: entry.line.clone(),
        });
    }

    pub(crate) fn add_peer(&mut self, entry: &Statement, problems: &mut Problems) {
        if let Some(ip) = self.address_of_our_family(unmasked(entry.keyword), entry, problems) {
            self.instance.unicast_peers.push(entry.setting(ip));
        }
    }

    /// Takes a line of `authentication`.
    pub(crate) fn authenticate(&mut self, statement: &Statement, problems: &mut Problems) {
        match (statement.keyword, statement.operand(0)) {
            ("auth_type", "PASS") => self.auth_type = Some(statement.setting(AuthType::Pass)),
            ("auth_type", "AH") => self.auth_type = Some(statement.setting(AuthType::Ah)),
            ("auth_type", _) => {
                problems.report_unless_derailed(statement.bad_value(0, "PASS or AH", None))
            }
            ("auth_pass", _) => {
                let words = plain_words(statement.raw).words;
                self.password = words
                    .get(1)
                    .map(|word| statement.setting(Password::new(word)));
            }
            _ => {}
        }
    }

    /// The first address fixes the instance's family, and keepalived drops those of the other.
    fn address_of_our_family(
        &mut self,
        word: &str,
        statement: &Statement,
        problems: &mut Problems,
    ) -> Option<IpAddr> {
        let ip = address(word, statement, problems)?;
        if !self.has_family {
            (self.instance.is_ipv6, self.has_family) = (ip.is_ipv6(), true);
        }
        if ip.is_ipv6() == self.instance.is_ipv6 {
            return Some(ip);
        }
        let expected = if self.instance.is_ipv6 {
            "an IPv6 address, like the instance's first"
        } else {
            "an IPv4 address, like the instance's first"
        };
        problems.report(dropped_address(word, expected, statement));
        None
    }
}

/// keepalived passes over a mask or a range after the address of a peer, a source or a group.
fn unmasked(word: &str) -> &str {
    word.split(['/', '-']).next().unwrap_or(word)
}

fn address(word: &str, statement: &Statement, problems: &mut Problems) -> Option<IpAddr> {
    let ip = word.parse().ok();
    if ip.is_none() && word != "{" {
        problems.report_unless_derailed(dropped_address(word, "an IP address", statement));
    }
    ip
}

fn dropped_address(word: &str, expected: &'static str, statement: &Statement) -> MisreadLine {
    let kind = ProblemKind::BadAddress {
        word: word.to_owned(),
        expected,
    };
    MisreadLine::new(statement.line, kind)
}

/// Before 2.0.6, keepalived overlooks what follows the digits.
fn number_from_1_to_255(word: &str, version: Version) -> Option<u8> {
    let (number, exact) = leading_integer(word);
    if !exact && version >= Version(2, 0, 6) {
        return None;
    }
    u8::try_from(number).ok().filter(|&number| number > 0)
}

/// The name is the first operand that is no address, MAC address or option.
fn virtual_link(statement: &Statement) -> VirtualLink {
    let is_name = |word: &&String| {
        let is_option =
            ["bridge", "private", "vepa", "netlink_notify_msg", "name"].contains(&word.as_str());
        !is_option && !word.contains([':', '/']) && word.parse::<IpAddr>().is_err()
    };
    let operands = statement.operands.iter();
    VirtualLink {
        name: operands
            .take_while(|word| *word != "group")
            .find(is_name)
            .cloned(),
    }
}
