//! `make faults`: what three checks make of each real fault, and when each moves its VIP.
//!
//! One keepalived runs all three, each guarding a VIP of its own with the timing of the shipped
//! direct config, so they see the same fault at the same moment.

mod catalogue;
mod report;

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::{APICHECK, CA, Daemon, Network, Node, VIP, program};

use self::catalogue::{FAULTS, Fault};
use self::report::Observation;
use crate::{RELEASES, Release, measure};

const CURL_SCRIPT: &str = "/etc/keepalived/curl-check.sh";
/// Longer than the 12 s that the shipped timing can take, and shorter than the 20 s for which an
/// apiserver waits for etcd.
const WATCH: Duration = Duration::from_secs(15);
/// When the checks are run by hand: after the apiserver's cached view of etcd has expired.
const SETTLED: Duration = Duration::from_secs(4);

struct Check {
    name: &'static str,
    command: String,
    vip: &'static str,
}

/// The node that suffers the faults, and a standby whose checks always pass.
struct Rig {
    node: Node,
    standby: Node,
    etcd: Daemon,
    apiserver: Daemon,
    release: Release,
}

/// Prints a table for each release. Returns whether apicheck did as documented.
pub fn run(words: &[String]) -> bool {
    let wanted = |fault: &&Fault| words.is_empty() || words.iter().any(|w| fault.name.contains(w));
    let faults: Vec<&Fault> = FAULTS.iter().filter(wanted).collect();
    if faults.is_empty() {
        eprintln!("no fault's name has any of those words");
        return false;
    }
    println!("{}.\n", measure::machine());
    // Nearly all of the time goes on waiting for keepalived, so the releases run side by side.
    let releases = thread::scope(|scope| {
        let faults = &faults;
        let threads = RELEASES.map(|release| scope.spawn(move || try_release(release, faults)));
        threads.map(|thread| thread.join().expect("a table"))
    });
    report::print(checks().map(|check| check.name), &releases)
}

fn checks() -> [Check; 3] {
    let check = |name, command, vip| Check { name, command, vip };
    let pgrep = format!("{} kube-apiserver", program("pgrep").display());
    [
        check("apicheck", format!("{APICHECK} --ca {CA}"), VIP),
        check("curl", CURL_SCRIPT.to_owned(), "192.0.2.101"),
        check("pgrep", pgrep, "192.0.2.102"),
    ]
}

fn try_release(release: Release, faults: &[&'static Fault]) -> (String, Vec<Observation>) {
    let mut rig = Rig::new(release);
    let version = measure::release(&release(&rig.node, &[]));
    let _keepaliveds = [
        rig.node.keepalived(&config(&rig.node, None)),
        rig.standby
            .keepalived(&config(&rig.standby, Some("/bin/true"))),
    ];
    let observe = |fault: &&'static Fault| {
        rig.wait_until_all_is_well();
        eprintln!("{version}: {}", fault.name);
        let observation = rig.observe(fault);
        (fault.heal)(&mut rig);
        observation
    };
    let observations = faults.iter().map(observe).collect();
    (version, observations)
}

/// The shipped config, with its script and instance repeated for each check.
fn config(node: &Node, instead: Option<&str>) -> String {
    // That of 0.2.0, whose timers suit a check that does not retry.
    let released = include_str!("../../../tests/released/0.2.0/direct/keepalived.conf");
    let shipped = node.adopt_config(released);
    let (globals, blocks) = shipped.split_at(shipped.find("vrrp_script").expect("a script"));
    let command = blocks.split('"').nth(1).expect("a quoted command");
    let mut config = globals.to_owned();
    for (index, check) in checks().iter().enumerate() {
        config += &blocks
            .replace(command, "COMMAND")
            .replace("apicheck", check.name)
            .replace("kubernetes", check.name)
            .replace("router_id 51", &format!("router_id {}", 51 + index))
            .replace(VIP, check.vip)
            .replace("COMMAND", instead.unwrap_or(&check.command));
    }
    config
}

impl Rig {
    fn new(release: Release) -> Self {
        let network = Network::new();
        let node = network.node(1);
        node.install(CURL_SCRIPT, 0o755, include_str!("../curl-check.sh"));
        let rig = Self {
            standby: network.node(2),
            etcd: node.etcd(&[]),
            apiserver: spawn_apiserver(&node, release, &[]),
            node,
            release,
        };
        rig.node.wait_ready();
        rig
    }

    fn start_apiserver(&mut self, flags: &[&str]) {
        self.apiserver.kill();
        self.apiserver = spawn_apiserver(&self.node, self.release, flags);
    }

    /// Waits until the VIPs are back and no check has a failure counted against it.
    fn wait_until_all_is_well(&self) {
        let checks = checks();
        self.node.wait_ready();
        self.node.wait_for("every check to pass", || {
            let lines = self.node.syslog();
            checks.iter().all(|check| {
                let last = |start: String| lines.iter().rfind(|line| line.contains(&start));
                let code = last(format!("Script `{}` now returning", check.name));
                let state = last(format!("VRRP_Script({})", check.name));
                code.is_none_or(|line| line.ends_with(" 0"))
                    && state.is_some_and(|line| line.ends_with("succeeded"))
                    && self.node.holds(check.vip)
                    && !self.standby.holds(check.vip)
            })
        });
        // Otherwise every fault would come at the same point of keepalived's interval.
        thread::sleep(Duration::from_millis(fastrand::u64(..3000)));
    }

    fn observe(&mut self, fault: &'static Fault) -> Observation {
        (fault.inject)(self);
        let checks = checks();
        let (moves, outputs) = thread::scope(|scope| {
            let moves = scope.spawn(|| self.watch(&checks, fault));
            thread::sleep(SETTLED);
            let by_hand = |check: &Check| {
                self.node
                    .run(Command::new("sh").args(["-c", &check.command]))
            };
            let outputs = checks.each_ref().map(by_hand);
            (moves.join().expect("the watch"), outputs)
        });

        Observation {
            fault,
            outputs,
            moves,
        }
    }

    /// When each VIP reached the standby, if it is there in the end.
    fn watch(&self, checks: &[Check; 3], fault: &Fault) -> [Option<Duration>; 3] {
        let start = Instant::now();
        let mut moves = [None; 3];
        while start.elapsed() < WATCH && (fault.needs_restart || moves.contains(&None)) {
            for (moved, check) in moves.iter_mut().zip(checks) {
                let there = self.standby.holds(check.vip);
                *moved = there.then(|| moved.unwrap_or_else(|| start.elapsed()));
            }
            thread::sleep(Duration::from_millis(50));
        }
        moves
    }
}

fn spawn_apiserver(node: &Node, release: Release, flags: &[&str]) -> Daemon {
    node.spawn(release(
        node,
        &[flags, &["--shutdown-delay-duration=10m"]].concat(),
    ))
}
