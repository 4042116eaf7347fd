//! Values, and what the few commands between a probe and the exit do with them.

use std::rc::Rc;
use std::time::Duration;

use crate::format::text::clip;
use crate::keepalived::config::milliseconds;

/// Longer values are taken as unknown.
const MAX_VALUE: usize = 1024;
/// Commands that only print or wait. They succeed whatever they are given.
pub(super) const PRINTERS: &str = "echo printf true : logger date hostname sleep seq umask";
/// Filters that succeed whatever they read.
const FILTERS: &str = "head tail cut tr tee sort uniq cat wc";
/// Commands that tell nothing of a server's health.
const BYSTANDERS: &str = "expr awk sed jq bc base64 touch rm mkdir mktemp mv cp ls stat chmod ip \
    ifconfig kill cd pwd wait xargs dirname basename readlink realpath which type id uname mail wall";
/// Stands, in a list of processes, for the line of the grep that reads the list.
pub(super) const OWN_GREP: &str = "grep";

/// A word or an output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Value {
    /// Each piece that is not known is written as a `$` and a name.
    pub(super) text: Rc<str>,
    pub(super) known: Known,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    Exactly,
    /// A number above 0, or a list of process ids.
    Positive,
    /// It has the lines of `text`, and may have others.
    SomeLines,
    No,
}

/// How a command ends, if that is known, and what it prints.
#[derive(Clone)]
pub(super) struct Ending {
    pub(super) status: Option<u8>,
    pub(super) output: Value,
}

impl Value {
    pub(super) fn new(text: &str, known: Known) -> Self {
        let text = text.into();
        Self { text, known }
    }

    pub(super) fn exact(text: &str) -> Self {
        Self::new(text, Known::Exactly)
    }

    pub(super) fn positive() -> Self {
        Self::new("$()", Known::Positive)
    }

    pub(super) fn unknown() -> Self {
        Self::new("$()", Known::No)
    }

    /// Stands for what this variable holds, which is not known.
    pub(super) fn named(variable: &str) -> Self {
        Self::new(&format!("${variable}"), Known::No)
    }

    pub(super) fn exactly(&self) -> Option<&str> {
        (self.known == Known::Exactly).then_some(&self.text)
    }

    pub(super) fn followed_by(&self, other: &Self) -> Self {
        let text = [&*self.text, &other.text].concat();
        match (self.exactly(), other.exactly()) {
            (Some(""), _) => other.clone(),
            (_, Some("")) => self.clone(),
            (Some(_), Some(_)) if text.len() <= MAX_VALUE => Self::exact(&text),
            _ => Self::new(&clip(&text, MAX_VALUE), Known::No),
        }
    }
}

impl Ending {
    pub(super) fn new(status: u8, output: Value) -> Self {
        let status = Some(status);
        Self { status, output }
    }

    pub(super) fn silent(status: Option<u8>) -> Self {
        let output = Value::exact("");
        Self { status, output }
    }

    /// It may print anything.
    pub(super) fn noisy(status: Option<u8>) -> Self {
        let output = Value::unknown();
        Self { status, output }
    }
}

impl Default for Ending {
    fn default() -> Self {
        Self::noisy(None)
    }
}

/// Whether `word` is one of the words of `list`.
pub(super) fn among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// `2`, `0.5`, `2s`, `5m` or `1h`, as `sleep`, `timeout` and curl take them.
pub(super) fn duration(word: &str) -> Option<Duration> {
    let mut units = [('s', 1), ('m', 60), ('h', 3600)].into_iter();
    let suffixed = units.find_map(|(suffix, seconds)| Some((word.strip_suffix(suffix)?, seconds)));
    let (number, seconds) = suffixed.unwrap_or((word, 1));
    let millis = milliseconds(number)?.saturating_mul(seconds);
    Some(Duration::from_millis(millis.min(u32::MAX.into())))
}

/// `None` for a program that is none of these. `input` is what a pipe gives it.
pub(super) fn run(program: &str, arguments: &[Value], input: Option<Value>) -> Option<Ending> {
    let exact: Option<Vec<&str>> = arguments.iter().map(Value::exactly).collect();
    Some(match (program, exact.as_deref(), input) {
        ("true" | ":", ..) => Ending::silent(Some(0)),
        ("false", ..) => Ending::silent(Some(1)),
        ("[" | "[[" | "test", ..) => Ending::silent(test(program, arguments)),
        ("echo", Some(words), _)
            if !words.concat().contains('\\') && !words.concat().starts_with('-') =>
        {
            Ending::new(0, Value::exact(&(words.join(" ") + "\n")))
        }
        ("dirname", Some([path]), _) if path.starts_with('/') => {
            Ending::new(0, Value::exact(path.rsplit_once('/')?.0))
        }
        ("wc", Some(["-l"]), Some(input)) => Ending::new(0, count_lines(&input)),
        ("grep" | "egrep", words, input) => (words.zip(input))
            .and_then(|(words, input)| grep(words, &input))
            .unwrap_or_default(),
        (.., input) if among(PRINTERS, program) || among(FILTERS, program) && input.is_some() => {
            Ending::new(0, Value::unknown())
        }
        _ if among(FILTERS, program) || among(BYSTANDERS, program) => Ending::default(),
        _ => return None,
    })
}

fn count_lines(lines: &Value) -> Value {
    match lines.known {
        Known::Exactly => Value::exact(&format!("{}\n", lines.text.matches('\n').count())),
        Known::SomeLines | Known::Positive => Value::positive(),
        Known::No => Value::unknown(),
    }
}

/// Only a plain word is understood as a pattern, and `[n]ginx`.
fn grep(words: &[&str], input: &Value) -> Option<Ending> {
    let (pattern, options) = words.split_last()?;
    let options = options.iter().map(|word| word.strip_prefix('-'));
    let options: String = options.collect::<Option<_>>()?;
    let has = |letter| options.contains(letter);
    let plain = match pattern.strip_prefix('[') {
        Some(rest) if rest.find(']') == Some(1) => rest.replacen(']', "", 1),
        _ => (*pattern).to_owned(),
    };
    let is_partial = input.known == Known::SomeLines;
    let is_understood = options.chars().all(|letter| "qcvxwi".contains(letter))
        && plain.starts_with(char::is_alphanumeric)
        && (plain.chars()).all(|c| c.is_ascii_alphanumeric() || " :-_/".contains(c))
        // The rest of a line that is only partly known may hold any other pattern.
        && (input.known == Known::Exactly || is_partial && (!has('v') || plain == OWN_GREP));
    if !is_understood || has('w') && !plain.chars().all(char::is_alphanumeric) {
        return None;
    }
    let matches = |line: &str| {
        let (mut line, mut plain) = (line.to_owned(), plain.clone());
        if has('i') {
            (line, plain) = (line.to_lowercase(), plain.to_lowercase());
        }
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        line.contains(&plain)
            && (!has('x') || line == plain)
            && (!has('w') || words.any(|word| word == plain))
    };
    let own = format!("grep {pattern}");
    let mut kept = String::new();
    for line in input.text.lines() {
        let is_own = is_partial && line == OWN_GREP;
        let line = if is_own { &own } else { line };
        if matches(line) != has('v') {
            kept.extend([line, "\n"]);
        }
    }
    let kept = Value::new(&kept, input.known);
    let status = u8::from(kept.text.is_empty());
    let output = match (has('q'), has('c')) {
        _ if is_partial && status != 0 => return None,
        (true, _) => Value::exact(""),
        (false, true) => count_lines(&kept),
        (false, false) => kept,
    };
    Some(Ending::new(status, output))
}

/// A number that is only known to be positive must give the same answer whatever it is.
fn test(program: &str, arguments: &[Value]) -> Option<u8> {
    let arguments = match arguments.split_last() {
        Some((last, rest)) if program == "[" => (last.exactly()? == "]").then_some(rest)?,
        _ => arguments,
    };
    let with = |number| {
        let words = arguments.iter().map(|word| match word.known {
            Known::Positive => Some(number),
            _ => word.exactly(),
        });
        evaluate(&words.collect::<Option<Vec<_>>>()?, program == "[[")
    };
    let first = with("1")?;
    let others = ["2", "3", "4", "99999"].map(with);
    (others == [Some(first); 4]).then_some(first)
}

/// The status of a test. 2 is the shell's complaint about it.
fn evaluate(words: &[&str], is_double: bool) -> Option<u8> {
    const NUMERIC: &str = "-eq -ne -gt -ge -lt -le";
    let holds = match *words {
        [] => false,
        [word] | ["-n", word] => !word.is_empty(),
        ["-z", word] => word.is_empty(),
        [operator, _] if among(NUMERIC, operator) || among("= !=", operator) => return Some(2),
        [_, _, pattern] if is_double && pattern.contains(['*', '?', '[', '(']) => return None,
        [left, "=" | "==", right] => left == right,
        [left, "!=", right] => left != right,
        // `[[` takes such a number for an octal one.
        [left, _, _] if is_double && left.starts_with('0') && left.contains(|c| c != '0') => {
            return None;
        }
        [left, operator, right] if among(NUMERIC, operator) => {
            let (Ok(left), Ok(right)) = (left.parse::<u32>(), right.parse::<u32>()) else {
                return (!is_double && left.is_empty()).then_some(2);
            };
            match operator {
                "-eq" => left == right,
                "-ne" => left != right,
                "-gt" => left > right,
                "-ge" => left >= right,
                "-lt" => left < right,
                _ => left <= right,
            }
        }
        _ => return None,
    };
    Some(u8::from(!holds))
}
