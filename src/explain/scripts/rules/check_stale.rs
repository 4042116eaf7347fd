//! State files that a check which keepalived should be running has not written lately.

use std::io::ErrorKind;

use super::replayed::{last_run, sink};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Thing};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::CheckFacts;
use crate::explain::scripts::observe::checks::real_runs::StateFile;
use crate::format::time::{millis, seconds};

pub(crate) const CHECK_STALE: &FindingKind = &FindingKind {
    id: "check-stale",
    harm: Harm::Now,
    meaning: "The check's state file has not been written for several intervals, so keepalived is \
        not running the check, or the check cannot write the file.",
    advice: "Look in keepalived's log for a dropped script, make sure that the script's user can \
        write the state file's directory, and reload keepalived.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CHECK_STALE],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        let Some(file) = &examined.state_file else {
            continue;
        };
        if let Err(error) = &file.state
            && error.kind() != ErrorKind::NotFound
        {
            let what = format!("the state file {}", file.path.display());
            findings.skip(what, error.to_string());
        }
        let Some(finding) = stale(facts, examined, file).filter(|_| facts.is_live()) else {
            continue;
        };
        if finding.harm == Harm::Now {
            findings.doubt("keepalived may not be running the check");
        }
        findings.add(finding.inferred());
    }
}

fn stale(facts: &Facts, examined: &CheckFacts, file: &StateFile) -> Option<Finding> {
    let (check, path) = (&examined.check, file.path.display());
    let is_old = |time: u64| file.read_at.saturating_sub(time) > examined.stale_after();
    let is_running = facts.installation.daemon.is_some();
    let blocked = examined.sinks.state_file.as_ref();
    let is_shut_out = is_running && blocked.is_some() && examined.trusted_state().is_none();
    let seen = match &file.state {
        Ok(state) if is_old(state.last_run) || is_shut_out => {
            format!("{path}: {}", last_run(state, Some(file.read_at)))
        }
        Err(error) if error.kind() == ErrorKind::NotFound && is_running => {
            format!("{path} does not exist")
        }
        _ => return None,
    };
    let warning = |predicate| check.warning(CHECK_STALE, predicate);
    if !is_running {
        // Nothing is expected to run a candidate, and keepalived may be running another config.
        if facts.scope() == Scope::Candidate {
            return None;
        }
        let finding = warning("is not run by any keepalived").follows([Thing::Daemon]);
        return Some(finding.evidence(seen).fix(fixes::start(facts)));
    }
    if let Some(blocked) = blocked {
        let finding = warning("cannot write its state file").harm(Harm::Later);
        let finding = finding.evidence(sink::obstacle(facts, examined, blocked));
        let fix = sink::make_writable(facts, examined, blocked, "--state-file");
        return Some(finding.evidence(seen).fix(fix));
    }
    if !facts.load.loaded_at.map(seconds).is_none_or(is_old) {
        return None;
    }
    let every = millis(check.block()?.period());
    let finding = warning("does not seem to be run by keepalived")
        .evidence(format!("it is due every {every}, and {seen}"))
        .follows([Thing::Daemon, Thing::Load]);
    Some(finding.fix(Fix::from_advice(CHECK_STALE.advice)))
}
