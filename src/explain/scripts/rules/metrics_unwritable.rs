//! Metrics files that the check cannot write.

use std::os::unix::fs::MetadataExt;

use super::replayed::{finding, sink};
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind, Severity};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::format::time::seconds;

pub(crate) const METRICS_UNWRITABLE: &Kind = &Kind {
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
        if let Some(blocked) = &examined.sinks.metrics_file
            && !is_fresh(facts, examined)
        {
            let predicate = "cannot write its metrics file";
            let warning = finding(
                &examined.check,
                METRICS_UNWRITABLE,
                Severity::Warning,
                predicate,
            );
            let fix = sink::make_writable(facts, examined, blocked, "--metrics-file");
            findings.add(
                warning
                    .evidence(sink::obstacle(facts, examined, blocked))
                    .fix(fix),
            );
        }
    }
}

/// Whether the check's user has just written the file after all, as an ACL may let it.
fn is_fresh(facts: &Facts, examined: &CheckFacts) -> bool {
    let check = &examined.check;
    let path = (examined.output.as_ref()).and_then(|output| output.metrics_file.as_deref());
    let file = path.and_then(|path| facts.installation.root.metadata(path).ok());
    file.is_some_and(|file| {
        let age = seconds(facts.started).saturating_add_signed(-file.mtime());
        file.uid() == check.identity.uid && age <= check.stale_after()
    })
}
