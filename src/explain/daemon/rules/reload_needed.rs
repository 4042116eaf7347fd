//! Configs that the daemon has not loaded.

use std::path::Path;
use std::time::SystemTime;

use super::interface_unusable;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Harm, Kind, Severity, Span, Subject, Thing};
use crate::explain::fixes;
use crate::explain::model::load::{Edit, mode_changed_at};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::time::{seconds, timestamp};
use crate::keepalived::acceptance::rejections;
use crate::keepalived::vet::{Defect, Fault, Outcome};

pub(crate) const RELOAD_NEEDED: &Kind = &Kind {
    id: "reload-needed",
    harm: Harm::Later,
    meaning: "The configuration, or a script's mode, changed after keepalived last loaded it, so the daemon may be \
        running something else than what was examined.",
    advice: "Run `systemctl reload keepalived`, or send it SIGHUP.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[RELOAD_NEEDED],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    if facts.examined_config().is_none() {
        return;
    }
    for pid in &facts.installation.other_daemons {
        let what = format!("the keepalived with pid {pid}");
        findings.skip(what, "several are running; choose one with --config");
    }
    let Some(loaded_at) = facts.load.loaded_at else {
        return;
    };
    match &facts.load.edit {
        Some(edit) => findings.add(edited_config(facts, edit, loaded_at)),
        None => findings.extend(
            facts
                .scripts
                .configured
                .iter()
                .filter_map(|script| still_dropped(facts, script, loaded_at)),
        ),
    }
}

fn edited_config(facts: &Facts, edit: &Edit, loaded_at: SystemTime) -> Finding {
    let (changed, loaded) = (timestamp(seconds(edit.time)), timestamp(seconds(loaded_at)));
    let new = |severity, message| Finding::new(RELOAD_NEEDED, Subject::Config, severity, message);
    let finding = if edit.is_certain {
        new(
            Severity::Warning,
            "keepalived is running an older config than this one",
        )
        .evidence(format!(
            "changed at {changed}; the daemon's own copy is from {loaded}"
        ))
    } else {
        new(
            Severity::Note,
            "the config has changed since keepalived started",
        )
        .evidence(format!(
            "changed at {changed}; keepalived started at {loaded}"
        ))
        .evidence("if it has been reloaded since, all is well: that cannot be seen from here")
        .inferred()
    };
    let fix = if would_break_on_reload(facts) {
        "do not reload until the errors are fixed: this node would not hold the VIP".into()
    } else {
        fixes::reload(facts)
    };
    finding
        .at(Span::file(&edit.file))
        .breaks([Thing::Load])
        .fix(fix)
}

/// Whether keepalived would exit, or lose an instance, if it loaded the config as it is now.
fn would_break_on_reload(facts: &Facts) -> bool {
    let Some(config) = facts.loadable_config() else {
        return true;
    };
    let is_rejected = match &facts.daemon.config_test {
        Some(test) if test.refusal.is_some() => true,
        Some(test) if test.is_clean => false,
        _ => !rejections(config, facts.installation.version()).is_empty(),
    };
    is_rejected || interface_unusable::disables_an_instance(facts)
}

/// keepalived vets a script only at load, so one that it dropped stays dropped after a `chmod`.
fn still_dropped(facts: &Facts, script: &ScriptFacts, loaded_at: SystemTime) -> Option<Finding> {
    let loses_its_user = |defect: &Defect| matches!(defect.fault, Fault::UserSetBelow(_));
    if script.vetted.outcome != Outcome::Runs || script.vetted.defects.iter().any(loses_its_user) {
        return None;
    }
    let run = facts.log.run();
    let argv = script.vetted.command.as_ref()?.argv();
    if let Some(entry) = run.dropped(script.name(), argv.first().map(Path::new)) {
        let message = format!("{} stays dropped until a reload", script.name());
        let finding = script
            .finding(RELOAD_NEEDED, facts.node_severity(), message)
            .harm(Harm::Now)
            .evidence(format!("keepalived's log says:\n{}", entry.quoted()))
            .evidence(
                "the fault is gone, but keepalived vets a script only when it loads the config",
            );
        return Some(finding.breaks([Thing::Load]).fix(fixes::reload(facts)));
    }
    if run.is_whole {
        return None;
    }
    let file = script.vetted.file.as_deref()?;
    let time = mode_changed_at(facts, file, loaded_at)?;
    let (changed, loaded) = (timestamp(seconds(time)), timestamp(seconds(loaded_at)));
    let message = format!("keepalived may have dropped {}", script.name());
    let finding = script
        .finding(RELOAD_NEEDED, Severity::Warning, message)
        .evidence(format!(
            "the mode or owner of {} changed at {changed}",
            file.display()
        ))
        .evidence(format!(
            "keepalived vets a script only when it loads the config, as at {loaded}"
        ));
    Some(
        finding
            .inferred()
            .breaks([Thing::Load])
            .fix(fixes::reload(facts)),
    )
}
