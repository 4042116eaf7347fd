//! How the commands between a probe and the exit behave: tests, filters and printing.

use super::probes::among;
use super::state::{Known, Status, Value};

/// Commands that only print. They succeed whatever they are given.
const PRINTERS: &str = "true : logger date hostname sleep seq umask";
/// Filters that succeed whatever they read, and print nothing when they read nothing.
const FILTERS: &str = "head tail cut tr tee sort uniq sed cat";
/// Commands that tell nothing of a server's health.
const BYSTANDERS: &str = "expr awk jq bc base64 touch rm mkdir mktemp mv cp ls stat chmod ip ifconfig kill cd pwd wait \
    xargs dirname basename readlink realpath which type id uname mail wall";
/// Stands, in a list of processes, for the line of the grep that reads the list.
pub(super) const OWN_GREP: &str = "grep";

/// How a command ends, and what it prints.
#[derive(Clone)]
pub(super) struct Ending {
    pub(super) status: Status,
    pub(super) output: Value,
}

impl Ending {
    pub(super) fn new(status: Status, output: Value) -> Self {
        Self { status, output }
    }

    pub(super) fn silent(status: Status) -> Self {
        Self::new(status, Value::exact(""))
    }

    pub(super) fn unknown() -> Self {
        Self::new(Status::Either, Value::unknown())
    }
}

/// `None` for a program that is none of these. `input` is what a pipe gives it.
pub(super) fn run(program: &str, arguments: &[Value], input: Option<&Value>) -> Option<Ending> {
    let has = |option: &str| arguments.iter().any(|word| *word.text == *option);
    let is_input_empty = input.and_then(Value::is_empty);
    Some(match program {
        "false" => Ending::silent(Status::NonZero),
        "echo" => {
            let is_plain = arguments.len() == 1 && !arguments[0].text.starts_with('-');
            Ending::new(
                Status::Zero,
                if is_plain {
                    arguments[0].clone()
                } else {
                    Value::unknown()
                },
            )
        }
        "[" => Ending::silent(Status::of(
            arguments.split_last().and_then(|(_, words)| test(words)),
        )),
        "[[" | "test" => Ending::silent(Status::of(test(arguments))),
        "wc" if has("-l") && input.is_some() => Ending::new(Status::Zero, count(is_input_empty)),
        "grep" | "egrep" => grep(arguments, input),
        "dirname" if arguments.len() == 1 && arguments[0].known == Known::Exactly => {
            let (directory, _) = arguments[0].text.rsplit_once('/').unwrap_or((".", ""));
            Ending::new(Status::Zero, Value::exact(directory))
        }
        "true" | ":" => Ending::silent(Status::Zero),
        _ if among(FILTERS, program) && is_input_empty == Some(true) => {
            Ending::silent(Status::Zero)
        }
        // sed can be told to quit with a status, and a filter with no pipe reads a file.
        _ if among(FILTERS, program) && input.is_some() && program != "sed" => {
            Ending::new(Status::Zero, Value::unknown())
        }
        _ if among(PRINTERS, program) || program == "printf" => {
            Ending::new(Status::Zero, Value::unknown())
        }
        _ if among(FILTERS, program) || among(BYSTANDERS, program) || program == "wc" => {
            Ending::unknown()
        }
        _ => return None,
    })
}

fn count(is_empty: Option<bool>) -> Value {
    match is_empty {
        Some(true) => Value::exact("0"),
        Some(false) => Value::only(Known::NonZero),
        None => Value::unknown(),
    }
}

fn grep(arguments: &[Value], input: Option<&Value>) -> Ending {
    let (options, operands): (Vec<_>, Vec<_>) = arguments
        .iter()
        .partition(|word| word.text.starts_with('-'));
    let has = |letter| {
        options
            .iter()
            .any(|option| !option.text.starts_with("--") && option.text.contains(letter))
    };
    let (Some(input), [pattern]) = (input, &operands[..]) else {
        return Ending::unknown();
    };
    let lines = match (input.known, pattern.exactly()) {
        _ if input.is_empty() == Some(true) => input.clone(),
        (Known::Lines, Some(pattern)) if !has('x') => {
            let mut kept = String::new();
            for line in input.text.lines() {
                let own = format!("grep {pattern}");
                let line = if line == OWN_GREP { &own } else { line };
                // Only a part of each line is known, and the rest may hold any other pattern.
                let is_certain = !has('v') || pattern == OWN_GREP;
                if is_certain && matches(line, pattern, has('i'), has('w')) != has('v') {
                    kept.extend([line, "\n"]);
                }
            }
            if kept.is_empty() {
                Value::unknown()
            } else {
                Value::lines(&kept)
            }
        }
        _ => Value::unknown(),
    };
    let is_empty = lines.is_empty();
    let output = if has('c') {
        count(is_empty)
    } else if has('q') {
        Value::exact("")
    } else {
        lines
    };
    Ending::new(Status::of(is_empty.map(|is_empty| !is_empty)), output)
}

/// Whether a line is certain to match. Of regular expressions, only `[n]ginx` is understood.
fn matches(line: &str, pattern: &str, ignores_case: bool, is_word: bool) -> bool {
    let mut plain = pattern.to_owned();
    if pattern.starts_with('[') && pattern.find(']') == Some(2) {
        plain = pattern.replacen(['[', ']'], "", 2);
    }
    if plain.contains(|c| "[]\\^$*|+?(){}".contains(c)) {
        return false;
    }
    let (line, plain) = if ignores_case {
        (line.to_ascii_lowercase(), plain.to_ascii_lowercase())
    } else {
        (line.to_owned(), plain)
    };
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    line.contains(&plain) && (!is_word || words.any(|word| word == plain))
}

fn test(words: &[Value]) -> Option<bool> {
    match words {
        [] => Some(false),
        [word] => Some(!word.is_empty()?),
        [first, rest @ ..] if first.exactly() == Some("!") => Some(!test(rest)?),
        [operator, word] => match operator.exactly()? {
            "-n" => Some(!word.is_empty()?),
            "-z" => word.is_empty(),
            _ => None,
        },
        [left, operator, right] => compare(left, operator.exactly()?, right),
        _ => None,
    }
}

fn compare(left: &Value, operator: &str, right: &Value) -> Option<bool> {
    if left.known == Known::Lines {
        let part = match operator {
            "=~" => right.exactly()?,
            "==" => right.exactly()?.strip_prefix('*')?.strip_suffix('*')?,
            _ => return None,
        };
        return left.text.contains(part).then_some(true);
    }
    let order = match (left.number(), right.number()) {
        (Some(left), Some(right)) => left.cmp(&right),
        (None, Some(0)) if left.known == Known::NonZero => std::cmp::Ordering::Greater,
        (Some(0), None) if right.known == Known::NonZero => std::cmp::Ordering::Less,
        _ if left.is_empty()? != right.is_empty()?
            && !operator.starts_with('-')
            && !right.text.contains('*') =>
        {
            std::cmp::Ordering::Less
        }
        _ if operator.starts_with('-') || right.text.contains(['*', '?', '[']) => return None,
        _ => left.exactly()?.cmp(right.exactly()?),
    };
    Some(match operator {
        "=" | "==" | "-eq" => order.is_eq(),
        "!=" | "-ne" => order.is_ne(),
        "-gt" => order.is_gt(),
        "-ge" => order.is_ge(),
        "-lt" => order.is_lt(),
        "-le" => order.is_le(),
        _ => return None,
    })
}
