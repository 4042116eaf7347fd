//! What to do about a finding, as steps that a person or a test can follow literally.

use crate::format::span::{Change, Edit, Line, Span};

/// Steps, to be followed in order. Line numbers are those of the file when the step is reached, so
/// edits that add or remove lines go from the bottom of a file to its top.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Fix {
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    /// Advice, or the reason for the steps that follow.
    Words(String),
    /// Lines for a file, where only a person can tell their place. They are never wrapped.
    Text(String),
    /// A command for root's shell on this node.
    Run(String),
    Edit(Edit),
    /// Opens another way to the same end, to be followed in place of the steps before it.
    Or(String),
}

impl Step {
    pub(crate) fn edit(&self) -> Option<&Edit> {
        match self {
            Self::Edit(edit) => Some(edit),
            _ => None,
        }
    }
}

impl Fix {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// A catalogue's advice, written as fixes are: with no capital and no final stop.
    pub(crate) fn from_advice(advice: &str) -> Self {
        let mut words = advice.trim_end_matches('.').to_owned();
        if let Some(first) = words.get_mut(..1) {
            first.make_ascii_lowercase();
        }
        Self::new().say(words)
    }

    pub(crate) fn say(self, words: impl Into<String>) -> Self {
        self.step(Step::Words(words.into()))
    }

    pub(crate) fn text(self, text: impl Into<String>) -> Self {
        self.step(Step::Text(text.into()))
    }

    pub(crate) fn run(self, command: impl Into<String>) -> Self {
        self.step(Step::Run(command.into()))
    }

    /// Replaces the line of `span`, and keeps its indentation.
    pub(crate) fn replace(self, span: impl Into<Span>, text: &str) -> Self {
        let line = span.into().line;
        let text = indented_like(&line, text);
        self.edit(line, Change::Replace(text))
    }

    /// Puts `new` in place of `span`, and keeps the rest of its line.
    pub(crate) fn substitute(self, span: &Span, new: &str) -> Self {
        let text = span.replaced(new).trim_end().to_owned();
        self.edit(span.line.clone(), Change::Replace(text))
    }

    /// Adds text below the line of `span`, or at the top of a file, indented to fit.
    pub(crate) fn insert_below(self, span: impl Into<Span>, text: &str) -> Self {
        let line = span.into().line;
        let opens_block = line.code().trim_end().ends_with('{');
        let text = indented(if opens_block { "    " } else { "" }, text);
        let text = indented_like(&line, &text);
        self.edit(line, Change::InsertBelow(text))
    }

    pub(crate) fn delete(self, span: impl Into<Span>) -> Self {
        self.edit(span.into().line, Change::Delete)
    }

    pub(crate) fn edit(self, line: Line, change: Change) -> Self {
        self.step(Step::Edit(Edit { line, change }))
    }

    /// Starts an alternative. The words follow "or".
    pub(crate) fn or(self, words: impl Into<String>) -> Self {
        self.step(Step::Or(words.into()))
    }

    /// Goes on with the steps of another fix.
    pub(crate) fn then(mut self, other: Self) -> Self {
        self.steps.extend(other.steps);
        self
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

/// The first line is advice, and the rest is text that stays whole.
impl From<&str> for Fix {
    fn from(text: &str) -> Self {
        match text.split_once('\n') {
            Some((words, rest)) => Self::new().say(words).text(rest),
            None => Self::new().say(text),
        }
    }
}

impl From<String> for Fix {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

fn indented_like(line: &Line, text: &str) -> String {
    let source = &line.text;
    let length = source.len() - source.trim_start_matches([' ', '\t']).len();
    indented(&source[..length], text)
}

fn indented(indent: &str, text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| format!("{indent}{line}")).collect();
    lines.join("\n")
}
