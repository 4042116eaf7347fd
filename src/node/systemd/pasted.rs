//! A line of a unit that was meant to be several, as when a paste loses its line ends.

use super::words::{SPACE, is_directive};
use crate::node::source::{Splice, Traced};

const HEADERS: [&str; 3] = ["[Unit]", "[Service]", "[Install]"];

/// Separates `line`, a slice of `text`, if a header or `ExecStart=` shares it with a directive.
/// It gives the lines that were meant, and the edits that write them so.
pub(super) fn separate(text: &Traced, line: &str) -> Option<(Vec<Traced>, Vec<Splice>)> {
    let words: Vec<&str> = line.split(SPACE).filter(|word| !word.is_empty()).collect();
    let (first, rest) = words.split_first()?;
    let is_run_together = if HEADERS.contains(first) {
        is_directive(rest.first()?)
    } else {
        // A command's own arguments may look like anything.
        let swallows = |word: &&str| word.starts_with("ExecStart=") || *word == "[Service]";
        is_directive(first)
            && !first.starts_with("Exec")
            && !first.starts_with("Description=")
            && rest.iter().any(swallows)
    };
    if !is_run_together {
        return None;
    }
    let (mut lines, mut edits) = (Vec::new(), Vec::new());
    let mut current = text.part(first);
    for (before, word) in words.iter().zip(rest) {
        let gap = &text[text.offset(before) + before.len()..text.offset(word)];
        if HEADERS.contains(word) || is_directive(word) {
            edits.push(text.edit(gap, "\n"));
            lines.push(std::mem::take(&mut current));
        } else if *before == "\\" {
            edits.push(text.edit(gap, "\n  "));
        } else {
            current.append_part(text, gap);
        }
        if *word != "\\" {
            current.append_part(text, word);
        }
    }
    lines.push(current);
    Some((lines, edits))
}
