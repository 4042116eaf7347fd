//! Faults in the server's answer: codes 40 to 48.

use std::time::Duration;

use super::{Sent, Words, say};
use crate::format::text::size;
use crate::format::time::millis;

use crate::probe::{Phase, Target};
use crate::reason::Reason;

/// One line of the list that `/readyz`, `/livez` and `/healthz` give.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReadyzCheck {
    /// Its name, such as `etcd` or `poststarthook/rbac/bootstrap-roles`.
    pub(crate) name: String,
    /// Whether it passed or was excluded.
    pub passed: bool,
    /// The words after the name: `ok`, `excluded: ok`, `failed: reason withheld`.
    pub(crate) detail: String,
}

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
        failing: Vec<ReadyzCheck>,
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
        failing: Vec<ReadyzCheck>,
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
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Unauthorized { sent } => sent.reason(Reason::Unauthorized),
            Self::Forbidden { .. } => Reason::Forbidden,
            Self::Overloaded { .. } => Reason::Overloaded,
            Self::ChecksFail { failing, .. } | Self::EtcdStall { failing, .. } => {
                reason_of_checks(failing)
            }
            Self::ServerError { .. } => Reason::NotReady,
            Self::Status { .. } => Reason::HttpStatus,
            Self::Timeout { .. } => Reason::ResponseTimeout,
            Self::NotHttp { .. } | Self::CutShort { .. } | Self::TooLarge { .. } => {
                Reason::BadResponse
            }
        }
    }

    pub(super) fn words(&self) -> Words {
        const WRONG_SERVICE: &str =
            "check that --url names a health endpoint, and what listens on that port";
        match self {
            Self::Unauthorized { sent } => sent.rejected(
                Phase::Response,
                "HTTP 401, so the server is up but its health is unknown",
            ),
            Self::Forbidden { says, lists_checks } => say(
                answer(403, says),
                if *lists_checks {
                    "this is normal for a few seconds while an apiserver starts; if it lasts, \
                     restore the \
                         ClusterRoleBinding system:public-info-viewer, or pass --cert and --key"
                } else {
                    "an apiserver lets everyone read only its exact health paths; use /readyz in --url"
                },
            ),
            Self::Overloaded { says } => say(
                answer(429, says),
                "the server is overloaded and turns requests away; find the clients that cause \
                 the load, or raise its --max-requests-inflight",
            ),
            Self::ChecksFail { status, failing } => checks_fail(
                failing,
                format!("HTTP {status}, failing checks: {}", names(failing)),
            ),
            Self::ServerError { status, says } => say(
                answer(*status, says),
                "the reply lists no checks. From a balancer it means that no backend is up, so \
                 check the apiservers behind it",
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
                    (404, _) => "check the port and path in --url: an apiserver has /readyz from \
                         Kubernetes 1.16 on, and haproxy answers only on its monitor-uri"
                        .into(),
                    _ => WRONG_SERVICE.into(),
                };
                say(answer(*status, says), &hint)
            }
            Self::EtcdStall {
                waited,
                took,
                failing,
            } => {
                let mut message = format!(
                    "etcd is not answering the apiserver: there was no reply in {}, but a request \
                     without the etcd checks was answered in {}",
                    millis(*waited),
                    millis(*took)
                );
                if !failing.is_empty() {
                    message += &format!(", with failing checks: {}", names(failing));
                }
                checks_fail(failing, message)
            }
            Self::Timeout { waited, received } => say(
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
                "the server is overloaded or stuck, or packets are being lost; if it is only \
                 slow, raise --timeout and keepalived's timeout",
            ),
            Self::NotHttp { error, opening } => say(
                format!("the reply is not valid HTTP ({error}); it starts: {opening}"),
                WRONG_SERVICE,
            ),
            Self::CutShort { received } => say(
                format!("the reply was cut short: the connection closed after {received} bytes"),
                "the server, or a proxy in front of it, closed the connection while answering; if \
                 this repeats, read its log",
            ),
            Self::TooLarge { part, limit } => say(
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
fn reason_of_checks(failing: &[ReadyzCheck]) -> Reason {
    let is_etcd = |check: &ReadyzCheck| check.name == "etcd" || check.name.starts_with("etcd-");
    if failing.iter().any(|check| check.name == "shutdown") {
        Reason::ShuttingDown
    } else if failing.iter().all(is_etcd) {
        Reason::EtcdUnavailable
    } else {
        Reason::NotReady
    }
}

fn checks_fail(failing: &[ReadyzCheck], message: String) -> Words {
    let hint = match reason_of_checks(failing) {
        Reason::ShuttingDown => {
            "the apiserver was told to stop and is draining; if that was not planned, read the \
             log of the kubelet or of its service"
        }
        Reason::EtcdUnavailable => {
            "check that etcd runs and has a quorum; run apicheck explain on the server's node to \
             test each etcd member"
        }
        _ => {
            "this is normal for some seconds after a start; if it lasts, run apicheck explain on \
             the server's node"
        }
    };
    say(message, hint)
}

fn names(failing: &[ReadyzCheck]) -> String {
    let name = |check: &ReadyzCheck| match check.detail.strip_prefix("failed: ") {
        None | Some("reason withheld") => check.name.clone(),
        Some(why) => format!("{} ({why})", check.name),
    };
    failing.iter().map(name).collect::<Vec<_>>().join(", ")
}
