//! Faults in the server's answer: codes 40 to 48.

use std::time::Duration;

use super::{Description, Sent, say};
use crate::format::text::size;
use crate::format::time::millis;
use crate::probe::Target;
use crate::probe::readyz::Check;
use crate::reason::Reason;

/// Why a reply is not a healthy one. Each `says` is an excerpt of its body.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum ReplyFault {
    Unauthorized {
        sent: Box<Sent>,
    },
    Forbidden {
        says: String,
        lists_checks: bool,
    },
    Overloaded {
        says: String,
    },
    ChecksFail {
        status: u16,
        failing: Vec<Check>,
    },
    ServerError {
        status: u16,
        says: String,
    },
    Status {
        status: u16,
        says: String,
        location: Option<String>,
        target: Box<Target>,
    },
    /// No reply in `waited`, while one without the etcd checks `took` far less and listed `failing`.
    EtcdStall {
        waited: Duration,
        took: Duration,
        failing: Vec<Check>,
    },
    Timeout {
        waited: Duration,
        received: usize,
    },
    NotHttp {
        error: String,
        opening: String,
    },
    CutShort {
        received: usize,
    },
    TooLarge {
        part: &'static str,
        limit: usize,
    },
}

impl ReplyFault {
    pub(super) fn describe(&self) -> Description {
        const WRONG_SERVICE: &str =
            "check that --url names a health endpoint, and what listens on that port";
        match self {
            Self::Unauthorized { sent } => sent.rejected(
                Reason::Unauthorized,
                "HTTP 401, so the server is up but its health is unknown",
            ),
            Self::Forbidden { says, lists_checks } => say(
                Reason::Forbidden,
                answer(403, says),
                match lists_checks {
                    true => {
                        "normal for a few seconds of start-up; if it lasts, pass --cert and --key, or \
                         restore the ClusterRoleBinding system:public-info-viewer"
                    }
                    false => {
                        "only /readyz, /livez and /healthz, spelt exactly so, are open to everyone; use /readyz in --url"
                    }
                },
            ),
            Self::Overloaded { says } => say(
                Reason::Overloaded,
                answer(429, says),
                "the server is shedding load; if moving the VIP would only move the load, add --tolerate overloaded",
            ),
            Self::ChecksFail { status, failing } => checks_fail(
                failing,
                format!("HTTP {status}, failing checks: {}", names(failing)),
            ),
            Self::ServerError { status, says } => say(
                Reason::NotReady,
                answer(*status, says),
                "the reply lists no checks; from a balancer it means that no backend is up, so look at those",
            ),
            Self::Status {
                status,
                says,
                location,
                target,
            } => {
                let hint = match (status, location) {
                    (_, Some(location)) => {
                        format!("redirects are not followed; this one leads to {location}")
                    }
                    (400, _) if !target.is_tls() => {
                        format!(
                            "the port may expect TLS: set --url {}",
                            target.with_tls(true).option_value()
                        )
                    }
                    (404, _) => {
                        "check the path in --url; before Kubernetes 1.16 it is /healthz".into()
                    }
                    _ => WRONG_SERVICE.into(),
                };
                say(Reason::HttpStatus, answer(*status, says), &hint)
            }
            Self::EtcdStall {
                waited,
                took,
                failing,
            } => {
                let mut message = format!(
                    "etcd is not answering the apiserver: no reply in {}, but one in {} without the etcd checks",
                    millis(*waited),
                    millis(*took)
                );
                if !failing.is_empty() {
                    message += &format!(", with failing checks: {}", names(failing));
                }
                checks_fail(failing, message)
            }
            Self::Timeout { waited, received } => say(
                Reason::ResponseTimeout,
                match received {
                    0 => format!(
                        "the request was sent, but no reply came in {}",
                        millis(*waited)
                    ),
                    _ => format!(
                        "the reply was unfinished after {} and {received} bytes",
                        millis(*waited)
                    ),
                },
                "the server is starved or stuck; if it is only slow, raise --timeout and keepalived's timeout",
            ),
            Self::NotHttp { error, opening } => say(
                Reason::BadResponse,
                format!("the reply is not valid HTTP ({error}); it starts: {opening}"),
                WRONG_SERVICE,
            ),
            Self::CutShort { received } => say(
                Reason::BadResponse,
                format!("the reply was cut short: the connection closed after {received} bytes"),
                "the server, or a proxy before it, died while answering; if this repeats, read its log",
            ),
            Self::TooLarge { part, limit } => say(
                Reason::BadResponse,
                format!("the reply's {part} is over the limit of {}", size(*limit)),
                WRONG_SERVICE,
            ),
        }
    }
}

fn answer(status: u16, says: &str) -> String {
    format!(
        "HTTP {status}{}{says}",
        if says.is_empty() { "" } else { ": " }
    )
}

/// `shutdown` wins; etcd is the cause only if nothing else fails.
fn checks_fail(failing: &[Check], message: String) -> Description {
    let is_etcd = |check: &Check| check.name == "etcd" || check.name.starts_with("etcd-");
    if failing.iter().any(|check| check.name == "shutdown") {
        let hint = "the apiserver was told to stop and is draining; if nobody meant that, read the kubelet's log";
        say(Reason::ShuttingDown, message, hint)
    } else if failing.iter().all(is_etcd) {
        let hint = "check that etcd runs and has a quorum; apicheck explain asks each endpoint";
        say(Reason::EtcdUnavailable, message, hint)
    } else {
        let hint = "normal for some seconds after a start; if it lasts, run apicheck explain";
        say(Reason::NotReady, message, hint)
    }
}

fn names(failing: &[Check]) -> String {
    let name = |check: &Check| match check.detail.strip_prefix("failed: ") {
        None | Some("reason withheld") => check.name.clone(),
        Some(why) => format!("{} ({why})", check.name),
    };
    failing.iter().map(name).collect::<Vec<_>>().join(", ")
}
