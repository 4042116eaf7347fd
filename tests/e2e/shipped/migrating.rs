//! The steps of docs/setup.md that replace a script, on three nodes set up by kubeadm's guide.

use std::fs;
use std::process::Command;

use apicheck_lab::{APICHECK, CA, Cluster, Host, KEEPALIVED_CONF, Node, Output};

use super::in_tree;

const COPY: &str = "/etc/keepalived/keepalived.conf.new";
const HAPROXY: &str = "/etc/haproxy/haproxy.cfg";
const OLD_SCRIPT: &str = "/etc/keepalived/check_apiserver.sh";

/// The guide's steps, in the order of its blocks of commands.
#[derive(Clone, Copy)]
enum Step {
    Init,
    Copy,
    Switch,
    Confirm,
    GoBack,
}

fn follow(node: &Node, step: Step) -> Output {
    let guide = fs::read_to_string(in_tree("docs/setup.md")).unwrap();
    let (_, guide) = guide.split_once("## Move from a script").unwrap();
    let block = guide.split("```sh\n").nth(step as usize + 1).unwrap();
    let mut shell = Command::new("sh");
    shell
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    node.run(shell.args(["-c", block.split("```").next().unwrap()]))
}

/// Each node runs a curl script through haproxy, which has no monitor and asks only `/healthz`.
fn with_curl_scripts(mut cluster: Cluster) -> Cluster {
    cluster = cluster.behind_haproxy();
    let curl = "#!/bin/sh\ncurl -sfk --max-time 9 https://localhost:8443/healthz -o /dev/null\n";
    for node in &cluster.nodes {
        let config = node.read(HAPROXY);
        let (bare, _) = config.split_once("frontend monitor").unwrap();
        node.write(HAPROXY, bare.replace("GET /readyz", "GET /healthz"));
        node.systemctl("restart haproxy");
        node.install(OLD_SCRIPT, 0o755, curl);
        node.sh(&format!(
            "sed -i 's|^    script .*|    script {OLD_SCRIPT}|' {KEEPALIVED_CONF}
             ln -s {APICHECK} /usr/local/bin/apicheck"
        ));
    }
    cluster.start()
}

/// Steps 1 and 2, with the edit that the guide leaves to the reader.
fn write_copy(node: &Node) {
    let printed = follow(node, Step::Init).success();
    let (block, _) = printed.split_once("\n\n").unwrap();
    assert!(
        block.contains(&format!(":8443/readyz --ca {CA}")),
        "{block}"
    );
    follow(node, Step::Copy).success();
    let old = node.read(COPY);
    let (globals, rest) = old.split_once("vrrp_script").unwrap();
    let instance = &rest[rest.find("vrrp_instance").unwrap()..];
    node.edit_file(
        COPY,
        &format!("{globals}{block}\n{}", instance.replace("chk", "apicheck")),
    );
}

#[test]
fn after_the_move_an_apiserver_that_drains_leaves_the_vip_where_it_is() {
    let mut cluster = Cluster::without_api(3);
    // Two apiservers are enough for haproxy to have a choice.
    let mut servers = Vec::new();
    for node in &cluster.nodes[..2] {
        servers.push(node.etcd(&[]));
        servers.push(node.spawn(node.apiserver_command(&["--shutdown-delay-duration=1h"])));
    }
    cluster.nodes[2].install_pki();
    cluster.nodes[..2].iter().for_each(Node::wait_ready);
    cluster = with_curl_scripts(cluster);
    for node in cluster.nodes.iter().rev() {
        write_copy(node);
        node.wait_for("the switch", || follow(node, Step::Switch).code == 0);
        node.wait_for_syslog("VRRP_Script(apicheck) succeeded");
    }
    let holder = &cluster.nodes[0];
    holder.wait_for("the confirmation", || {
        follow(holder, Step::Confirm).code == 0
    });
    assert_eq!(cluster.holders(), ["cp1"]);

    cluster.nodes.iter().for_each(Node::clear_syslog);
    servers[3].drain();
    holder.wait_for(
        "the check to meet the draining apiserver four times",
        || {
            let lines = cluster.nodes.iter().flat_map(Node::syslog);
            lines
                .filter(|line| line.contains("WARN reason=shutting-down exit=0"))
                .count()
                >= 4
        },
    );
    for node in &cluster.nodes {
        let log = node.syslog().join("\n");
        assert!(
            !log.contains("FAIL reason=shutting-down") && !log.contains("Entering"),
            "{log}"
        );
    }
    assert_eq!(cluster.holders(), ["cp1"]);

    holder.systemctl("stop haproxy");
    holder.wait_for("the VIP to leave a dead haproxy", || {
        cluster.holders() == ["cp2"]
    });
}

#[test]
fn a_bad_copy_is_not_loaded_and_a_bad_switch_is_noticed_and_undone() {
    let cluster = with_curl_scripts(Cluster::new(3));
    let node = &cluster.nodes[2];
    let (config, calls) = (node.read(KEEPALIVED_CONF), node.systemctl_calls());
    write_copy(node);
    node.edit(COPY, "eth0", "ens192");
    assert_eq!(
        follow(node, Step::Switch)
            .says(&["interface-unusable"])
            .code,
        65
    );
    assert_eq!(node.read(KEEPALIVED_CONF), config);
    assert_eq!(node.systemctl_calls(), calls);

    node.edit(COPY, "ens192", "eth0");
    node.wait_for("the switch", || follow(node, Step::Switch).code == 0);
    node.edit(KEEPALIVED_CONF, "eth0", "ens192");
    node.systemctl("reload keepalived");
    assert_eq!(
        follow(node, Step::Confirm).says(&["keepalived-down"]).code,
        65
    );

    node.clear_syslog();
    follow(node, Step::GoBack).success();
    assert_eq!(node.read(KEEPALIVED_CONF), config);
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
    node.wait_for("the VIP to work", || cluster.vip_works());
}
