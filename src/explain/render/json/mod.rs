//! The report as JSON, for tools.

mod daemon;
mod findings;
mod vip;

use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value};

use super::Report;
use super::mask::clean;
use crate::explain::facts::Facts;
use crate::explain::findings::Finding;

/// Raised only when a member is removed or changes its meaning.
const SCHEMA_VERSION: u8 = 1;

/// The members that describe the node.
pub(super) fn members(facts: &Facts, _causes: &[Finding]) -> Map<String, Value> {
    let members = [
        ("keepalived", daemon::keepalived(facts)),
        ("timeline", daemon::timeline(facts)),
        ("vips", vip::vips(facts)),
    ];
    members
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// The whole document, ending in a newline.
pub(crate) fn render(report: &Report) -> String {
    let mut document = Value::Object(report.members.clone());
    document["exit"] = report.exit_code().into();
    document["findings"] = findings::findings(&report.causes);
    document["skipped"] = report.skipped.iter().map(findings::skipped).collect();
    finish(document)
}

/// Versions, cleans and prints a document.
pub fn finish(mut document: Value) -> String {
    document["schema_version"] = SCHEMA_VERSION.into();
    clean_strings(&mut document);
    format!("{document:#}\n")
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

fn milliseconds(duration: Duration) -> Value {
    (duration.as_millis() as u64).into()
}

fn clean_strings(value: &mut Value) {
    match value {
        Value::String(text) => {
            let lines = text.split('\n').map(|line| clean(&line.replace('\t', " ")));
            *text = lines.collect::<Vec<_>>().join("\n");
        }
        Value::Array(items) => {
            // In an argument list, a secret is the word after its option.
            let mut option = String::new();
            for item in items {
                clean_strings(item);
                let Value::String(word) = item else { continue };
                if option.starts_with('-') && !option.contains([' ', '=']) {
                    let pair = clean(&format!("{option} \"{word}\""));
                    let masked = pair.get(option.len() + 2..pair.len() - 1);
                    if let Some(masked) = masked.filter(|masked| masked.ends_with("***")) {
                        *word = masked.to_owned();
                    }
                }
                option.clone_from(word);
            }
        }
        Value::Object(members) => members.values_mut().for_each(clean_strings),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_argument_is_masked_by_the_option_before_it() {
        let mut argv = Value::from(["curl", "-u", "me:pw", "--token", "a b", "-s", "url"]);
        clean_strings(&mut argv);
        assert_eq!(
            argv,
            Value::from(["curl", "-u", "me:***", "--token", "***", "-s", "url"])
        );
    }
}
