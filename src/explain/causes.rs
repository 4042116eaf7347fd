//! The one place that folds effects under their causes, and puts the causes in order.
//!
//! A finding goes under the first one, in the order of the areas, that breaks a thing which it needs.

use super::findings::{Basis, Finding, Harm, Severity, Subject};

/// The root causes with their effects under them.
pub(super) fn fold(found: Vec<Finding>) -> Vec<Finding> {
    let mut parents = vec![None; found.len()];
    for effect in 0..found.len() {
        parents[effect] = cause_of(effect, &found, &parents);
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

fn cause_of(effect: usize, found: &[Finding], parents: &[Option<usize>]) -> Option<usize> {
    let closes_circle =
        |cause: usize| std::iter::successors(Some(cause), |&at| parents[at]).any(|at| at == effect);
    let first = |fits: &dyn Fn(&Finding) -> bool| {
        (0..found.len()).find(|&cause| fits(&found[cause]) && !closes_circle(cause))
    };
    let mut needs = found[effect].needs.iter();
    first(&|cause| explains(cause, &found[effect]))
        .or_else(|| needs.find_map(|thing| first(&|cause| cause.broken.contains(thing))))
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
    parents: &[Option<usize>],
) -> Option<Finding> {
    let mut cause = left[index].take()?;
    for child in (0..parents.len()).filter(|&child| parents[child] == Some(index)) {
        match gather(child, left, parents) {
            Some(quotation) if quotation.is_quotation => merge(&mut cause, quotation),
            Some(effect) => attach(&mut cause, effect),
            None => {}
        }
    }
    Some(cause)
}

/// A program's own words are the same fault seen another way, so they become evidence.
fn merge(cause: &mut Finding, quotation: Finding) {
    cause.severity = cause.severity.min(quotation.severity);
    cause.harm = cause.harm.min(quotation.harm);
    if quotation.basis == Basis::Observed {
        cause.basis = Basis::Observed;
    }
    let mut evidence = quotation.evidence;
    evidence.retain(|line| !cause.evidence.contains(line));
    cause.evidence.extend(evidence);
    cause.effects.extend(quotation.effects);
}

fn attach(cause: &mut Finding, mut effect: Finding) {
    if effect.severity == Severity::Error && cause.severity != Severity::Error {
        // What might have been harmless is now the likeliest cause of an error.
        cause.severity = Severity::Error;
        cause.basis = Basis::Inferred;
    }
    if !effect.keeps_fix {
        effect.edit_with_effects(&mut |finding| finding.fix = None);
    }
    cause.effects.push(effect);
}

fn soonest(cause: &Finding) -> Harm {
    let effects = cause.effects.iter().map(soonest);
    effects.fold(cause.harm, Harm::min)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::areas::kinds;
    use crate::explain::findings::Thing;

    fn finding(name: &str, severity: Severity) -> Finding {
        Finding::new(kinds().next().unwrap(), Subject::Daemon, severity, name).fix("do this")
    }

    fn outline(finding: &Finding) -> String {
        let effects: Vec<_> = finding.effects.iter().map(outline).collect();
        format!("{}[{}]", finding.message, effects.concat())
    }

    #[test]
    fn an_effect_goes_only_under_what_breaks_a_thing_that_it_needs() {
        let error = |name| finding(name, Severity::Error);
        let roots = fold(vec![
            error("unrelated").breaks([Thing::Load]),
            finding("cause", Severity::Warning).breaks([Thing::Daemon]),
            error("effect").follows([Thing::Balancer, Thing::Daemon]),
            error("lasting").follows([Thing::Daemon]).keeps_fix(),
        ]);
        let outlines: Vec<_> = roots.iter().map(outline).collect();
        assert_eq!(outlines, ["unrelated[]", "cause[effect[]lasting[]]"]);
        let cause = &roots[1];
        assert_eq!(
            (cause.severity, cause.basis),
            (Severity::Error, Basis::Inferred)
        );
        assert!(cause.effects[0].fix.is_none() && cause.effects[1].fix.is_some());
    }

    #[test]
    fn findings_that_explain_each_other_are_not_lost() {
        let roots = fold(vec![
            finding("a", Severity::Error)
                .breaks([Thing::Load])
                .follows([Thing::Daemon]),
            finding("b", Severity::Error)
                .breaks([Thing::Daemon])
                .follows([Thing::Load]),
        ]);
        assert_eq!(roots.iter().map(outline).collect::<Vec<_>>(), ["b[a[]]"]);
    }
}
