//! One diagnosis from end to end: observe, judge, fold, and build the report.

use std::sync::Arc;

use super::facts::Facts;
use super::findings::{Judgement, Skipped};
use super::render::Report;
use super::watchdog::{Unfinished, supervise};
use super::{areas, causes, lint, observe, recheck, unloaded};
use crate::cli::explain::ExplainSettings;

/// The report, or why the request cannot be served. A stage that hangs costs only what follows it.
pub(super) fn diagnose(settings: ExplainSettings) -> Result<Report, String> {
    let facts = match supervise("finding keepalived", |_| observe::discover(settings)) {
        Ok(discovered) => Arc::new(discovered?),
        Err(unfinished) => {
            let mut judgement = Judgement::default();
            note_unfinished(&mut judgement, &unfinished);
            return Ok(Report::without_facts(judgement));
        }
    };

    let observed = Arc::clone(&facts);
    let mut unfinished_work = Vec::new();
    match supervise("the node", move |watchdog| {
        observe::observe(&observed, watchdog)
    }) {
        Ok(result) => result?,
        Err(unfinished) => unfinished_work.push(unfinished),
    }

    let judged = Arc::clone(&facts);
    let judging = supervise("judging the node's files", move |watchdog| {
        let facts = judged.read();
        let mut judgement = judge(&facts);
        recheck::withhold_bad_edits(&mut judgement.found, &facts, watchdog);
        judgement
    });
    let mut judgement = match judging {
        Ok(judgement) => judgement,
        Err(unfinished) => {
            unfinished_work.push(unfinished);
            Judgement::default()
        }
    };
    for stage in &unfinished_work {
        note_unfinished(&mut judgement, stage);
    }
    Ok(Report::new(&facts.read(), judgement))
}

fn judge(facts: &Facts) -> Judgement {
    let mut judgement = areas::judge(facts).finish();
    judgement.found = causes::fold(judgement.found);
    for node in &facts.other_nodes {
        lint::add_node(&mut judgement, judge(node));
    }
    if let Some(edited) = &facts.edited {
        unloaded::merge(
            &mut judgement,
            judge(edited),
            facts.config(),
            edited.config(),
        );
    }
    causes::sort(&mut judgement.found);
    judgement
}

fn note_unfinished(judgement: &mut Judgement, unfinished: &Unfinished) {
    let (what, why) = match unfinished {
        Unfinished::Overran(stage) => (
            format!("{} and everything after it", stage.what),
            format!(
                "there was no answer in {}s. A mount may be hung",
                stage.limit.as_secs()
            ),
        ),
        Unfinished::NoThread(error) => (
            "the node".to_owned(),
            format!("no thread could be started: {error}"),
        ),
    };
    judgement.skipped.push(Skipped { what, why });
    judgement.doubt = Some("the examination was cut short".to_owned());
}
