//! What one run of a command costs.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::ptrace::{self, Event, Options};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::Signal;
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// The `PATH` that systemd gives keepalived, and keepalived its scripts.
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Sample {
    /// `None` after a signal.
    pub code: Option<i32>,
    /// User and system time, children included.
    pub cpu: Duration,
    pub wall: Duration,
}

/// A command line as keepalived runs it: only `PATH`, and `/dev/null` for every stream.
pub fn quiet(argv: &[impl AsRef<str>]) -> Command {
    let mut command = Command::new(argv[0].as_ref());
    command.args(argv[1..].iter().map(AsRef::as_ref));
    command.env_clear().env("PATH", PATH);
    command.stdin(Stdio::null());
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Runs the command once. No other thread may reap a child meanwhile.
pub fn time(command: &mut Command) -> Sample {
    let (cpu, start) = (cpu_of_children(), Instant::now());
    let status = command.status().expect("the command to start");
    Sample {
        wall: start.elapsed(),
        cpu: cpu_of_children() - cpu,
        code: status.code(),
    }
}

/// The exit code of one run, and all that it printed.
pub fn outcome(argv: &[String]) -> (Option<i32>, String) {
    let output = quiet(argv)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .output();
    let output = output.expect("the command to start");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (output.status.code(), text)
}

fn cpu_of_children() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("getrusage");
    let total = usage.user_time() + usage.system_time();
    Duration::from_micros(total.num_microseconds().unsigned_abs())
}

/// The median peak resident size of the largest process that the command runs. The calling
/// thread must have no other child.
pub fn peak_rss_mib(argv: &[String]) -> f64 {
    // It hardly varies, and tracing is slow.
    median((0..5).map(|_| peak_rss_kib(argv))) as f64 / 1024.0
}

/// `ru_maxrss` would not do: it starts from the size of whichever process called exec, which is
/// more than apicheck ever uses. So this stops each process as it exits and reads `VmHWM`, which
/// exec resets.
fn peak_rss_kib(argv: &[String]) -> u64 {
    let gate = ["sh", "-c", "read -r _; exec \"$@\" </dev/null", "sh"].map(str::to_owned);
    let mut command = quiet(&[&gate[..], argv].concat());
    #[expect(clippy::zombie_processes, reason = "the loop below reaps it")]
    let mut child = command.stdin(Stdio::piped()).spawn().expect("sh");
    let options = Options::PTRACE_O_TRACEEXIT
        | Options::PTRACE_O_TRACEFORK
        | Options::PTRACE_O_TRACEVFORK
        | Options::PTRACE_O_TRACECLONE;
    ptrace::seize(Pid::from_raw(child.id().cast_signed()), options).expect("ptrace");
    drop(child.stdin.take());

    let mut peak = None;
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::__WALL | WaitPidFlag::__WNOTHREAD)) {
        let (pid, signal): (Pid, Option<Signal>) = match status {
            WaitStatus::PtraceEvent(pid, _, event) => {
                if event == Event::PTRACE_EVENT_EXIT as i32 {
                    peak = peak.max(high_water_mark(pid));
                }
                (pid, None)
            }
            WaitStatus::Stopped(pid, signal) => (pid, Some(signal)),
            _ => continue,
        };
        // Another thread's exit may have killed this one already.
        let _ = ptrace::cont(pid, signal);
    }
    peak.expect("a process to stop at its exit")
}

fn high_water_mark(pid: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

pub fn median<T: Ord>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_unstable();
    values.swap_remove(values.len() / 2)
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The hardware and its load, to go with any figure.
pub fn machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let cpuinfo = read("/proc/cpuinfo");
    let model = cpuinfo.lines().find(|line| line.starts_with("model name"));
    format!(
        "{} cores of {}, Linux {}, load {}",
        cores(),
        model
            .and_then(|line| line.split(": ").nth(1))
            .unwrap_or(std::env::consts::ARCH),
        read("/proc/sys/kernel/osrelease").trim(),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    )
}

/// `v1.34.3`, say, from a kube-apiserver command.
pub fn release(apiserver: &Command) -> String {
    let output = Command::new(apiserver.get_program())
        .arg("--version")
        .output();
    let text = output.expect("kube-apiserver --version").stdout;
    let text = String::from_utf8_lossy(&text);
    text.trim().trim_start_matches("Kubernetes ").to_owned()
}
