//! Every way to fail, as data, with the reason, message and hint for each.

mod file;
mod network;
mod reply;
mod sent;
mod tls;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use self::file::{FileFault, Obstacle, Origin};
pub use self::network::NetworkFault;
pub use self::reply::ReplyFault;
pub use self::sent::Sent;
pub use self::tls::TlsFault;
use super::{Phase, Target};
use crate::format::time::millis;
use crate::reason::Reason;

/// Why the check did not pass.
#[derive(Debug, Clone)]
pub enum Failure {
    /// A file could not be used.
    File(Box<(Origin, FileFault)>),
    /// No connection to the target came about, or it broke.
    Network(Box<(Target, NetworkFault)>),
    /// TLS with the target failed.
    Tls(Box<(Target, TlsFault)>),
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
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Failure {
    /// A fault in the file at `origin`.
    pub fn file(origin: Origin, fault: FileFault) -> Self {
        Self::File(Box::new((origin, fault)))
    }

    pub(super) fn network(target: &Target, fault: NetworkFault) -> Self {
        Self::Network(Box::new((target.clone(), fault)))
    }

    pub(super) fn tls(target: &Target, fault: TlsFault) -> Self {
        Self::Tls(Box::new((target.clone(), fault)))
    }

    /// A mistake on the command line.
    pub fn usage(problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Usage {
            problem: problem.into(),
            hint: hint.into(),
        }
    }

    /// The refusal to send a token where anyone could read it.
    pub fn exposed_token(origin: &Origin, target: &Target) -> Self {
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

    /// Its entry in the catalogue.
    pub fn reason(&self) -> Reason {
        self.describe().reason
    }

    /// Its reason, message and hint.
    pub fn describe(&self) -> Description {
        match self {
            Self::File(file) => file.1.describe(&file.0),
            Self::Network(network) => network.1.describe(&network.0),
            Self::Tls(tls) => tls.1.describe(&tls.0),
            Self::Reply(fault) => fault.describe(),
            Self::Killed {
                signal,
                phase,
                used,
                timeout,
            } => {
                let (phase, used, ours) = (phase.id(), millis(*used), millis(*timeout));
                say(
                    Reason::Killed,
                    format!(
                        "{signal} arrived in phase {phase} after {used}, before our deadline of {ours}: \
                         keepalived's timeout is shorter than ours, or keepalived is stopping"
                    ),
                    &format!(
                        "set 'timeout {}' in the vrrp_script block, or lower --timeout",
                        timeout.as_secs() + 1
                    ),
                )
            }
            Self::Deadline { file: Some(file) } => say(
                Reason::Deadline,
                format!("time ran out while reading {}", file.display()),
                "it is on a hung mount or is a pipe; keep the check's files on a local disk",
            ),
            Self::Deadline { file: None } => say(
                Reason::Deadline,
                "time ran out before the first connection was tried".into(),
                "the node is starved of CPU or memory, or --timeout is too short",
            ),
            Self::Usage { problem, hint } => say(Reason::Usage, problem.clone(), hint),
            Self::Internal(panic) => say(
                Reason::Internal,
                format!("apicheck {} {panic}", env!("CARGO_PKG_VERSION")),
                "this is a bug in apicheck, and says nothing about the server; please report this line",
            ),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe().message)
    }
}

fn say(reason: Reason, message: String, hint: &str) -> Description {
    Description {
        reason,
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
