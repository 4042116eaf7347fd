//! The config that the role writes when it is given only the VIP.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, Output, shipped};

use super::rollout::play_template;

const VARIABLES: [&str; 4] = [
    "-e",
    "apicheck_vip=192.0.2.100/24",
    "-e",
    "apicheck_interface=eth0",
];

fn play(cluster: &Cluster) -> Output {
    play_template(cluster, None, &VARIABLES)
}

/// A config's lines, without comments, indentation or order.
fn settings(config: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = config.lines().map(str::trim).collect();
    lines.retain(|line| !line.is_empty() && !line.starts_with('#'));
    lines.sort_unstable();
    lines
}

#[test]
fn a_new_group_gets_the_shipped_config() {
    let cluster = Cluster::new(2);
    for node in &cluster.nodes {
        node.sh(&format!("rm {KEEPALIVED_CONF}"));
    }
    play(&cluster).success();
    for (node, priority) in cluster.nodes.iter().zip(["priority 103", "priority 102"]) {
        let expected = shipped("direct/keepalived.conf").replace("priority 103", priority);
        assert_eq!(settings(&node.read(KEEPALIVED_CONF)), settings(&expected));
    }
}

#[test]
fn a_running_group_keeps_its_protocol_and_a_new_node_joins_it() {
    let cluster = Cluster::new(2);
    let (holder, newcomer) = (&cluster.nodes[0], &cluster.nodes[1]);
    let protocol = "advert_int 2\n authentication {\n auth_type PASS\n auth_pass a#b\n }";
    holder.edit(KEEPALIVED_CONF, "advert_int 1", protocol);
    newcomer.sh(&format!("rm {KEEPALIVED_CONF}"));
    holder.systemctl("start keepalived");
    holder.wait_for("the VIP", || cluster.vip_works());

    let said = play(&cluster).success();
    assert!(said.contains("keeps its VRRP version"), "{said}");
    assert!(!said.contains("a#b"), "{said}");
    let config = holder.read(KEEPALIVED_CONF);
    assert!(
        config.contains(protocol) && !config.contains("version"),
        "{config}"
    );
    assert!(
        config.contains("--retry") && config.contains("notify --vip"),
        "{config}"
    );
    assert_eq!(
        newcomer.read(KEEPALIVED_CONF),
        config.replace("priority 103", "priority 102")
    );
    assert_eq!(
        holder.syslog().concat().matches("Entering MASTER").count(),
        1
    );

    newcomer.systemctl("start keepalived");
    cluster.set_ready(0, false);
    newcomer.wait_for("the failover", || cluster.holders() == ["cp2"]);
    holder.wait_for_syslog("action=notify");

    let again = play_template(&cluster, None, &[&VARIABLES[..], &["--check"]].concat()).success();
    assert_eq!(again.matches(" changed=0 ").count(), 2, "{again}");
}

#[test]
fn a_config_that_cannot_be_carried_over_is_left_alone() {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    for (old, new, reason) in [
        (
            "global_defs",
            "static_routes {\n}\nglobal_defs",
            "has more than",
        ),
        (".100/24", ".10/24", "does not have the address"),
        (
            "advert_int 1",
            "notify_stop /bin/true",
            "already has a notify",
        ),
    ] {
        let config = Cluster::config(103).replace(old, new);
        node.write(KEEPALIVED_CONF, &config);
        let run = play(&cluster);
        let mut failures = run
            .stdout
            .lines()
            .filter(|line| line.contains("cannot write"));
        assert!(failures.any(|line| line.contains(reason)), "{run}");
        assert_eq!((run.code, node.read(KEEPALIVED_CONF)), (2, config));
    }
}
