//! A local haproxy or nginx that works, is not in use, or will fail later.

use std::process::Command;

use apicheck_lab::{Cluster, VIP};

use super::{HAPROXY_CFG, NGINX_CONF, behind_nginx, check_by_process, explain};

#[test]
fn haproxy_is_sound_while_one_apiserver_drains_and_warned_about_when_one_is_lost() {
    let cluster = Cluster::new(2).behind_haproxy().start();
    for node in &cluster.nodes {
        let report = node.explain(&[]);
        assert_eq!((report.exit, &report.findings), (0, &Vec::new()));
        assert_eq!(report.json["balancer"]["backends"][1]["works"], true);
    }
    let (holder, backup) = (&cluster.nodes[0], &cluster.nodes[1]);
    cluster.set_ready(0, false);
    let report = explain(backup);
    assert_eq!(report.findings, []);
    assert_eq!(report.json["balancer"]["backends"][0]["works"], false);
    cluster.set_ready(0, true);

    holder.edit(HAPROXY_CFG, "192.0.2.12:6443", "192.0.2.12:6444");
    explain(holder)
        .assert_errors(&[])
        .find("balancer-no-backend")
        .says(&["1 of haproxy's 2", "192.0.2.12:6444: refused"]);
}

#[test]
fn a_running_haproxy_that_could_not_start_again_is_warned_about() {
    let cluster = Cluster::new(2).behind_haproxy().start();
    let holder = &cluster.nodes[0];
    holder.edit(HAPROXY_CFG, "bind :8443", &format!("bind {VIP}:8443"));
    holder.systemctl("restart haproxy");
    holder.wait_for("the VIP to work", || cluster.vip_works());
    explain(holder)
        .assert_errors(&[])
        .find("balancer-down")
        .says(&["ip_nonlocal_bind is 0"]);
    holder.sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind");
    assert!(!explain(holder).has("balancer-down"));
    holder.edit(HAPROXY_CFG, "retries 2", "retries");
    explain(holder)
        .assert_errors(&[])
        .find("balancer-down")
        .says(&["rejects its config", "retries"]);
}

#[test]
fn only_haproxy_itself_lends_its_variables_to_the_test_of_its_config() {
    let cluster = Cluster::new(1).behind_haproxy().start();
    let node = &cluster.nodes[0];
    node.systemctl("stop haproxy");
    node.edit(HAPROXY_CFG, "retries 2", "retries \"$TRIES\"");
    let with_variable = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).env("TRIES", "2");
        let mut daemon = node.spawn(command);
        daemon.wait_until("it to run", || !node.sh("pgrep -x haproxy || :").is_empty());
        daemon
    };

    let real = with_variable("haproxy", &["-W", "-db", "-f", HAPROXY_CFG]);
    let report = explain(node);
    assert!(
        !report.to_string().contains("rejects its config"),
        "{report}"
    );
    drop(real);
    node.wait_for("haproxy to end", || {
        node.sh("pgrep -x haproxy || :").is_empty()
    });

    node.sh("ln -s /bin/sleep /run/haproxy");
    let _namesake = with_variable("/run/haproxy", &["600"]);
    explain(node)
        .find("balancer-down")
        .says(&["rejects its config"]);
}

#[test]
fn testing_haproxys_config_can_write_no_file() {
    let cluster = Cluster::new(1).behind_haproxy().start();
    let node = &cluster.nodes[0];
    node.write(
        "/etc/haproxy/a.lua",
        "local file = io.open('/run/written', 'w')\nif file then file:close() end\n",
    );
    node.edit(
        HAPROXY_CFG,
        "global\n",
        "global\n    lua-load /etc/haproxy/a.lua\n",
    );
    node.edit(HAPROXY_CFG, "retries 2", "retries");
    explain(node)
        .find("balancer-down")
        .says(&["rejects its config"]);
    assert!(!node.path("/run/written").exists());
    node.sh(&format!(
        "haproxy -c -f {HAPROXY_CFG} || test -e /run/written"
    ));
}

#[test]
fn a_socket_shows_the_listener_that_the_config_leaves_open() {
    let cluster = Cluster::new(2).behind_haproxy().start();
    let node = &cluster.nodes[0];
    node.edit(
        HAPROXY_CFG,
        "bind :8443",
        ".if 0\nbind :9443\n.else\nbind :8443\n.endif",
    );
    node.systemctl("restart haproxy");
    node.wait_for("the VIP to work", || cluster.vip_works());
    let report = explain(node);
    assert_eq!(
        (&report.findings, &report.json["balancer"]["port"]),
        (&Vec::new(), &8443.into())
    );
}

#[test]
fn a_haproxy_that_binds_a_name_is_not_dialled_on_loopback() {
    let cluster = Cluster::new(1).behind_haproxy().start();
    let node = &cluster.nodes[0];
    node.sh("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind");
    let hosts = node.read("/etc/hosts");
    node.write("/etc/hosts", format!("{hosts}{VIP} api.example\n"));
    node.edit(HAPROXY_CFG, "bind :8443", "bind api.example:8443");
    node.systemctl("restart haproxy");
    node.wait_for("the VIP to work", || cluster.vip_works());
    // As if DNS had given haproxy the address.
    node.write("/etc/hosts", hosts);
    let report = explain(node);
    assert!(!report.has("balancer-no-backend"), "{report}");
}

#[test]
fn a_haproxy_that_systemd_runs_and_would_not_start_at_boot_is_warned_about() {
    let cluster = Cluster::new(1).behind_haproxy().start();
    let node = &cluster.nodes[0];
    node.systemctl("disable haproxy");
    // Something else started it, and may do so at boot.
    assert!(!explain(node).has("unit-not-enabled"));
    node.sh("echo 0::/system.slice/haproxy.service >/run/cgroup
             for pid in $(pgrep -x haproxy); do mount --bind /run/cgroup /proc/$pid/cgroup; done");
    explain(node)
        .assert_errors(&[])
        .find("unit-not-enabled")
        .says(&["systemctl enable --now haproxy.service"]);
    node.systemctl("enable --now haproxy.service");
    assert!(!explain(node).has("unit-not-enabled"));
}

#[test]
fn a_mask_under_run_is_removed_from_there() {
    let cluster = Cluster::new(1).behind_haproxy().start();
    let node = &cluster.nodes[0];
    node.systemctl("stop haproxy");
    node.sh("mkdir -p /run/systemd/system; ln -s /dev/null /run/systemd/system/haproxy.service");
    explain(node)
        .find("balancer-down")
        .says(&["systemctl unmask --runtime haproxy"]);
}

#[test]
fn a_haproxy_in_a_container_is_not_held_to_the_hosts_release_or_unit() {
    let cluster = Cluster::new(2).behind_haproxy();
    let node = &cluster.nodes[0];
    node.systemctl("disable --now haproxy");
    node.sh(&format!(
        "unshare --mount sh -c 'cp -a /etc /run/image && mount --bind /run/image /etc &&
             exec haproxy -D -f {HAPROXY_CFG}' >/dev/null 2>&1"
    ));
    let cluster = cluster.start();
    let node = &cluster.nodes[0];
    node.edit(HAPROXY_CFG, "retries 2", "keyword-of-a-later-release");
    assert_eq!(explain(node).findings, []);
    node.edit(HAPROXY_CFG, "bind :8443", "bind :8444");
    explain(node)
        .find("balancer-down")
        .says(&["restart haproxy's container"]);
}

#[test]
fn a_node_that_only_balances_has_its_own_port_dialled() {
    let cluster = Cluster::new(2).behind_haproxy().start();
    let backup = &cluster.nodes[1];
    backup.sh("rm -r /etc/kubernetes");
    let report = explain(backup);
    assert_eq!(report.findings, []);
    assert_eq!(report.json["endpoint"]["known_from"], "balancer");
    assert_eq!(
        report.json["endpoint"]["url"],
        format!("https://{VIP}:8443")
    );
    backup.systemctl("stop haproxy");
    explain(backup).assert_chains(&["balancer-down > check-fails"]);
    backup.write(
        "/run/new.conf",
        Cluster::config(100).replace("--ca /etc/kubernetes/pki/ca.crt", "--insecure"),
    );
    let report = backup.explain(&["--listen", "0", "--config", "/run/new.conf"]);
    assert!(report.assert_errors(&[]).has("balancer-down"), "{report}");
}

#[test]
fn a_balancer_that_is_only_installed_is_left_alone() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    node.write(HAPROXY_CFG, apicheck_lab::shipped("haproxy/haproxy.cfg"));
    node.systemctl("disable haproxy");
    let report = explain(node);
    assert_eq!(report.json["balancer"], serde_json::Value::Null);
    assert!(!report.has("balancer-down"), "{report}");
}

#[test]
fn a_host_with_no_kubernetes_and_a_database_behind_haproxy_is_sound() {
    let cluster = Cluster::without_api(1);
    let node = &cluster.nodes[0];
    node.write(
        HAPROXY_CFG,
        "listen mysql\n bind :3306\n server a 192.0.2.21:3306\n server b 192.0.2.22:3306\n",
    );
    check_by_process(node);
    node.systemctl("enable --now haproxy");
    node.systemctl("start keepalived");
    node.wait_for("the VIP", || node.holds(VIP));
    let report = node.explain(&["--run"]);
    assert_eq!((report.exit, report.chains()), (0, Vec::new()), "{report}");
    assert!(report.json["endpoint"].is_null() && report.json["balancer"].is_null());
}

#[test]
fn asking_nginx_about_its_config_changes_nothing() {
    let cluster = behind_nginx(Cluster::new(2)).start();
    let node = &cluster.nodes[0];
    node.edit(NGINX_CONF, "error.log", "new.log");
    node.edit(NGINX_CONF, "nginx.pid", "new.pid");
    let report = explain(node);
    assert_eq!(report.findings, []);
    assert_eq!(report.json["balancer"]["program"], "nginx");
    assert!(!node.path("/var/log/nginx/new.log").exists() && !node.path("/run/new.pid").exists());
}
