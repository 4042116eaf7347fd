//! An edit that keepalived has not loaded is judged too, and hides no outage.

use apicheck_lab::{Cluster, KEEPALIVED_CONF, VIP};
use apicheck_support::Severity;

#[test]
fn an_edit_hides_no_outage_and_a_candidate_is_not_barred_by_one() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    let original = node.read(KEEPALIVED_CONF);
    node.sh(
        "nft 'add table inet t; add chain inet t c { type filter hook input priority 0; }; \
        add rule inet t c tcp dport 6443 reject with tcp reset'",
    );
    assert!(!cluster.vip_works());
    for edited in [
        original.replace("weight -20", "weight -30"),
        original.replace(VIP, "192.0.2.101"),
        String::new(),
    ] {
        node.write(KEEPALIVED_CONF, &edited);
        let report = node.explain(&[]);
        assert_eq!(
            (report.exit, report.json["scope"].as_str()),
            (65, Some("node")),
            "{report}"
        );
        assert_eq!(report.find("check-fails").severity, Severity::Error);
        assert_eq!(report.json["vips"][0]["address"], VIP, "{report}");
        assert!(report.has("reload-needed"), "{report}");
    }
}

#[test]
fn a_healthy_node_is_judged_by_what_it_runs_and_its_edit_as_a_candidate() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    node.edit(
        KEEPALIVED_CONF,
        "virtual_router_id 51",
        "virtual_router_id 52",
    );
    let harmless = node.explain(&[]);
    assert_eq!(harmless.exit, 0, "{harmless}");
    assert!(harmless.has("reload-needed"), "{harmless}");

    node.edit(
        KEEPALIVED_CONF,
        "virtual_router_id 52",
        "virtual_router_id 300",
    );
    let fatal = node.explain(&[]);
    fatal.assert_errors(&["config-rejected"]);
    fatal
        .find("config-rejected")
        .assert_evidence("has not loaded");
}
