//! Finding the name that a misspelt one was meant to be.

/// Longer names are not compared, which keeps the cost of a comparison small.
const MAX_NAME: usize = 48;

/// The name closest to `word`, blind to case, if at most a third of the longer one differs.
pub(crate) fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_NAME {
        return None;
    }
    let word = word.to_ascii_lowercase();
    let short = names.filter(|name| name.len() <= MAX_NAME);
    let close = short.filter_map(|name| {
        let edits = strsim::osa_distance(&word, &name.to_ascii_lowercase());
        (edits * 3 <= word.len().max(name.len())).then_some((edits, name))
    });
    close.min().map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_are_matched_and_strangers_are_not() {
        let among = |word| nearest(word, ["weight", "check_api", "fall"].into_iter());
        assert_eq!(among("wieght"), Some("weight"));
        assert_eq!(among("chk_api"), Some("check_api"));
        assert_eq!(among("flal"), Some("fall"));
        assert_eq!(among("FALL"), Some("fall"));
        assert_eq!(among("rise"), None);
    }
}
