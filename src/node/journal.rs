//! A stopped component's last words, from the journal or from its pod's log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::component::{Component, Starter};
use super::root::{Root, file_name};
use crate::format::text::clip;
use crate::sys::spawn::{self, Context, End, Program, Sandbox};

/// How many of the journal's last lines are searched. Old servers print 300 lines of usage.
pub const JOURNAL_LINES: &str = "--lines=500";
/// How much of the end of a pod's log is searched.
pub const LOG_TAIL: u64 = 256 << 10;
/// The time that journalctl gets.
pub const PATIENCE: Duration = Duration::from_secs(3);
/// The most of a line that is quoted.
const MAX_QUOTE: usize = 400;
/// What Kubernetes, etcd, Go and systemd write as a start fails.
const FATAL: [&str; 11] = [
    "\"command failed\"",
    "\"level\":\"fatal\"",
    "\"level\":\"panic\"",
    "failed to verify flags",
    "error verifying flags",
    "flag provided but not defined",
    " C | ",
    "Failed at step",
    "Failed to load environment",
    "Error: ",
    "panic: ",
];

/// The line of its log that says why a component ended, and the command that shows the rest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LastWords {
    /// The line; `None` if the log cannot be read or has no such line.
    pub line: Option<String>,
    /// How to read the log.
    pub command: String,
}

/// Reads the log of a component of this host.
pub fn last_words(root: &Root, component: &Component) -> LastWords {
    let (log, command) = match &component.starter {
        Starter::Unit { name, .. } => {
            let log = journal(name, component.role.name());
            (log, format!("journalctl -eu {name}"))
        }
        Starter::Manifest { pod, container, .. } => match pod_log(root, pod, container) {
            Some(path) => {
                let command = format!("tail -n 50 {}", path.display());
                (root.open(&path).ok().and_then(tail), command)
            }
            None => (None, "journalctl -eu kubelet".to_owned()),
        },
        Starter::Unknown => (None, "journalctl -e".to_owned()),
    };
    let log = log.unwrap_or_default();
    let line = fatal_line(&String::from_utf8_lossy(&log)).map(|line| clip(line, MAX_QUOTE));
    LastWords { line, command }
}

/// The last fatal line, or failing that systemd's word on the end. A clean stop hides older ones.
pub fn fatal_line(log: &str) -> Option<&str> {
    let mut ending = None;
    for line in log.lines().rev().map(str::trim_end) {
        let is_klog_fatal = |word: &str| {
            word.len() == 5
                && word
                    .strip_prefix('F')
                    .is_some_and(|day| day.parse::<u16>().is_ok())
        };
        let mut start = line.split(' ').take(5);
        // etcd's client nests `rpc error: ...` in warnings, so only an early `error:` counts.
        let starts_fatally = start.any(|word| is_klog_fatal(word) || word == "error:");
        if line.ends_with(": Deactivated successfully.") || line.ends_with(": Succeeded.") {
            return ending.or(Some(line));
        } else if starts_fatally || FATAL.iter().any(|sign| line.contains(sign)) {
            return Some(line);
        } else if line.contains("Main process exited") {
            ending = ending.or(Some(line));
        }
    }
    ending
}

fn journal(unit: &str, program: &str) -> Option<Vec<u8>> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(["/usr/bin", "/bin"].map(PathBuf::from));
    let mut candidates = directories.map(|directory| directory.join("journalctl"));
    let path = candidates.find(|path| path.is_absolute() && path.is_file())?;
    // journald loses the unit of a line whose writer has already exited, but not its name.
    let matches =
        format!("_SYSTEMD_UNIT={unit} + _PID=1 UNIT={unit} + SYSLOG_IDENTIFIER={program}");
    let options = [
        "journalctl",
        "--quiet",
        "--no-pager",
        "--output=short-iso",
        JOURNAL_LINES,
    ];
    let argv = options
        .into_iter()
        .chain(matches.split(' '))
        .map(Into::into);
    let program = Program {
        path: Some(path),
        argv: argv.collect(),
    };
    let context = Context {
        ids: None,
        environment: Vec::new(),
        cwd: "/".into(),
        umask: 0o077,
        terminal: false,
        network: None,
        sandbox: Sandbox::default(),
    };
    let run = spawn::run(&program, &context, PATIENCE).ok()?;
    (run.end == End::Exit(0)).then_some(run.output)
}

/// The newest of `/var/log/pods/NAMESPACE_POD-NODE_UID/CONTAINER/N.log`.
fn pod_log(root: &Root, pod: &str, container: &str) -> Option<PathBuf> {
    let infix = format!("_{pod}-");
    let mut newest = None;
    for directory in root.list(Path::new("/var/log/pods")).ok()? {
        if !file_name(&directory).contains(&infix) {
            continue;
        }
        for path in root.list(&directory.join(container)).unwrap_or_default() {
            let written = root.metadata(&path).and_then(|file| file.modified()).ok();
            if file_name(&path).ends_with(".log") {
                newest = newest.max(Some((written, path)));
            }
        }
    }
    newest.map(|(_, path)| path)
}

fn tail(mut file: File) -> Option<Vec<u8>> {
    let start = file.metadata().ok()?.len().saturating_sub(LOG_TAIL);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut bytes = Vec::new();
    file.take(LOG_TAIL).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXITED: &str =
        "T cp1 systemd[1]: a.service: Main process exited, code=killed, status=9/KILL";

    #[test]
    fn the_fatal_line_is_found_above_usage_and_warnings() {
        for fatal in [
            "T cp1 kube-apiserver[7]: Error: unknown flag: --insecure-port",
            "T cp1 kube-apiserver[7]: error: no such file",
            "T stderr F F1225 05:00:00.1 1 instance.go:232] Error creating leases",
            "T cp1 etcd[7]: {\"level\":\"fatal\",\"msg\":\"discovery failed\"}",
        ] {
            let warning = "T cp1 a[7]: W1225 05:00:00.2 1 x.go:1] retrying: rpc error: code = 4";
            let log = format!("T cp1 a[6]: panic: older\n{fatal}\nUsage:\n{warning}\n{EXITED}\n");
            assert_eq!(fatal_line(&log), Some(fatal));
        }
    }

    #[test]
    fn a_crash_before_a_clean_stop_is_not_blamed() {
        let stopped = "T cp1 systemd[1]: a.service: Deactivated successfully.";
        let log = format!("T cp1 a[6]: panic: older\n{stopped}\n");
        assert_eq!(fatal_line(&log), Some(stopped));
        assert_eq!(fatal_line(&(log + EXITED)), Some(EXITED));
        assert_eq!(fatal_line("T cp1 a[6]: serving\n"), None);
    }
}
