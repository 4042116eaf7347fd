//! Shell text as a tree: enough to see what a check asks and how it can end, not to run it.

mod parse;
mod words;

use std::rc::Rc;

/// The programs that read such text.
pub(crate) const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];

#[derive(Debug, Default)]
pub(crate) struct Text {
    pub(crate) list: List,
    /// The first piece of syntax that only bash and its like know, with its line.
    pub(crate) bashism: Option<(usize, &'static str)>,
    /// The first place where the text made no sense, so that the tree may be wrong.
    pub(crate) damage: Option<Damage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Damage {
    /// A word such as `fi`, or a quote, is missing for what starts on this line.
    Lacks(&'static str, usize),
    Other,
}

pub(crate) type List = Vec<Pipeline>;

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) runs: Runs,
    /// Whether `!` stands before it.
    pub(crate) is_negated: bool,
    pub(crate) is_in_background: bool,
    pub(crate) commands: Vec<Command>,
}

/// When a pipeline runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runs {
    Always,
    /// After `&&`.
    OnSuccess,
    /// After `||`.
    OnFailure,
}

#[derive(Debug)]
pub(crate) enum Command {
    Simple(Simple),
    Group(List),
    Subshell(List),
    If {
        condition: List,
        then: List,
        otherwise: List,
    },
    /// The head of a `for` is the simple command `for NAME in WORD...`.
    Loop {
        head: List,
        body: List,
    },
    Case {
        subject: Word,
        arms: Vec<List>,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
    /// A compound command with redirections.
    Redirected(Box<Command>, Vec<Redirect>),
    /// `((...))`, which may change any variable.
    Arithmetic,
}

#[derive(Debug, Default)]
pub(crate) struct Simple {
    pub(crate) words: Vec<Word>,
    pub(crate) redirects: Vec<Redirect>,
    /// The line that it starts on, counted from 1.
    pub(crate) line: usize,
}

#[derive(Debug)]
pub(crate) struct Redirect {
    pub(crate) stream: Stream,
    /// A file, a descriptor's number, or the delimiter of a here-document.
    pub(crate) file: Word,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Input,
    Output,
    /// Standard error, or a higher descriptor.
    Other,
}

pub(crate) type Word = Vec<Part>;

#[derive(Debug)]
pub(crate) enum Part {
    /// Without its quotes.
    Text(String),
    Variable {
        name: String,
        default: Option<Fallback>,
        is_quoted: bool,
    },
    Substitution {
        list: List,
        is_quoted: bool,
    },
    /// A `*` outside quotes.
    Star,
    /// An array, `$'...'` or an edit of a variable's value.
    Computed,
}

/// What stands for a variable that is empty or not set.
#[derive(Debug)]
pub(crate) struct Fallback {
    pub(crate) word: Word,
    /// Whether it becomes the variable's value, as in `${NAME:=WORD}`.
    pub(crate) is_assigned: bool,
}

pub(crate) fn parse(text: &str) -> Text {
    parse::Parser::new(text).text()
}

/// The words of each simple command at the top of `text`. Nothing is expanded.
pub(crate) fn plain_commands(text: &str) -> Vec<Vec<String>> {
    let commands = (parse(text).list.into_iter()).flat_map(|pipeline| pipeline.commands);
    let words = commands.filter_map(|command| match command {
        Command::Simple(simple) => Some(simple.words.iter().map(spelling).collect()),
        _ => None,
    });
    words.collect()
}

/// The words of a line that is one command and no more.
pub(crate) fn plain_words(line: &str) -> Option<Vec<String>> {
    if line.contains(|c| "$`|&;<>()\n".contains(c)) {
        return None;
    }
    plain_commands(line).pop()
}

/// A word without its quotes, and with nothing expanded.
pub(crate) fn spelling(word: &Word) -> String {
    let mut text = String::new();
    for part in word {
        match part {
            Part::Text(literal) => text += literal,
            Part::Variable { name, .. } => text.extend(["$", name]),
            Part::Star => text += "*",
            Part::Substitution { .. } | Part::Computed => text += "$()",
        }
    }
    text
}

/// The name and value of a word such as `PORT=6443`.
pub(crate) fn assignment(word: &str) -> Option<(&str, &str)> {
    let pair = word.split_once('=');
    pair.filter(|(name, _)| !name.is_empty() && name.chars().all(in_name))
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_comments_and_redirections_are_not_words() {
        let text = "a 'b; c' \\\n \"$P\"/x >/dev/null 2>&1 | d &>e # f\ncat <<END\ng )\nEND\nh $(i) $((n + 1))";
        let commands = [
            &["a", "b; c", "$P/x"][..],
            &["d"],
            &["cat"],
            &["h", "$()", "$()"],
        ];
        assert_eq!(plain_commands(text), commands);
        assert_eq!(parse(text).damage, None);
    }

    #[test]
    fn compound_commands_are_read_whole() {
        let text = "f() { a; }\nfunction g {\n b\n}\nif [[ $a =~ (x|y) && -n $b ]]; then :; elif c; then :; else :; fi\n\
                    case $1 in (a|b) c;; *) d; esac\nfor ((i=0;i<3;i++)); do ((n++)); done >x\nlist=(a b)\nfor x do\n y\ndone";
        let parsed = parse(text);
        assert_eq!((parsed.list.len(), parsed.damage), (7, None));
        assert_eq!(parsed.bashism, Some((2, "function")));
    }

    #[test]
    fn what_is_left_open_is_named_with_its_first_line() {
        for (text, closer) in [
            ("a\nif b; then\n c\nelse\n d\n", "fi"),
            ("f() {\n while b; do\n c\n}\n", "done"),
            ("a\necho \"b\nc\n", "\""),
        ] {
            assert_eq!(parse(text).damage, Some(Damage::Lacks(closer, 2)));
        }
    }

    #[test]
    fn deep_or_broken_text_ends() {
        for piece in "a $(,if ,( ,{ ,${a:-,`,),case a in ,f() ,elif a; then ".split(',') {
            let text = format!("if a; then {}", piece.repeat(50_000));
            assert!(parse(&text).damage.is_some(), "{piece}");
        }
    }
}
