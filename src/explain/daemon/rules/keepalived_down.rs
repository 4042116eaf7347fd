//! A keepalived that does not run, or runs without its VRRP process.

use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Subject, Thing};
use crate::explain::fixes::start;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::keepalived::log::{Entry, Event, Log};

pub(crate) const KEEPALIVED_DOWN: &Kind = &Kind {
    id: "keepalived-down",
    harm: Harm::Now,
    meaning: "keepalived, or its VRRP process, is not running or may not change addresses, so \
        this node can neither take the VIP nor give it up. Before keepalived's first start this is a warning.",
    advice: "Fix what its last log lines complain of, and start it.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[KEEPALIVED_DOWN],
    judge,
};

/// The most lines of the log that are quoted.
const QUOTED: usize = 4;
/// This many deaths of the VRRP process in [`CRASH_WINDOW`] seconds are a loop.
const CRASHES: usize = 3;
const CRASH_WINDOW: u64 = 120;

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.config().is_none() && !facts.daemon_has_run() {
        return;
    }
    findings.extend(match (facts.scope(), &facts.installation.daemon) {
        (Scope::Lint | Scope::Command, _) => None,
        (Scope::Bundle, _) => facts.log.whole().and_then(gave_up),
        (_, Some(_)) => without_vrrp(facts),
        (_, None) if facts.daemon.process.other.is_some() => None,
        (_, None) if facts.daemon_has_run() => Some(dead(facts)),
        (_, None) => {
            let message = "keepalived has not been started yet";
            let never = Finding::new(KEEPALIVED_DOWN, Subject::Daemon, Severity::Warning, message);
            Some(
                never
                    .follows([Thing::Startup])
                    .harm(Harm::Later)
                    .fix(start(facts)),
            )
        }
    });
}

fn down(severity: Severity, message: &str) -> Finding {
    Finding::new(KEEPALIVED_DOWN, Subject::Daemon, severity, message).breaks([Thing::Daemon])
}

fn dead(facts: &Facts) -> Finding {
    let mut finding =
        down(facts.node_severity(), "keepalived is not running").follows([Thing::Startup]);
    if let Some(log) = facts.log.whole() {
        finding = finding.evidence(last_words(log));
    } else {
        finding = finding.evidence("no log of keepalived's was found that says why");
    }
    if let Some(unit) = facts
        .keepalived_unit
        .as_ref()
        .filter(|unit| unit.has_failed)
    {
        finding = finding.evidence(format!(
            "{} has failed; see `systemctl status {0}`",
            unit.name
        ));
    }
    let mut fix = Fix::new();
    let entries = facts.log.whole().map(Log::last_start).unwrap_or_default();
    if !facts.daemon.process.reused_pid_files.is_empty() {
        let files = facts.daemon.process.reused_pid_files.join(" ");
        finding = finding.evidence(format!(
            "another process has the number in {files}, which keepalived takes for itself running"
        ));
        fix = fix.run(format!("rm -f {files}"));
    } else if entries.iter().any(|entry| entry.event == Event::Fatal) {
        fix = fix.say("fix what it complains of, then:");
    } else if let Some(file) = facts.daemon.process.pid_file {
        finding = finding.evidence(format!(
            "it left {file} behind, so it was killed or crashed"
        ));
    }
    finding.fix(fix.then(start(facts)))
}

/// A bundle's log may end with a clean stop at any shutdown, so only a fatal end counts.
fn gave_up(log: &Log) -> Option<Finding> {
    let mut entries = log.last_start().iter();
    let has_failed = entries.clone().any(|entry| entry.event == Event::Fatal);
    let has_stopped = entries.any(|entry| entry.event == Event::Stopped);
    (has_failed && has_stopped).then(|| {
        let finding = down(Severity::Error, "keepalived's log ends with it giving up");
        finding
            .inferred()
            .follows([Thing::Startup])
            .evidence(last_words(log))
            .fix("fix what it complains of, and start it")
    })
}

fn without_vrrp(facts: &Facts) -> Option<Finding> {
    let severity = facts.node_severity();
    let restart = start(facts);
    let finding = match facts.daemon.process.vrrp? {
        VrrpProcess::Frozen { pid } => {
            return Some(
                down(severity, "keepalived's VRRP process is frozen")
                    .evidence(format!(
                        "pid {pid} was stopped by a signal, so it sends and hears nothing"
                    ))
                    .fix(Fix::new().run(format!("kill -CONT {pid}"))),
            );
        }
        VrrpProcess::Disabled => {
            return Some(
                down(severity, "keepalived runs with VRRP turned off")
                    .evidence("its command line has --check (-C) and not --vrrp (-P)")
                    .fix(Fix::new().say("take that option out of keepalived's unit or its options file, then:").then(restart)),
            );
        }
        _ if facts.daemon.process.lacks_net_admin => return Some(powerless(facts)),
        VrrpProcess::Absent => down(severity, "keepalived runs without its VRRP process"),
        VrrpProcess::Running if is_crashing(facts) => {
            down(severity, "keepalived's VRRP process keeps dying")
        }
        VrrpProcess::Running => return None,
    };
    let mut finding = finding.fix(restart);
    finding.evidence.extend(facts.log.whole().map(last_words));
    Some(finding)
}

fn powerless(facts: &Facts) -> Finding {
    let words = "grant NET_ADMIN: in a pod's securityContext.capabilities.add, with Docker's \
        --cap-add, or in the unit's CapabilityBoundingSet=";
    down(facts.node_severity(), "keepalived may not add addresses")
        .evidence("it runs without CAP_NET_ADMIN, so it wins elections and never gets the VIP")
        .fix(Fix::new().say(words).then(start(facts)))
}

fn is_crashing(facts: &Facts) -> bool {
    let entries = facts.log.whole().map(Log::last_start).unwrap_or_default();
    let since_load = entries
        .iter()
        .rev()
        .take_while(|entry| entry.event != Event::Reloading);
    let recent = since_load.take_while(|entry| entry.time + CRASH_WINDOW >= facts.log.now);
    recent
        .filter(|entry| entry.event == Event::ChildDied)
        .count()
        >= CRASHES
}

/// The lines that say why it ended, or else its last.
fn last_words(log: &Log) -> String {
    let entries = log.last_start();
    let reload = entries
        .iter()
        .rposition(|entry| entry.event == Event::Reloading);
    let entries = &entries[reload.unwrap_or(0)..];
    let has = |event: Event| entries.iter().any(|entry| entry.event == event);
    let (words, events): (_, &[Event]) = if has(Event::Fatal) {
        ("it gave up", &[Event::ConfigComplaint, Event::Fatal])
    } else if has(Event::Stopping) {
        ("it was asked to stop", &[Event::Stopping])
    } else if has(Event::ChildDied) {
        ("its VRRP process died", &[Event::ChildDied])
    } else {
        ("its log ends", &[])
    };
    let mut lines: Vec<&Entry> = entries.iter().collect();
    lines.retain(|entry| events.is_empty() || events.contains(&entry.event));
    let quoted = lines[lines.len().saturating_sub(QUOTED)..].iter();
    let quoted: Vec<_> = quoted.map(|entry| entry.quoted()).collect();
    format!(
        "{words}; `{}` has more:\n{}",
        log.source.command(),
        quoted.join("\n")
    )
}
