//! What a health reply means.

use std::time::Duration;

pub(crate) use super::failure::ReadyzCheck;
use super::failure::ReplyFault;
use super::{Credentials, Reply, Target};
use crate::format::secret::mask_url;
use crate::format::text::clip;

/// The most of a server's own words that a message quotes.
const EXCERPT: usize = 200;

/// The checks that a body lists; none if it is some other text.
pub fn checks(body: &str) -> impl Iterator<Item = ReadyzCheck> {
    body.lines().filter_map(|line| {
        let passed = line.starts_with("[+]");
        let rest = line.strip_prefix(if passed { "[+]" } else { "[-]" })?;
        let (name, detail) = rest.split_once(' ').unwrap_or((rest, ""));
        Some(ReadyzCheck {
            name: clip(name, EXCERPT),
            passed,
            detail: clip(detail, EXCERPT),
        })
    })
}

/// Why a reply is not healthy; `None` if it is.
pub fn judge(target: &Target, reply: &Reply, credentials: &Credentials) -> Option<ReplyFault> {
    let (status, says) = (reply.status, || excerpt(&reply.body));
    Some(match status {
        200..=299 => return None,
        401 => ReplyFault::Unauthorized {
            sent: Box::new(credentials.sent(target)),
        },
        403 => ReplyFault::Forbidden {
            says: says(),
            lists_checks: target.lists_checks(),
        },
        429 => ReplyFault::Overloaded { says: says() },
        500..=599 => {
            let mut failing = failing(&reply.body);
            // A single check, asked for by path, answers with its reason instead of a list.
            if failing.is_empty()
                && let Some(name) = target.path().strip_prefix("/readyz/")
            {
                failing.push(ReadyzCheck {
                    name: name.into(),
                    passed: false,
                    detail: format!("failed: {}", says()),
                });
            }
            if failing.is_empty() {
                ReplyFault::ServerError {
                    status,
                    says: says(),
                }
            } else {
                ReplyFault::ChecksFail { status, failing }
            }
        }
        _ => ReplyFault::Status {
            status,
            says: says(),
            location: reply
                .location
                .as_deref()
                .map(|to| clip(&mask_url(to), EXCERPT)),
            target: Box::new(target.clone()),
        },
    })
}

/// Names the cause of a reply that stalled for `waited`, given the `second` reply, to the same
/// request without the etcd checks. A second reply that was itself slow proves nothing.
pub(crate) fn explain_stall(
    waited: Duration,
    second: &Reply,
    took: Duration,
) -> Option<ReplyFault> {
    let failing = failing(&second.body);
    let is_verdict = (200..300).contains(&second.status) || !failing.is_empty();
    (is_verdict && took <= waited / 2).then_some(ReplyFault::EtcdStall {
        waited,
        took,
        failing,
    })
}

fn failing(body: &str) -> Vec<ReadyzCheck> {
    // More could not fit in a log line; `shutdown` comes last, and decides the reason.
    const MOST: usize = 100;
    let failing = checks(body).filter(|check| !check.passed).enumerate();
    let kept = failing.filter(|(index, check)| *index < MOST || check.name == "shutdown");
    kept.map(|(_, check)| check).take(MOST + 1).collect()
}

/// The message of a Kubernetes Status, or else the start of the body on one line.
fn excerpt(body: &str) -> String {
    let start = clip(body, 4096);
    let status = serde_json::from_str::<serde_json::Value>(&start).ok();
    let message = status
        .as_ref()
        .and_then(|status| status["message"].as_str());
    let words: Vec<&str> = message.unwrap_or(&start).split_whitespace().collect();
    clip(&words.join(" "), EXCERPT)
}
