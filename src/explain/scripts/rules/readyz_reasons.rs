//! The reasons behind the apiserver's failing checks, as evidence for `check-fails`.

use crate::explain::facts::Facts;
use crate::explain::findings::Findings;
use crate::format::text::shell_word;

/// The lines of evidence. Reasons that the apiserver withholds are noted as skipped.
pub(crate) fn evidence(facts: &Facts, findings: &mut Findings) -> Vec<String> {
    let (mut lines, mut withheld) = (Vec::new(), Vec::new());
    for check in &facts.service.control_plane.failing_checks {
        match &check.reason {
            Some(reason) => lines.push(format!("{} says: {reason}", check.path)),
            None => withheld.push(check.path.as_str()),
        }
    }
    if let Some(first) = withheld.first() {
        lines.push(format!("the apiserver fails {}", withheld.join(", ")));
        let why = format!(
            "the check's identity may not read them, as group system:monitoring may; try: kubectl get --raw {}",
            shell_word(first)
        );
        findings.skip("the reasons behind the failing readyz checks", why);
    }
    lines
}
