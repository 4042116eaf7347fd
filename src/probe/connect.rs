//! From a target to an open TCP connection.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use super::failure::{Failure, NetworkFault};
use super::trace::{Phase, Tracer};
use super::{Target, files, listeners, spawn};
use crate::sys::identity::Identity;

/// Connects to the first of the target's addresses that accepts. The stream does not block.
pub(crate) fn open(
    target: &Target,
    deadline: Instant,
    tracer: &Tracer,
) -> Result<(TcpStream, SocketAddr), Failure> {
    let addresses = resolve(target, deadline, tracer)?;
    tracer.enter(Phase::Connect);
    let mut errors = Vec::new();
    for (index, &ip) in addresses.iter().enumerate() {
        let address = SocketAddr::new(ip, target.port());
        match dial(address, deadline, addresses.len() - index) {
            Ok(stream) => {
                tracer.edit().address = Some(address);
                return Ok((stream, address));
            }
            Err(error) => errors.push((address, error)),
        }
    }
    // With `localhost`, that IPv6 is off says less than that 127.0.0.1 refused.
    let telling = errors
        .iter()
        .find(|(_, error)| !is_unreachable(error))
        .or(errors.first());
    let fault = match telling {
        None => NetworkFault::Dns {
            error: "it has no address".into(),
        },
        Some((address, error)) => match error.kind() {
            ErrorKind::TimedOut => return Err(Failure::timed_out(target, &tracer.snapshot())),
            ErrorKind::ConnectionRefused => {
                tracer.edit().refused = Some(*address);
                refusal(*address)
            }
            ErrorKind::AddrNotAvailable | ErrorKind::AddrInUse => {
                NetworkFault::NoSource { address: *address }
            }
            _ if files::is_exhaustion(error) => NetworkFault::NoSocket {
                error: error.to_string(),
            },
            ErrorKind::PermissionDenied => NetworkFault::Denied {
                error: error.to_string(),
                selinux: Identity::current().selinux,
            },
            ErrorKind::ConnectionReset => NetworkFault::Closed {
                phase: Phase::Connect,
                reset: true,
            },
            _ => NetworkFault::Unreachable {
                error: error.to_string(),
            },
        },
    };
    Err(Failure::network(target, fault))
}

/// This node's listeners say something only about this node's addresses.
fn refusal(address: SocketAddr) -> NetworkFault {
    let listeners = match listeners::is_local(address.ip()) {
        Ok(true) => listeners::on_port(address.port()).ok(),
        Ok(false) | Err(_) => None,
    };
    NetworkFault::Refused { address, listeners }
}

/// Gives one address its share of the time, so that a dead one leaves some for the rest.
fn dial(address: SocketAddr, deadline: Instant, candidates: usize) -> io::Result<TcpStream> {
    let share = deadline.saturating_duration_since(Instant::now()) / candidates as u32;
    if share.is_zero() {
        return Err(ErrorKind::TimedOut.into());
    }
    let stream = TcpStream::connect_timeout(&address, share)?;
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn is_unreachable(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionRefused, PermissionDenied, TimedOut};
    !matches!(
        error.kind(),
        ConnectionRefused | PermissionDenied | TimedOut
    )
}

pub(crate) fn resolve(
    target: &Target,
    deadline: Instant,
    tracer: &Tracer,
) -> Result<Vec<IpAddr>, Failure> {
    if let Some(ip) = target.ip() {
        return Ok(vec![ip]);
    }
    // A container's /etc/hosts may lack it, and it must never go to DNS.
    if target.host() == "localhost" {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    tracer.enter(Phase::Dns);
    // The resolver takes no timeout, so it gets a thread that we can walk away from.
    let answer = Arc::new(OnceLock::new());
    let (slot, host, waiter) = (answer.clone(), target.host().to_owned(), thread::current());
    let lookup = move || {
        slot.get_or_init(|| look_up(&host));
        waiter.unpark();
    };
    if spawn(lookup.clone()).is_none() {
        lookup();
    }
    loop {
        match (
            answer.get(),
            deadline.checked_duration_since(Instant::now()),
        ) {
            (Some(result), _) => {
                return result
                    .clone()
                    .map_err(|fault| Failure::network(target, fault));
            }
            (None, Some(left)) => thread::park_timeout(left),
            (None, None) => return Err(Failure::timed_out(target, &tracer.snapshot())),
        }
    }
}

fn look_up(host: &str) -> Result<Vec<IpAddr>, NetworkFault> {
    let error = match (host, 0).to_socket_addrs() {
        Ok(addresses) => return Ok(addresses.map(|address| address.ip()).collect()),
        Err(error) => error,
    };
    // The standard library keeps only the resolver's words, and musl's are terse.
    let words = error.to_string();
    if files::is_exhaustion(&error) {
        return Err(NetworkFault::NoSocket { error: words });
    }
    let cause = match words.rsplit(": ").next().unwrap_or(&words) {
        "Try again" => "no DNS server gave an answer",
        cause => cause,
    };
    Err(NetworkFault::Dns {
        error: cause.to_owned(),
    })
}
