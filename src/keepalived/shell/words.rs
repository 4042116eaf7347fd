//! Reads one word of shell text: its quotes, variables and substitutions.

use super::parse::{Parser, alone};
use super::{Command, Damage, Fallback, Part, Word, in_name};

impl Parser<'_> {
    /// Empty if no word starts here.
    pub(super) fn word(&mut self) -> Word {
        if self.eat("<(") || self.eat(">(") {
            self.note_bashism("<(");
            return vec![self.substitution(")", true), Part::Computed];
        }
        let mut word = self.parts(|parser, c| parser.ends_word(c));
        if self.rest.starts_with('(')
            && matches!(word.last(), Some(Part::Text(text)) if text.ends_with('='))
        {
            self.note_bashism("=(");
            self.skip_parentheses();
            word.push(Part::Computed);
        }
        word
    }

    pub(super) fn ends_word(&self, c: char) -> bool {
        " \t\r\n;&|()<>".contains(c) || self.is_in_backquotes && c == '`'
    }

    fn parts(&mut self, is_end: fn(&Self, char) -> bool) -> Word {
        let (mut word, mut quote, line) = (Word::new(), None, self.line);
        while let Some(c) = self.rest.chars().next() {
            if quote.is_none() && is_end(self, c) {
                break;
            }
            self.next();
            match c {
                _ if quote == Some(c) => quote = None,
                _ if quote == Some('\'') => append(&mut word, Some(c)),
                '\'' | '"' if quote.is_none() => {
                    quote = Some(c);
                    if self.rest.starts_with(c) {
                        append(&mut word, None);
                    }
                }
                '\\' if quote.is_some() && !self.rest.starts_with(['$', '`', '"', '\\', '\n']) => {
                    append(&mut word, Some(c));
                }
                '*' if quote.is_none() => word.push(Part::Star),
                '\\' => append(&mut word, self.next().filter(|&c| c != '\n')),
                '`' => word.push(self.substitution("`", quote.is_some())),
                '$' => word.push(self.expansion(quote.is_some())),
                _ => append(&mut word, Some(c)),
            }
        }
        if let Some(quote) = quote {
            self.note_damage(Damage::Lacks(if quote == '"' { "\"" } else { "'" }, line));
        }
        word
    }

    fn substitution(&mut self, closer: &'static str, is_quoted: bool) -> Part {
        let outer = std::mem::replace(&mut self.is_in_backquotes, closer == "`");
        let list = self.nested(|parser| parser.list_until(closer));
        self.is_in_backquotes = outer;
        let list = list.unwrap_or_default();
        Part::Substitution { list, is_quoted }
    }

    /// What follows a `$`.
    fn expansion(&mut self, is_quoted: bool) -> Part {
        if self.rest.starts_with("((") {
            self.skip_parentheses();
            let list = alone(Some(Command::Arithmetic));
            return Part::Substitution { list, is_quoted };
        }
        if self.eat("(") {
            return self.substitution(")", is_quoted);
        }
        if !is_quoted && self.eat("'") {
            while self.eat("\\\\") || self.eat("\\'") || self.next().is_some_and(|c| c != '\'') {}
            return Part::Computed;
        }
        let is_braced = self.eat("{");
        let length = match self.rest.chars().next() {
            Some('?' | '@' | '*' | '#' | '$' | '!') => 1,
            Some('0'..='9') if !is_braced => 1,
            _ => self.rest.find(|c| !in_name(c)).unwrap_or(self.rest.len()),
        };
        let name = self.rest[..length].to_owned();
        self.eat(&name);
        let mut default = None;
        if is_braced && !self.eat("}") {
            let is_assigned = self.eat(":=");
            let has_default = is_assigned || self.eat(":-");
            let word = self.nested(|parser| parser.parts(|_, c| c == '}'));
            default = word.map(|word| Fallback { word, is_assigned });
            self.eat("}");
            if !has_default {
                return Part::Computed;
            }
        }
        if name.is_empty() {
            return Part::Text("$".to_owned());
        }
        Part::Variable {
            name,
            default,
            is_quoted,
        }
    }
}

/// Makes sure that the word ends in text, and adds a character to that.
fn append(word: &mut Word, c: Option<char>) {
    match word.last_mut() {
        Some(Part::Text(text)) => text.extend(c),
        _ => word.push(Part::Text(c.into_iter().collect())),
    }
}
