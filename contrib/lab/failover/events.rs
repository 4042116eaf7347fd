//! What happens to the first node, which holds every VIP, and what the shipped configs promise.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::{Daemon, Signal};

use super::LONGEST_RUN;
use super::plane::Plane;
use super::recipes::Group;
use crate::measure;

const STALL: Duration = Duration::from_millis(2500);

pub struct Event {
    pub name: &'static str,
    /// Runs before the clients connect.
    pub prepare: fn(&mut Plane),
    pub inject: fn(&mut Plane),
    pub mend: fn(&mut Plane),
    pub expect: Expect,
    /// A node without power tells nobody, so only new connections have a target then.
    pub watch_counts: bool,
}

#[derive(Clone, Copy)]
pub enum Expect {
    /// Clients are led away from the first node, and lose at most this much.
    Avoided(Duration),
    /// The VIP comes back to it, and they lose at most this much.
    Returned(Duration),
    /// For this long, no VIP moves and no watch or kept connection is cut.
    Nothing(Duration),
}

impl Expect {
    pub fn has_happened(self, group: &Group, start: Instant) -> bool {
        match self {
            Self::Avoided(_) => group.has_moved() || !group.has_every_backend(0),
            Self::Returned(_) => !group.has_moved(),
            Self::Nothing(time) => start.elapsed() > time,
        }
    }
}

impl Event {
    /// Whether it takes so long that it is run only once.
    pub fn is_long(&self) -> bool {
        matches!(self.expect, Expect::Nothing(time) if time > LONGEST_RUN)
    }
}

const fn event(
    name: &'static str,
    expect: Expect,
    inject: fn(&mut Plane),
    mend: fn(&mut Plane),
) -> Event {
    Event {
        name,
        prepare: nothing,
        inject,
        mend,
        expect,
        watch_counts: true,
    }
}

const fn avoided(seconds: u64) -> Expect {
    Expect::Avoided(Duration::from_secs(seconds))
}

const RIDDEN_OUT: Expect = Expect::Nothing(Duration::from_secs(6));

pub static EVENTS: [Event; 13] = [
    event("drain", avoided(1), stop_keepaliveds, start_keepaliveds),
    Event {
        prepare: |plane| {
            stop_keepaliveds(plane);
            let is_taken = |group: &Group| group.holders().len() == 1 && group.has_moved();
            plane
                .client
                .wait_for("the VIPs to move", || plane.groups.iter().all(is_taken));
        },
        ..event(
            "return",
            Expect::Returned(Duration::from_secs(1)),
            start_keepaliveds,
            nothing,
        )
    },
    event(
        "crash",
        avoided(2),
        |plane| plane.apiservers[0].kill(),
        restart_apiserver,
    ),
    event(
        "restart",
        avoided(2),
        |plane| plane.apiservers[0].drain(),
        restart_apiserver,
    ),
    event(
        "freeze",
        avoided(6),
        |plane| plane.apiservers[0].freeze(),
        |plane| plane.apiservers[0].thaw(),
    ),
    event(
        "etcd-dies",
        avoided(6),
        |plane| plane.etcds[0].kill(),
        |plane| plane.etcds[0].restart(),
    ),
    event("etcd-cut-off", avoided(6), cut_off_etcd, |plane| {
        plane.nodes[0].clear_firewall()
    }),
    Event {
        watch_counts: false,
        ..event(
            "power",
            Expect::Avoided(Duration::from_millis(1500)),
            |plane| plane.network.ip("link set cp1 down"),
            |plane| plane.network.ip("link set cp1 up"),
        )
    },
    event(
        "stall",
        RIDDEN_OUT,
        |plane| stall(&plane.apiservers[0]),
        nothing,
    ),
    event(
        "etcd-stall",
        RIDDEN_OUT,
        |plane| stall(&plane.etcds[0]),
        nothing,
    ),
    Event {
        prepare: |plane| plane.make_leader(0),
        ..event(
            "election",
            RIDDEN_OUT,
            |plane| stall(&plane.etcds[0]),
            nothing,
        )
    },
    event("reload", RIDDEN_OUT, reload_keepaliveds, nothing),
    event(
        "busy",
        Expect::Nothing(Duration::from_secs(600)),
        occupy_every_core,
        |plane| plane.burners.clear(),
    ),
];

fn nothing(_: &mut Plane) {}

fn stop_keepaliveds(plane: &mut Plane) {
    for group in &plane.groups {
        group.keepaliveds[0].drain();
    }
}

fn start_keepaliveds(plane: &mut Plane) {
    for group in &mut plane.groups {
        group.keepaliveds[0].wait();
        group.keepaliveds[0].restart();
    }
}

fn reload_keepaliveds(plane: &mut Plane) {
    for keepalived in plane.groups.iter().flat_map(|group| &group.keepaliveds) {
        keepalived.signal(Signal::SIGHUP);
    }
}

fn restart_apiserver(plane: &mut Plane) {
    plane.apiservers[0].restart();
}

fn cut_off_etcd(plane: &mut Plane) {
    for port in ["tcp dport 2380", "tcp sport 2380"] {
        plane.nodes[0].drop_packets("input", port);
        plane.nodes[0].drop_packets("output", port);
    }
}

fn stall(server: &Daemon) {
    server.freeze();
    thread::sleep(STALL);
    server.thaw();
}

fn occupy_every_core(plane: &mut Plane) {
    for _ in 0..2 * measure::cores() {
        let mut burner = Command::new("sh");
        burner.args(["-c", "while :; do :; done"]);
        plane.burners.push(plane.nodes[0].spawn(burner));
    }
}
