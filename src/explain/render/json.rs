//! The report as JSON, for tools.

use std::time::Duration;

use serde_json::{Value, json};

use super::mask::{Author, Masker};
use super::{Report, daemon, fix, path, scripts, service, standby, vrrp};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Step};
use crate::format::span::{Change, Edit};
use crate::format::text::shell_word;
use crate::format::time::timestamp;

/// Raised only when a member is removed or changes its meaning.
const SCHEMA_VERSION: u8 = 1;

/// The whole document, ending in a newline.
pub(crate) fn render(report: &Report) -> String {
    finish(document(report), &report.masker)
}

/// The document before it is masked.
pub(super) fn document(report: &Report) -> Value {
    let causes = &report.judgement.found;
    let mut findings = Vec::new();
    for cause in causes {
        flatten(cause, None, &mut findings);
    }
    let mut document = json!(report.facts.map(|facts| node(facts, causes)));
    document["version"] = env!("CARGO_PKG_VERSION").into();
    document["host"] = report.host().into();
    document["time"] = timestamp(report.time).into();
    document["scope"] = json!(report.scope());
    document["verdict"] = report.verdict().name().into();
    document["exit"] = report.exit_code().into();
    document["findings"] = findings.into();
    document["skipped"] = json!(report.judgement.skipped);
    document
}

/// The members that describe the node.
fn node(facts: &Facts, causes: &[Finding]) -> Value {
    let predictions = &facts.standby.failover.predictions;
    json!({
        "keepalived": daemon::keepalived_json(facts),
        "timeline": daemon::timeline_json(facts),
        "scripts": scripts::scripts_json(facts),
        "vips": vrrp::vips_json(facts),
        "adverts": vrrp::adverts_json(facts),
        "paths": facts.path.vips.iter().map(path::path_json).collect::<Value>(),
        "endpoint": service::endpoint_json(facts),
        "balancer": facts.service.balancer.as_ref().map(service::balancer_json),
        "control_plane": service::components(facts, causes),
        "certificates": service::certificates_json(facts),
        "failover": predictions.iter().map(standby::failover_json).collect::<Value>(),
        "standbys": standby::standbys_json(facts),
    })
}

/// Lists a finding, and then its effects. `cause` is the index of its own cause.
fn flatten(finding: &Finding, cause: Option<usize>, list: &mut Vec<Value>) {
    let place = finding.place.as_ref().map(|span| &span.line);
    let line = place.filter(|line| line.number > 0);
    let index = list.len();
    list.push(json!({
        "id": finding.kind.id,
        "severity": finding.severity,
        "basis": finding.basis,
        "message": finding.message,
        "file": place.map(|line| line.file.to_string_lossy()),
        "line": line.map(|line| line.number),
        "source": line.map(|line| &*line.text).filter(|text| !text.is_empty()),
        "evidence": finding.evidence,
        "fix": finding.fix.as_ref().map(fix::text),
        "fix_steps": finding.fix.iter().flat_map(|fix| &fix.steps).map(step).collect::<Value>(),
        "caused_by": cause,
        "effects": finding.effects.iter().map(|effect| effect.kind.id).collect::<Value>(),
    }));
    for effect in &finding.effects {
        flatten(effect, Some(index), list);
    }
}

fn step(step: &Step) -> Value {
    let (action, text) = match step {
        Step::Words(text) => ("words", Some(text)),
        Step::Text(text) => ("text", Some(text)),
        Step::Run(text) => ("run", Some(text)),
        Step::Or(text) => ("or", Some(text)),
        Step::Edit(Edit { change, .. }) => match change {
            Change::Replace(text) => ("replace", Some(text)),
            Change::InsertBelow(text) => ("insert", Some(text)),
            Change::Delete => ("delete", None),
        },
    };
    json!({
        "action": action,
        "text": text,
        "file": step.edit().map(|edit| edit.line.file.to_string_lossy()),
        "line": step.edit().map(|edit| edit.line.number),
    })
}

pub(super) fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

/// Versions, cleans and prints a document.
pub(crate) fn finish(mut document: Value, masker: &Masker) -> String {
    document["schema_version"] = SCHEMA_VERSION.into();
    clean(&mut document, masker, Author::Report);
    format!("{document:#}\n")
}

/// Masks and escapes every string.
fn clean(value: &mut Value, masker: &Masker, author: Author) {
    match value {
        Value::String(text) => *text = masker.clean_lines(text, author),
        Value::Array(items) => {
            for item in items {
                clean(item, masker, author);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                let is_quoted = ["source", "output", "argv"].contains(&name.as_str());
                let author = if is_quoted { Author::Quotation } else { author };
                clean(member, masker, author);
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
            let words = items.iter().filter_map(Value::as_str);
            masker.learn(&words.map(shell_word).collect::<Vec<_>>().join(" "));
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
