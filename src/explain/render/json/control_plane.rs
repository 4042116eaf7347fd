//! The member `control_plane`.

use serde_json::{Value, json};

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity};
use crate::explain::render::control_plane::lines;

pub(super) fn control_plane(facts: &Facts, causes: &[Finding]) -> Value {
    let lines = lines(facts, causes).into_iter();
    lines.map(|line| json!({"subject": line.label, "detail": line.detail, "severity": line.worst.map(Severity::name)})).collect()
}
