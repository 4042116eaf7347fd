//! A false alarm costs as much as a miss.

use std::process::Command;

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF, VIP};

use super::{MODES, assert_quiet, cluster_in_every_mode};

#[test]
fn masters_and_backups_are_sound_in_every_mode() {
    let cluster = cluster_in_every_mode();
    let (master, backup) = (cluster.nodes[0].explain(&[]), cluster.nodes[1].explain(&[]));
    for (report, direction) in [(&master, "out"), (&backup, "in")] {
        assert_quiet(report);
        let adverts = report.json["adverts"].as_array().unwrap();
        assert_eq!(adverts.len(), 1 + MODES.len(), "{adverts:#?}");
        for advert in adverts {
            assert_eq!(advert["direction"], direction, "{advert}");
            assert_eq!(advert["priority"], 103, "{advert}");
            assert_ne!(advert["delivered"], false, "{advert}");
        }
        assert!(!report.json.to_string().contains("hunter22"));
    }
    for vip in backup.json["vips"].as_array().unwrap() {
        assert_eq!(vip["held_here"], false, "{vip}");
        assert_eq!(vip["other_holders"][0]["answers"], true, "{vip}");
    }
    let page = cluster.nodes[1].apicheck(&["explain"]).stdout;
    assert!(
        page.contains(&format!("VIP {VIP} (api): held by 192.0.2.11\n")),
        "{page}"
    );
}

#[test]
fn a_start_a_reload_and_a_failover_raise_no_alarm() {
    start_reload_and_fail_over(&Cluster::new(2));
}

#[test]
fn nor_do_they_with_fast_adverts() {
    let cluster = Cluster::new(2);
    let fast = "version 3\nadvert_int 0.3\nhigher_prio_send_advert true";
    cluster.edit_configs("advert_int 1", fast);
    start_reload_and_fail_over(&cluster);
}

fn start_reload_and_fail_over(cluster: &Cluster) {
    let [first, second] = &cluster.nodes[..] else {
        unreachable!()
    };
    cluster.systemctl("start keepalived");
    second.wait_for_syslog("Entering BACKUP STATE");
    assert_quiet(&second.explain(&[]));

    first.wait_for("the VIP", || cluster.holders() == ["cp1"]);
    first.systemctl("reload keepalived");
    assert_quiet(&first.explain(&[]));
    second.systemctl("reload keepalived");
    assert_quiet(&second.explain(&[]));

    cluster.network.unplug(first);
    assert_quiet(&second.explain(&[]));
}

#[test]
fn a_unicast_master_whose_peer_is_off_is_sound() {
    let cluster = Cluster::new(1);
    cluster.edit_configs("advert_int 1", "unicast_peer {\n192.0.2.12\n}");
    let cluster = cluster.start();
    assert_quiet(&cluster.nodes[0].explain(&[]));

    // One list for every node names this one too.
    cluster.edit_configs("192.0.2.12", "192.0.2.11\n192.0.2.12");
    cluster.systemctl("reload keepalived");
    let report = cluster.nodes[0].explain(&[]);
    assert!(!report.has("adverts-blocked"), "{report}");
}

#[test]
fn a_routed_vip_for_something_else_is_not_misplaced() {
    let cluster = Cluster::new(2).start();
    let node = &cluster.nodes[1];
    let config = node.read(KEEPALIVED_CONF).replace(VIP, "203.0.113.5");
    node.write(
        KEEPALIVED_CONF,
        config.replace("router_id 51", "router_id 52"),
    );
    node.systemctl("restart keepalived");
    node.wait_for("its own VIP", || node.holds("203.0.113.5"));
    let report = node.explain(&[]);
    assert!(!report.has("vip-misplaced"), "{report}");
}

#[test]
fn a_chmod_of_the_config_does_not_make_it_a_candidate() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    node.sh(&format!("chmod 600 {KEEPALIVED_CONF}"));
    let report = node.explain(&["--listen", "0"]);
    assert_eq!(report.json["scope"], "node", "{report}");
}

#[test]
fn a_router_that_answers_for_every_address_is_no_conflict() {
    let cluster = Cluster::new(1).start();
    let router = cluster.network.node(5);
    router.sh("ip route add local 192.0.2.0/24 dev lo; ip address flush dev eth0");
    assert_quiet(&cluster.nodes[0].explain(&[]));
}

#[test]
fn keepalived_is_heard_in_a_network_of_its_own() {
    let cluster = Cluster::without_api(2);
    let inner = &cluster.nodes[1];
    cluster.edit_configs(&format!("{APICHECK} --ca"), "/bin/true --ca");
    inner.sh("ip netns add vip; ip link set eth0 netns vip
              ip -n vip address add 192.0.2.12/24 dev eth0; ip -n vip link set eth0 up");
    inner.write(
        KEEPALIVED_CONF,
        format!("net_namespace vip\n{}", inner.read(KEEPALIVED_CONF)),
    );
    cluster.nodes[0].systemctl("start keepalived");
    inner.wait_for("the VIP", || cluster.nodes[0].holds(VIP));
    for step in ["is-enabled", "start"] {
        inner.systemctl(&format!("{step} keepalived"));
        if step == "start" {
            inner.wait_for_syslog("Entering BACKUP STATE");
        }
        let report = inner.explain(&["--config", KEEPALIVED_CONF]);
        report.assert_errors(&[]);
        assert_eq!(report.json["vips"][0]["seen_on"], "192.0.2.11", "{report}");
    }
    let backup = inner.explain(&["--run"]);
    cluster.nodes[0].systemctl("stop keepalived");
    inner.wait_for_syslog("Entering MASTER STATE");
    let master = inner.explain(&["--run"]);
    assert_eq!(master.json["adverts"][0]["direction"], "out", "{master}");
    assert_quiet(&backup);
    assert_quiet(&master);
}

#[test]
fn what_was_not_heard_is_said() {
    let cluster = Cluster::new(2).start();
    for node in &cluster.nodes {
        let skipped = node.explain(&["--listen", "0"]);
        assert_quiet(skipped.assert_skipped("--listen 0"));
        assert!(skipped.json["adverts"].is_null());

        let mut command = Command::new("setpriv");
        command.args(["--bounding-set", "-net_raw", APICHECK, "explain", "--json"]);
        let deaf = node.run(&mut command).report();
        deaf.assert_skipped("CAP_NET_RAW");
        assert!(deaf.exit == 66 && deaf.chains().is_empty(), "{deaf}");
    }
}

#[test]
fn a_delayed_start_is_waited_for() {
    let cluster = Cluster::new(1);
    cluster.edit_configs("script_user root", "script_user root\nvrrp_startup_delay 5");
    let node = &cluster.nodes[0];
    node.systemctl("start keepalived");
    node.wait_for_syslog("Starting VRRP child");
    assert_quiet(&node.explain(&["--listen", "1m"]));
}

#[test]
fn a_master_whose_gateway_is_gone_is_not_cut_off_while_a_neighbour_answers() {
    let cluster = Cluster::new(2).start();
    cluster.nodes[0].sh("ip route add default via 192.0.2.1");
    let report = cluster.nodes[0].explain(&[]);
    report
        .assert_errors(&[])
        .assert_chains(&["vip-unreachable"]);
    report.find("vip-unreachable: gateway does not answer");
}

#[test]
fn a_sync_group_of_equals_that_never_preempt_raises_no_alarm_on_the_wire() {
    let cluster = Cluster::without_api(3);
    let instance = |id: u8| {
        format!(
            "vrrp_instance i{id} {{\ninterface eth0\nvirtual_router_id {id}\nnopreempt\n\
             virtual_ipaddress {{\n192.0.2.{id}\n}}\n}}\n"
        )
    };
    let group = "vrrp_sync_group both {\ngroup {\ni100\ni101\n}\n}\n";
    for node in &cluster.nodes {
        node.write(KEEPALIVED_CONF, instance(100) + &instance(101) + group);
        node.systemctl("start keepalived");
        node.wait_for("the VIP", || cluster.holders() == ["cp1"]);
    }
    for node in &cluster.nodes[..2] {
        let mut alarms = node.explain(&[]).chains();
        alarms.retain(|chain| chain != "instance-unguarded");
        assert_eq!(alarms, [""; 0]);
    }
}
