//! The interface of each release keeps working.
//!
//! `0.1.0/` lists what that release showed, a name to a line. Each test observes the same things in
//! the built binary, and fails if one is gone. A list is never shortened.

mod check;
#[cfg(feature = "diagnose")]
mod explain;
#[cfg(feature = "diagnose")]
mod names;

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The lines of one of the release's lists.
fn released(list: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{REPOSITORY}/tests/released/0.1.0/{list}.txt")).unwrap();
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
