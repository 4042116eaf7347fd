//! What one of keepalived's messages says. The wording varies by release.

use std::net::IpAddr;

use crate::keepalived::agreement::Term;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Event {
    Started,
    /// The parent started a VRRP child, which begins with no state.
    ChildStarted,
    ChildDied,
    Reloading,
    /// It was asked to stop.
    Stopping,
    Stopped,
    /// A reason for which it gives up.
    Fatal,
    /// The daemon's verdict on a script, after `rise` or `fall` runs.
    Script {
        name: String,
        result: ScriptResult,
    },
    /// Releases before 2.0 log every failing run, by its command.
    RunFailed {
        command: String,
        result: ScriptResult,
    },
    ScriptDropped {
        name: String,
    },
    /// A script is dropped for this file's mode. Its name is not logged.
    NotExecutable {
        file: String,
    },
    State {
        instance: String,
        state: State,
    },
    /// What puts an instance into FAULT as its config is loaded.
    FaultReason {
        instance: String,
    },
    /// As master it heard a better advert.
    Outranked {
        instance: String,
        by: Option<IpAddr>,
        priority: u8,
    },
    /// As backup it heard a worse advert, which it is about to overrule.
    Preempting {
        instance: String,
        from: Option<IpAddr>,
        priority: u8,
    },
    /// As master it heard a worse advert. If that goes on, the sender does not hear us.
    RivalMaster {
        instance: String,
        from: Option<IpAddr>,
        priority: u8,
    },
    /// A weight changed its priority.
    Priority {
        instance: String,
        from: u8,
        to: u8,
    },
    MasterResigned {
        instance: String,
    },
    /// `instance` is empty where the message does not name one.
    AdvertRefused {
        instance: String,
        why: Term,
    },
    SendFailed {
        instance: String,
    },
    Link {
        interface: String,
        is_up: bool,
    },
    /// A tracked file or process.
    Tracker {
        name: String,
        is_failing: bool,
    },
    AddressRemoved,
    /// The kernel would not add an address.
    AddressRefused,
    /// A line of the config as `--dump-conf` prints it.
    Dump,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScriptResult {
    Passed,
    /// With its exit code, where the message has one.
    Failed(Option<u8>),
    TimedOut,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Master,
    Backup,
    Fault,
}

/// The words with which keepalived objects to an advert.
const REFUSALS: &[(&str, Term)] = &[
    ("invalid authentication HMAC", Term::Hmac),
    ("unknown authentication key", Term::Hmac),
    ("missing authentication trailer", Term::Hmac),
    ("not present in advert", Term::Addresses),
    ("icast packet but received", Term::Destination),
    (" auth from ", Term::AuthType),
    ("AH header but", Term::AuthType),
    ("Invalid auth type", Term::AuthType),
    (" VIPs but received", Term::Addresses),
    ("invalid passwd", Term::Password),
    ("invalid IPSEC HMAC", Term::Password),
    (" auth, expecting ", Term::AuthType),
    ("interval mismatch", Term::AdvertInt),
    ("wrong version", Term::Version),
    ("wrong VRRP version", Term::Version),
    ("not present in MASTER advert", Term::Addresses),
    ("ip number count", Term::Addresses),
    ("invalid TTL", Term::Ttl),
    ("invalid ttl", Term::Ttl),
    (" checksum", Term::Checksum),
    ("not a unicast peer", Term::UnicastSource),
];

const FATAL: [&str; 10] = [
    "daemon is already running",
    "permanent error",
    "Non-existent interface",
    "Cant find interface",
    "no configuration to run",
    "Unable to find config",
    "Unable to read configuration",
    "Config files missing",
    "is not a regular non-executable file",
    "died: Exiting",
];

impl Event {
    /// Whether a process, or its reading of the config, begins or ends here.
    pub(super) fn begins_or_ends(&self) -> bool {
        use Event::{ChildDied, ChildStarted, Reloading, Started, Stopped, Stopping};
        matches!(
            self,
            Started | ChildStarted | ChildDied | Reloading | Stopping | Stopped
        )
    }

    pub(super) fn parse(message: &str) -> Self {
        let about_instance = || {
            let (instance, rest) = split_instance(message)?;
            instance_event(instance, rest)
        };
        script_event(message)
            .or_else(about_instance)
            .or_else(|| daemon_event(message))
            .unwrap_or(Self::Other)
    }
}

/// `(NAME) rest`, `(NAME): rest` or `VRRP_Instance(NAME) rest`.
fn split_instance(message: &str) -> Option<(&str, &str)> {
    let message = message.strip_prefix("VRRP_Instance").unwrap_or(message);
    let (name, rest) = message.strip_prefix('(')?.split_once(')')?;
    Some((name, rest.trim_start_matches([':', ' '])))
}

fn script_event(message: &str) -> Option<Event> {
    if let Some(rest) = message.strip_prefix("WARNING - script '")
        && let Some((file, _)) = rest.split_once("' is not executable")
    {
        let file = file.to_owned();
        return Some(Event::NotExecutable { file });
    }
    let removed = word_after(message, "Unable to set default user for vrrp script ");
    if let Some(name) = word_after(message, "Disabling track script ").or(removed) {
        let name = name.to_owned();
        return Some(Event::ScriptDropped { name });
    }
    let Some(rest) = message.strip_prefix("VRRP_Script(") else {
        return failed_run(message);
    };
    let (name, verdict) = rest.split_once(") ")?;
    let result = if verdict.starts_with("succeeded") || verdict.starts_with("considered successful")
    {
        ScriptResult::Passed
    } else if verdict.starts_with("timed") {
        ScriptResult::TimedOut
    } else if verdict.starts_with("failed") {
        ScriptResult::Failed(number_after(verdict, "with status "))
    } else {
        return None;
    };
    let name = name.to_owned();
    Some(Event::Script { name, result })
}

fn failed_run(message: &str) -> Option<Event> {
    let (command, end) = message.rsplit_once(" exited ")?;
    if command.starts_with("pid ") || command.starts_with("Keepalived") {
        return None;
    }
    let result = match end {
        "due to signal 15" => ScriptResult::TimedOut,
        _ => ScriptResult::Failed(Some(end.strip_prefix("with status ")?.parse().ok()?)),
    };
    let command = command.to_owned();
    Some(Event::RunFailed { command, result })
}

fn instance_event(name: &str, text: &str) -> Option<Event> {
    let instance = name.to_owned();
    if let Some(state) = word_after(text, "Entering ").or(word_after(text, "Now in ")) {
        let state = match state {
            "MASTER" => State::Master,
            "BACKUP" => State::Backup,
            "FAULT" => State::Fault,
            _ => return None,
        };
        return Some(Event::State { instance, state });
    }
    if let Some(from) = number_after(text, "effective priority from ") {
        let to = number_after(text, " to ")?;
        return Some(Event::Priority { instance, from, to });
    }
    let from = word_after(text, " from ").and_then(|word| word.parse().ok());
    let priority = number_after(text, "priority (").or(number_after(text, "priority "));
    let has = |words| text.contains(words);
    if has("entering FAULT state") || has("going to fault state") {
        return Some(Event::FaultReason { instance });
    }
    if has("Backup received priority 0") {
        return Some(Event::MasterResigned { instance });
    }
    if has("higher priority") || has("but higher IP address") {
        let (by, priority) = (from, priority?);
        return Some(Event::Outranked {
            instance,
            by,
            priority,
        });
    }
    if has("forcing new election") {
        let priority = priority?;
        return Some(Event::RivalMaster {
            instance,
            from,
            priority,
        });
    }
    if has("received lower priority") {
        let priority = priority?;
        return Some(Event::Preempting {
            instance,
            from,
            priority,
        });
    }
    if has("send advert") {
        return Some(Event::SendFailed { instance });
    }
    if let Some(file) = word_after(text, "tracked file ") {
        let (name, is_failing) = (file.to_owned(), has("now FAULT"));
        return (is_failing || has("leaving FAULT")).then_some(Event::Tracker { name, is_failing });
    }
    refusal(text).map(|why| Event::AdvertRefused { instance, why })
}

fn daemon_event(message: &str) -> Option<Event> {
    let (starts, has) = (
        |words| message.starts_with(words),
        |words| message.contains(words),
    );
    if let Some(interface) =
        word_after(message, "Netlink reports ").or(word_after(message, "reporting: interface "))
    {
        let is_up = message.to_ascii_lowercase().ends_with(" up");
        let interface = interface.to_owned();
        return Some(Event::Link { interface, is_up });
    }
    if starts("Quorum ") {
        let name = word_after(message, "for tracked process ")?.to_owned();
        let is_failing = has(" lost ");
        return Some(Event::Tracker { name, is_failing });
    }
    Some(if FATAL.iter().any(|words| message.contains(words)) {
        Event::Fatal
    } else if starts("Starting Keepalived") {
        Event::Started
    } else if starts("Starting VRRP child") {
        Event::ChildStarted
    } else if starts("VRRP child process") && has("died") {
        Event::ChildDied
    } else if starts("Reloading") || starts("Got SIGHUP") {
        Event::Reloading
    } else if message == "Stopping" || starts("Stopping Keepalived") {
        Event::Stopping
    } else if starts("Stopped Keepalived") {
        Event::Stopped
    } else if starts("Deassigned address") {
        Event::AddressRemoved
    } else if starts("Netlink: error") && (has("RTM_NEWADDR") || has("type=(20)")) {
        Event::AddressRefused
    } else {
        let (instance, why) = (String::new(), refusal(message)?);
        Event::AdvertRefused { instance, why }
    })
}

fn refusal(text: &str) -> Option<Term> {
    let found = REFUSALS.iter().find(|(words, _)| text.contains(words));
    found.map(|&(_, why)| why)
}

fn word_after<'a>(text: &'a str, words: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(words)?;
    rest.split([' ', ',', ')']).next()
}

fn number_after(text: &str, words: &str) -> Option<u8> {
    word_after(text, words)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_has_its_own_words_for_an_event() {
        let instance = || "api".to_owned();
        let script = |result| Event::Script {
            name: "chk".into(),
            result,
        };
        let state = |state| Event::State {
            instance: instance(),
            state,
        };
        let refused = |why| Event::AdvertRefused {
            instance: instance(),
            why,
        };
        let peer = "192.0.2.12".parse().ok();
        for (message, event) in [
            (
                "VRRP_Script(chk) failed (exited with status 44)",
                script(ScriptResult::Failed(Some(44))),
            ),
            (
                "VRRP_Script(chk) failed",
                script(ScriptResult::Failed(None)),
            ),
            ("VRRP_Script(chk) timed_out", script(ScriptResult::TimedOut)),
            (
                "VRRP_Script(chk) considered unsuccessful on reload",
                Event::Other,
            ),
            (
                "/a.sh 1 exited with status 7",
                Event::RunFailed {
                    command: "/a.sh 1".into(),
                    result: ScriptResult::Failed(Some(7)),
                },
            ),
            (
                "pid 135 exited with permanent error CONFIG. Terminating",
                Event::Fatal,
            ),
            ("(api) Entering BACKUP STATE (init)", state(State::Backup)),
            (
                "VRRP_Instance(api) Entering MASTER STATE",
                state(State::Master),
            ),
            ("VRRP_Instance(api) Now in FAULT state", state(State::Fault)),
            (
                "(api) Master received advert from 192.0.2.12 with higher priority 101, ours 82",
                Event::Outranked {
                    instance: instance(),
                    by: peer,
                    priority: 101,
                },
            ),
            (
                "(api) Received advert from 192.0.2.12 with lower priority 90, ours 101, forcing new election",
                Event::RivalMaster {
                    instance: instance(),
                    from: peer,
                    priority: 90,
                },
            ),
            (
                "(api) received lower priority (82) advert from 192.0.2.12 - discarding",
                Event::Preempting {
                    instance: instance(),
                    from: peer,
                    priority: 82,
                },
            ),
            (
                "(api): received an invalid passwd!",
                refused(Term::Password),
            ),
            (
                "(api) wrong VRRP version from 192.0.2.12. Received 3 and expect 2",
                refused(Term::Version),
            ),
            (
                "(api): send advert error 1 (Operation not permitted)",
                Event::SendFailed {
                    instance: instance(),
                },
            ),
            (
                "Netlink reports eth0 down",
                Event::Link {
                    interface: "eth0".into(),
                    is_up: false,
                },
            ),
            (
                "Netlink: error: Permission denied(13), type=RTM_NEWADDR(20), seq=1, pid=0",
                Event::AddressRefused,
            ),
            ("Stopped", Event::Other),
        ] {
            assert_eq!(Event::parse(message), event, "{message}");
        }
    }
}
