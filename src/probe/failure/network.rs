//! Faults of the network: codes 20 to 24, and 35.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use super::{Words, list, say};
use crate::format::time::millis;
use crate::probe::listeners::Listener;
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
    /// `listeners` are those on the same port, if the address is this node's and the kernel said.
    Refused {
        address: SocketAddr,
        listeners: Option<Vec<Listener>>,
    },
    Unreachable {
        error: String,
    },
    /// This node has no descriptor or memory for a socket.
    NoSocket {
        error: String,
    },
    /// This node has no port, or no address, to connect to `address` from.
    NoSource {
        address: SocketAddr,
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
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Dns { .. } | Self::DnsTimeout { .. } => Reason::Dns,
            Self::Refused { .. } => Reason::Refused,
            Self::Unreachable { .. } | Self::NoSocket { .. } | Self::NoSource { .. } => {
                Reason::Unreachable
            }
            Self::Denied { .. } => Reason::ConnectDenied,
            Self::ConnectTimeout { .. } => Reason::ConnectTimeout,
            Self::Closed { .. } => Reason::Closed,
        }
    }

    pub(super) fn words(&self, target: &Target) -> Words {
        const DNS: &str = "check the name and this node's resolver. To do without DNS, put the \
         server's address in --url and the name in --server-name";
        const BLOCKERS: &str = "look for a prohibit route, a firewall rule on output, or IPAddressDeny in keepalived's unit";
        let (host, peer) = (target.host(), target.authority());
        match self {
            Self::Dns { error } => say(format!("cannot resolve {host}: {error}"), DNS),
            Self::DnsTimeout { waited } => say(
                format!("no DNS answer for {host} in {}", millis(*waited)),
                DNS,
            ),
            Self::Refused { address, listeners } => match listeners {
                Some(listeners) => refused_here(target, *address, listeners),
                None => say(
                    format!("{address} refused the connection"),
                    "the server at that address is down or listens elsewhere, or a firewall rejects the connection",
                ),
            },
            Self::Unreachable { error } => say(
                format!("cannot reach {peer}: {error}"),
                "check the address, the route to it in keepalived's network namespace, and that \
                 its host is up. A firewall can also cause this error",
            ),
            Self::NoSocket { error } => say(
                format!("this node cannot open a socket, so {peer} was not asked: {error}"),
                super::EXHAUSTED,
            ),
            Self::NoSource { address } => {
                let or_address = if address.is_ipv6() {
                    ", or no IPv6 address,"
                } else {
                    ""
                };
                say(
                    format!(
                        "this node has no free port{or_address} to connect from, so {peer} was not asked"
                    ),
                    "compare this node's connections (ss -s) with net.ipv4.ip_local_port_range, and look at its addresses",
                )
            }
            Self::Denied { error, selinux } => say(
                format!(
                    "this node forbids connecting to {peer}: {error}; the check's SELinux context \
                     is {}",
                    selinux.as_deref().unwrap_or("none")
                ),
                &match selinux {
                    Some(_) => format!(
                        "if SELinux logs a denial, install apicheck as /usr/libexec/keepalived/apicheck and run \
                         restorecon on it, or allow this one port with semanage port -a -t http_port_t -p tcp PORT; otherwise {BLOCKERS}"
                    ),
                    None => BLOCKERS.to_owned(),
                },
            ),
            Self::ConnectTimeout { waited } => say(
                format!(
                    "no answer to a TCP connection to {peer} in {}",
                    millis(*waited)
                ),
                "a firewall drops the packets, the host is down, or the server has stopped accepting connections",
            ),
            Self::Closed { phase, reset } => closed(target, *phase, *reset),
        }
    }
}

fn closed(target: &Target, phase: Phase, reset: bool) -> Words {
    let peer = target.authority();
    let how = if reset { "reset" } else { "closed" };
    let when = match phase {
        Phase::Tls => "during the TLS handshake",
        _ => "without a reply",
    };
    let other_cause = if target.is_tls() {
        "an apiserver that is exiting; run apicheck explain"
    } else {
        "a port that expects https://"
    };
    say(
        format!("{peer} accepted the connection, then {how} it {when}"),
        &format!("the cause is a balancer with no live backend, or {other_cause}"),
    )
}

/// A refusal by an address of this node, whose `listeners` on that port are known.
fn refused_here(target: &Target, address: SocketAddr, listeners: &[Listener]) -> Words {
    let (ip, port) = (address.ip().to_canonical(), address.port());
    let mut bound: Vec<IpAddr> = Vec::new();
    for listener in listeners {
        if !bound.contains(&listener.address.ip()) {
            bound.push(listener.address.ip());
        }
    }
    let listens = format!("port {port} listens on {}", list(&bound, 4));
    if listeners.iter().any(|listener| listener.accepts(ip)) {
        return say(
            format!("{address} refused the connection, though {listens}"),
            "a firewall rule rejects the connection, or the server has only just started",
        );
    }
    let hint = if bound.is_empty() {
        format!(
            "port {port} has no listener in this network namespace: the server is down, or runs \
             in another namespace; run apicheck explain to see why"
        )
    } else {
        format!("{listens}; {}", bound_elsewhere(target, ip, &bound))
    };
    say(format!("nothing listens on {address}"), &hint)
}

/// What to do when the port is `bound` to other addresses than `ip`. Moving the check is offered
/// only from loopback, which no client uses: elsewhere it would hide what clients meet.
fn bound_elsewhere(target: &Target, ip: IpAddr, bound: &[IpAddr]) -> String {
    let url = |address| target.at(address).option_value();
    let is_same_family = |other: &&IpAddr| other.is_ipv4() == ip.is_ipv4();
    let outside = bound.iter().find(|address| !address.is_loopback());
    match (outside, bound.iter().find(is_same_family)) {
        _ if !ip.is_loopback() => format!("make the server listen on {ip} too"),
        (Some(IpAddr::V4(Ipv4Addr::UNSPECIFIED)), _) => format!(
            "if clients use only IPv4, set --url {}",
            url(Ipv4Addr::LOCALHOST.into())
        ),
        (Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)), _) => format!(
            "that socket does not accept IPv4; if clients use only IPv6, set --url {}",
            url(Ipv6Addr::LOCALHOST.into())
        ),
        (Some(&address), _) => format!(
            "if clients reach this node's server at {address}, and that is not the VIP, set --url {}",
            url(address)
        ),
        (None, Some(&loopback)) => format!("set --url {}", url(loopback)),
        (None, None) => format!("no other host can reach that; make the server listen on {ip} too"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(address: &str, bound: &str, ipv6_only: bool) -> Words {
        let listener = Listener {
            address: SocketAddr::new(bound.parse().unwrap(), 6443),
            inode: 1,
            ipv6_only,
        };
        let target = Target::parse(&format!("https://{address}:6443")).unwrap();
        let address = target.authority().parse().unwrap();
        refused_here(&target, address, &[listener])
    }

    #[test]
    fn a_refusal_despite_a_listener_suspects_the_firewall() {
        for address in ["127.0.0.1", "192.0.2.11"] {
            for bound in ["0.0.0.0", "::", address] {
                let said = refusal(address, bound, false);
                assert!(said.message.ends_with(&format!("listens on {bound}")));
                assert!(said.hint.contains("firewall") && !said.hint.contains("--url"));
            }
        }
    }

    #[test]
    fn a_check_of_an_address_that_clients_use_is_never_sent_elsewhere() {
        for bound in ["127.0.0.1", "::1", "::", "192.0.2.12"] {
            let hint = refusal("192.0.2.11", bound, true).hint;
            assert!(hint.ends_with("listen on 192.0.2.11 too"), "{hint}");
        }
    }

    #[test]
    fn a_check_of_loopback_moves_only_where_clients_go() {
        for (address, bound, advice) in [
            ("127.0.0.1", "::", "only IPv6, set --url https://[::1]:6443"),
            ("[::1]", "0.0.0.0", "IPv4, set --url https://127.0.0.1:6443"),
            (
                "127.0.0.1",
                "10.0.0.5",
                "VIP, set --url https://10.0.0.5:6443",
            ),
            ("127.0.0.1", "::1", "listen on 127.0.0.1 too"),
        ] {
            let hint = refusal(address, bound, true).hint;
            assert!(hint.ends_with(advice), "{hint}");
        }
    }
}
