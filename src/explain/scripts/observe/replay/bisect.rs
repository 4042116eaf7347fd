//! Finds the fewest differences that make a failing script pass, and distrusts its own answer.

/// Runs the script with these differences applied: whether it passed, or `None` when no run is left.
pub(super) type PassesWith<'a, T> = dyn FnMut(&[T]) -> Option<bool> + 'a;

/// Whether each confirming run gets the suspects. The uneven order exposes a script that
/// alternates, and one that passes at random survives it once in 256 times.
const CONFIRMATIONS: [bool; 8] = [true, true, false, false, true, false, false, true];

/// What the reruns showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Narrowed<T> {
    /// It passes with these differences, and fails if any one is left out.
    Needs(Vec<T>),
    /// It passed with these, and the runs were used up before that was narrowed or confirmed.
    Suspects(Vec<T>),
    /// The same context gave both results.
    Flaky,
}

/// Narrows the differences, at least one, given that the script failed with none and passed with all.
///
/// Where several sets would do, the one with the earliest differences wins.
pub(super) fn narrow<T: Clone>(all: &[T], passes_with: &mut PassesWith<'_, T>) -> Narrowed<T> {
    let mut smallest = all.to_vec();
    let mut remembering = |set: &[T]| {
        let passed = passes_with(set)?;
        if passed && !set.is_empty() && set.len() < smallest.len() {
            smallest = set.to_vec();
        }
        Some(passed)
    };
    conclude(all, &mut remembering).unwrap_or(Narrowed::Suspects(smallest))
}

fn conclude<T: Clone>(all: &[T], passes_with: &mut PassesWith<'_, T>) -> Option<Narrowed<T>> {
    if passes_with(&[])? {
        return Some(Narrowed::Flaky);
    }
    let needed = needed(&[], all, passes_with)?;
    for with_suspects in CONFIRMATIONS {
        let set = if with_suspects { &needed[..] } else { &[] };
        if passes_with(set)? != with_suspects {
            return Some(Narrowed::Flaky);
        }
    }
    Some(Narrowed::Needs(needed))
}

/// Junker's QuickXplain: the part of `candidates` that `base`, which fails alone, needs to pass.
fn needed<T: Clone>(
    base: &[T],
    candidates: &[T],
    passes_with: &mut PassesWith<'_, T>,
) -> Option<Vec<T>> {
    if candidates.len() == 1 {
        return Some(candidates.to_vec());
    }
    let (early, late) = candidates.split_at(candidates.len() / 2);
    let with_early = [base, early].concat();
    if passes_with(&with_early)? {
        return needed(base, early, passes_with);
    }
    let from_late = needed(&with_early, late, passes_with)?;
    let with_late = [base, &from_late].concat();
    if passes_with(&with_late)? {
        return Some(from_late);
    }
    Some([needed(&with_late, early, passes_with)?, from_late].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrow(count: usize, passes_with: &mut PassesWith<usize>) -> Narrowed<usize> {
        super::narrow(&Vec::from_iter(0..count), passes_with)
    }

    #[test]
    fn exactly_the_needed_differences_are_found() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let count = random.usize(1..100);
            let size = random.usize(1..=3);
            let mut wanted = random.choose_multiple(0..count, size);
            wanted.sort_unstable();
            let mut runs = 0;
            let found = narrow(count, &mut |set| {
                runs += 1;
                Some(wanted.iter().all(|one| set.contains(one)))
            });
            assert_eq!(found, Narrowed::Needs(wanted));
            assert!(runs <= super::super::compare::MAX_RUNS - 2, "{runs} runs");
        }
    }

    #[test]
    fn the_earlier_of_two_cures_wins() {
        let found = narrow(9, &mut |set| Some(set.contains(&2) || set.contains(&8)));
        assert_eq!(found, Narrowed::Needs(vec![2]));
    }

    #[test]
    fn a_script_that_passes_every_nth_time_is_flaky() {
        for (period, count) in (1..6).flat_map(|period| (1..40).map(move |count| (period, count))) {
            let mut runs = 0;
            let found = narrow(count, &mut |_| {
                runs += 1;
                Some(runs % period == 0)
            });
            assert_eq!(found, Narrowed::Flaky, "every {period} of {count}");
        }
    }

    #[test]
    fn the_smallest_passing_set_is_kept_when_runs_are_used_up() {
        let mut left = 3;
        let found = narrow(8, &mut |set| {
            left -= 1;
            (left >= 0).then(|| set.contains(&1))
        });
        assert_eq!(found, Narrowed::Suspects(vec![0, 1]));
    }
}
