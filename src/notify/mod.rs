//! `apicheck notify`: ends the connections that clients still have to a VIP that has left.
//!
//! An idle client never learns that the VIP has moved, and this node's kernel cannot tell it,
//! having no route from an address that is gone. So each client is prompted to send a packet (see
//! [`prompt`]), which the new holder answers with a reset. Then the sockets here are destroyed.
//! No address, route or rule is added, so nothing is left to undo, however the process ends.

mod holding;
mod prompt;
mod words;

use std::fs;
use std::io;
use std::net::IpAddr;
use std::thread;
use std::time::{Duration, Instant};

use crate::cli::notify::{Invocation, Request};
use crate::probe::sockets::{self, Socket, States};
use crate::probe::spawn;
use crate::reason::Reason;
use crate::report;
use crate::sys::signal;

/// When clients are prompted. A prompt works only once the new holder has announced the VIP, and
/// Linux answers one in 500 ms. The first leaves that announcement a moment to arrive.
const FIRST_PROMPT: Duration = Duration::from_millis(50);
/// For a holder that gave the VIP up unasked. keepalived kills `notify_stop` after a second.
const SECOND_PROMPT: Duration = Duration::from_millis(750);
/// For keepalived 1, whose new master adds the VIP one advert later.
const LAST_PROMPT: Duration = Duration::from_millis(1500);
const DEADLINE: Duration = Duration::from_secs(3);
/// How long after the deadline the line about it may take.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// How many sockets are destroyed before looking again whether the VIP has come back.
const BATCH: usize = 64;
/// Where Linux's range of ports for outgoing connections starts, if its setting cannot be read.
const FIRST_OUTGOING_PORT: u16 = 32768;
/// The ports of the apiserver, the shipped haproxy and RKE2. A widened range includes them.
const API_PORTS: [u16; 3] = [6443, 8443, 9345];
/// The exit code when the kernel refused something, so that clients may still hang.
const EXIT_REFUSED: u8 = 71;

/// What was done.
#[derive(Debug)]
enum NotifyResult {
    /// This node holds every VIP, or is about to.
    Holding,
    /// The kernel would not list its addresses or sockets.
    Blind(io::Error),
    /// The work was not done by the deadline.
    Late,
    /// The VIP had left, and this many connections were still here.
    Left {
        connections: usize,
        /// Why some client could not be prompted.
        unprompted: Option<io::Error>,
        /// Why the sockets could not be destroyed.
        undestroyed: Option<io::Error>,
    },
}

/// Does the work, logs one line and exits. A request to stop waits, since keepalived's own stop is
/// one of the times when the work is needed.
pub fn run(invocation: &Invocation, started: Instant) -> ! {
    signal::shield();
    let end = started + DEADLINE;
    let output = invocation.output.clone();
    let vips = invocation
        .request
        .as_ref()
        .map_or(Vec::new(), |request| request.vips.clone());
    let late = words::line(&NotifyResult::Late, &vips);
    let watchdog = move || {
        sleep_until(end);
        if signal::latch(NotifyResult::Late.exit_code()) {
            signal::exit_after(LAST_WORDS);
            report::say(&late, &output, end + LAST_WORDS);
        }
        signal::exit(signal::latched().unwrap_or(Reason::Deadline.code()))
    };
    if spawn(watchdog).is_none() {
        signal::exit_after(DEADLINE);
    }
    let mut connections = Vec::new();
    let (code, line) = match &invocation.request {
        Ok(request) => {
            let outcome = end_connections(request, &mut connections, started);
            let outcome = outcome.unwrap_or_else(NotifyResult::Blind);
            (outcome.exit_code(), words::line(&outcome, &request.vips))
        }
        Err(mistake) => (Reason::Usage.code(), words::mistake(mistake)),
    };
    if !signal::latch(code) {
        // The watchdog is writing its line.
        sleep_until(end + LAST_WORDS);
        signal::exit(NotifyResult::Late.exit_code());
    }
    report::say(&line, &invocation.output, end);
    if !connections.is_empty() {
        sleep_until(started + LAST_PROMPT);
        // The line has reported whatever keeps prompts from being sent.
        let _ = still_lost(&connections, &vips).and_then(|lost| prompt::send(&lost));
    }
    signal::exit(code)
}

/// Leaves the connections that were ended in `ended`.
fn end_connections(
    request: &Request,
    ended: &mut Vec<Socket>,
    started: Instant,
) -> io::Result<NotifyResult> {
    let lost = holding::lost(&request.vips)?;
    if request.is_master || lost.is_empty() {
        return Ok(NotifyResult::Holding);
    }
    let ports = ServerPorts::read()?;
    let mut connections = sockets::list(States::CONNECTED, 0)?;
    connections.retain(|socket| leads_to(socket, &lost, &ports));

    let mut unprompted = None;
    for time in [FIRST_PROMPT, SECOND_PROMPT] {
        if connections.is_empty() {
            break;
        }
        sleep_until(started + time);
        connections = still_lost(&connections, &lost)?;
        if connections.is_empty() {
            return Ok(NotifyResult::Holding);
        }
        unprompted = prompt::send(&connections).err();
    }
    let mut undestroyed = None;
    for batch in connections.chunks(BATCH) {
        for socket in still_lost(batch, &lost)? {
            undestroyed = socket.destroy().err().or(undestroyed);
            ended.push(socket);
        }
    }
    // This is only a precaution, and kernels before 6.0 refuse it.
    let _ = forget_closed(&lost, &ports);
    Ok(NotifyResult::Left {
        connections: ended.len(),
        unprompted,
        undestroyed,
    })
}

/// Destroys what is left of closed connections. Were the VIP to come back within a minute, such a
/// socket would keep this node from resetting a client that has used the same port since.
fn forget_closed(vips: &[IpAddr], ports: &ServerPorts) -> io::Result<()> {
    let mut closed = sockets::list(States::CLOSED, 0)?;
    closed.retain(|socket| leads_to(socket, vips, ports));
    for batch in closed.chunks(BATCH) {
        still_lost(batch, vips)?
            .iter()
            .try_for_each(Socket::destroy)?;
    }
    Ok(())
}

/// The local ports that mark a connection as accepted. The kernel does not record who opened one,
/// and a server that is shutting down has closed its listener.
struct ServerPorts {
    first_outgoing: u16,
    listeners: Vec<Socket>,
}

impl ServerPorts {
    fn read() -> io::Result<Self> {
        let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok();
        let first = range.and_then(|range| range.split_whitespace().next()?.parse().ok());
        Ok(Self {
            first_outgoing: first.unwrap_or(FIRST_OUTGOING_PORT),
            listeners: sockets::list(States::LISTENING, 0)?,
        })
    }

    fn contains(&self, port: u16) -> bool {
        port < self.first_outgoing
            || API_PORTS.contains(&port)
            || self
                .listeners
                .iter()
                .any(|other| other.local.port() == port)
    }
}

/// Whether the socket is this node's end of a connection to one of `vips`.
///
/// A connection that this node opened from a VIP to another address is not.
fn leads_to(socket: &Socket, vips: &[IpAddr], ports: &ServerPorts) -> bool {
    let Socket { local, peer, .. } = socket;
    vips.contains(&local.ip()) && (peer.ip() == local.ip() || ports.contains(local.port()))
}

/// Those of the connections whose VIP has not come back.
fn still_lost(connections: &[Socket], vips: &[IpAddr]) -> io::Result<Vec<Socket>> {
    let lost = holding::lost(vips)?;
    let is_lost = |socket: &&Socket| lost.contains(&socket.local.ip());
    Ok(connections.iter().filter(is_lost).copied().collect())
}

fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

impl NotifyResult {
    fn exit_code(&self) -> u8 {
        match self {
            Self::Blind(_)
            | Self::Left {
                unprompted: Some(_),
                ..
            } => EXIT_REFUSED,
            Self::Late => Reason::Deadline.code(),
            Self::Holding | Self::Left { .. } => Reason::Ok.code(),
        }
    }
}
