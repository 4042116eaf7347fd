//! The clients, whose fate is the truth of a trial.

use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::{Attempt, Cluster, Exchange, Traffic};

/// How many attempts of each client settle a question.
const ATTEMPTS: usize = 3;

const POLL: Duration = Duration::from_millis(250);

/// Small and large exchanges, from the nodes' network and from behind the router.
pub struct Clients(Vec<(&'static str, Traffic)>);

/// How the clients fared over some time.
pub enum Service {
    Works,
    /// These clients failed in at least half of their attempts.
    Fails(Vec<&'static str>),
    /// There were failures, and fewer than that.
    Unsteady,
}

impl Clients {
    pub fn start(cluster: &Cluster) -> Self {
        let (near, far) = (&cluster.client, &cluster.router().client);
        Self(vec![
            ("near, small", cluster.traffic(near, Exchange::Small)),
            ("near, large", cluster.traffic(near, Exchange::Large)),
            ("routed, small", cluster.traffic(far, Exchange::Small)),
            ("routed, large", cluster.traffic(far, Exchange::Large)),
        ])
    }

    /// Waits for every client to succeed several times running. Returns whether they did in time.
    pub fn work_within(&self, limit: Duration) -> bool {
        let start = Instant::now();
        let works = |traffic: &Traffic| {
            let attempts = traffic.since(start);
            let last = attempts.last_chunk::<ATTEMPTS>();
            last.is_some_and(|last| failures(last) == 0)
        };
        while start.elapsed() < limit {
            if self.0.iter().all(|(_, traffic)| works(traffic)) {
                return true;
            }
            thread::sleep(POLL);
        }
        false
    }

    /// Judges the attempts since `start`, once each client has made enough of them.
    pub fn service_since(&self, start: Instant) -> Service {
        let (mut failing, mut total_failures) = (Vec::new(), 0);
        for (name, traffic) in &self.0 {
            while traffic.since(start).len() < ATTEMPTS {
                thread::sleep(POLL);
            }
            let attempts = traffic.since(start);
            total_failures += failures(&attempts);
            if failures(&attempts) * 2 >= attempts.len() {
                failing.push(*name);
            }
        }
        match (failing.is_empty(), total_failures) {
            (false, _) => Service::Fails(failing),
            (true, 0) => Service::Works,
            (true, _) => Service::Unsteady,
        }
    }
}

fn failures(attempts: &[Attempt]) -> usize {
    let failed = attempts.iter().filter(|attempt| attempt.failure.is_some());
    failed.count()
}
