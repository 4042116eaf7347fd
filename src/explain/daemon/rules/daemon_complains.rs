//! What keepalived itself says that it ignores or cannot do.

use super::interface_unusable::work_of;

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::format::time::millis;
use crate::keepalived::config::{Config, Instance, Line};
use crate::keepalived::log::{Complaint, State};

pub(crate) const DAEMON_COMPLAINS: &FindingKind = &FindingKind {
    id: "daemon-complains",
    harm: Harm::Later,
    meaning: "keepalived or the balancer has logged that it ignores something, cannot do something \
        or was not given time to run, and no other finding explains that.",
    advice: "Read the quoted lines. Correct the line of the config that \
        they name, and reload the program.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[DAEMON_COMPLAINS],
    judge,
};

/// The most kinds of complaint that are reported, and the most stalls that are quoted.
const MAX_COMPLAINTS: usize = 12;
const QUOTED_STALLS: usize = 3;
/// Stalls go on if the last was within this many seconds.
const ONGOING: u64 = 120;

fn judge(facts: &Facts, findings: &mut Findings) {
    // The log is about what the daemon has loaded, and `keepalived-down` quotes a dead one.
    let is_about_this_config = match facts.scope() {
        Scope::Node => facts.installation.daemon.is_some(),
        Scope::Bundle => !facts.log.run().has_ended(),
        Scope::Candidate | Scope::Lint | Scope::Command => false,
    };
    let Some(config) = facts.config().filter(|_| is_about_this_config) else {
        return;
    };
    findings.extend(stalled(facts));
    let mut complaints = facts.log.complaints();
    // `config-syntax` names the line that put the blocks out of step, and keepalived all that follow.
    complaints.retain(|complaint| config.problems.is_empty() || !complaint.is_about_syntax());
    if complaints.is_empty() {
        return;
    }
    // After an edit, a line's number no longer says which line was meant.
    let mut lines = config.lines(facts.installation.version());
    lines.retain(|_| facts.load.edit.is_none());
    let mut found: Vec<Finding> = Vec::new();
    for complaint in complaints.iter().take(MAX_COMPLAINTS) {
        let new = finding(facts, config, complaint, complaint.line_among(&lines));
        let is_alike = |known: &&mut Finding| {
            (&known.place, &known.subject, &known.needs) == (&new.place, &new.subject, &new.needs)
        };
        match found.iter_mut().find(is_alike) {
            Some(known) => known.evidence[0] += &format!("\n{}", complaint.quoted()),
            None => found.push(new),
        }
    }
    findings.extend(found);
}

fn finding(facts: &Facts, config: &Config, complaint: &Complaint, line: Option<&Line>) -> Finding {
    let mut scripts = config.scripts.iter();
    let script =
        scripts.find(|script| Some(script.command_line()) == line || complaint.names(&script.name));
    let subject = match script {
        Some(script) => Subject::Script(script.name.clone()),
        None if complaint.is_from_load => Subject::Config,
        None => Subject::Daemon,
    };
    let finding = if complaint.is_from_load {
        let fix = Fix::from("correct what keepalived complains of, and then reload it");
        DAEMON_COMPLAINS
            .warning(subject, "keepalived does not use a part of its config")
            .fix(fix.then(fixes::reload(facts)))
    } else {
        DAEMON_COMPLAINS.warning(subject, "keepalived says that it cannot do something")
            .fix("remove the cause that keepalived names. If an interface was made again, reload keepalived")
    };
    finding
        .at_if_known(line)
        .evidence(format!("keepalived's log says:\n{}", complaint.quoted()))
        .follows(explanations(config, complaint, line))
        .quotation()
}

/// What, if another finding says that it is broken, this complaint is evidence of.
fn explanations(config: &Config, complaint: &Complaint, line: Option<&Line>) -> Vec<Thing> {
    let mut things = Vec::from_iter(line.cloned().map(Thing::Line));
    let named = config.instances.iter().find(|it| complaint.names(&it.name));
    let instances = named.map_or(&config.instances[..], std::slice::from_ref);
    let is_hook = config.hooks.iter().any(|it| Some(&it.script.line) == line);
    let text = complaint.text().to_ascii_lowercase();
    let has = |words| text.contains(words);
    if !is_hook && (has("script") || has("exec") || has("couldn't set")) {
        let scripts = config.scripts.iter();
        things.extend(scripts.map(|it| Thing::Check(it.name.clone())));
        things.extend(instances.iter().map(|it| Thing::Guard(it.name.clone())));
    } else if line.is_none() {
        things.push(Thing::Daemon);
        things.extend(instances.iter().flat_map(work_of));
    }
    if complaint.is_from_load && !is_hook {
        let lost = config.problems.iter().flat_map(|problem| &problem.lost);
        things.extend(lost.copied().map(Thing::Keyword));
        things.push(Thing::Load);
    }
    things
}

/// It is an error while a master keeps falling silent for long enough that a backup takes over.
fn stalled(facts: &Facts) -> Option<Finding> {
    let (run, now) = (facts.log.run(), facts.log.now);
    let stalls = run.stalls(now);
    let longest = stalls.iter().map(|(_, delay)| *delay).max()?;
    let loses_vip = |instance: &&Instance| {
        // The delay counts from when the next advert was due.
        let patience = instance.advert_int.value * instance.missed_adverts.saturating_sub(1);
        let long = Vec::from_iter(stalls.iter().filter(|(_, delay)| *delay > patience));
        let mut moves = facts.log.moves.iter();
        let was_master = matches!(run.state(&instance.name), Some((State::Master, _)))
            || moves.any(|moved| moved.instance == instance.name && moved.time + ONGOING >= now);
        was_master && matches!(long[..], [_, .., (last, _)] if last.time + ONGOING >= now)
    };
    let harmed: Vec<_> = facts.instances().iter().filter(loses_vip).collect();
    let latest = &stalls[stalls.len().saturating_sub(QUOTED_STALLS)..];
    let quoted: Vec<_> = latest.iter().map(|(entry, _)| entry.quoted()).collect();
    let severity = Severity::error_if(!harmed.is_empty());
    let message = format!("keepalived could not run for up to {}", millis(longest));
    let finding = Finding::new(DAEMON_COMPLAINS, Subject::Daemon, severity, message)
        .harm(if harmed.is_empty() { Harm::Later } else { Harm::Now })
        .evidence(format!("keepalived's log says:\n{}", quoted.join("\n")))
        .evidence("it sends no adverts meanwhile, so a backup may take the VIP as well")
        .breaks(harmed.iter().map(|instance| Thing::Adverts(instance.name.clone())))
        .follows([Thing::Daemon])
        .fix("find what delays keepalived: a paused virtual machine, a CPU limit, swapping or a \
            stop signal. On a busy node, add `vrrp_rt_priority 1` and `vrrp_no_swap` to global_defs");
    Some(finding)
}
