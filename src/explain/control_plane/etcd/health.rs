//! What etcd's answers mean.

use serde_json::Value;

use crate::explain::control_plane::ask::Answer;
use crate::format::text::clip;
use crate::reason::Reason;

/// The most of etcd's own words that are quoted.
const MAX_REASON: usize = 200;

/// The state of one endpoint. Each string is the evidence for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// We cannot tell, which says nothing against it.
    Unknown(String),
    Unreachable(String),
    /// It takes connections and says nothing.
    Silent(String),
    NoQuorum(String),
    /// The database is at its quota. Before release 3.5 that has to be inferred.
    Full {
        evidence: String,
        is_stated: bool,
    },
    /// It has a leader, and says that it is unhealthy.
    Alarmed(String),
    /// It speaks TLS and the URL says http, or the reverse.
    OtherScheme,
    /// The apiserver's CA did not sign its certificate, and perhaps etcd's own CA did.
    Untrusted {
        evidence: String,
        own_ca_works: bool,
    },
    /// Its certificate is out of date or for other names.
    BadCertificate(String),
    /// It refuses the apiserver's certificate.
    Rejects(String),
}

impl Health {
    /// Reads the answer to `/health`, and that to the question which followed it.
    pub fn judge(first: Option<Answer>, second: Option<Answer>) -> Self {
        let metrics = match &second {
            Some(Ok(reply)) => &*reply.body,
            _ => "",
        };
        let is_leaderless = metric(metrics, "etcd_server_has_leader") == Some(0);
        let no_leader = || Self::NoQuorum("its metrics say that it has no leader".to_owned());
        // Any complaint about certificates shows that TLS is spoken.
        let second_speaks = match &second {
            Some(Ok(reply)) => reply.status != 400,
            Some(Err(failure)) => matches!(failure.reason().code(), 30..=32 | 36),
            None => false,
        };
        let failure = match first {
            None => return Self::Unknown("no thread could be started".to_owned()),
            Some(Err(failure)) => failure,
            Some(Ok(reply)) => {
                let body = serde_json::from_str::<Value>(&reply.body).unwrap_or_default();
                let reason = clip(body["reason"].as_str().unwrap_or(""), MAX_REASON);
                return match reply.status {
                    200 if body["health"] != "false" => Self::Healthy,
                    400 if second_speaks => Self::OtherScheme,
                    _ if body["health"].is_null() => Self::Unknown(format!(
                        "/health gives status {}, not a verdict",
                        reply.status
                    )),
                    _ if is_leaderless && reason.is_empty() => no_leader(),
                    _ => Self::unhealthy(&reason, metrics),
                };
            }
        };
        let evidence = failure.to_string();
        match failure.reason() {
            _ if failure.is_our_limit() => Self::Unknown(evidence),
            Reason::Closed | Reason::TlsProtocol | Reason::BadResponse if second_speaks => {
                Self::OtherScheme
            }
            Reason::TlsTimeout | Reason::ResponseTimeout if is_leaderless => no_leader(),
            Reason::TlsTimeout | Reason::ResponseTimeout => Self::Silent(evidence),
            Reason::TlsUntrusted => Self::Untrusted {
                evidence: evidence.replace("--ca ", "--etcd-cafile "),
                own_ca_works: matches!(second, Some(Ok(_))),
            },
            Reason::TlsName | Reason::TlsExpired => Self::BadCertificate(evidence),
            Reason::ClientCertRejected | Reason::ClientCertExpired => {
                Self::Rejects(evidence.replace("--cert ", "--etcd-certfile "))
            }
            _ => Self::Unreachable(evidence),
        }
    }

    fn unhealthy(reason: &str, metrics: &str) -> Self {
        let size = metric(metrics, "etcd_mvcc_db_total_size_in_bytes").unwrap_or(0);
        let quota = metric(metrics, "etcd_server_quota_backend_bytes").unwrap_or(0);
        let mut evidence = match reason {
            "" => "/health says false, and gives no reason".to_owned(),
            _ => format!("/health says {reason}"),
        };
        if reason.contains("NO LEADER") {
            return Self::NoQuorum(evidence);
        } else if quota > 0 {
            evidence += &format!(
                "; the database has {} KiB of its quota of {} KiB",
                size >> 10,
                quota >> 10
            );
        }
        // The write that was refused may be large, so the file can be well short of the quota.
        let is_stated = reason.contains("NOSPACE");
        match is_stated || (reason.is_empty() && quota > 0 && size >= quota / 4 * 3) {
            true => Self::Full {
                evidence,
                is_stated,
            },
            false => Self::Alarmed(evidence),
        }
    }

    /// Whether the apiserver can read through this endpoint, as far as we know.
    pub fn serves_reads(&self) -> bool {
        matches!(self, Self::Healthy | Self::Unknown(_) | Self::Full { .. })
    }
}

/// A gauge without labels. Prometheus writes large ones as `2.097152e+06`, which is JSON too.
fn metric(metrics: &str, name: &str) -> Option<u64> {
    let value = metrics
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
    Some(serde_json::from_str::<Value>(value).ok()?.as_f64()? as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::Reply;

    fn reply(status: u16, body: &str) -> Option<Answer> {
        let (body, location) = (body.to_owned(), None);
        Some(Ok(Reply {
            status,
            body,
            location,
        }))
    }

    #[test]
    fn newer_releases_state_their_reason() {
        let says = |reason| {
            let body = format!(r#"{{"health":"false","reason":"{reason}"}}"#);
            Health::judge(reply(503, &body), None)
        };
        assert!(matches!(
            says("ALARM NOSPACE"),
            Health::Full {
                is_stated: true,
                ..
            }
        ));
        assert!(matches!(says("RAFT NO LEADER"), Health::NoQuorum(_)));
        assert!(matches!(says("ALARM CORRUPT"), Health::Alarmed(it) if it.contains("CORRUPT")));
    }

    #[test]
    fn a_small_database_is_not_called_full() {
        let metrics = "etcd_server_has_leader 1\netcd_mvcc_db_total_size_in_bytes 20480\n\
                       etcd_server_quota_backend_bytes 2.147483648e+09\n";
        let health = Health::judge(reply(503, r#"{"health":"false"}"#), reply(200, metrics));
        assert!(
            matches!(health, Health::Alarmed(it) if it.ends_with("20 KiB of its quota of 2097152 KiB"))
        );
    }

    #[test]
    fn a_server_without_the_path_is_not_called_unhealthy() {
        assert!(matches!(
            Health::judge(reply(404, "no"), None),
            Health::Unknown(_)
        ));
    }
}
