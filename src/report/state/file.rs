//! The state file: one line of JSON that starts with its format's version.
//!
//! A release may add fields under the same version. What earlier releases stored must keep opening.

use std::path::Path;
use std::time::Instant;
use std::{fmt, io};

use serde_json::Value;

use super::{Context, State, Transition};
use crate::format::json::{self, object};
use crate::format::text::size;
use crate::report::replace::{Kind, Replacement};
use crate::sys::identity::{self, Identity};

/// The largest state file. A usual one is under 3 KiB.
pub const MAX_STATE: usize = 64 << 10;
const VERSION: u64 = 1;
const VERSION_KEY: &str = "apicheck_state_version";
const KIND: Kind = Kind {
    name: "a state file",
    extension: "state",
    opening: "{\"apicheck_state_version\":",
    read: MAX_STATE + 1,
};

/// Why a file is no [`State`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    /// It is larger than [`MAX_STATE`].
    TooLarge,
    /// It is damaged, or something else altogether.
    Damaged,
    /// A later release wrote it, in this version of the format.
    Newer(u64),
}

/// The state file, locked until it is saved or dropped.
pub struct Store<'a>(Replacement<'a>);

impl<'a> Store<'a> {
    /// A file that is absent, damaged or written by a stranger gives an empty memory.
    pub fn open(path: &'a Path, deadline: Instant) -> io::Result<(Self, State)> {
        let (replacement, old) = Replacement::begin(path, &KIND, deadline)?;
        let state = match old.map(|old| (State::parse(&old.bytes), old.owner)) {
            Some((Err(newer @ Problem::Newer(_)), _)) => {
                return Err(io::Error::other(newer.to_string()));
            }
            Some((Ok(state), owner)) if owner == 0 || owner == identity::uid() => state,
            _ => State::default(),
        };
        Ok((Self(replacement), state))
    }

    pub fn save(self, state: &State) -> io::Result<()> {
        self.0.commit(&state.render())
    }
}

impl State {
    /// Reads a state file's contents.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > MAX_STATE {
            return Err(Problem::TooLarge);
        }
        let root = str::from_utf8(bytes).map(serde_json::from_str::<Value>);
        let Ok(Ok(root)) = root else {
            return Err(Problem::Damaged);
        };
        match root[VERSION_KEY].as_u64() {
            Some(VERSION) => read_state(&root).ok_or(Problem::Damaged),
            Some(version) if version > VERSION => Err(Problem::Newer(version)),
            _ => Err(Problem::Damaged),
        }
    }

    /// The file's contents. Keys are sorted, which puts the version first.
    pub fn render(&self) -> String {
        let transitions = self.transitions.iter().map(|transition| {
            object(vec![
                ("time", transition.time.into()),
                ("reason", transition.reason.as_str().into()),
                ("exit", transition.exit.into()),
                ("url", transition.url.as_str().into()),
                ("msg", transition.message.as_str().into()),
            ])
        });
        let (context, identity) = (&self.context, &self.context.identity);
        let context = object(vec![
            ("uid", identity.uid.into()),
            ("gid", identity.gid.into()),
            ("groups", identity.groups.iter().copied().collect()),
            ("selinux", identity.selinux.as_deref().into()),
            ("namespaces", context.namespaces.clone().into()),
            ("parent_pid", context.parent_pid.into()),
            ("parent_name", context.parent_name.as_str().into()),
        ]);
        json::line(&object(vec![
            (VERSION_KEY, VERSION.into()),
            ("check", self.check.as_str().into()),
            ("last_run", self.last_run.into()),
            ("transitions", transitions.collect()),
            ("failing_since", self.failing_since.into()),
            ("failures", self.failures.into()),
            ("logged", self.logged.into()),
            ("warned", self.warned.into()),
            ("context", context),
        ]))
    }
}

fn read_state(root: &Value) -> Option<State> {
    let context = &root["context"];
    Some(State {
        check: text(&root["check"])?,
        last_run: root["last_run"].as_u64()?,
        transitions: list(&root["transitions"], read_transition)?,
        failing_since: root["failing_since"].as_u64()?,
        failures: root["failures"].as_u64()?,
        logged: root["logged"].as_u64()?,
        warned: root["warned"].as_u64()?,
        context: Context {
            identity: Identity {
                uid: id(&context["uid"])?,
                gid: id(&context["gid"])?,
                groups: list(&context["groups"], id)?,
                selinux: text(&context["selinux"]),
            },
            namespaces: list(&context["namespaces"], text)?,
            parent_pid: id(&context["parent_pid"])?,
            parent_name: text(&context["parent_name"])?,
        },
    })
}

fn read_transition(value: &Value) -> Option<Transition> {
    Some(Transition {
        time: value["time"].as_u64()?,
        reason: text(&value["reason"])?,
        exit: value["exit"].as_u64()?.try_into().ok()?,
        url: text(&value["url"])?,
        message: text(&value["msg"])?,
    })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn id(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn list<T>(value: &Value, read: fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    value.as_array()?.iter().map(read).collect()
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "it is larger than the limit of {}", size(MAX_STATE)),
            Self::Damaged => f.write_str("it is damaged, or is not a state file"),
            Self::Newer(version) => write!(
                f,
                "a newer apicheck wrote it, in format {version}; delete it to start afresh"
            ),
        }
    }
}
