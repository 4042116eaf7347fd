//! What is known at one point of a script, over all the ways of getting there.

use std::rc::Rc;

use crate::format::text::clip;

/// Longer values, and variables beyond this many, are taken as unknown.
const MAX_VALUE: usize = 1024;
const MAX_VARIABLES: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Zero,
    NonZero,
    Either,
}

impl Status {
    pub(super) fn of(succeeds: Option<bool>) -> Self {
        match succeeds {
            Some(true) => Self::Zero,
            Some(false) => Self::NonZero,
            None => Self::Either,
        }
    }

    pub(super) fn or(self, other: Self) -> Self {
        if self == other { self } else { Self::Either }
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Zero => Self::NonZero,
            Self::NonZero => Self::Zero,
            Self::Either => Self::Either,
        }
    }
}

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
    /// A number other than 0.
    NonZero,
    NonEmpty,
    /// It has the lines of `text`, and may have others.
    Lines,
    Nothing,
}

impl Value {
    pub(super) fn exact(text: &str) -> Self {
        Self {
            text: text.into(),
            known: Known::Exactly,
        }
    }

    pub(super) fn only(known: Known) -> Self {
        Self {
            text: "$()".into(),
            known,
        }
    }

    pub(super) fn lines(text: &str) -> Self {
        Self {
            text: text.into(),
            known: Known::Lines,
        }
    }

    pub(super) fn unknown() -> Self {
        Self::only(Known::Nothing)
    }

    /// `$?`.
    pub(super) fn of_status(status: Status) -> Self {
        match status {
            Status::Zero => Self::exact("0"),
            Status::NonZero => Self::only(Known::NonZero),
            Status::Either => Self::unknown(),
        }
    }

    /// The status with which `exit` ends when given this.
    pub(super) fn as_status(&self) -> Status {
        match self.known {
            Known::NonZero => Status::NonZero,
            _ => Status::of(self.number().map(|number| number % 256 == 0)),
        }
    }

    pub(super) fn exactly(&self) -> Option<&str> {
        (self.known == Known::Exactly).then_some(&self.text)
    }

    pub(super) fn number(&self) -> Option<i64> {
        self.exactly()?.trim().parse().ok()
    }

    pub(super) fn is_empty(&self) -> Option<bool> {
        match self.known {
            Known::Exactly => Some(self.text.is_empty()),
            Known::NonZero | Known::NonEmpty | Known::Lines => Some(false),
            Known::Nothing => None,
        }
    }

    pub(super) fn followed_by(&self, other: &Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (Some(true), _) => return other.clone(),
            (_, Some(true)) => return self.clone(),
            _ => {}
        }
        let text = [&*self.text, &other.text].concat();
        let known = match (self.known, other.known) {
            (Known::Exactly, Known::Exactly) if text.len() <= MAX_VALUE => Known::Exactly,
            (Known::Nothing, Known::Nothing) => Known::Nothing,
            _ => Known::NonEmpty,
        };
        Self {
            text: clip(&text, MAX_VALUE).into(),
            known,
        }
    }

    fn or(&self, other: &Self) -> Self {
        if self == other {
            self.clone()
        } else {
            Self::unknown()
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct State {
    /// That of the last command.
    pub(super) status: Status,
    /// The variables whose values are known.
    variables: Vec<(Rc<str>, Value)>,
    /// What has been printed, for a pipe or a substitution to read.
    pub(super) output: Value,
    /// `set -e`.
    pub(super) exits_on_failure: bool,
    /// `set -o pipefail`.
    pub(super) pipes_fail: bool,
}

/// `None` is a point that cannot be reached.
pub(super) type Flow = Option<State>;

impl State {
    pub(super) fn new() -> Self {
        Self {
            status: Status::Zero,
            variables: Vec::new(),
            output: Value::exact(""),
            exits_on_failure: false,
            pipes_fail: false,
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        let found = self.variables.iter().find(|(known, _)| **known == *name);
        found.map(|(_, value)| value)
    }

    pub(super) fn set(&mut self, name: &str, value: Value) {
        self.variables.retain(|(known, _)| **known != *name);
        if self.variables.len() < MAX_VARIABLES {
            self.variables.push((name.into(), value));
        }
    }

    /// Arithmetic may have changed any number.
    pub(super) fn forget_numbers(&mut self) {
        for (_, value) in &mut self.variables {
            // A larger one is a port.
            if value.known == Known::NonZero || value.number().is_some_and(|number| number < 80) {
                *value = Value::unknown();
            }
        }
    }

    pub(super) fn with(mut self, status: Status) -> Self {
        self.status = status;
        self
    }

    /// This state, on the ways on which the last command had this status.
    pub(super) fn when(&self, status: Status) -> Flow {
        (self.status != status.negated()).then(|| self.clone().with(status))
    }
}

/// What holds where two ways meet.
pub(super) fn join(one: Flow, other: Flow) -> Flow {
    let (mut one, other) = match (one, other) {
        (Some(one), Some(other)) => (one, other),
        (one, other) => return one.or(other),
    };
    for (name, value) in &mut one.variables {
        *value = other
            .get(name)
            .map_or_else(Value::unknown, |other| value.or(other));
    }
    for (name, _) in &other.variables {
        if one.get(name).is_none() {
            one.set(name, Value::unknown());
        }
    }
    one.status = one.status.or(other.status);
    one.output = one.output.or(&other.output);
    one.exits_on_failure |= other.exits_on_failure;
    one.pipes_fail |= other.pipes_fail;
    Some(one)
}
