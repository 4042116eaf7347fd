//! One trial: a healthy cluster, a change, `explain` on every node, and then forced failovers.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use apicheck_lab::{Cluster, Node};
use apicheck_support::Report;
use fastrand::Rng;

use super::changes::Change;
use super::clients::{Clients, Service};
use super::site::{EXPLAIN, Site};

/// Longer than a hung check takes to fail twice.
const SETTLING: Duration = Duration::from_secs(10);

/// How long clients may fail before it counts. A healthy cluster fails over in under half of this.
const RECOVERY: Duration = Duration::from_secs(22);

/// The index of the node that is never changed, and is the last to get the VIP.
const SPARE: usize = 2;

/// All that a seed decides.
pub struct Plan {
    pub seed: u64,
    pub site: Site,
    pub change: Change,
}

pub struct Trial {
    pub truth: Truth,
    /// What `explain` said on each node of the healthy cluster.
    pub before: Vec<Report>,
    /// What it said after the change, and before any forced failover.
    pub after: Vec<Report>,
}

/// What the change did to the clients.
pub enum Truth {
    /// These clients keep failing.
    Outage(Vec<&'static str>),
    FailedFailover(Failover),
    Harmless,
    /// Not scored, for this reason.
    Unclear(&'static str),
}

/// The two duties of the changed node.
pub enum Failover {
    /// To serve alone, once the other nodes' servers have stopped.
    ToNode,
    /// To give the VIP up, once its own have stopped and another node's are back.
    FromNode,
}

impl Plan {
    pub fn draw(seed: u64) -> Self {
        // Neighbouring seeds would otherwise start with similar numbers.
        let mut random = Rng::with_seed(seed).fork();
        let site = Site::draw(&mut random);
        let change = Change::draw(&mut random, site);
        Self { seed, site, change }
    }
}

pub fn run(plan: &Plan) -> Trial {
    let cluster = plan.site.start();
    let clients = Clients::start(&cluster);
    assert!(clients.work_within(RECOVERY), "the healthy cluster fails");
    let before = explain_everywhere(&cluster);

    let _other_host = plan.change.apply(&cluster);
    forget_neighbours(&cluster);
    thread::sleep(SETTLING);
    clients.work_within(RECOVERY - SETTLING);

    let start = Instant::now();
    let after = explain_everywhere(&cluster);
    let truth = match clients.service_since(start) {
        Service::Fails(failing) => Truth::Outage(failing),
        Service::Unsteady => Truth::Unclear("a few requests fail"),
        Service::Works => force_failovers(plan, &cluster, &clients),
    };
    Trial {
        truth,
        before,
        after,
    }
}

/// Cached ARP entries would hide some faults for minutes.
fn forget_neighbours(cluster: &Cluster) {
    let others = [&cluster.client, &cluster.router().gateway];
    for host in cluster.nodes.iter().chain(others) {
        host.sh("ip neighbour flush all");
    }
}

fn explain_everywhere(cluster: &Cluster) -> Vec<Report> {
    thread::scope(|scope| {
        let runs: Vec<_> = (cluster.nodes.iter())
            .map(|node| {
                scope.spawn(|| {
                    node.run(Command::new(EXPLAIN).args(["explain", "--json"]))
                        .report()
                })
            })
            .collect();
        let reports = runs.into_iter().map(|run| run.join().expect("a report"));
        reports.collect()
    })
}

fn force_failovers(plan: &Plan, cluster: &Cluster, clients: &Clients) -> Truth {
    let holders = cluster.holders().len();
    let (changed, services) = (plan.change.node, plan.site.services());
    for (index, node) in cluster.nodes.iter().enumerate() {
        if index != changed {
            kill(node, services);
        }
    }
    if !clients.work_within(RECOVERY) {
        return Truth::FailedFailover(Failover::ToNode);
    }

    cluster.nodes[SPARE].systemctl(&format!("start {}", services.join(" ")));
    kill(&cluster.nodes[changed], services);
    if !clients.work_within(RECOVERY) {
        Truth::FailedFailover(Failover::FromNode)
    } else if holders > 1 {
        // Which of them a client reaches is luck.
        Truth::Unclear("several nodes have the VIP")
    } else {
        Truth::Harmless
    }
}

/// The change may have frozen or killed them already.
fn kill(node: &Node, services: &[&str]) {
    for name in services {
        node.sh(&format!(
            "kill -KILL -$(cat /run/lab/units/{name}.pid) || true"
        ));
    }
}

impl fmt::Display for Truth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Outage(clients) if clients.len() == 4 => f.write_str("outage"),
            Self::Outage(clients) => write!(f, "outage ({})", clients.join("; ")),
            Self::FailedFailover(Failover::ToNode) => f.write_str("no failover to the node"),
            Self::FailedFailover(Failover::FromNode) => f.write_str("no failover from the node"),
            Self::Harmless => f.write_str("harmless"),
            Self::Unclear(reason) => write!(f, "not scored, as {reason}"),
        }
    }
}
