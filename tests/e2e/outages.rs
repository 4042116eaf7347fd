//! The lab's clients, which are the only truth in `make outages`.

use std::time::Instant;

use apicheck_lab::{Cluster, Exchange};

#[test]
fn each_client_suffers_only_the_faults_on_its_own_path() {
    let cluster = Cluster::new(1).with_router().start();
    let (node, far) = (&cluster.nodes[0], &cluster.router().client);
    let clients = [
        cluster.traffic(&cluster.client, Exchange::Small),
        cluster.traffic(&cluster.client, Exchange::Large),
        cluster.traffic(far, Exchange::Small),
    ];
    let wait_for_results = |expected: [bool; 3]| {
        let now = Instant::now();
        node.wait_for(&format!("the results {expected:?}"), || {
            clients.iter().zip(expected).all(|(client, works)| {
                let last = client.since(now).pop();
                last.is_some_and(|attempt| attempt.failure.is_none() == works)
            })
        });
    };
    wait_for_results([true, true, true]);
    cluster.network.ip("link set cp1 mtu 1300");
    wait_for_results([true, false, true]);
    node.sh("ip route delete default");
    wait_for_results([true, false, false]);
}
