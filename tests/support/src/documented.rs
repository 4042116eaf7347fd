//! The binary's reasons and findings, from the reference pages. `tests/generated` keeps those current.
#![allow(missing_docs)]

use std::fs;

pub struct Reason {
    pub code: u8,
    pub id: String,
}

pub struct FindingKind {
    pub id: String,
    pub meaning: String,
}

pub fn reasons() -> Vec<Reason> {
    let reason = |cells: Vec<String>| Reason {
        code: cells[0].parse().unwrap(),
        id: cells[1].trim_matches('`').to_owned(),
    };
    rows("exit-codes.md").into_iter().map(reason).collect()
}

pub fn findings() -> Vec<FindingKind> {
    let kind = |cells: Vec<String>| FindingKind {
        id: cells[0].trim_matches('`').to_owned(),
        meaning: cells[1].clone(),
    };
    rows("findings.md").into_iter().map(kind).collect()
}

/// The cells of a page's table, less its heading.
fn rows(page: &str) -> Vec<Vec<String>> {
    let path = format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(path).unwrap();
    let rows: Vec<Vec<String>> = (text.lines())
        .filter_map(|line| line.strip_prefix("| "))
        .skip(1)
        .map(|row| {
            row.split(" | ")
                .map(|cell| cell.replace("\\|", "|"))
                .collect()
        })
        .collect();
    assert!(!rows.is_empty(), "{page} has no table");
    rows
}
