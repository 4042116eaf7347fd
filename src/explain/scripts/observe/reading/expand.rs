//! The values of a walk's words: variables, substitutions and the splitting at spaces.

use super::utilities::{Ending, Known, Value, among};
use super::walk::{MAX_NAMES, Walk};
use crate::keepalived::shell::{Fallback, List, Part, Word};

/// Variables that a shell sets by itself.
const BUILT_IN: &str = "HOSTNAME RANDOM UID EUID PPID PWD SECONDS LINENO IFS PATH SHELL REPLY \
    BASH_SOURCE BASHPID PIPESTATUS FUNCNAME OSTYPE $ ! @ *";

impl Walk<'_> {
    /// The words that one word becomes.
    pub(super) fn fields(&mut self, word: &Word) -> Vec<Value> {
        if let [Part::Variable { name, .. }] = &word[..]
            && let ("@", Some(arguments)) = (name.as_str(), &self.shell.arguments)
        {
            return arguments.to_vec();
        }
        let is_split = |part: &Part| match part {
            Part::Variable { is_quoted, .. } | Part::Substitution { is_quoted, .. } => !is_quoted,
            Part::Text(_) | Part::Star | Part::Computed => false,
        };
        let value = self.expand(word);
        match value.exactly() {
            Some(text) if word.iter().any(is_split) => {
                self.is_unsure |= word.len() > 1 && text.contains(char::is_whitespace);
                text.split_whitespace().map(Value::exact).collect()
            }
            _ => vec![value],
        }
    }

    pub(super) fn expand(&mut self, word: &[Part]) -> Value {
        let mut value = Value::exact("");
        for part in word {
            value = value.followed_by(&match part {
                Part::Text(text) => Value::exact(text),
                Part::Star => Value::new("*", Known::No),
                Part::Computed => Value::unknown(),
                Part::Substitution { list, .. } => self.substitute(list),
                Part::Variable { name, default, .. } => match default {
                    Some(default) => self.variable_or(name, default),
                    None => self.required_variable(name),
                },
            });
        }
        value
    }

    fn substitute(&mut self, list: &List) -> Value {
        let Ending { status, output } = self.subshell(|walk| {
            (walk.shell.is_read, walk.shell.is_substitution) = (true, true);
            walk.shell.is_tested = false;
            walk.list(list)
        });
        self.shell.status = status;
        Value::new(output.text.trim_end_matches('\n'), output.known)
    }

    pub(super) fn set(&mut self, name: &str, value: Value) {
        let variables = &mut self.shell.variables;
        if variables.len() < MAX_NAMES || variables.contains_key(name) {
            variables.insert(name.into(), value);
        } else {
            self.lose_track();
        }
    }

    fn variable_or(&mut self, name: &str, default: &Fallback) -> Value {
        let value = match self.variable(name) {
            Some(value) if value.exactly() != Some("") => value,
            _ => self.expand(&default.word),
        };
        if default.is_assigned {
            self.set(name, value.clone());
        }
        value
    }

    /// A variable that nothing sets is empty, if keepalived's environment is known.
    fn required_variable(&mut self, name: &str) -> Value {
        if let Some(value) = self.variable(name) {
            return value;
        }
        if self.misses_variables || self.files.environment.is_none() {
            return Value::named(name);
        }
        // `set -u` would end the script here.
        self.is_unsure = true;
        self.unset.push(name.to_owned());
        Value::exact("")
    }

    pub(super) fn text_of(&self, name: &str) -> Option<String> {
        Some(self.variable(name)?.text.to_string())
    }

    /// `None` if nothing that was seen sets it.
    fn variable(&self, name: &str) -> Option<Value> {
        let unknown = || Value::named(name);
        let exact = |text: Option<String>| text.map_or_else(unknown, |text| Value::exact(&text));
        let arguments = self.shell.arguments.as_deref();
        let script = self.running.last();
        Some(match (name, name.parse::<usize>()) {
            ("?", _) => exact(self.shell.status.map(|status| status.to_string())),
            ("#", _) => exact(arguments.map(|all| all.len().to_string())),
            (_, Ok(0)) => exact(script.map(|script| script.path.display().to_string())),
            (_, Ok(_)) if arguments.is_none() => unknown(),
            (_, Ok(position)) => arguments?.get(position - 1)?.clone(),
            _ => match self.shell.variables.get(name) {
                Some(value) if *value == Value::unknown() => unknown(),
                Some(value) => value.clone(),
                None if among(BUILT_IN, name) => unknown(),
                None => Value::exact(self.files.environment.as_ref()?.get(name)?),
            },
        })
    }
}
