//! Units, environment files and manifests that would be misread.

use super::component_faults::{Faults, into_findings, problems};
use crate::explain::facts::Facts;
use crate::explain::findings::{FindingKind, Findings, Harm};
use crate::explain::rule::Rule;

pub(crate) const UNIT_SYNTAX: &FindingKind = &FindingKind {
    id: "unit-syntax",
    harm: Harm::Now,
    meaning: "A unit, environment file or static-pod manifest of the control plane would be \
        misread, so the component gets other options than the file seems to give.",
    advice: "Correct the line. For a unit, run `systemctl daemon-reload` and restart it.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[UNIT_SYNTAX],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for seen in facts.service.control_plane.in_use() {
        let mut faults = Faults::new(UNIT_SYNTAX, &facts.service.control_plane, seen);
        problems::report(&mut faults, seen.component.problems.all().iter());
        if let (Some(_), Some(process)) = (&seen.component.running, &seen.component.process) {
            faults
                .found
                .iter_mut()
                .for_each(|fault| fault.postpone(process.pid));
        }
        findings.extend(into_findings(faults.found));
    }
}
