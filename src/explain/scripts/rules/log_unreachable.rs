//! Checks that cannot tell anyone why they fail.

use super::replayed::{finding, sink};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes::{reload, substitute};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;

pub(crate) const LOG_UNREACHABLE: &FindingKind = &FindingKind {
    id: "log-unreachable",
    harm: Harm::Later,
    meaning: "The check has nowhere to log. keepalived discards its output, and there is no syslog \
        socket or log file that it can write, so only its exit code is left.",
    advice: "Mount `/dev/log` into the container, or add `--log-file`. In a container, \
        `/proc/1/fd/2` reaches the container's log if the check runs as root.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[LOG_UNREACHABLE],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.is_live() {
        findings.extend(
            (facts.scripts.checks.iter()).filter_map(|examined| unreachable(facts, examined)),
        );
    }
}

fn unreachable(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    let (check, output, sinks) = (&examined.check, examined.output.as_ref()?, &examined.sinks);
    let predicate = "has nowhere to log why it fails";
    let mut warning = finding(check, LOG_UNREACHABLE, Severity::Warning, predicate);
    if output.no_record {
        let words = "remove --no-record, which is for trying a command by hand";
        let mut fix = Fix::from(words);
        if let Some(script) = &check.script {
            let edit = substitute(script.command_line(), " --no-record", "");
            fix = fix.then(edit).then(reload(facts));
        }
        return Some(
            warning
                .evidence("--no-record turns all logging off")
                .fix(fix),
        );
    }
    warning = warning.evidence(sink::obstacle(facts, examined, sinks.syslog.as_ref()?));
    if output.log_file.is_some() {
        warning = warning.evidence(sink::obstacle(facts, examined, sinks.log_file.as_ref()?));
    }
    Some(
        warning.fix(match (facts.sandbox.is_container, check.identity.uid) {
            (false, _) => {
                "start journald or a syslog daemon, or add --log-file with a file that it can write"
            }
            (true, 0) => "mount /dev/log into the container, or add --log-file /proc/1/fd/2",
            (true, _) => "mount /dev/log into the container",
        }),
    )
}
