//! Shell text as a flat list of simple commands: enough to see what a check asks, not to run it.

use std::iter::Peekable;
use std::str::Chars;

/// The programs that read such text.
pub const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
/// Substitutions nested deeper than this are left as text.
const MAX_DEPTH: usize = 16;
/// Longer values, and variables beyond this many, are left unexpanded.
const MAX_VARIABLE: usize = 256;

/// One command with its arguments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Simple {
    /// Its words without quotes, keywords such as `if` included. Unknown values keep their `$`.
    pub words: Vec<String>,
    /// The files that its streams are redirected to or from.
    pub redirects: Vec<String>,
    /// The line that it starts on, counted from 1.
    pub line: usize,
    /// Whether a pipe or a substitution reads its output.
    pub captured: bool,
    /// Whether `&&` comes before it.
    pub needs_success: bool,
}

/// Every command of `text`, a substitution's before the one that holds it.
pub fn commands(text: &str) -> Vec<Simple> {
    let mut lexer = Lexer {
        rest: text.chars().peekable(),
        line: 1,
        variables: Vec::new(),
        found: Vec::new(),
    };
    lexer.list(None, 0);
    lexer.found
}

struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    line: usize,
    variables: Vec<(String, String)>,
    found: Vec<Simple>,
}

impl Lexer<'_> {
    /// Reads commands up to `closer`, which ends a substitution.
    fn list(&mut self, closer: Option<char>, depth: usize) {
        let mut command = Simple::default();
        let (mut redirecting, mut parentheses) = (false, 0);
        while let Some(&c) = self.rest.peek() {
            if !ends_word(c, closer) && c != '#' {
                if command.words.is_empty() {
                    command.line = self.line;
                }
                let word = self.word(closer, depth);
                let names_stream = matches!(self.rest.peek(), Some('<' | '>'));
                match word {
                    Some(word) if std::mem::take(&mut redirecting) => command.redirects.push(word),
                    Some(word) if !(names_stream && word.parse::<u8>().is_ok()) => {
                        command.words.push(word);
                    }
                    _ => {}
                }
                continue;
            }
            self.next();
            match c {
                _ if Some(c) == closer && parentheses == 0 => break,
                '#' => while self.rest.next_if(|&c| c != '\n').is_some() {},
                '<' | '>' => redirecting = true,
                '&' if redirecting || self.rest.peek() == Some(&'>') => {}
                ' ' | '\t' | '\r' => {}
                '\n' if command.words.is_empty() && command.redirects.is_empty() => {}
                _ => {
                    parentheses = (parentheses + i32::from(c == '(') - i32::from(c == ')')).max(0);
                    let doubled = matches!(c, '&' | '|') && self.rest.next_if_eq(&c).is_some();
                    command.captured = closer.is_some() || c == '|' && !doubled;
                    self.finish(std::mem::take(&mut command));
                    command.needs_success = c == '&' && doubled;
                    redirecting = false;
                }
            }
        }
        command.captured = closer.is_some();
        self.finish(command);
    }

    /// `None` if there was only a line continuation.
    fn word(&mut self, closer: Option<char>, depth: usize) -> Option<String> {
        let (mut word, mut quote, mut quoted) = (String::new(), None, false);
        while let Some(&c) = self.rest.peek() {
            if quote.is_none() && ends_word(c, closer) {
                break;
            }
            self.next();
            match c {
                _ if quote == Some(c) => quote = None,
                _ if quote == Some('\'') => word.push(c),
                '\'' | '"' if quote.is_none() => (quote, quoted) = (Some(c), true),
                '\\' => word.extend(self.next().filter(|&c| c != '\n')),
                '`' if depth < MAX_DEPTH => word += self.substitution('`', depth),
                '$' if depth < MAX_DEPTH && self.rest.next_if_eq(&'(').is_some() => {
                    word += self.substitution(')', depth);
                }
                '$' => word += &self.variable(),
                _ => word.push(c),
            }
        }
        (quoted || !word.is_empty()).then_some(word)
    }

    fn substitution(&mut self, closer: char, depth: usize) -> &'static str {
        let (start, arithmetic) = (self.found.len(), self.rest.peek() == Some(&'('));
        self.list(Some(closer), depth + 1);
        if arithmetic {
            self.found.truncate(start);
        }
        "$()"
    }

    fn variable(&mut self) -> String {
        let braced = self.rest.next_if_eq(&'{').is_some();
        let inside = |&c: &char| in_name(c) || braced && c != '}' && c != '\n';
        let reference: String = std::iter::from_fn(|| self.rest.next_if(inside)).collect();
        self.rest.next_if(|&c| braced && c == '}');
        let (name, default) = reference.split_once(":-").unzip();
        let name = name.unwrap_or(&reference);
        let known = self.variables.iter().rfind(|(known, _)| known == name);
        let value = known.map(|(_, value)| value.as_str()).or(default);
        value.map_or_else(|| format!("${reference}"), str::to_owned)
    }

    fn finish(&mut self, command: Simple) {
        for (name, value) in command.words.iter().filter_map(|word| assignment(word)) {
            if self.variables.len() < MAX_VARIABLE && value.len() <= MAX_VARIABLE {
                self.variables.push((name.to_owned(), value.to_owned()));
            }
        }
        if !command.words.is_empty() || !command.redirects.is_empty() {
            self.found.push(command);
        }
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.next()?;
        self.line += usize::from(c == '\n');
        Some(c)
    }
}

/// The name and value of a word such as `PORT=6443`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    let pair = word.split_once('=');
    pair.filter(|(name, _)| !name.is_empty() && name.chars().all(in_name))
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn ends_word(c: char, closer: Option<char>) -> bool {
    " \t\r\n;&|()<>".contains(c) || Some(c) == closer
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> Vec<String> {
        let line = |command: &Simple| {
            let read = if command.captured { " |" } else { "" };
            format!("{}: {}{read}", command.line, command.words.join(","))
        };
        commands(text).iter().map(line).collect()
    }

    #[test]
    fn pipes_and_substitutions_capture_output() {
        let text = "a 'b; c' | d || e # f\nn=$(g \"h $(i)\") && j `k` $((n + 1))";
        let commands = [
            "1: a,b; c |",
            "1: d",
            "1: e",
            "2: i |",
            "2: g,h $() |",
            "2: n=$()",
            "2: k |",
            "2: j,$(),$()",
        ];
        assert_eq!(outline(text), commands);
    }

    #[test]
    fn known_variables_are_expanded() {
        let text = "P=6443\ncurl \\\n x:$P/${Q:-readyz} '$P' ${R}";
        assert_eq!(outline(text)[1], "2: curl,x:6443/readyz,$P,$R");
    }

    #[test]
    fn redirections_are_not_arguments() {
        let command = &commands("a >/dev/null 2>&1 b &>c")[0];
        assert_eq!(command.words, ["a", "b"]);
        assert_eq!(command.redirects, ["/dev/null", "1", "c"]);
    }

    #[test]
    fn deep_nesting_does_not_exhaust_the_stack() {
        assert!(!commands(&"a $(".repeat(100_000)).is_empty());
    }
}
