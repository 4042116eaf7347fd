//! One diagnosis from end to end: observe, judge and fold.

use std::sync::Arc;

use super::facts::{Facts, SharedFacts};
use super::findings::{Judgement, Skipped};
use super::watchdog::{Stage, Unfinished, supervise};
use super::{areas, causes, lint, observe, recheck, unloaded};
use crate::cli::explain::ExplainSettings;

/// The facts, if any could be had in time, and what they mean.
type Diagnosis = (Option<Arc<SharedFacts>>, Judgement);

/// Fails if the request cannot be served. A stage that hangs costs only what follows it.
pub(super) fn diagnose(settings: ExplainSettings) -> Result<Diagnosis, String> {
    let shared = match supervise("finding keepalived", |_| observe::discover(settings)) {
        Ok(discovered) => Arc::new(discovered?),
        Err(unfinished) => return Ok((None, cut_short(Judgement::default(), unfinished))),
    };
    let (observed, judged) = (Arc::clone(&shared), Arc::clone(&shared));
    let observing = supervise("the node", move |watchdog| {
        observe::observe(&observed, watchdog)
    });
    if let Ok(Err(refusal)) = observing {
        return Err(refusal);
    }
    let judging = supervise("judging the node's files", move |watchdog| {
        let facts = judged.read();
        let mut judgement = judge(&facts);
        recheck::withhold_bad_edits(&mut judgement.found, &facts, watchdog);
        judgement
    });
    let judgement = judging.unwrap_or_else(|why| cut_short(Judgement::default(), why));
    match observing {
        Ok(_) => Ok((Some(shared), judgement)),
        Err(unfinished) => Ok((Some(shared), cut_short(judgement, unfinished))),
    }
}

fn judge(facts: &Facts) -> Judgement {
    let mut judgement = areas::judge(facts).finish();
    judgement.found = causes::fold(judgement.found);
    for node in &facts.other_nodes {
        lint::add_node(&mut judgement, judge(node));
    }
    if let Some(edited) = &facts.edited {
        let (loaded, on_disk) = (facts.config(), edited.config());
        unloaded::merge(&mut judgement, judge(edited), loaded, on_disk);
    }
    causes::sort(&mut judgement.found);
    judgement
}

fn cut_short(mut judgement: Judgement, unfinished: Unfinished) -> Judgement {
    judgement.skipped.push(match unfinished {
        Unfinished::Overran(Stage { what, limit }) => Skipped {
            what: format!("{what} and everything after it"),
            why: format!(
                "there was no answer in {}s. A mount may be hung",
                limit.as_secs()
            ),
        },
        Unfinished::NoThread(error) => Skipped {
            what: "the node".to_owned(),
            why: format!("no thread could be started: {error}"),
        },
    });
    judgement.doubt = Some("the examination was cut short".to_owned());
    judgement
}
