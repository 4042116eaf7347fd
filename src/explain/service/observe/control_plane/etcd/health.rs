//! The states that an endpoint of etcd can be in.

use serde::Deserialize;

use super::Metrics;
use crate::format::text::clip;
use crate::probe::{Failure, Reply};

/// The most of etcd's own words that are quoted.
const MAX_REASON: usize = 200;

#[derive(Debug)]
pub(crate) enum Health {
    Healthy,
    /// Go accepts some certificates that the check cannot verify, which says nothing against etcd.
    Untold(Failure),
    /// `/health` gives this status, and no verdict.
    NoVerdict(u16),
    /// The port speaks only gRPC, and no other could be asked.
    OnlyGrpc,
    Unreachable(Failure),
    /// It takes connections and says nothing.
    Silent(Failure),
    /// With the reason that `/health` gives, which is empty before release 3.5.
    NoQuorum(String),
    /// It has not been promoted, so it refuses every write and every ordinary read.
    Learner,
    /// It has a leader, and says that it is unhealthy.
    Alarmed(Alarm),
    /// It speaks TLS and the URL says http, or the reverse.
    OtherScheme,
    /// The apiserver's CA did not sign its certificate, and perhaps etcd's own CA did.
    Untrusted {
        failure: Failure,
        own_ca_works: bool,
    },
    /// Its certificate is out of date or for other names.
    BadCertificate(Failure),
    /// It refuses the apiserver's certificate.
    Rejects(Failure),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Alarm {
    /// What `/health` says, which is empty before release 3.5.
    pub(crate) reason: String,
    /// Whether the database is at its quota. Without a reason, that is inferred from its size.
    pub(crate) is_full: bool,
}

#[derive(Deserialize)]
struct HealthReply {
    health: String,
    #[serde(default)]
    reason: String,
}

impl Health {
    /// Reads an answer to `/health`. A learner calls itself healthy there, and in 3.5's `/readyz`.
    pub(super) fn of_reply(reply: &Reply, metrics: &Metrics) -> Self {
        let verdict = serde_json::from_str::<HealthReply>(&reply.body).ok();
        let is_denied = verdict.as_ref().is_some_and(|it| it.health == "false");
        if metrics.is_learner {
            return Self::Learner;
        } else if reply.status == 200 && !is_denied {
            return Self::Healthy;
        }
        let Some(verdict) = verdict else {
            return Self::NoVerdict(reply.status);
        };
        let reason = clip(&verdict.reason, MAX_REASON);
        if reason.contains("NO LEADER") || metrics.has_leader == Some(false) {
            return Self::NoQuorum(reason);
        }
        // The write that was refused may be large, so the file can be well short of the quota.
        let is_nearly_full = metrics.quota > 0 && metrics.size >= metrics.quota / 4 * 3;
        let is_full = reason.contains("NOSPACE") || (reason.is_empty() && is_nearly_full);
        Self::Alarmed(Alarm { reason, is_full })
    }

    /// Whether it takes connections, and then fails to serve them.
    pub(crate) fn is_stalled(&self) -> bool {
        matches!(self, Self::NoQuorum(_) | Self::Silent(_) | Self::Alarmed(_))
            && !self.serves_reads()
    }

    /// Whether the apiserver can read through this endpoint, as far as is known.
    pub(crate) fn serves_reads(&self) -> bool {
        matches!(
            self,
            Self::Healthy
                | Self::Untold(_)
                | Self::NoVerdict(_)
                | Self::OnlyGrpc
                | Self::Alarmed(Alarm { is_full: true, .. })
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health(status: u16, body: &str, metrics: &str) -> Health {
        let reply = Reply {
            status,
            body: body.to_owned(),
            location: None,
        };
        Health::of_reply(&reply, &Metrics::parse(metrics))
    }

    fn is_full(health: Health) -> bool {
        match health {
            Health::Alarmed(alarm) => alarm.is_full,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn newer_releases_state_their_reason() {
        let body = |reason| format!(r#"{{"health":"false","reason":"{reason}"}}"#);
        let says = |reason| health(503, &body(reason), "");
        assert!(is_full(says("ALARM NOSPACE")));
        assert!(!is_full(says("ALARM CORRUPT")));
        assert!(matches!(says("RAFT NO LEADER"), Health::NoQuorum(_)));
    }

    #[test]
    fn without_a_reason_only_a_large_database_is_called_full() {
        let with_size = |size| {
            let metrics = format!(
                "etcd_mvcc_db_total_size_in_bytes {size}\netcd_server_quota_backend_bytes 2.147483648e+09\n"
            );
            health(503, r#"{"health":"false"}"#, &metrics)
        };
        assert!(!is_full(with_size("20480")));
        assert!(is_full(with_size("2e+09")));
    }

    #[test]
    fn a_server_without_the_path_is_not_called_unhealthy() {
        assert!(matches!(health(404, "no", ""), Health::NoVerdict(404)));
    }
}
