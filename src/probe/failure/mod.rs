//! Every way to fail, as data, with the reason, message and hint for each.

mod file;
mod flaw;
mod network;
mod reply;
mod sent;
mod tls;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use self::file::{FileFault, Obstacle, Origin};
pub(crate) use self::flaw::{Flaw, Position};
pub(crate) use self::network::NetworkFault;
pub(crate) use self::reply::{ReadyzCheck, ReplyFault};
pub(crate) use self::sent::Sent;
pub(crate) use self::tls::{Namesake, TlsFault};
use super::{Phase, Target, Trace};
use crate::format::time::millis;
use crate::reason::Reason;

/// A busy node wakes a process a little late. Later than this, the process was not running.
const LONGEST_WAKE_UP: Duration = Duration::from_millis(250);
/// The hint for a node that has run out of descriptors or memory.
const EXHAUSTED: &str = "the server may be healthy; look at this node's memory, fs.file-nr, \
                         and keepalived's limit on open files";

/// Why the check did not pass.
#[derive(Debug, Clone)]
pub enum Failure {
    /// A file could not be used.
    File {
        /// The file, and what named it.
        origin: Box<Origin>,
        /// What is wrong with it.
        fault: Box<FileFault>,
    },
    /// No connection to the target came about, or it broke.
    Network {
        /// Whom we asked.
        target: Box<Target>,
        /// What went wrong.
        fault: Box<NetworkFault>,
    },
    /// TLS with the target failed.
    Tls {
        /// Whom we asked.
        target: Box<Target>,
        /// What went wrong.
        fault: Box<TlsFault>,
    },
    /// The reply was not a healthy one.
    Reply(ReplyFault),
    /// A signal came before the verdict.
    Killed {
        /// Its name.
        signal: &'static str,
        /// What the check was doing.
        phase: Phase,
        /// How long it had run.
        used: Duration,
        /// How long it was allowed by `--timeout`.
        timeout: Duration,
    },
    /// Time ran out before any connection was tried.
    Deadline {
        /// The file that was being read.
        file: Option<PathBuf>,
    },
    /// This process did not run when its time ended, so a missing answer may be its own doing.
    Suspended {
        /// What the check was doing.
        phase: Phase,
        /// How long after the deadline it ran again.
        overrun: Duration,
    },
    /// The command line is wrong.
    Usage {
        /// What is wrong with which argument.
        problem: String,
        /// What would be right.
        hint: String,
    },
    /// A panic, with its place and message.
    Internal(String),
}

/// A failure in words. They are raw: whoever shows them escapes them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Description {
    /// Its entry in the catalogue.
    pub reason: Reason,
    /// What happened, with the evidence.
    pub(crate) message: String,
    /// What to do about it.
    pub hint: String,
}

/// The message and hint of a [`Description`].
struct Words {
    message: String,
    hint: String,
}

impl Failure {
    /// A fault in the file at `origin`.
    pub(crate) fn file(origin: Origin, fault: FileFault) -> Self {
        Self::File {
            origin: Box::new(origin),
            fault: Box::new(fault),
        }
    }

    pub(super) fn network(target: &Target, fault: NetworkFault) -> Self {
        Self::Network {
            target: Box::new(target.clone()),
            fault: Box::new(fault),
        }
    }

    pub(super) fn tls(target: &Target, fault: TlsFault) -> Self {
        Self::Tls {
            target: Box::new(target.clone()),
            fault: Box::new(fault),
        }
    }

    /// The failure of a request that ran out of time where `trace` stands.
    pub(super) fn timed_out(target: &Target, trace: &Trace) -> Self {
        let (phase, waited, overrun) = (trace.phase, trace.time_in_phase(), trace.overrun());
        if let Some(address) = trace.refused {
            return Self::network(
                target,
                NetworkFault::Refused {
                    address,
                    listeners: None,
                },
            );
        }
        match phase {
            _ if overrun > LONGEST_WAKE_UP => Self::Suspended { phase, overrun },
            Phase::Files => Self::Deadline { file: None },
            Phase::Dns => Self::network(target, NetworkFault::DnsTimeout { waited }),
            Phase::Connect => Self::network(target, NetworkFault::ConnectTimeout { waited }),
            Phase::Tls => Self::tls(target, TlsFault::Timeout { waited }),
            Phase::Response => Self::Reply(ReplyFault::Timeout {
                waited,
                received: trace.received,
            }),
        }
    }

    /// A mistake on the command line.
    pub(crate) fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage {
            problem: problem.into(),
            hint: hint.into(),
        }
    }

    /// The refusal to send a token where anyone could read it.
    pub(crate) fn exposed_token(origin: &Origin, target: &Target) -> Self {
        let way = if target.is_tls() {
            "with --insecure"
        } else {
            "over http"
        };
        Self::usage(
            format!("refusing to send the token from {origin} to {target} {way}"),
            "use an https URL verified by --ca, or leave the token out",
        )
    }

    /// What is wrong with a file, if that is the failure.
    #[cfg(feature = "diagnose")]
    pub(crate) fn file_fault(&self) -> Option<&FileFault> {
        match self {
            Self::File { fault, .. } => Some(fault),
            _ => None,
        }
    }

    /// Whether it is a limit of our TLS library, so that Go's clients may well succeed.
    #[cfg(feature = "diagnose")]
    pub(crate) fn is_our_limit(&self) -> bool {
        matches!(self, Self::Tls { fault, .. } if fault.is_our_limit())
    }

    /// Whether a server that works may fail like this for a moment, so that `--retry` asks again.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Network { fault, .. } => !matches!(
                **fault,
                NetworkFault::Refused { .. }
                    | NetworkFault::Unreachable { .. }
                    | NetworkFault::Denied { .. }
            ),
            Self::Reply(ReplyFault::CutShort { .. }) => true,
            _ => matches!(
                self.reason(),
                Reason::TlsTimeout
                    | Reason::NotReady
                    | Reason::EtcdUnavailable
                    | Reason::Overloaded
                    | Reason::ResponseTimeout
                    | Reason::Deadline
            ),
        }
    }

    /// Its entry in the catalogue.
    pub fn reason(&self) -> Reason {
        match self {
            Self::File { fault, .. } => fault.reason(),
            Self::Network { fault, .. } => fault.reason(),
            Self::Tls { fault, .. } => fault.reason(),
            Self::Reply(fault) => fault.reason(),
            Self::Killed { .. } => Reason::Killed,
            Self::Deadline { .. } | Self::Suspended { .. } => Reason::Deadline,
            Self::Usage { .. } => Reason::Usage,
            Self::Internal(_) => Reason::Internal,
        }
    }

    /// Its reason, message and hint.
    pub fn describe(&self) -> Description {
        let Words { message, hint } = self.words();
        Description {
            reason: self.reason(),
            message,
            hint,
        }
    }

    fn words(&self) -> Words {
        match self {
            Self::File { origin, fault } => fault.words(origin),
            Self::Network { target, fault } => fault.words(target),
            Self::Tls { target, fault } => fault.words(target),
            Self::Reply(fault) => fault.words(),
            Self::Killed {
                signal,
                phase,
                used,
                timeout,
            } => {
                let (phase, used, deadline) = (phase.id(), millis(*used), millis(*timeout));
                say(
                    format!(
                        "{signal} arrived in phase {phase} after {used}, before the check's \
                         deadline of {deadline}. Either keepalived's timeout is shorter than \
                         that, or keepalived is stopping"
                    ),
                    &format!(
                        "set 'timeout {}' in the vrrp_script block, or lower --timeout",
                        timeout.as_secs() + 1
                    ),
                )
            }
            Self::Deadline { file: Some(file) } => say(
                format!("time ran out while reading {}", file.display()),
                "look for a hung mount or a pipe; keep the check's files on a local disk",
            ),
            Self::Deadline { file: None } => say(
                "time ran out before the first connection was tried".into(),
                "this node is short of CPU or memory, or --timeout is too short",
            ),
            Self::Suspended { phase, overrun } => say(
                format!(
                    "this node did not run the check in time: it was in phase {}, and woke {} past its deadline",
                    phase.id(),
                    millis(*overrun)
                ),
                "this says nothing about the server; the process was stopped or frozen, or this \
                 node is short of CPU or memory",
            ),
            Self::Usage { problem, hint } => say(problem.clone(), hint),
            Self::Internal(panic) => say(
                format!("apicheck {} {panic}", env!("CARGO_PKG_VERSION")),
                "this is a bug in apicheck, and says nothing about the server; please report this line",
            ),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words().message)
    }
}

fn say(message: String, hint: &str) -> Words {
    Words {
        message,
        hint: hint.to_owned(),
    }
}

/// The first `most` items with commas between them, and a count of the rest.
fn list(items: &[impl fmt::Display], most: usize) -> String {
    let shown: Vec<String> = items.iter().take(most).map(ToString::to_string).collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
