//! Faults of the network: codes 20 to 24, and 35.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use super::{Description, list, say};
use crate::format::time::millis;
use crate::probe::{Phase, Target};
use crate::reason::Reason;

/// Why there is no connection.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum NetworkFault {
    Dns {
        error: String,
    },
    DnsTimeout {
        waited: Duration,
    },
    /// `listening` is where the same port does listen on this node, if that could be seen.
    Refused {
        address: SocketAddr,
        listening: Option<Vec<IpAddr>>,
    },
    Unreachable {
        error: String,
    },
    Denied {
        error: String,
        selinux: Option<String>,
    },
    ConnectTimeout {
        waited: Duration,
    },
    Closed {
        phase: Phase,
        reset: bool,
    },
}

impl NetworkFault {
    pub(super) fn describe(&self, target: &Target) -> Description {
        const AVOID_DNS: &str =
            "put an IP address in --url and the name in --server-name, or add it to /etc/hosts";
        let (host, peer) = (target.host(), target.authority());
        match self {
            Self::Dns { error } => say(
                Reason::Dns,
                format!("cannot resolve {host}: {error}"),
                AVOID_DNS,
            ),
            Self::DnsTimeout { waited } => say(
                Reason::Dns,
                format!("no DNS answer for {host} in {}", millis(*waited)),
                AVOID_DNS,
            ),
            Self::Refused { address, listening } => match listening {
                Some(listening) => refused(target, *address, listening),
                None => say(
                    Reason::Refused,
                    format!("nothing listens on {address}"),
                    "the server is down or listens elsewhere; run apicheck explain to see why",
                ),
            },
            Self::Unreachable { error } => say(
                Reason::Unreachable,
                format!("cannot reach {peer}: {error}"),
                "probe an address of this node, and check that its interface is up in keepalived's network namespace",
            ),
            Self::Denied { error, selinux } => say(
                Reason::ConnectDenied,
                format!(
                    "this node forbids connecting to {peer}: {error}; our SELinux context: {}",
                    selinux.as_deref().unwrap_or("none")
                ),
                match selinux {
                    Some(_) => {
                        "install apicheck as /usr/libexec/keepalived/apicheck and run restorecon on it, \
                         or run setsebool -P keepalived_connect_any on"
                    }
                    None => {
                        "look for a prohibit route, a firewall rule on output, or IPAddressDeny in keepalived's unit"
                    }
                },
            ),
            Self::ConnectTimeout { waited } => say(
                Reason::ConnectTimeout,
                format!(
                    "no answer to a TCP connection to {peer} in {}",
                    millis(*waited)
                ),
                "a firewall drops the packets, the host is down, or the server has stopped accepting connections",
            ),
            Self::Closed { phase, reset } => say(
                Reason::Closed,
                format!(
                    "{peer} accepted the connection, then {} it {}",
                    if *reset { "reset" } else { "closed" },
                    if *phase == Phase::Tls {
                        "during the TLS handshake"
                    } else {
                        "without a reply"
                    },
                ),
                match target.is_tls() {
                    true => {
                        "a balancer with no live backend does this, as does an apiserver that is exiting; run apicheck explain"
                    }
                    false => {
                        "a balancer with no live backend does this, as does a port that expects https://"
                    }
                },
            ),
        }
    }
}

fn refused(target: &Target, address: SocketAddr, listening: &[IpAddr]) -> Description {
    let (ip, port) = (address.ip(), address.port());
    let covers = |listener: &IpAddr| match listener {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => ip.is_loopback() && ip.is_ipv4(),
        // Go opens this for IPv4 as well, and it is what the apiserver does by default.
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => ip.is_loopback(),
        _ => *listener == ip,
    };
    if listening.iter().any(covers) {
        return say(
            Reason::Refused,
            format!(
                "{address} refused the connection, though port {port} listens on {}",
                list(listening, 4)
            ),
            match ip.is_ipv4() && listening.iter().all(IpAddr::is_ipv6) {
                true => {
                    "the server has only just started, a firewall rule rejects the connection, \
                         or the socket is for IPv6 only and --url needs [::1]"
                }
                false => {
                    "the server has only just started, or a firewall rule rejects the connection"
                }
            },
        );
    }
    let hint = match listening.first() {
        None => format!(
            "port {port} listens nowhere on this node: the server is down; run apicheck explain to see why"
        ),
        Some(&listener) => {
            let reachable = match listener {
                IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
                IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
                other => other,
            };
            format!(
                "port {port} listens on {}; set --url {}",
                list(listening, 4),
                target.at(reachable).option_value()
            )
        }
    };
    say(
        Reason::Refused,
        format!("nothing listens on {address}"),
        &hint,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_despite_a_wildcard_listener_suspects_the_firewall() {
        let target = Target::parse("https://127.0.0.1:6443").unwrap();
        for (listener, may_be_ipv6_only) in [("0.0.0.0", false), ("::", true)] {
            let address = "127.0.0.1:6443".parse().unwrap();
            let said = refused(&target, address, &[listener.parse().unwrap()]);
            assert!(said.message.ends_with(&format!("listens on {listener}")));
            assert!(said.hint.contains("firewall"));
            assert_eq!(said.hint.contains("[::1]"), may_be_ipv6_only);
        }
    }
}
