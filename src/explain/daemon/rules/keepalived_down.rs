//! A keepalived that does not run, or runs without its VRRP process.

use crate::explain::daemon::observe::process::{VrrpProcess, least_sockets};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::fixes::{reload, start};
use crate::explain::model::Scope;
use crate::explain::model::network::link_of;
use crate::explain::rule::Rule;
use crate::keepalived::config::Instance;
use crate::keepalived::log::{Entry, Event, Log, State};
use crate::network::interfaces::Link;

pub(crate) const KEEPALIVED_DOWN: &FindingKind = &FindingKind {
    id: "keepalived-down",
    harm: Harm::Now,
    meaning: "keepalived or its VRRP process is not running, has no VRRP socket, or may not change \
        addresses. This node can neither take the VIP nor give it up.",
    advice: "Correct what its last log lines complain of, and start it.",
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
    if let Some(error) = &facts.installation.process_error {
        let why = format!("cannot read /proc: {error}");
        findings.skip("everything that runs on this node", why);
        return findings.doubt("the node's processes could not be seen");
    }
    if facts.config().is_none() && !facts.daemon_has_run() {
        return;
    }
    findings.extend(match (facts.scope(), &facts.installation.daemon) {
        (Scope::Lint | Scope::Command, _) => None,
        (Scope::Bundle, _) => facts.log.whole().and_then(gave_up),
        (_, Some(_)) => without_vrrp(facts),
        (_, None) if facts.daemon.process.other.is_some() => None,
        (_, None) if facts.daemon_has_run() => Some(dead(facts)),
        (_, None) => Some(never_started(facts)),
    });
}

fn down(severity: Severity, message: &str) -> Finding {
    Finding::new(KEEPALIVED_DOWN, Subject::Daemon, severity, message).breaks([Thing::Daemon])
}

fn never_started(facts: &Facts) -> Finding {
    let mut finding = down(facts.node_severity(), "keepalived has not been started yet");
    if facts.scope() == Scope::Candidate {
        (finding.harm, finding.broken) = (Harm::Later, Vec::new());
    }
    finding.follows([Thing::Startup]).fix(start(facts))
}

fn dead(facts: &Facts) -> Finding {
    let (process, log) = (&facts.daemon.process, facts.log.whole());
    let unlogged = "no log of keepalived was found that says why".to_owned();
    let failed = facts.keepalived_unit.iter().filter(|unit| unit.has_failed);
    let failed = failed.map(|it| format!("{} has failed; see `systemctl status {0}`", it.name));
    let mut scripts = facts.scripts.configured.iter();
    let stopper = scripts.find(|script| script.reading.stops_keepalived);
    let (why, fix) = if !process.reused_pid_files.is_empty() {
        let files = process.reused_pid_files.join(" ");
        let why = format!(
            "another process has the pid in {files}, so keepalived believes that it runs already"
        );
        (Some(why), Fix::new().run(format!("rm -f {files}")))
    } else if log.is_some_and(|log| log.has(Event::Fatal)) {
        (None, "correct what it complains of, then:".into())
    } else if let Some(name) = stopper.map(|script| script.name()) {
        let why =
            format!("the check `{name}` has a command that stops keepalived, and may have done so");
        let words = format!("make `{name}` pass, or it will stop keepalived again. Then:");
        (Some(why), words.into())
    } else {
        let left = |file| format!("it left {file} behind, so it was killed or crashed");
        (process.pid_file.map(left), Fix::new())
    };
    down(facts.node_severity(), "keepalived is not running")
        .follows([Thing::Startup])
        .evidence(log.map_or(unlogged, last_words))
        .evidence_from(failed.chain(why))
        .fix(fix.then(start(facts)))
}

/// A bundle's log may end with a clean stop at any shutdown, so only a fatal end counts.
fn gave_up(log: &Log) -> Option<Finding> {
    (log.has(Event::Fatal) && log.has(Event::Stopped)).then(|| {
        down(Severity::Error, "keepalived's log ends with a fatal error")
            .inferred()
            .follows([Thing::Startup])
            .evidence(last_words(log))
            .fix("correct what it complains of, and start it")
    })
}

fn without_vrrp(facts: &Facts) -> Option<Finding> {
    let process = &facts.daemon.process;
    let down = |message| down(facts.node_severity(), message);
    let restart_after = |words: &str| Fix::new().say(words).then(start(facts));
    let last_words = facts.log.whole().map(last_words);
    let with_last_words = |finding: Finding| finding.evidence_from(last_words).fix(start(facts));
    Some(match process.vrrp? {
        VrrpProcess::Frozen(pid) => down("keepalived's VRRP process is frozen")
            .evidence(format!(
                "pid {pid} was stopped by a signal, so it sends and hears nothing"
            ))
            .fix(Fix::new().run(format!("kill -CONT {pid}"))),
        VrrpProcess::Disabled => down("keepalived runs with VRRP turned off")
            .evidence("its command line has --check (-C) and not --vrrp (-P)")
            .fix(restart_after(
                "take that option out of keepalived's unit or its options file, then:",
            )),
        _ if process.lacks_net_admin => down("keepalived may not add addresses")
            .evidence("it runs without CAP_NET_ADMIN, so it wins elections and never gets the VIP")
            .fix(restart_after(
                "grant NET_ADMIN: in a pod's securityContext.capabilities.add, with Docker's \
                --cap-add, or in the unit's CapabilityBoundingSet=",
            )),
        VrrpProcess::Absent => with_last_words(down("keepalived runs without its VRRP process")),
        VrrpProcess::Running if is_crashing(facts) => {
            with_last_words(down("keepalived's VRRP process keeps dying"))
        }
        VrrpProcess::Running if lacks_sockets(facts) => {
            down("keepalived has no VRRP socket on an interface")
                .evidence(
                    "it sends and hears no adverts there. This can happen when an \
                    interface is deleted and made again",
                )
                .fix(reload(facts))
        }
        VrrpProcess::Running => return None,
    })
}

/// An instance that is in FAULT, or has not begun to elect, may do without them.
fn lacks_sockets(facts: &Facts) -> bool {
    let is_at_work = |instance: &&Instance| {
        let link = (facts.network.interfaces.as_ref()).and_then(|all| link_of(all, instance));
        let state = facts.log.run().state(&instance.name);
        link.is_some_and(Link::is_up) && !matches!(state, Some((State::Fault, _)))
    };
    let needed = least_sockets(facts.instances().iter().filter(is_at_work));
    matches!(facts.daemon.process.sockets, Some(open) if open < needed)
        && facts.load.edit.is_none()
        && super::instance_fault::has_settled(facts)
        && !super::interface_unusable::disables_an_instance(facts)
}

fn is_crashing(facts: &Facts) -> bool {
    let entries = facts.log.whole().map(Log::last_load).unwrap_or_default();
    let is_recent_death = |entry: &&Entry| {
        entry.event == Event::ChildDied && entry.time + CRASH_WINDOW >= facts.log.now
    };
    entries.iter().filter(is_recent_death).count() >= CRASHES
}

/// The lines that say why it ended, or else its last.
fn last_words(log: &Log) -> String {
    let endings = [
        (Event::Fatal, "it gave up"),
        (Event::Stopping, "it was asked to stop"),
        (Event::ChildDied, "its VRRP process died"),
    ];
    let ending = endings.into_iter().find(|(it, _)| log.has(it.clone()));
    let is_wanted = |entry: &&Entry| match &ending {
        Some((Event::Stopping, _)) => entry.event == Event::Stopping,
        Some((event, _)) => entry.event == *event || entry.is_complaint(),
        None => true,
    };
    let lines = Vec::from_iter(log.last_load().iter().filter(is_wanted).map(Entry::quoted));
    let words = ending.map_or("its log does not say that it stopped", |(_, words)| words);
    let quoted = lines[lines.len().saturating_sub(QUOTED)..].join("\n");
    format!("{words}; `{}` has more:\n{quoted}", log.source.command())
}
