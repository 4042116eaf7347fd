//! What one run of a command costs.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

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
