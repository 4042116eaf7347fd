//! Finding the name that a misspelt one was meant to be.

/// Longer names are not compared, which keeps the cost of a comparison small.
const MAX_NAME: usize = 48;

/// The candidate closest to `word`, blind to case, if at most a third of the longer one differs.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: &mut dyn Iterator<Item = &'a str>,
) -> Option<&'a str> {
    if word.len() > MAX_NAME {
        return None;
    }
    let word = word.to_ascii_lowercase();
    let short = candidates.filter(|candidate| candidate.len() <= MAX_NAME);
    let close = short.filter_map(|candidate| {
        let edits = strsim::osa_distance(&word, &candidate.to_ascii_lowercase());
        (edits * 3 <= word.len().max(candidate.len())).then_some((edits, candidate))
    });
    close.min().map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_are_matched_and_strangers_are_not() {
        let among = |word| nearest(word, &mut ["weight", "check_api", "fall"].into_iter());
        assert_eq!(among("wieght"), Some("weight"));
        assert_eq!(among("chk_api"), Some("check_api"));
        assert_eq!(among("flal"), Some("fall"));
        assert_eq!(among("FALL"), Some("fall"));
        assert_eq!(among("rise"), None);
    }
}
