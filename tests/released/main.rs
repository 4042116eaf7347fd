//! The interface of each release keeps working.
//!
//! A release's directory lists the names that it added, one to a line, and has the configs that it
//! shipped. Each test observes the same things in the built binary, and fails if one is gone. A list
//! is never shortened.

mod check;
#[cfg(feature = "diagnose")]
mod explain;
#[cfg(feature = "diagnose")]
mod names;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

/// The lines of one list, from every release that added to it.
fn released(list: &str) -> Vec<String> {
    let read =
        |release| fs::read_to_string(format!("{REPOSITORY}/tests/released/{release}/{list}.txt"));
    let text: String = RELEASES.into_iter().flat_map(read).collect();
    assert!(!text.is_empty(), "{list} is empty");
    text.lines().map(str::to_owned).collect()
}

/// Asserts that every line of a list is among what was seen.
#[track_caller]
fn assert_kept(list: &str, seen: &BTreeSet<String>) {
    let mut lost = released(list);
    lost.retain(|name| !seen.contains(name));
    assert!(lost.is_empty(), "released {list} are gone: {lost:#?}");
}

/// Adds each member of a document as `path.to[].member type`, and as its path alone.
fn add_members(seen: &mut BTreeSet<String>, path: &str, value: &Value) {
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_members(seen, &format!("{path}[]"), item);
            }
            "array"
        }
        Value::Object(members) => {
            for (name, member) in members {
                seen.insert(format!("{path}.{name}"));
                add_members(seen, &format!("{path}.{name}"), member);
            }
            "object"
        }
    };
    seen.insert(format!("{path} {kind}"));
}
