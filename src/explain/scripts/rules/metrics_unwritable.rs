//! Metrics files that the check cannot write.

use super::replayed::sink;
use crate::explain::facts::Facts;
use crate::explain::findings::{FindingKind, Findings, Harm};
use crate::explain::rule::Rule;

pub(crate) const METRICS_UNWRITABLE: &FindingKind = &FindingKind {
    id: "metrics-unwritable",
    harm: Harm::Later,
    meaning: "The check cannot write its `--metrics-file` under keepalived, so the metrics \
        are absent or stale. Its verdict is not affected.",
    advice: "Make the file's directory, and let the script's user write it. The check makes \
        only the last directory of the path.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[METRICS_UNWRITABLE],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        if let Some(blocked) = &examined.sinks.metrics_file {
            let predicate = "cannot write its metrics file";
            let found = examined.check.warning(METRICS_UNWRITABLE, predicate);
            let why = sink::obstacle(facts, examined, blocked);
            let fix = sink::make_writable(facts, examined, blocked, "--metrics-file");
            findings.add(found.evidence(why).fix(fix));
        }
    }
}
