//! A node with a check that records how it was started, and a way to run many cases at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use apicheck_lab::{KEEPALIVED_CONF, Node, program};
use apicheck_support::Report;
use serde_json::{Value, json};

/// The recording check, on every node.
pub const RECORD: &str = "/opt/ha/record";
/// While this exists, the check fails.
pub const FAIL: &str = "/run/seen/fail";
const LAST_RUN: &str = "/run/seen/last";

/// Gives a node the check, and the account `probe` (997), which is also in the group `kube`.
pub fn prepare(node: &Node) {
    node.install(RECORD, 0o755, include_str!("record.sh"));
    // Where explain looks for the version if the daemon has exited.
    let (tested, installed) = (program("keepalived"), "/usr/local/sbin/keepalived");
    node.sh(&format!(
        "test -e {installed} || ln -s {} {installed}",
        tested.display()
    ));
    node.sh("mkdir -m 777 /run/seen; mkdir -p /etc/keepalived
         echo probe:x:997:997::/:/bin/sh >>/etc/passwd
         printf 'probe:x:997:\\nkube:x:996:probe\\n' >>/etc/group");
}

/// What `explain --json` says with these further arguments. It does not listen for adverts.
pub fn explain(node: &Node, arguments: &[&str]) -> Report {
    let listen: &[&str] = if arguments.contains(&"--lint") {
        &[]
    } else {
        &["--listen=0"]
    };
    node.explain(&[listen, arguments].concat())
}

/// Whether a report is about a version whose behaviour the cases spell out.
pub fn is_reference(report: &Report) -> bool {
    let version = report.json["keepalived"]["version"].as_str().unwrap();
    version.starts_with("2.2.")
}

/// How the check was last started, in the words of `explain --json`; `None` if it never was.
pub fn last_run(node: &Node) -> Option<Value> {
    let text = node.path(LAST_RUN).exists().then(|| node.read(LAST_RUN))?;
    let fields: Vec<&str> = text.split('\x1e').collect();
    let number = |text: &str| text.parse::<u32>().unwrap();
    Some(json!({
        "cmdline": fields[0].split_terminator('\x1f').collect::<Vec<_>>(),
        "uid": number(fields[1]),
        "gid": number(fields[2]),
        "groups": fields[3].split_whitespace().map(number).collect::<Vec<_>>(),
        "cwd": fields[4],
        "umask": fields[5],
        "variables": fields[6].lines().collect::<Vec<_>>(),
    }))
}

/// Runs every case, `width` at a time, and fails with the names of those that panicked.
///
/// The cases mostly wait for keepalived's timers, so a test for each would leave the CPU idle.
pub fn run_all<T: Sync>(cases: &[T], width: usize, name: fn(&T) -> &str, run: fn(&T)) {
    let (queue, failed) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..width {
            scope.spawn(|| {
                while let Some(case) = next() {
                    if catch_unwind(AssertUnwindSafe(|| run(case))).is_err() {
                        eprintln!("^^^ {}\n", name(case));
                        failed.lock().unwrap().push(name(case));
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "of {} cases: {failed:#?}", cases.len());
}

/// Writes the main configuration file.
pub fn configure(node: &Node, text: impl AsRef<[u8]>) {
    node.write(KEEPALIVED_CONF, text);
}
