//! The one place that folds effects under their causes, and puts the causes in order.
//!
//! A finding goes under the first one, in the order of the areas, that breaks a thing which it needs.

pub(crate) mod links;

use self::links::{Fold, Link};
use super::facts::Facts;
use super::findings::{Basis, Finding, Harm, Severity, Subject};

const LINKS: [&[Link]; 2] = [super::daemon::links::LINKS, super::scripts::links::LINKS];

/// The root causes with their effects under them.
pub(super) fn fold(found: Vec<Finding>, facts: &Facts) -> Vec<Finding> {
    let mut parents = vec![None; found.len()];
    for effect in 0..found.len() {
        parents[effect] = cause_of(effect, &found, &parents, facts);
    }
    let mut left: Vec<_> = found.into_iter().map(Some).collect();
    let roots = (0..left.len()).filter(|&index| parents[index].is_none());
    roots
        .filter_map(|root| gather(root, &mut left, &parents))
        .collect()
}

/// The gravest first, then what is broken now.
pub(super) fn sort(roots: &mut [Finding]) {
    roots.sort_by_cached_key(|root| (root.gravest(), soonest(root), root.effects.is_empty()));
}

#[derive(Debug, Clone, Copy)]
struct Parent {
    index: usize,
    fold: Fold,
}

fn cause_of(
    effect: usize,
    found: &[Finding],
    parents: &[Option<Parent>],
    facts: &Facts,
) -> Option<Parent> {
    let closes_circle = |cause: usize| {
        let mut chain = std::iter::successors(Some(cause), |&at| Some(parents[at]?.index));
        chain.any(|at| at == effect)
    };
    let fold = if found[effect].is_quotation {
        Fold::Merge
    } else if found[effect].keeps_fix {
        Fold::KeepFix
    } else {
        Fold::DropFix
    };
    let explains =
        |&cause: &usize| explains(&found[cause], &found[effect]) && !closes_circle(cause);
    if let Some(index) = (0..found.len()).find(explains) {
        return Some(Parent { index, fold });
    }
    for thing in &found[effect].needs {
        let breaks_it =
            |&cause: &usize| found[cause].broken.contains(thing) && !closes_circle(cause);
        if let Some(index) = (0..found.len()).find(breaks_it) {
            return Some(Parent { index, fold });
        }
    }
    let mut links = LINKS
        .into_iter()
        .flatten()
        .filter(|link| link.effects.contains(&found[effect].kind));
    links.find_map(|link| {
        let index = (0..found.len()).find(|&cause| {
            link.causes.contains(&found[cause].kind)
                && (link.when)(&found[cause], &found[effect], facts)
                && !closes_circle(cause)
        })?;
        let fold = link.fold;
        Some(Parent { index, fold })
    })
}

/// Whether a finding is about the very line or script that a quotation names.
fn explains(finding: &Finding, quotation: &Finding) -> bool {
    let place = quotation.place.as_ref();
    let is_same = place.is_some_and(|place| place.line.number > 0 && finding.is_at(&place.line))
        || matches!(quotation.subject, Subject::Script(_)) && finding.subject == quotation.subject;
    quotation.is_quotation && !finding.is_quotation && is_same
}

/// Takes a finding out of `left`, with all that it causes.
fn gather(
    index: usize,
    left: &mut [Option<Finding>],
    parents: &[Option<Parent>],
) -> Option<Finding> {
    let mut cause = left[index].take()?;
    for (child, parent) in parents.iter().enumerate() {
        if let Some(parent) = parent
            && parent.index == index
            && let Some(effect) = gather(child, left, parents)
        {
            attach(&mut cause, effect, parent.fold);
        }
    }
    Some(cause)
}

fn attach(cause: &mut Finding, mut effect: Finding, fold: Fold) {
    if fold == Fold::Merge {
        cause.severity = cause.severity.min(effect.severity);
        cause.harm = cause.harm.min(effect.harm);
        if effect.basis == Basis::Observed {
            cause.basis = Basis::Observed;
        }
        effect
            .evidence
            .retain(|line| !cause.evidence.contains(line));
        cause.evidence.append(&mut effect.evidence);
        cause.effects.append(&mut effect.effects);
        return;
    }
    if effect.severity == Severity::Error && cause.severity != Severity::Error {
        // What might have been harmless is now the likeliest cause of an error.
        cause.severity = Severity::Error;
        cause.basis = Basis::Inferred;
    }
    if fold == Fold::DropFix {
        drop_fixes(&mut effect);
    }
    cause.effects.push(effect);
}

fn drop_fixes(finding: &mut Finding) {
    finding.fix = None;
    finding.effects.iter_mut().for_each(drop_fixes);
}

fn soonest(cause: &Finding) -> Harm {
    cause
        .effects
        .iter()
        .map(soonest)
        .fold(cause.harm, Harm::min)
}
