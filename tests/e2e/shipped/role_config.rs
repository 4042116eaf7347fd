//! The config that the role writes when it is given only the VIP.

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF, Output, shipped};

use super::ansible::assert_failed;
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
        let expected = expected
            .replace("--vip 192.0.2.100\"", "--vip 192.0.2.100\" root")
            .replace("interval 1\n", "user root\ninterval 1\n");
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
            "--timeout 9s",
            "--url http://127.0.0.1:8404/apiservers --metrics-file=/run/a.prom",
            "has --metrics-file and --url,",
        ),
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

#[test]
fn users_and_strict_mode_are_kept() {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    node.add_user("probe", 900, &[]);
    node.sh("install -d -o probe /run/apicheck");
    node.edit(KEEPALIVED_CONF, "script_user root", "script_user nobody");
    node.edit(KEEPALIVED_CONF, "interval 2", "user probe");
    node.edit(
        KEEPALIVED_CONF,
        "advert_int 1",
        "strict_mode\n version 3\n accept",
    );
    play(&cluster).success();
    let config = node.read(KEEPALIVED_CONF);
    let mut users = settings(&config);
    users.retain(|line| line.contains("user "));
    assert_eq!(users, ["script_user nobody", "user probe"]);
    assert_eq!(config.matches("\" root\n").count(), 3, "{config}");
    assert!(!config.contains("higher_prio_send_advert"), "{config}");
}

#[test]
fn a_new_node_starts_no_second_group_beside_one_in_an_include() {
    let cluster = Cluster::new(2);
    let newcomer = &cluster.nodes[0];
    newcomer.sh(&format!("rm {KEEPALIVED_CONF}"));
    cluster.nodes[1].write(KEEPALIVED_CONF, "include conf.d/*.conf\n");
    let run = play(&cluster);
    let mut failures = run
        .stdout
        .lines()
        .filter(|line| line.contains("cannot write"));
    assert!(
        failures.any(|line| line.contains("has an include")),
        "{run}"
    );
    assert!(!newcomer.path(KEEPALIVED_CONF).exists());
}

#[test]
fn a_check_of_the_balancer_is_not_swapped_for_one_of_the_apiserver() {
    let cluster = Cluster::new(2).behind_haproxy();
    let node = &cluster.nodes[0];
    node.edit(
        KEEPALIVED_CONF,
        &format!("{APICHECK} --url"),
        "/usr/bin/curl -sf",
    );
    node.edit(KEEPALIVED_CONF, " --timeout 9s", "");
    let config = node.read(KEEPALIVED_CONF);
    assert_failed(&play(&cluster), "while the balancer is down");
    assert_eq!(node.read(KEEPALIVED_CONF), config);
}
