//! The report as JSON, for tools.

use serde_json::Value;

use super::mask::clean;
use crate::explain::finding::{Basis, Finding};
use crate::explain::report::Report;
use crate::format::json::object;

/// Raised only when a member is removed or changes its meaning.
pub const SCHEMA_VERSION: u8 = 1;

/// The whole document, ending in a newline.
pub fn render(report: &Report) -> String {
    let mut findings = Vec::new();
    for cause in report.causes() {
        flatten(cause, None, &mut findings);
    }
    let skipped = report.findings.skipped.iter().map(|skipped| {
        object(vec![
            ("what", skipped.what.as_str().into()),
            ("why", skipped.why.as_str().into()),
        ])
    });
    let mut document = Value::Object(report.details.clone());
    document["exit"] = report.exit_code().into();
    document["findings"] = findings.into();
    document["skipped"] = skipped.collect();
    finish(document)
}

/// Versions, cleans and prints a document.
pub fn finish(mut document: Value) -> String {
    document["schema_version"] = SCHEMA_VERSION.into();
    clean_strings(&mut document);
    format!("{document:#}\n")
}

fn flatten(finding: &Finding, cause: Option<usize>, list: &mut Vec<Value>) {
    let place = finding.place.as_ref();
    let basis = match finding.basis {
        Basis::Observed => "observed",
        Basis::Inferred => "inferred",
    };
    let file = place.map(|place| place.file.to_string_lossy());
    let effects = finding.effects.iter().map(|effect| effect.id.id());
    let index = list.len();
    list.push(object(vec![
        ("id", finding.id.id().into()),
        ("severity", finding.severity.name().into()),
        ("basis", basis.into()),
        ("message", finding.message.as_str().into()),
        ("file", file.as_deref().into()),
        ("line", place.and_then(|place| place.line).into()),
        ("source", place.and_then(|p| p.source.as_deref()).into()),
        ("evidence", finding.evidence.clone().into()),
        ("fix", finding.fix.as_deref().into()),
        ("caused_by", cause.into()),
        ("effects", effects.collect()),
    ]));
    for effect in &finding.effects {
        flatten(effect, Some(index), list);
    }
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
