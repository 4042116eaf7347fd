//! Configs that the daemon has not loaded.

use std::path::Path;
use std::time::SystemTime;

use super::interface_unusable;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::model::load::UnloadedEdit;
use crate::explain::rule::Rule;
use crate::format::time::{seconds, timestamp};
use crate::keepalived::vet::{Defect, Fault, Vetted, Vetting};

pub(crate) const RELOAD_NEEDED: &FindingKind = &FindingKind {
    id: "reload-needed",
    harm: Harm::Later,
    meaning: "The config was edited, or a script that keepalived had dropped was repaired, after \
        keepalived last loaded its config.",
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
    if let Some(edit) = &facts.load.edit {
        // Before 2.2, keepalived keeps no copy by which the running node could be judged.
        if edit.is_certain && facts.scope() == Scope::Node {
            findings.doubt("the config that keepalived has loaded can no longer be read");
        }
        return findings.add(edited_config(facts, edit, loaded_at));
    }
    let scripts = facts.scripts.configured.iter();
    findings.extend(scripts.filter_map(|script| still_dropped(facts, &script.vetted)));
}

fn edited_config(facts: &Facts, edit: &UnloadedEdit, loaded_at: SystemTime) -> Finding {
    let (changed, loaded) = (timestamp(seconds(edit.time)), timestamp(seconds(loaded_at)));
    let when = format!("it changed at {changed}; keepalived loaded it at {loaded}");
    let new = |severity, message| {
        Finding::new(RELOAD_NEEDED, Subject::Config, severity, message)
            .at(Span::file(&edit.file))
            .breaks([Thing::Load])
            .evidence(when)
    };
    let finding = if edit.is_certain {
        let message = "keepalived is running an older config than this one";
        new(Severity::Warning, message)
    } else {
        let message = "the config has changed since keepalived started";
        let doubt = "if it has been reloaded since, all is well; that cannot be seen from here";
        new(Severity::Note, message).evidence(doubt).inferred()
    };
    finding.fix(if would_break_on_reload(facts) {
        "do not reload until the errors are fixed: this node would not hold the VIP".into()
    } else {
        fixes::reload(facts)
    })
}

/// Whether keepalived would exit, or lose an instance, if it loaded the config as it is now.
fn would_break_on_reload(facts: &Facts) -> bool {
    facts.loadable_config().is_none()
        || matches!(&facts.daemon.config_test, Some(test) if test.refusal.is_some())
        || !super::config_rejected::rejected(facts).is_empty()
        || interface_unusable::disables_an_instance(facts)
}

/// keepalived vets a script only at load, so one that it dropped stays dropped after a `chmod`.
fn still_dropped(facts: &Facts, vetted: &Vetted) -> Option<Finding> {
    let loses_its_user = |defect: &Defect| matches!(defect.fault, Fault::UserSetBelow(_));
    if vetted.outcome != Vetting::Runs || vetted.defects.iter().any(loses_its_user) {
        return None;
    }
    let (script, argv) = (vetted.script.as_ref()?, vetted.command.as_ref()?.argv());
    let (name, program) = (&script.name, argv.first().map(Path::new));
    let entry = facts.log.run().dropped(name, program)?;
    let message = format!("`{name}` stays dropped until a reload");
    let subject = Subject::Script(name.clone());
    let finding = Finding::new(RELOAD_NEEDED, subject, facts.node_severity(), message)
        .at(script.command_line())
        .harm(Harm::Now)
        .breaks([Thing::Load])
        .evidence(format!("keepalived's log says:\n{}", entry.quoted()))
        .evidence("the fault is gone, but keepalived uses the script again only after a reload");
    Some(finding.fix(fixes::reload(facts)))
}
