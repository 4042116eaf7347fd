//! The line of its log that says why a stopped component ended.

use super::has_klog_level;
use crate::format::text::clip;

/// The most of a line that is quoted.
const MAX_QUOTE: usize = 400;
/// What Kubernetes, etcd, Go and systemd write as a start fails.
const FATAL: [&str; 12] = [
    "\"command failed\"",
    "\"level\":\"fatal\"",
    "\"level\":\"panic\"",
    "failed to verify flags",
    "error verifying flags",
    "flag provided but not defined",
    "\" for flag -",
    " C | ",
    "Failed at step",
    "Failed to load environment",
    "Error: ",
    "panic: ",
];
/// etcd logs this as a warning, and then exits with 0.
const REMOVED: &str = "permanently removed from the cluster";

/// The line that tells of a component's end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Ending {
    pub(crate) line: String,
    pub(crate) kind: EndingKind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum EndingKind {
    /// The program has no option of this name.
    UnknownOption(String),
    /// The program refuses this value of this option.
    InvalidValue { option: String, value: String },
    /// The other members of etcd have removed this one.
    RemovedMember,
    /// Any other complaint of the program, or of systemd as it starts the program.
    Fatal,
    /// Only systemd's word that the process exited or was killed.
    Exited,
    /// A clean stop.
    Stopped,
}

/// The last run's fatal line, or failing that systemd's word on its end.
pub(super) fn ending(log: &str, critical: &str) -> Option<Ending> {
    let mut found: Option<Ending> = None;
    for line in log.lines().rev().map(str::trim_end) {
        let Some(kind) = classify(line, critical.trim_end()) else {
            continue;
        };
        let was_stopped = found.as_ref().map(|it| &it.kind) == Some(&EndingKind::Stopped);
        let line = clip(line, MAX_QUOTE);
        match kind {
            // This is the end of the run before.
            EndingKind::Exited | EndingKind::Stopped if found.is_some() => break,
            EndingKind::Exited | EndingKind::Stopped => found = Some(Ending { line, kind }),
            _ if was_stopped && kind != EndingKind::RemovedMember => {}
            _ => return Some(Ending { line, kind }),
        }
    }
    found
}

fn classify(line: &str, critical: &str) -> Option<EndingKind> {
    // etcd's client nests `rpc error: ...` in warnings, so only an early `error:` counts.
    let is_fatal = line.split(' ').take(5).any(|word| word == "error:")
        || has_klog_level(line, &['F'])
        || FATAL.iter().any(|sign| line.contains(sign))
        || (!line.is_empty() && line == critical);
    if line.ends_with(": Deactivated successfully.") || line.ends_with(": Succeeded.") {
        Some(EndingKind::Stopped)
    } else if line.contains(REMOVED) {
        Some(EndingKind::RemovedMember)
    } else if is_fatal {
        Some(refused_option(line).unwrap_or(EndingKind::Fatal))
    } else if line.contains(": Main process exited") || line.contains(": main process exited") {
        Some(EndingKind::Exited)
    } else {
        None
    }
}

/// The complaints of Go's two parsers of options, and of etcd about its variables.
fn refused_option(line: &str) -> Option<EndingKind> {
    let after = |sign: &str| line.split_once(sign).map(|(_, rest)| rest);
    if let Some(rest) = after("unknown flag: ").or_else(|| after("flag provided but not defined: "))
    {
        return Some(EndingKind::UnknownOption(option_name(rest)));
    }
    let rest = after("invalid value ").or_else(|| after("invalid argument "))?;
    let (value, rest) = rest.split_once("\" for ")?;
    // Kubernetes names an option that has a short form as `"-v, --v"`.
    let name = match rest.split_once("--") {
        Some((before, long)) if !before.contains(':') => long,
        _ => rest,
    };
    Some(EndingKind::InvalidValue {
        option: option_name(name.trim_start_matches("flag ").trim_start_matches("ETCD_")),
        value: value.trim_matches(['"', '\\']).to_owned(),
    })
}

fn option_name(text: &str) -> String {
    let chars = text.trim_start_matches('-').chars();
    let name = chars.take_while(|c| c.is_ascii_alphanumeric() || "-_".contains(*c));
    String::from_iter(name).replace('_', "-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXITED: &str =
        "T cp1 systemd[1]: a.service: Main process exited, code=killed, status=9/KILL";
    const STOPPED: &str = "T cp1 systemd[1]: a.service: Deactivated successfully.";

    fn line(log: &str) -> Option<String> {
        ending(log, "").map(|ending| ending.line)
    }

    #[test]
    fn the_fatal_line_is_found_above_usage_and_warnings() {
        for fatal in [
            "T cp1 kube-apiserver[7]: Error: unknown flag: --insecure-port",
            "T cp1 kube-apiserver[7]: error: no such file",
            "T stderr F F1225 05:00:00.1 1 instance.go:232] Error creating leases",
            "T cp1 etcd[7]: {\"level\":\"fatal\",\"msg\":\"discovery failed\"}",
            "T cp1 etcd[7]: invalid value \"x\" for flag -heartbeat-interval: parse error",
        ] {
            let warning = "T cp1 a[7]: W1225 05:00:00.2 1 x.go:1] retrying: rpc error: code = 4";
            let log = format!("T cp1 a[6]: panic: older\n{fatal}\nUsage:\n{warning}\n{EXITED}\n");
            assert_eq!(line(&log).unwrap(), fatal);
        }
    }

    #[test]
    fn a_crash_of_an_earlier_run_is_not_blamed() {
        let log = format!("T cp1 a[6]: panic: older\n{STOPPED}\n");
        assert_eq!(line(&log).unwrap(), STOPPED);
        assert_eq!(line(&(log + EXITED)).unwrap(), EXITED);
        let old_systemd = "T cp1 systemd[1]: a.service: main process exited, code=exited, status=2";
        let log = format!("T cp1 a[6]: panic: older\n{old_systemd}\n{EXITED}\n");
        assert_eq!(line(&log).unwrap(), EXITED);
        assert_eq!(line("T cp1 a[6]: serving\n"), None);
    }

    #[test]
    fn a_removed_member_is_seen_behind_its_clean_exit() {
        let log = format!("T cp1 etcd[6]: the member has been {REMOVED}\nstopped\n{STOPPED}\n");
        assert_eq!(ending(&log, "").unwrap().kind, EndingKind::RemovedMember);
    }

    #[test]
    fn a_refused_option_is_named_in_each_parsers_words() {
        let invalid = |option: &str| EndingKind::InvalidValue {
            option: option.to_owned(),
            value: "x".to_owned(),
        };
        let unknown = || EndingKind::UnknownOption("a-b".to_owned());
        for (line, kind) in [
            ("Error: unknown flag: --a-b", unknown()),
            (
                r#""command failed" err="failed to parse kubelet flag: unknown flag: --a-b""#,
                unknown(),
            ),
            ("flag provided but not defined: -a-b", unknown()),
            (
                r#"invalid value "x" for flag -a-b: parse error"#,
                invalid("a-b"),
            ),
            (
                r#"failed to verify flags","error":"invalid value \"x\" for ETCD_A_B: no"#,
                invalid("a-b"),
            ),
            (
                r#"error verifying flags, invalid value "x" for ETCD_A: no. See 'etcd --help'."#,
                invalid("a"),
            ),
            (
                r#"Error: invalid argument "x" for "-v, --v" flag: invalid syntax"#,
                invalid("v"),
            ),
        ] {
            assert_eq!(classify(line, ""), Some(kind), "{line}");
        }
    }
}
