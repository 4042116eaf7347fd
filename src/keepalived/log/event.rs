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
    /// The script of this name is dropped.
    ScriptDropped(String),
    /// A script is dropped for this file's mode. Its name is not logged.
    NotExecutable(String),
    /// The instance's name is empty where the message has none.
    Instance(String, InstanceEvent),
    /// An interface by its name, and whether it is up.
    Link(String, bool),
    /// A tracked file or process by its name, and whether it passes.
    Tracker(String, bool),
    AddressRemoved,
    /// The kernel would not add an address.
    AddressRefused,
    /// A line of the config as `--dump-conf` prints it.
    Dump,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum InstanceEvent {
    Entered(State),
    /// What puts it into FAULT as its config is loaded.
    FaultReason,
    /// As master it heard a better advert, from this host and with this priority.
    Outranked(Option<IpAddr>, u8),
    /// As backup it heard a worse advert, which it is about to overrule.
    Preempting(Option<IpAddr>, u8),
    /// As master it heard a worse advert. If that goes on, the sender does not hear this node.
    RivalMaster,
    /// A weight changed its priority from the first number to the second.
    Priority(u8, u8),
    MasterResigned,
    AdvertRefused(Term),
    SendFailed,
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
        use Event::*;
        matches!(
            self,
            Started | ChildStarted | ChildDied | Reloading | Stopping | Stopped
        )
    }

    pub(super) fn parse(message: &str) -> Self {
        let about_instance = || {
            let (name, rest) = split_instance(message)?;
            match word_after(rest, "tracked file ") {
                Some(file) if rest.contains("now FAULT") => Some(Self::Tracker(file.into(), false)),
                Some(file) if rest.contains("leaving FAULT") => {
                    Some(Self::Tracker(file.into(), true))
                }
                _ => Some(Self::Instance(name.into(), instance_event(rest)?)),
            }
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
        return Some(Event::NotExecutable(file.into()));
    }
    let removed = word_after(message, "Unable to set default user for vrrp script ");
    if let Some(name) = word_after(message, "Disabling track script ").or(removed) {
        return Some(Event::ScriptDropped(name.into()));
    }
    let Some(rest) = message.strip_prefix("VRRP_Script(") else {
        return failed_run(message);
    };
    let (name, verdict) = rest.split_once(") ")?;
    let starts = |words| verdict.starts_with(words);
    let result = if starts("succeeded") || starts("considered successful") {
        ScriptResult::Passed
    } else if starts("timed") {
        ScriptResult::TimedOut
    } else if starts("failed") {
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

fn instance_event(text: &str) -> Option<InstanceEvent> {
    if let Some(state) = word_after(text, "Entering ").or(word_after(text, "Now in ")) {
        return Some(InstanceEvent::Entered(match state {
            "MASTER" => State::Master,
            "BACKUP" => State::Backup,
            "FAULT" => State::Fault,
            _ => return None,
        }));
    }
    let sender = word_after(text, " from ").and_then(|word| word.parse().ok());
    let priority = number_after(text, "priority (").or(number_after(text, "priority "));
    let has = |words| text.contains(words);
    let has_fault = has("entering FAULT state") || has("going to fault state");
    Some(if has_fault {
        InstanceEvent::FaultReason
    } else if let Some(old) = number_after(text, "effective priority from ") {
        InstanceEvent::Priority(old, number_after(text, " to ")?)
    } else if has("Backup received priority 0") {
        InstanceEvent::MasterResigned
    } else if has("higher priority") || has("but higher IP address") {
        InstanceEvent::Outranked(sender, priority?)
    } else if has("forcing new election") && priority.is_some() {
        InstanceEvent::RivalMaster
    } else if has("received lower priority") {
        InstanceEvent::Preempting(sender, priority?)
    } else if has("send advert") {
        InstanceEvent::SendFailed
    } else {
        refusal(text)?
    })
}

fn daemon_event(message: &str) -> Option<Event> {
    let starts = |words| message.starts_with(words);
    let has = |words| message.contains(words);
    let after = |words| word_after(message, words);
    if let Some(link) = after("Netlink reports ").or(after("reporting: interface ")) {
        let is_up = message.to_ascii_lowercase().ends_with(" up");
        return Some(Event::Link(link.into(), is_up));
    }
    Some(if starts("Quorum ") {
        Event::Tracker(after("for tracked process ")?.into(), !has(" lost "))
    } else if FATAL.into_iter().any(has) {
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
        Event::Instance(String::new(), refusal(message)?)
    })
}

fn refusal(text: &str) -> Option<InstanceEvent> {
    let found = REFUSALS.iter().find(|(words, _)| text.contains(words));
    found.map(|&(_, why)| InstanceEvent::AdvertRefused(why))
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

    #[track_caller]
    fn check(message: &str, event: Event) {
        assert_eq!(Event::parse(message), event);
    }

    #[test]
    fn each_release_has_its_own_words_for_a_script() {
        for (verdict, result) in [
            (
                "failed (exited with status 44)",
                ScriptResult::Failed(Some(44)),
            ),
            ("failed", ScriptResult::Failed(None)),
            ("timed_out", ScriptResult::TimedOut),
        ] {
            let (message, name) = (format!("VRRP_Script(chk) {verdict}"), "chk".into());
            check(&message, Event::Script { name, result });
        }
        check(
            "VRRP_Script(chk) considered unsuccessful on reload",
            Event::Other,
        );
        let (command, result) = ("/a.sh 1".into(), ScriptResult::Failed(Some(7)));
        check(
            "/a.sh 1 exited with status 7",
            Event::RunFailed { command, result },
        );
    }

    #[test]
    fn each_release_has_its_own_words_for_an_instance() {
        use InstanceEvent::*;
        let peer = "192.0.2.12".parse().ok();
        for (message, event) in [
            ("(api) Entering BACKUP STATE (init)", Entered(State::Backup)),
            (
                "VRRP_Instance(api) Entering MASTER STATE",
                Entered(State::Master),
            ),
            (
                "VRRP_Instance(api) Now in FAULT state",
                Entered(State::Fault),
            ),
            (
                "(api) Master received advert from 192.0.2.12 with higher priority 101, ours 82",
                Outranked(peer, 101),
            ),
            (
                "(api) Received advert from 192.0.2.12 with lower priority 90, ours 101, forcing new election",
                RivalMaster,
            ),
            (
                "(api) received lower priority (82) advert from 192.0.2.12 - discarding",
                Preempting(peer, 82),
            ),
            (
                "(api): received an invalid passwd!",
                AdvertRefused(Term::Password),
            ),
            (
                "(api) wrong VRRP version from 192.0.2.12. Received 3 and expect 2",
                AdvertRefused(Term::Version),
            ),
            (
                "(api): send advert error 1 (Operation not permitted)",
                SendFailed,
            ),
        ] {
            check(message, Event::Instance("api".into(), event));
        }
    }

    #[test]
    fn the_daemon_speaks_of_itself_and_of_the_kernel() {
        let fatal = "pid 135 exited with permanent error CONFIG. Terminating";
        check(fatal, Event::Fatal);
        check("Stopped", Event::Other);
        check(
            "Netlink reports eth0 down",
            Event::Link("eth0".into(), false),
        );
        let refused = "Netlink: error: Permission denied(13), type=RTM_NEWADDR(20), seq=1, pid=0";
        check(refused, Event::AddressRefused);
    }
}
