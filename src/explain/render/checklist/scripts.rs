//! The row for each script, or for the command after `--`.

use super::{Checklist, Mark, Row, check};
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Subject};
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::time::millis;
use crate::keepalived::config::Script;
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::vet::Vetting;

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    for script in facts.scripts.configured.iter() {
        if let Some(block) = script.block() {
            script_row(script, block, checklist);
        } else if let Some(ScriptIdentity { user, chosen, .. }) = &script.vetted.identity {
            let limit = millis(script.limit);
            let detail = format!("runs for at most {limit} as user `{user}`, because {chosen}");
            checklist.stage(&script.subject(), Mark::Neutral, "command", detail);
        }
        if let Some(examined) = facts.scripts.checks.named(script.name()) {
            check::rows(examined, checklist);
        }
    }
    hooks_row(facts, checklist);
}

/// One row for all notify scripts, which are read and never run.
fn hooks_row(facts: &Facts, checklist: &mut Checklist) {
    let hooks = (facts.scripts.configured.hooks.iter()).map(|hook| &hook.vetted);
    let scripts = hooks.clone().filter_map(|vetted| vetted.script.as_ref());
    let worst = scripts.filter_map(|script| checklist.worst(&Subject::Script(script.name.clone())));
    let (all, runnable) = (
        hooks.clone().count(),
        hooks.filter(|hook| hook.outcome == Vetting::Runs).count(),
    );
    let mark = match worst.min() {
        Some(severity) => Mark::Found(severity),
        None if runnable < all => Mark::Neutral,
        None => Mark::Sound,
    };
    if all > 0 {
        let detail = format!("{runnable} of {all} scripts are known to start; none was run");
        checklist.rows.push(Row {
            mark,
            label: "notify",
            detail,
        });
    }
}

fn script_row(script: &ScriptFacts, block: &Script, checklist: &mut Checklist) {
    let identity = script.vetted.identity.as_ref();
    let user = identity.map_or("an unknown user", |identity| &identity.user);
    let how = format!(
        "as `{user}` every {}, for at most {}",
        millis(block.period()),
        millis(script.limit)
    );
    let error = Mark::Found(Severity::Error);
    let (seen, outcome) = match script.vetted.outcome {
        Vetting::Runs => (Mark::Sound, format!("runs {how}")),
        Vetting::Unknown => (Mark::Neutral, format!("is set to run {how}")),
        Vetting::Untracked => (Mark::Neutral, "never runs".to_owned()),
        Vetting::Dropped => (
            error,
            "is dropped when keepalived loads the config".to_owned(),
        ),
        Vetting::ExecFails => (error, "cannot be started".to_owned()),
    };
    checklist.summary(
        &script.subject(),
        seen,
        "script",
        format!("`{}` {outcome}", block.name),
    );
}
