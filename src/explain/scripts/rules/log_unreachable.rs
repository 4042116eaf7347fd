//! Checks that cannot tell anyone why they fail.

use super::replayed::sink;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm};
use crate::explain::fixes::{reload, substitute};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::CheckFacts;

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
    let checks = facts.scripts.checks.iter().filter(|_| facts.is_live());
    findings.extend(checks.filter_map(|examined| unreachable(facts, examined)));
}

fn unreachable(facts: &Facts, examined: &CheckFacts) -> Option<Finding> {
    let (check, output, sinks) = (&examined.check, examined.output.as_ref()?, &examined.sinks);
    let mut found = check.warning(LOG_UNREACHABLE, "has nowhere to log why it fails");
    if output.no_record {
        let mut fix = Fix::from("remove --no-record, which is for trying a command by hand");
        if let Some(line) = check.line() {
            let edit = substitute(line, " --no-record", "");
            fix = fix.then(edit).then(reload(facts));
        }
        return Some(found.evidence("--no-record turns all logging off").fix(fix));
    }
    found = found.evidence(sink::obstacle(facts, examined, sinks.syslog.as_ref()?));
    if output.log_file.is_some() {
        found = found.evidence(sink::obstacle(facts, examined, sinks.log_file.as_ref()?));
    }
    let fix = match (facts.sandbox.is_container, examined.identity.uid) {
        (false, _) => {
            "start journald or a syslog daemon, or add --log-file with a file that it can write"
        }
        (true, 0) => "mount /dev/log into the container, or add --log-file /proc/1/fd/2",
        (true, _) => "mount /dev/log into the container",
    };
    Some(found.fix(fix))
}
