//! Runs against a healthy server must all pass, and leave no trace on it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, hint, thread};

use apicheck_lab::{Daemon, Node};

use crate::measure::{self, milliseconds};
use crate::{Release, table};

const BUSY_THREADS_PER_CORE: usize = 2;
/// For the server to finish logging its start, and later to notice the last hang-up.
const SETTLE: Duration = Duration::from_secs(5);

struct Server {
    node: Node,
    _etcd: Daemon,
    apiserver: Daemon,
}

/// Prints a table for this release. Returns whether the targets were met.
pub fn run(release: Release, runs: usize) -> bool {
    // An idle apiserver logs too, so noise is what a twin that nobody probes does not say.
    let twin = Server::start(release);
    let twin_start = twin.apiserver.log().len();
    let server = Server::start(release);
    let argv = super::command_line(&server.node);
    thread::sleep(SETTLE);
    let (connections, log) = (server.connections(), server.apiserver.log());

    let saturated = runs / 5;
    let batch = |runs| server.node.in_network(|| Batch::run(&argv, runs));
    let batches = [
        ("False failures", batch(runs - saturated)),
        (
            "With every core saturated",
            with_busy_cores(|| batch(saturated)),
        ),
    ];
    thread::sleep(SETTLE);
    let leftovers = server.connections().difference(&connections).count();
    let noise = noise(
        &server.apiserver.log()[log.len()..],
        &twin.apiserver.log()[twin_start..],
    );

    let zero = |what: &str, count: usize| (vec![what.to_owned(), count.to_string()], count == 0);
    let rows = batches.iter().map(|(what, batch)| batch.row(what)).chain([
        zero("Connections left open", leftovers),
        zero("Lines of noise in the server's log", noise),
        zero("Lines in syslog", server.node.syslog().len()),
    ]);
    let title = format!(
        "kube-apiserver {}",
        measure::release(&release(&server.node, &[]))
    );
    table::judge(&[&title, "Measured", "None"], rows)
}

struct Batch {
    runs: usize,
    failures: usize,
    slowest: Duration,
}

impl Batch {
    fn run(argv: &[String], runs: usize) -> Self {
        let (mut failures, mut slowest) = (0, Duration::ZERO);
        for _ in 0..runs {
            let start = Instant::now();
            let (code, text) = measure::outcome(argv);
            slowest = slowest.max(start.elapsed());
            if code != Some(0) {
                eprintln!("exit {code:?}: {text}");
                failures += 1;
            }
        }
        Self {
            runs,
            failures,
            slowest,
        }
    }

    fn row(&self, what: &str) -> (Vec<String>, bool) {
        let Self { runs, failures, .. } = self;
        let slowest = milliseconds(self.slowest);
        let measured = format!("{failures} in {runs} runs; the slowest took {slowest:.0} ms");
        (vec![what.to_owned(), measured], *failures == 0)
    }
}

impl Server {
    fn start(release: Release) -> Self {
        let node = Node::new();
        let etcd = node.etcd(&[]);
        let mut apiserver = node.spawn(release(&node, &[]));
        apiserver.wait_until("kube-apiserver to be ready", || node.is_ready());
        Self {
            node,
            _etcd: etcd,
            apiserver,
        }
    }

    /// The peers of the sockets on port 6443, less those that the kernel holds in TIME_WAIT.
    fn connections(&self) -> BTreeSet<String> {
        const TIME_WAIT: &str = "06";
        let port = format!(":{:04X}", 6443);
        let read = |file| fs::read_to_string(format!("/proc/{}/net/{file}", self.apiserver.pid()));
        let table = read("tcp").expect("the socket table") + &read("tcp6").unwrap_or_default();
        let peer = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, peer, state, ..] if local.ends_with(&port) && state != TIME_WAIT => {
                Some(peer.to_owned())
            }
            _ => None,
        };
        let peers: BTreeSet<String> = table.lines().filter_map(peer).collect();
        assert!(!peers.is_empty(), "not even the listener is in\n{table}");
        peers
    }
}

fn with_busy_cores<T>(work: impl FnOnce() -> T) -> T {
    /// Ends the busy threads even if `work` panics.
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let _done = Done(&done);
        for _ in 0..measure::cores() * BUSY_THREADS_PER_CORE {
            scope.spawn(|| while !hint::black_box(&done).load(Ordering::Relaxed) {});
        }
        work()
    })
}

/// Prints and counts the lines of `log` from places in the source that `twin` has no line from.
fn noise(log: &str, twin: &str) -> usize {
    // klog's header is `I0102 15:04:05.000000 PID FILE:LINE]`.
    fn place(line: &str) -> Option<&str> {
        line.split_whitespace()
            .nth(3)
            .filter(|word| word.ends_with(']'))
    }
    let usual: BTreeSet<Option<&str>> = twin.lines().map(place).collect();
    let unusual = log.lines().filter(|line| !usual.contains(&place(line)));
    unusual.inspect(|line| eprintln!("{line}")).count()
}
