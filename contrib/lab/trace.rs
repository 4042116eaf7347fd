//! What takes ptrace: true peak memory, and a kill at an exact point.
//!
//! The calling thread must have no other child.

use std::fs;
use std::process::Stdio;

use nix::sys::ptrace::{self, Event, Options};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

use crate::measure::{median, quiet};

/// How a stopped thread goes on: [`ptrace::cont`], or [`ptrace::syscall`] to stop it again soon.
type Resume = fn(Pid, Option<Signal>) -> nix::Result<()>;

/// The median peak resident size of the largest process that the command runs.
///
/// `ru_maxrss` would not do: it starts from the size of whichever process called exec, which is
/// more than apicheck ever uses. So this stops each process as it exits and reads `VmHWM`, which
/// exec resets.
pub fn peak_rss_mib(argv: &[String]) -> f64 {
    let peak_kib = |_| {
        let mut peak = None;
        follow(argv, ptrace::cont, |status| match status {
            WaitStatus::PtraceEvent(pid, _, event) if event == Event::PTRACE_EVENT_EXIT as i32 => {
                peak = peak.max(high_water_mark(pid));
            }
            _ => {}
        });
        peak.expect("a process to stop at its exit")
    };
    // It hardly varies, and tracing is slow.
    median((0..5).map(peak_kib)) as f64 / 1024.0
}

/// Kills the command at this step, counting from 1 each time that a thread enters or leaves a
/// system call. Returns how many steps it took, which is fewer if it ended first.
pub fn kill_at_step(argv: &[String], last: usize) -> usize {
    let mut steps = 0;
    follow(argv, ptrace::syscall, |status| {
        if let WaitStatus::PtraceSyscall(pid) = status {
            steps += 1;
            if steps == last {
                let _ = kill(pid, Signal::SIGKILL);
            }
        }
    });
    steps
}

/// Runs the command to its end, showing `watch` each stop of each of its threads and children.
pub fn follow(argv: &[String], resume: Resume, mut watch: impl FnMut(WaitStatus)) {
    let gate = ["sh", "-c", "read -r _; exec \"$@\" </dev/null", "sh"].map(str::to_owned);
    let mut command = quiet(&[&gate[..], argv].concat());
    #[expect(clippy::zombie_processes, reason = "the loop below reaps it")]
    let mut child = command.stdin(Stdio::piped()).spawn().expect("sh");
    let options = Options::PTRACE_O_TRACESYSGOOD
        | Options::PTRACE_O_TRACEEXEC
        | Options::PTRACE_O_TRACEEXIT
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE;
    ptrace::seize(Pid::from_raw(child.id().cast_signed()), options).expect("ptrace");
    drop(child.stdin.take());

    while let Ok(status) = waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
        watch(status);
        // Another thread's exit may have killed this one already.
        let _ = match status {
            WaitStatus::PtraceEvent(pid, ..) | WaitStatus::PtraceSyscall(pid) => resume(pid, None),
            WaitStatus::Stopped(pid, signal) => resume(pid, Some(signal)),
            _ => Ok(()),
        };
    }
}

fn high_water_mark(pid: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    line.split_whitespace().nth(1)?.parse().ok()
}
