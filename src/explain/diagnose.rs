//! One diagnosis from end to end: observe, judge, fold, and build the report.

use std::sync::Arc;

use super::facts::Facts;
use super::findings::{Judgement, Skipped};
use super::render::Report;
use super::watchdog::{Stage, Unfinished, supervise};
use super::{areas, causes, observe};
use crate::cli::explain::Settings;

/// The report, or why the request cannot be served. A stage that hangs costs only what follows it.
pub(super) fn diagnose(settings: Settings) -> Result<Report, String> {
    let facts = match supervise("finding keepalived", |_| observe::discover(settings)) {
        Ok(discovered) => Arc::new(discovered?),
        Err(unfinished) => {
            let mut judgement = Judgement::default();
            note_overrun(&mut judgement, &overrun(unfinished)?);
            return Ok(Report::without_facts(judgement));
        }
    };

    let observed = Arc::clone(&facts);
    let mut overruns = Vec::new();
    match supervise("the node", move |watchdog| {
        observe::observe(&observed, watchdog)
    }) {
        Ok(result) => result?,
        Err(unfinished) => overruns.push(overrun(unfinished)?),
    }

    let judged = Arc::clone(&facts);
    let judging = supervise("judging the node's files", move |_| judge(&judged.read()));
    let mut judgement = match judging {
        Ok(judgement) => judgement,
        Err(unfinished) => {
            overruns.push(overrun(unfinished)?);
            Judgement::default()
        }
    };
    for stage in &overruns {
        note_overrun(&mut judgement, stage);
    }
    Ok(Report::new(&facts.read(), judgement))
}

fn judge(facts: &Facts) -> Judgement {
    let mut judgement = areas::judge(facts).finish();
    judgement.found = causes::fold(judgement.found, facts);
    for node in &facts.other_nodes {
        judgement.add_new(judge(node));
    }
    causes::sort(&mut judgement.found);
    judgement
}

fn overrun(unfinished: Unfinished) -> Result<Stage, String> {
    match unfinished {
        Unfinished::Overran(stage) => Ok(stage),
        Unfinished::NoThread(error) => Err(format!("cannot start a thread: {error}")),
    }
}

fn note_overrun(judgement: &mut Judgement, stage: &Stage) {
    judgement.skipped.push(Skipped {
        what: format!("{} and all after it", stage.what),
        why: format!("no answer in {}s; is a mount hung?", stage.limit.as_secs()),
    });
    judgement.doubt = Some("the examination was cut short".to_owned());
}
