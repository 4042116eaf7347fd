//! The report as JSON, for tools.

mod check;
mod control_plane;
mod daemon;
mod endpoint;
mod failover;
mod findings;
mod path;
mod scripts;
mod vip;

use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Report;
use super::mask::{Author, Masker};
use crate::explain::facts::Facts;
use crate::explain::findings::Finding;
use crate::explain::model::Scope;
use crate::format::text::shell_word;
use crate::format::time::timestamp;

/// Raised only when a member is removed or changes its meaning.
const SCHEMA_VERSION: u8 = 1;

/// The members that describe the node.
pub(super) fn members(facts: &Facts, causes: &[Finding]) -> Map<String, Value> {
    let members = [
        ("control_plane", control_plane::control_plane(facts, causes)),
        ("keepalived", daemon::keepalived(facts)),
        ("timeline", daemon::timeline(facts)),
        ("scripts", scripts::scripts(facts)),
        ("failover", failover::failover(facts)),
        ("vips", vip::vips(facts)),
        ("endpoint", endpoint::endpoint(facts)),
        ("balancer", endpoint::balancer(facts)),
        ("certificates", endpoint::certificates(facts)),
        ("paths", path::paths(facts)),
        ("standbys", path::standbys(facts)),
        ("adverts", vip::adverts(facts)),
    ];
    members
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// The whole document, ending in a newline.
pub(crate) fn render(report: &Report) -> String {
    finish(document(report), &report.masker)
}

pub(super) fn masked(report: &Report) -> Value {
    let mut document = document(report);
    clean(&mut document, &report.masker, Author::Report);
    document
}

pub(super) fn document(report: &Report) -> Value {
    let mut document = Value::Object(report.members.clone());
    document["version"] = env!("CARGO_PKG_VERSION").into();
    document["host"] = report.heading.host.clone().into();
    document["time"] = timestamp(report.heading.time).into();
    document["scope"] = match report.heading.scope {
        Scope::Node => "node",
        Scope::Candidate => "candidate",
        Scope::Lint => "lint",
        Scope::Command => "command",
        Scope::Bundle => "root",
    }
    .into();
    document["verdict"] = report.verdict.name().into();
    document["exit"] = report.exit_code().into();
    document["findings"] = findings::findings(&report.causes);
    document["skipped"] = report.skipped.iter().map(findings::skipped).collect();
    document
}

/// Versions, cleans and prints a document.
pub(crate) fn finish(mut document: Value, masker: &Masker) -> String {
    document["schema_version"] = SCHEMA_VERSION.into();
    clean(&mut document, masker, Author::Report);
    format!("{document:#}\n")
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

fn milliseconds(duration: Duration) -> Value {
    (duration.as_millis() as u64).into()
}

/// Masks and escapes every string.
fn clean(value: &mut Value, masker: &Masker, origin: Author) {
    match value {
        Value::String(text) => {
            let lines = text
                .split('\n')
                .map(|line| masker.clean(&line.replace('\t', " "), origin.of(line)));
            *text = lines.collect::<Vec<_>>().join("\n");
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| clean(item, masker, origin)),
        Value::Object(members) => {
            for (name, member) in members {
                let is_quoted = ["source", "output", "argv"].contains(&name.as_str());
                clean(
                    member,
                    masker,
                    if is_quoted { Author::Quotation } else { origin },
                );
            }
        }
        _ => {}
    }
}

/// Lets the masker see every string of a document.
pub(super) fn teach(value: &Value, masker: &mut Masker) {
    match value {
        Value::String(text) => masker.learn(text),
        Value::Array(items) => {
            // In an argument list, a secret is known by the option before it.
            let words: Vec<_> = items
                .iter()
                .filter_map(Value::as_str)
                .map(shell_word)
                .collect();
            masker.learn(&words.join(" "));
            items.iter().for_each(|item| teach(item, masker));
        }
        Value::Object(members) => members.values().for_each(|member| teach(member, masker)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_argument_is_masked_by_the_option_before_it() {
        let mut argv = Value::from(["curl", "-u", "me:pw", "--token", "a b", "-s", "url"]);
        let mut masker = Masker::default();
        teach(&argv, &mut masker);
        clean(&mut argv, &masker, Author::Quotation);
        assert_eq!(
            argv,
            Value::from(["curl", "-u", "me:***", "--token", "***", "-s", "url"])
        );
    }
}
