//! The statements of a `vrrp_instance` block.

use std::net::IpAddr;
use std::time::Duration;

use super::instance::{Address, AuthType, DEFAULT_PRIORITY, Instance, Password};
use super::line::{Defaulted, Setting};
use super::problem::{MisreadLine, ProblemKind, Problems};
use super::statement::Statement;
use super::words::{leading_integer, milliseconds, plain_words};
use crate::keepalived::version::Version;

/// An instance whose block is being read.
pub(super) struct InstanceDraft {
    pub(super) instance: Instance,
    pub(super) written: Written,
}

/// The statements whose effect depends on lines that may follow.
#[derive(Default)]
pub(super) struct Written {
    /// `state MASTER`.
    pub(super) says_master: bool,
    pub(super) strict: Option<Setting<bool>>,
    pub(super) accept: Option<Setting<bool>>,
    pub(super) version: Option<Defaulted<u8>>,
    pub(super) has_v2_checksum: Option<Defaulted<bool>>,
    pub(super) missed_adverts: Option<u32>,
    pub(super) multicast_group: Option<Defaulted<IpAddr>>,
    pub(super) auth_type: Option<Setting<AuthType>>,
    pub(super) password: Option<Setting<Password>>,
    /// The first address of any kind decides.
    pub(super) is_ipv6: Option<bool>,
}

impl InstanceDraft {
    pub(super) fn apply(&mut self, statement: &Statement, problems: &mut Problems) {
        let (word, line) = (statement.operand(0), statement.line.clone());
        let Self { instance, written } = self;
        match statement.keyword {
            "interface" => instance.interface = Some(statement.setting(word.to_owned())),
            "virtual_router_id" => {
                instance.router_id_line = Some(line);
                if let Some(id) = number_from_1_to_255(statement) {
                    instance.router_id = Some(statement.setting(id));
                }
            }
            "state" => written.says_master = word == "MASTER",
            "priority" => {
                let priority = number_from_1_to_255(statement);
                instance.priority = statement.set(priority.unwrap_or(DEFAULT_PRIORITY));
                if priority.is_none() {
                    let used = Some(DEFAULT_PRIORITY.into());
                    problems.report(statement.bad_value(0, "a whole number from 1 to 255", used));
                }
            }
            "advert_int" => match milliseconds(word) {
                Some(millis @ 10..=255_000) => {
                    instance.advert_int = statement.set(Duration::from_millis(millis));
                }
                _ => problems.report(statement.bad_value(0, "seconds from 0.01 to 255", None)),
            },
            "nopreempt" => instance.nopreempt = Some(line),
            "preempt" => instance.nopreempt = None,
            "preempt_delay" => {
                let millis = milliseconds(word).filter(|&millis| millis <= 1_000_000);
                instance.preempt_delay = Duration::from_millis(millis.unwrap_or(0));
            }
            "use_vmac" | "use_ipvlan" => instance.virtual_link = Some(virtual_link(statement)),
            "no_virtual_ipaddress" => {
                instance.needs_no_address = statement.version >= Version(2, 2, 8);
            }
            keyword if keyword.starts_with("notify") => instance.has_side_effects = true,
            "dont_track_primary" => instance.dont_track_primary = true,
            "native_ipv6" => written.is_ipv6 = written.is_ipv6.or(Some(true)),
            "unicast_src_ip" | "mcast_src_ip" => {
                if let Some(ip) = written.of_its_family(unmasked(word), statement, problems) {
                    instance.source = Some(statement.setting(ip));
                }
            }
            "mcast_dst_ip" => {
                let group = written.of_its_family(unmasked(word), statement, problems);
                written.multicast_group = group.map(|ip| statement.set(ip));
            }
            "version" => written.version = Some(statement.vrrp_version()),
            "strict_mode" => written.strict = Some(statement.setting(statement.enables())),
            "accept" => written.accept = Some(statement.setting(true)),
            "no_accept" => written.accept = Some(statement.setting(false)),
            "v3_checksum_as_v2" => {
                written.has_v2_checksum = Some(statement.set(statement.enables()))
            }
            "unicast_fault_no_peer" => instance.faults_without_peer = Some(line),
            "down_timer_adverts" => written.missed_adverts = word.parse().ok(),
            _ => {}
        }
    }

    /// Takes `ADDRESS[/PREFIX] [dev NAME] ...`.
    pub(super) fn add_address(
        &mut self,
        entry: &Statement,
        excluded: bool,
        problems: &mut Problems,
    ) {
        let Self { instance, written } = self;
        let (word, prefix) = entry.keyword.split_once('/').unwrap_or((entry.keyword, ""));
        let ip = if excluded {
            address(word, entry, problems)
        } else {
            written.of_its_family(word, entry, problems)
        };
        let Some(ip) = ip else {
            if !excluded {
                instance.invalid_address.get_or_insert(entry.line.clone());
            }
            return;
        };
        let longest = if ip.is_ipv6() { 128 } else { 32 };
        let has_option = |option| entry.operands.iter().any(|word| word == option);
        let mut options = entry.operands.iter().skip_while(|word| *word != "dev");
        instance.addresses.push(Address {
            ip,
            prefix: prefix.parse().unwrap_or(longest).min(longest),
            device: options.nth(1).cloned(),
            excluded,
            no_track: has_option("no_track"),
            no_prefix_route: has_option("noprefixroute"),
            line: entry.line.clone(),
        });
    }

    pub(super) fn add_peer(&mut self, entry: &Statement, problems: &mut Problems) {
        let word = unmasked(entry.keyword);
        if let Some(ip) = self.written.of_its_family(word, entry, problems) {
            self.instance.unicast_peers.push(entry.setting(ip));
        }
    }

    /// Takes a line of `authentication`.
    pub(super) fn authenticate(&mut self, entry: &Statement, problems: &mut Problems) {
        let written = &mut self.written;
        match (entry.keyword, entry.operand(0)) {
            ("auth_type", "PASS") => written.auth_type = Some(entry.setting(AuthType::Pass)),
            ("auth_type", "AH") => written.auth_type = Some(entry.setting(AuthType::Ah)),
            ("auth_type", _) => {
                problems.report_unless_derailed(entry.bad_value(0, "PASS or AH", None))
            }
            ("auth_pass", _) => {
                let (words, _) = plain_words(entry.raw);
                written.password = words.get(1).map(|word| entry.setting(Password::new(word)));
            }
            _ => {}
        }
    }
}

impl Written {
    /// The first address fixes the instance's family, and keepalived drops those of the other.
    fn of_its_family(
        &mut self,
        word: &str,
        at: &Statement,
        problems: &mut Problems,
    ) -> Option<IpAddr> {
        let ip = address(word, at, problems)?;
        let expected = match *self.is_ipv6.get_or_insert(ip.is_ipv6()) {
            is_ipv6 if is_ipv6 == ip.is_ipv6() => return Some(ip),
            true => "an IPv6 address, like the instance's first",
            false => "an IPv4 address, like the instance's first",
        };
        problems.report(dropped_address(word, expected, at));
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
    let word = word.to_owned();
    MisreadLine::new(statement.line, ProblemKind::BadAddress { word, expected })
}

/// Before 2.0.6, keepalived overlooks what follows the digits.
fn number_from_1_to_255(statement: &Statement) -> Option<u8> {
    let (number, exact) = leading_integer(statement.operand(0));
    if !exact && statement.version >= Version(2, 0, 6) {
        return None;
    }
    u8::try_from(number).ok().filter(|&number| number > 0)
}

/// The name is the first operand that is no address, MAC address or option.
fn virtual_link(statement: &Statement) -> Option<String> {
    let is_name = |word: &&String| {
        let is_option =
            ["bridge", "private", "vepa", "netlink_notify_msg", "name"].contains(&word.as_str());
        !is_option && !word.contains([':', '/']) && word.parse::<IpAddr>().is_err()
    };
    let mut operands = statement.operands.iter().take_while(|it| *it != "group");
    operands.find(is_name).cloned()
}
