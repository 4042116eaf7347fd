//! Reads the commands of shell text. It never fails: what makes no sense is stepped over.

use std::rc::Rc;

use super::{Command, Damage, List, Part, Pipeline, Redirect, Runs, Simple, Stream, Text};
use super::{in_name, spelling};

/// Text that is nested deeper than this is given up on.
const MAX_DEPTH: usize = 40;
/// The words that end a list of commands.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

#[derive(Default)]
pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    pub(super) line: usize,
    /// The line on which the innermost command starts.
    opened: usize,
    depth: usize,
    /// Whether a backquote ends the present list.
    pub(super) is_in_backquotes: bool,
    /// The delimiters of the here-documents that start on the next line.
    documents: Vec<String>,
    read: Text,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            line: 1,
            opened: 1,
            ..Self::default()
        }
    }

    pub(super) fn text(mut self) -> Text {
        loop {
            let list = self.list();
            self.read.list.extend(list);
            if self.next().is_none() {
                return self.read;
            }
            self.note_damage(Damage::Other);
        }
    }

    pub(super) fn list(&mut self) -> List {
        let mut list = List::new();
        let mut runs = Runs::Always;
        while !self.is_at_closer() {
            let before = self.rest.len();
            let mut pipeline = self.pipeline(runs);
            runs = if self.eat("&&") {
                Runs::OnSuccess
            } else if self.eat("||") {
                Runs::OnFailure
            } else {
                Runs::Always
            };
            if runs == Runs::Always && !self.rest.starts_with(";;") && !self.eat(";") {
                pipeline.is_in_background = self.eat("&");
            }
            if self.rest.len() == before {
                self.next();
                self.note_damage(Damage::Other);
            }
            list.push(pipeline);
        }
        list
    }

    fn is_at_closer(&mut self) -> bool {
        self.skip_lines();
        self.rest.is_empty()
            || self.rest.starts_with(')')
            || self.rest.starts_with(";;")
            || self.is_in_backquotes && self.rest.starts_with('`')
            || CLOSERS.iter().any(|closer| self.is_at(closer))
    }

    fn pipeline(&mut self, runs: Runs) -> Pipeline {
        let is_negated = self.keyword("!");
        let mut commands = Vec::from_iter(self.nested(Self::command));
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines();
            commands.extend(self.nested(Self::command));
        }
        Pipeline {
            runs,
            is_negated,
            is_in_background: false,
            commands,
        }
    }

    /// Reads something one level further in. Too far in, the rest of the text is dropped.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_DEPTH {
            self.rest = "";
            self.note_damage(Damage::Other);
            return None;
        }
        self.depth += 1;
        let outer = std::mem::replace(&mut self.opened, self.line);
        let result = read(self);
        self.opened = outer;
        self.depth -= 1;
        Some(result)
    }

    fn command(&mut self) -> Command {
        let command = if self.rest.starts_with("((") {
            self.note_bashism("((");
            self.skip_parentheses();
            Command::Arithmetic
        } else if self.eat("(") {
            Command::Subshell(self.list_until(")"))
        } else if self.keyword("{") {
            Command::Group(self.list_until("}"))
        } else if self.keyword("if") {
            self.conditional()
        } else if self.keyword("while") || self.keyword("until") {
            let head = self.list_until("do");
            let body = self.list_until("done");
            Command::Loop { head, body }
        } else if self.is_at("for") {
            self.for_loop()
        } else if self.keyword("case") {
            self.case()
        } else if let Some(name) = self.function_name() {
            self.skip_lines();
            let body = Rc::new(self.nested(Self::command).unwrap_or(Command::Arithmetic));
            return Command::Function { name, body };
        } else {
            return Command::Simple(self.simple());
        };
        self.skip_blanks();
        let redirects: Vec<_> = std::iter::from_fn(|| self.redirect()).collect();
        if redirects.is_empty() {
            return command;
        }
        Command::Redirected(Box::new(command), redirects)
    }

    pub(super) fn list_until(&mut self, closer: &'static str) -> List {
        let list = self.list();
        if !self.eat(closer) {
            self.note_damage(Damage::Lacks(closer, self.opened));
        }
        list
    }

    fn conditional(&mut self) -> Command {
        let condition = self.list_until("then");
        let then = self.list();
        let otherwise = if self.keyword("elif") {
            alone(self.nested(Self::conditional))
        } else {
            self.keyword("else");
            self.list_until("fi")
        };
        Command::If {
            condition,
            then,
            otherwise,
        }
    }

    fn for_loop(&mut self) -> Command {
        let mut simple = self.simple();
        // `for NAME do` needs nothing before `do`.
        let has_do = matches!(simple.words.get(2), Some(word) if spelling(word) == "do");
        simple.words.truncate(if has_do { 2 } else { usize::MAX });
        let mut head = Command::Simple(simple);
        if self.rest.starts_with("((") {
            head = self.command();
        }
        self.eat(";");
        if !has_do {
            self.list_until("do");
        }
        let (head, body) = (alone(Some(head)), self.list_until("done"));
        Command::Loop { head, body }
    }

    fn case(&mut self) -> Command {
        let subject = self.word();
        self.skip_lines();
        self.keyword("in");
        let mut arms = Vec::new();
        while !self.is_at_closer() {
            while self.next().is_some_and(|c| c != ')') {}
            arms.push(self.list());
            if self.eat(";;") {
                self.eat("&");
            }
        }
        self.list_until("esac");
        Command::Case { subject, arms }
    }

    /// Takes `NAME()`, `function NAME` or both.
    fn function_name(&mut self) -> Option<String> {
        let has_keyword = self.keyword("function");
        if has_keyword {
            self.note_bashism("function");
        }
        let length = self.rest.find(|c| !in_name(c) && !"-.:".contains(c))?;
        let (name, after) = self.rest.split_at(length);
        let after_pair = after.trim_start_matches(' ').strip_prefix('(');
        let after_pair =
            after_pair.and_then(|inside| inside.trim_start_matches(' ').strip_prefix(')'));
        if name.is_empty() || after_pair.is_none() && !has_keyword {
            return None;
        }
        self.rest = after_pair.unwrap_or(after);
        Some(name.to_owned())
    }

    fn simple(&mut self) -> Simple {
        let mut simple = Simple {
            line: self.line,
            ..Simple::default()
        };
        if self.is_at("[[") {
            self.note_bashism("[[");
            while !self.rest.is_empty() && !self.keyword("]]") {
                let word = self.word();
                // Inside, an operator is a word like any other.
                let operator = if word.is_empty() { self.next() } else { None };
                let word = operator.map_or(word, |c| vec![Part::Text(c.into())]);
                simple.words.push(word);
                self.skip_lines();
            }
        }
        loop {
            self.skip_blanks();
            if let Some(redirect) = self.redirect() {
                simple.redirects.push(redirect);
                continue;
            }
            let word = self.word();
            if word.is_empty() {
                return simple;
            }
            simple.words.push(word);
        }
    }

    fn redirect(&mut self) -> Option<Redirect> {
        let after_number = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = &self.rest[..self.rest.len() - after_number.len()];
        let mut operators = "&>> &> <<< <<- << >> >& <& <> >| > <".split(' ');
        let operator = operators.find(|operator| after_number.starts_with(operator))?;
        if after_number[1..].starts_with('(') {
            return None;
        }
        self.rest = &after_number[operator.len()..];
        self.skip_blanks();
        let file = self.word();
        self.skip_blanks();
        match operator {
            "<<" | "<<-" => self.documents.push(spelling(&file)),
            "&>" | "&>>" | "<<<" => self.note_bashism(operator),
            _ if spelling(&file).starts_with("/dev/tcp/") => self.note_bashism("/dev/tcp"),
            _ => {}
        }
        let stream = match (operator.starts_with('<'), number) {
            (true, _) => Stream::Input,
            (false, "" | "1") => Stream::Output,
            (false, _) => Stream::Other,
        };
        Some(Redirect { stream, file })
    }

    pub(super) fn note_damage(&mut self, damage: Damage) {
        self.read.damage.get_or_insert(damage);
    }

    pub(super) fn note_bashism(&mut self, syntax: &'static str) {
        self.read.bashism.get_or_insert((self.line, syntax));
    }

    /// Steps over a `(` and all up to its `)`.
    pub(super) fn skip_parentheses(&mut self) {
        let mut open = 0;
        while let Some(c) = self.next() {
            open += i32::from(c == '(') - i32::from(c == ')');
            if open == 0 {
                return;
            }
        }
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            for delimiter in std::mem::take(&mut self.documents) {
                while let Some(line) = self.rest.split_inclusive('\n').next() {
                    self.eat(line);
                    if line.trim() == delimiter {
                        break;
                    }
                }
            }
            self.skip_blanks();
        }
    }

    fn is_at(&self, keyword: &str) -> bool {
        let after = self.rest.strip_prefix(keyword);
        after.is_some_and(|after| after.chars().next().is_none_or(|c| self.ends_word(c)))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let is_there = self.is_at(keyword) && self.eat(keyword);
        self.skip_blanks();
        is_there
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else {
            return false;
        };
        self.line += text.matches('\n').count();
        self.rest = rest;
        true
    }

    pub(super) fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.line += usize::from(c == '\n');
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }
}

pub(super) fn alone(command: Option<Command>) -> List {
    vec![Pipeline {
        runs: Runs::Always,
        is_negated: false,
        is_in_background: false,
        commands: Vec::from_iter(command),
    }]
}
