//! The places that a line goes: the standard streams, syslog and the log file.

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use syslog::{Facility, LogFormat, LoggerBackend, Severity};

use super::journald::Journal;
use super::line::{Level, Line};
use super::{Output, PATIENCE, together};
use crate::format::time;
use crate::sys::fd::{self, Ready};

pub(crate) fn stdout(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

/// Whether one log line would go out without waiting. A file never says that its disk hangs.
pub(crate) fn has_room(stream: impl AsFd) -> bool {
    let at_once = Instant::now() + Duration::from_millis(1);
    let stream = stream.as_fd();
    !fd::is_file(stream) && fd::wait(stream, Ready::Write, at_once).is_ok()
}

pub(crate) fn stderr(line: &Line) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Says on stderr that an option's file was not written. In syslog it would repeat on every run.
pub(crate) fn complain(option: &str, path: &Path, error: &dyn Display) {
    stderr(&Line::complaint(
        &format!("{option} {} was not written: {error}", path.display()),
        "the result is not affected; give a path that the check's user may write to",
    ));
}

/// Sends the line to syslog and to the log file. Returns whether either took it.
///
/// If syslog is journald, its socket is left in `journal`.
pub(crate) fn log(line: &Line, output: &Output, now: u64, journal: &Journal) -> bool {
    let taken = AtomicBool::new(false);
    let sender = format!("{}[{}]", output.tag, process::id());
    let socket = output.syslog_socket.as_deref();
    let to_syslog = || match (syslog(line, &sender, socket, journal), socket) {
        (Ok(()), _) => taken.store(true, Ordering::SeqCst),
        (Err(error), Some(path)) => complain("--syslog-socket", path, &cause(&error)),
        // Containers have no syslog, so its absence is only worth a word if it was asked for.
        (Err(_), None) => {}
    };
    let to_file = || {
        let Some(path) = &output.log_file else { return };
        match append(
            path,
            &format!("{} {sender}: {line}\n", time::timestamp(now)),
        ) {
            Ok(()) => taken.store(true, Ordering::SeqCst),
            Err(error) => complain("--log-file", path, &error),
        }
    };
    together(&[
        output.log_file.is_some().then_some(&to_file),
        Some(&to_syslog),
    ]);
    taken.into_inner()
}

/// Links are followed, since /proc/1/fd/2 is one. A pipe that nobody reads fails at once.
fn append(path: &Path, text: &str) -> io::Result<()> {
    let mut file = OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o640)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    fd::wait(file.as_fd(), Ready::Write, Instant::now() + PATIENCE)?;
    file.write_all(text.as_bytes())
}

fn syslog(
    line: &Line,
    sender: &str,
    socket: Option<&Path>,
    journal: &Journal,
) -> syslog::Result<()> {
    let mut logger = match socket {
        Some(path) => syslog::unix_custom(Untimed(sender), path)?,
        None => syslog::unix(Untimed(sender))?,
    };
    match &logger.backend {
        LoggerBackend::Unix(socket) => socket.set_write_timeout(Some(PATIENCE))?,
        LoggerBackend::UnixStream(stream) => stream.get_ref().set_write_timeout(Some(PATIENCE))?,
        LoggerBackend::Udp(..) | LoggerBackend::Tcp(_) => {}
    }
    match line.level {
        Level::Fail => logger.err(line),
        Level::Warn => logger.warning(line),
        Level::Recovered | Level::Ok => logger.notice(line),
    }?;
    if let LoggerBackend::Unix(socket) = logger.backend {
        journal.keep(socket);
    }
    Ok(())
}

/// The system's own words, without the syslog crate's wrapping.
fn cause(error: &syslog::Error) -> String {
    match error {
        syslog::Error::Initialization(inner) => inner
            .downcast_ref()
            .map_or_else(|| inner.to_string(), cause),
        syslog::Error::Write(error) | syslog::Error::Io(error) => error.to_string(),
    }
}

/// RFC 3164 with no timestamp, which the daemon then adds. The crate's own is UTC and unmarked,
/// and the local zone is ambient.
#[derive(Clone)]
struct Untimed<'a>(&'a str);

impl LogFormat<&Line> for Untimed<'_> {
    fn format<W: Write>(&self, w: &mut W, severity: Severity, line: &Line) -> syslog::Result<()> {
        let priority = Facility::LOG_DAEMON as u8 | severity as u8;
        Ok(w.write_all(format!("<{priority}>{}: {line}", self.0).as_bytes())?)
    }
}
