//! Collects a run's output, stops it as keepalived would, and clears away what it started.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::launcher::Failure;
use super::{End, Error, Run, Started};

/// How much output is kept: the end, where a script says why it gave up.
const MAX_OUTPUT: usize = 256 << 10;
/// keepalived's pause between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// The longest that the launcher may take to become the program.
const LAUNCH: Duration = Duration::from_secs(10);
/// How much longer than its limit a run may take: the launch, the pause, and as long for SIGKILL.
pub(crate) const OVERRUN: Duration = LAUNCH.saturating_add(GRACE.saturating_mul(2));
/// These errors come from the caller's limits, and say nothing about the program.
const SHORTAGES: [i32; 4] = [libc::EAGAIN, libc::EMFILE, libc::ENFILE, libc::ENOMEM];
const TICK: Duration = Duration::from_millis(2);

pub(super) fn supervise(mut started: Started, limit: Duration) -> Result<Run, Error> {
    let leader = Pid::from_child(&started.child);
    let launched = await_launch(&mut started.status);
    let began = Instant::now();
    let mut output = Vec::new();
    let mut timed_out = false;
    while launched.is_ok() && !has_ended(leader) {
        if began.elapsed() >= limit + GRACE {
            break;
        }
        if !timed_out && began.elapsed() >= limit {
            timed_out = true;
            let _ = kill_process_group(leader, Signal::TERM);
        }
        if !read_some(&mut started.output, &mut output) {
            thread::sleep(TICK);
        }
    }
    let elapsed = began.elapsed();
    kill_session(leader);
    // A process that left the session may write for ever.
    (0..16).all(|_| read_some(&mut started.output, &mut output));
    // A process stuck in the kernel outlives even SIGKILL, so the wait has an end.
    while !has_ended(leader) && began.elapsed() < elapsed + GRACE {
        thread::sleep(TICK);
    }
    let status = started.child.try_wait()?;
    let end = match launched? {
        Some(Failure::Exec(errno)) if !SHORTAGES.contains(&errno) => End::NotStarted(errno),
        Some(Failure::Setup(errno) | Failure::Exec(errno)) => {
            return Err(io::Error::from_raw_os_error(errno).into());
        }
        Some(Failure::SecurityModule(errno)) => {
            return Err(Error::SecurityModule(io::Error::from_raw_os_error(errno)));
        }
        None => match status.and_then(|status| status.code()) {
            Some(code) => End::Exit(code),
            None => End::Signal(status.and_then(|end| end.signal()).unwrap_or(libc::SIGKILL)),
        },
    };
    Ok(Run {
        end,
        timed_out,
        elapsed,
        output,
    })
}

/// Waits until the launcher has become the program, or has said why it cannot.
fn await_launch(status: &mut File) -> io::Result<Option<Failure>> {
    let began = Instant::now();
    let mut said = Vec::new();
    while let Err(error) = status.read_to_end(&mut said) {
        if error.kind() != io::ErrorKind::WouldBlock {
            return Err(error);
        }
        if began.elapsed() > LAUNCH {
            return Err(io::ErrorKind::TimedOut.into());
        }
        thread::sleep(TICK / 4);
    }
    if said.is_empty() {
        return Ok(None);
    }
    // Anything else comes from the dynamic loader, which could not start the launcher.
    let said = String::from_utf8_lossy(&said);
    let foreign = |_| io::Error::other(said.trim().to_owned());
    serde_json::from_str(&said).map(Some).map_err(foreign)
}

/// The leader is left unreaped, so that its id stays that of its group and session.
fn has_ended(leader: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(leader), options), Ok(None))
}

/// Kills every process group of the session: `timeout` and job control make groups of their own.
///
/// A daemon that the script starts has left the session, and is meant to stay.
pub(super) fn kill_session(leader: Pid) {
    let _ = kill_process_group(leader, Signal::KILL);
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Ok(pid @ 1..) = entry.file_name().to_string_lossy().parse() else {
            continue;
        };
        // SAFETY: neither call takes a pointer. rustix's versions cannot return a kernel thread's 0.
        let (session, group) = unsafe { (libc::getsid(pid), libc::getpgid(pid)) };
        if session == leader.as_raw_pid()
            && group > 1
            && let Some(group) = Pid::from_raw(group)
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

fn read_some(reader: &mut File, output: &mut Vec<u8>) -> bool {
    let mut chunk = [0; 16 << 10];
    let count = reader.read(&mut chunk).unwrap_or(0);
    output.extend_from_slice(&chunk[..count]);
    output.drain(..output.len().saturating_sub(MAX_OUTPUT));
    count > 0
}
