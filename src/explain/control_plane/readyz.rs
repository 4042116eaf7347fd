//! The reasons that `/readyz` withholds from its list.

use std::time::Duration;

use super::ask::{self, Question};
use crate::explain::finding::{Finding, Findings};
use crate::format::text::{clip, shell_word};
use crate::probe::readyz::checks;

/// The most failing checks that are asked about.
pub const MAX_CHECKS: usize = 8;
/// With etcd down, the list takes two checks' timeouts of 2 s.
const LIST_WAIT: Duration = Duration::from_secs(5);
const REASON_WAIT: Duration = Duration::from_secs(3);
const MAX_REASON: usize = 300;

/// Adds to `failure` each failing check of the apiserver, with its reason if we may know it.
pub fn add_reasons(apiserver: &Question, failure: &mut Finding, findings: &mut Findings) {
    let Some(Ok(list)) = ask::one(apiserver.about("/readyz"), LIST_WAIT) else {
        return;
    };
    let failing = checks(&list.body).filter(|check| !check.passed);
    let paths: Vec<String> = failing
        .take(MAX_CHECKS)
        .map(|it| format!("/readyz/{}", it.name))
        .collect();
    let answers = ask::all(
        paths.iter().map(|path| apiserver.about(path)).collect(),
        REASON_WAIT,
    );
    let mut withheld = Vec::new();
    for (path, answer) in paths.iter().zip(answers) {
        match answer {
            Some(Ok(reply)) if reply.status == 200 => {}
            Some(Ok(reply)) if reply.status >= 500 => {
                let reason = reply
                    .body
                    .trim()
                    .trim_start_matches("internal server error: ");
                failure
                    .evidence
                    .push(format!("{path} says: {}", clip(reason, MAX_REASON)));
            }
            _ => withheld.push(&**path),
        }
    }
    if let Some(first) = withheld.first() {
        failure
            .evidence
            .push(format!("the apiserver fails {}", withheld.join(", ")));
        let why = format!(
            "the check's identity may not read them, as group system:monitoring may; try: kubectl get --raw {}",
            shell_word(first)
        );
        findings.skip("the reasons behind the failing readyz checks", why);
    }
}
