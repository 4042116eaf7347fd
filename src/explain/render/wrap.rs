//! Breaks prose into lines.

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

/// The width of text that goes to no terminal.
pub(crate) const DEFAULT_WIDTH: usize = 80;
/// However narrow the terminal, a line gets this much room after its indent.
const LEAST_ROOM: usize = 30;

/// The lines of a paragraph that starts in column `start`. Each later one begins with `indent`.
///
/// No word is broken, and a command in backquotes stays on one line, so that it can be pasted.
pub(crate) fn wrap(text: &str, width: usize, start: usize, indent: &str) -> Vec<String> {
    let taken = " ".repeat(start);
    let options = Options::new(width.max(indent.len() + LEAST_ROOM))
        .initial_indent(&taken)
        .subsequent_indent(indent)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation)
        .word_separator(WordSeparator::Custom(words));
    let mut lines: Vec<_> = textwrap::wrap(text, options)
        .into_iter()
        .map(String::from)
        .collect();
    if let Some(first) = lines.first_mut() {
        first.drain(..start.min(first.len()));
    }
    lines
}

fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut is_in_command = false;
    let ends_word = move |c| {
        is_in_command ^= c == '`';
        c == ' ' && !is_in_command
    };
    Box::new(line.split_inclusive(ends_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_has_less_room_and_a_command_stays_whole() {
        let text = "reload the daemon with `systemctl reload keepalived` and wait";
        let lines = wrap(text, 40, 20, "  ");
        assert_eq!(
            lines,
            [
                "reload the daemon",
                "  with `systemctl reload keepalived` and",
                "  wait"
            ]
        );
    }
}
