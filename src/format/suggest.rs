//! Finding the name that a misspelt one was meant to be.

/// Longer names are not compared, which keeps the cost of a comparison small.
const MAX_NAME: usize = 48;

/// The candidate closest to `word`, if at most a third of the longer one differs.
pub fn nearest<'a>(word: &str, candidates: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let close = candidates.filter_map(|candidate| {
        let longer = word.len().max(candidate.len());
        let edits = (longer <= MAX_NAME).then(|| distance(word, candidate))?;
        (edits * 3 <= longer).then_some((edits, candidate))
    });
    close.min().map(|(_, candidate)| candidate)
}

/// Levenshtein's distance, blind to case.
fn distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.bytes().enumerate() {
            let replaced = diagonal + usize::from(!x.eq_ignore_ascii_case(&y));
            diagonal = row[j + 1];
            row[j + 1] = replaced.min(diagonal + 1).min(row[j] + 1);
        }
    }
    row[b.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_are_matched_and_strangers_are_not() {
        let among = |word| nearest(word, &mut ["weight", "check_api", "fall"].into_iter());
        assert_eq!(among("wieght"), Some("weight"));
        assert_eq!(among("chk_api"), Some("check_api"));
        assert_eq!(among("FALL"), Some("fall"));
        assert_eq!(among("rise"), None);
    }
}
