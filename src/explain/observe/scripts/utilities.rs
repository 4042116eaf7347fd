//! How the commands between a probe and the exit behave: tests, filters and printing.

use super::probes::among;
use super::state::{Known, Status, Value};

/// Commands that only print. They succeed whatever they are given.
const PRINTERS: &str = "true : logger date hostname sleep seq umask";
/// Filters that succeed whatever they read, and print nothing when they read nothing.
const FILTERS: &str = "head tail cut tr tee sort uniq sed cat";
/// Commands that tell nothing of a server's health.
const BYSTANDERS: &str =
    "expr awk jq touch rm mkdir mv cp chmod ip kill cd wait xargs dirname basename unset";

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
    let own_line = format!("grep {}", pattern.text);
    let is_plain = !pattern.text.contains(|c| "[]\\^$.*|".contains(c));
    let lines = match (input.known, has('v')) {
        _ if input.is_empty() == Some(true) => input.clone(),
        // grep finds its own line in the list.
        (Known::ProcessList, false) if is_plain => Value::exact(&own_line),
        (Known::ProcessList, false) if pattern.text.contains('[') => Value::exact(""),
        (Known::Exactly, true) if is_plain && input.text.contains(&*pattern.text) => {
            Value::exact("")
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
