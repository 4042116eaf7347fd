//! Units, environment files and manifests that would be misread.

use super::component_faults::{into_findings, problems};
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
        let (sources, component) = (&facts.inventory.sources, seen.component);
        let mut faults = Vec::new();
        for mut fault in problems::faults(sources, component.role, component.problems.all()) {
            fault.spares = component.differing_process();
            faults.push((seen, fault));
        }
        findings.extend(into_findings(UNIT_SYNTAX, faults));
    }
}
