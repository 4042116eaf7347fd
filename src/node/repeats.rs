//! Folds the lines of a log that say the same thing.

use std::collections::HashMap;

/// From this length, a word of hexadecimal digits is an id.
const SHORTEST_ID: usize = 8;

/// Lines that differ only in their numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Repeated<T> {
    pub(crate) latest: T,
    pub(crate) count: usize,
}

/// Groups lines, given oldest first, by their text. The group with the latest line comes last.
pub(crate) fn fold<T>(
    lines: impl IntoIterator<Item = T>,
    text: impl Fn(&T) -> &str,
) -> Vec<Repeated<T>> {
    let mut groups = HashMap::new();
    for (index, latest) in lines.into_iter().enumerate() {
        let shape = without_numbers(text(&latest));
        let earlier = groups.remove(&shape);
        let count = earlier.map_or(1, |(_, group): (_, Repeated<T>)| group.count + 1);
        groups.insert(shape, (index, Repeated { latest, count }));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|(index, _)| *index);
    groups.into_iter().map(|(_, group)| group).collect()
}

impl<T> Repeated<T> {
    /// What follows a quotation of the latest line: ` (12 times)`, or nothing.
    pub(crate) fn times(&self) -> String {
        match self.count {
            1 => String::new(),
            count => format!(" ({count} times)"),
        }
    }
}

/// A number that is a part of a name, as in `eth1`, stays.
fn without_numbers(text: &str) -> String {
    let is_number = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || word.len() >= SHORTEST_ID && word.chars().all(|c| c.is_ascii_hexdigit())
    };
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let kept: Vec<_> = words
        .filter(|word| !word.is_empty() && !is_number(word))
        .collect();
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_ids_are_ignored_and_names_are_not() {
        let lines = [
            "peer 8e9e05c52164694d took 1.2s",
            "eth0 is down",
            "eth1 is down",
            "peer ffa1c2d3e4b5a697 took 950ms",
        ];
        let groups = fold(lines, |line| line).into_iter();
        let quoted: Vec<_> = groups
            .map(|group| format!("{}{}", group.latest, group.times()))
            .collect();
        assert_eq!(
            quoted,
            [lines[1], lines[2], &format!("{} (2 times)", lines[3])]
        );
    }
}
