//! `config-rejected`, from files. `tests/e2e/compliance` holds these rules to real keepalived.

use crate::bundle::{Bundle, CHECK, config};

fn edited(old: &str, new: &str) -> String {
    config(CHECK, "").replace(old, new)
}

/// The sound config, and a second instance with these lines that the same script guards.
fn with_second(lines: &str) -> String {
    let second = format!("vrrp_instance WEB {{\n{lines}\ntrack_script {{\ncheck_api\n}}\n}}\n");
    config(CHECK, "") + &second
}

#[test]
fn a_router_id_must_be_from_1_to_255() {
    for id in ["300", "0", "-1", "51a", "{{ id }}"] {
        let report = Bundle::new().examine(edited("_id 51", &format!("_id {id}")));
        assert_eq!(report.exit, 65, "{id}: {report}");
        if !id.contains('{') {
            assert_eq!(report.outline(), ["error config-rejected:9"], "{id}");
        }
    }
    let absent = edited("    virtual_router_id 51\n", "");
    Bundle::new().finds(
        absent,
        "error config-rejected:7",
        &["no virtual_router_id", "exits"],
    );
}

#[test]
fn the_router_id_that_is_offered_is_the_peers() {
    let bundle = Bundle::new().with_peer("/cp2.conf", &edited("_id 51", "_id 77"));
    let report = bundle.examine(edited("_id 51", "_id 300"));
    assert_eq!(
        report.find("config-rejected").to_paste().trim(),
        "virtual_router_id 77"
    );
}

#[test]
fn a_router_id_may_repeat_only_on_another_interface_or_family() {
    let bundle = Bundle::new();
    let second = |interface: &str, address: &str| {
        with_second(&format!(
            "interface {interface}\nvirtual_router_id 51\nvirtual_ipaddress {{\n{address}\n}}"
        ))
    };
    let words = ["`WEB` has the router id of `API`", "virtual_router_id 52"];
    bundle.finds(
        second("eth0", "192.0.2.101"),
        "error config-rejected:20",
        &words,
    );
    bundle.finds_nothing(second("eth1", "192.0.2.101"));
    bundle.finds_nothing(second("eth0", "fe80::101"));
}

#[test]
fn an_instance_needs_a_valid_address_unless_it_has_another_purpose() {
    let bundle = Bundle::new();
    let words = ["no valid address", "not an IP address"];
    bundle.finds(
        edited("192.0.2.100", "192.0.2.300"),
        "error config-rejected:12",
        &words,
    );
    let empty = edited("        192.0.2.100/24\n", "");
    bundle.finds(&empty, "error config-rejected:7", &["holds no VIP"]);
    bundle.finds_nothing(empty.replace("priority 101", "notify_master /usr/bin/true"));
    let one_of_two = edited("192.0.2.100/24", "192.0.2.100/24\n192.0.2.300/24");
    bundle.finds(
        one_of_two,
        "error config-syntax:13",
        &["ignores `192.0.2.300`"],
    );
}

#[test]
fn a_misspelt_keyword_is_the_cause_of_the_rejection() {
    for (right, wrong) in [
        ("virtual_router_id", "virtual_routerid"),
        ("interface", "interfce"),
    ] {
        let report = Bundle::new().examine(edited(right, wrong));
        report.assert_chains(&["config-syntax > config-rejected"]);
    }
}

#[test]
fn state_master_alone_is_priority_255() {
    let words = [
        "weights do not apply at priority 255",
        "means 255",
        "priority 101",
    ];
    Bundle::new().finds(
        edited("priority 101", "state MASTER"),
        "error script-not-tracked:15",
        &words,
    );
}

#[test]
fn a_brace_may_touch_an_instances_name_in_1_3_5() {
    let bundle = Bundle::new().running("1.3.5");
    bundle.finds_nothing(edited("API {", "API{"));
    assert_eq!(bundle.examine(edited("check_api {", "check_api{")).exit, 65);
}

#[test]
fn a_sync_group_of_one_is_dropped_by_2_1_0_to_2_2_2() {
    let text = config(CHECK, "") + "vrrp_sync_group G {\ngroup {\nAPI\n}\n}";
    for (version, errors) in [("2.0.20", 1), ("2.1.0", 0), ("2.2.2", 0), ("2.2.3", 1)] {
        let report = Bundle::new().running(version).examine(&text);
        assert_eq!(report.outline().len(), errors, "{version}: {report}");
    }
}

#[test]
fn vrrp_strict_can_be_turned_off_from_2_3() {
    let text = |operand| {
        format!(
            "global_defs {{\nvrrp_strict {operand}\n}}\n{}",
            config(CHECK, "")
        )
    };
    let is_strict = |version, operand| {
        let report = Bundle::new().running(version).examine(text(operand));
        report
            .findings
            .iter()
            .any(|finding| finding.line == Some(2))
    };
    assert!(is_strict("2.2.8", "off") && is_strict("2.3.0", ""));
    assert!(!is_strict("2.3.0", "off"));
}

#[test]
fn strict_mode_forbids_unicast_peers_except_from_2_2_5_to_2_3() {
    let text = edited("priority 101", "strict_mode\nunicast_peer {\n192.0.2.12\n}");
    for (version, is_rejected) in [("2.2.4", true), ("2.3.4", false), ("2.4.0", true)] {
        let report = Bundle::new().running(version).examine(&text);
        assert_eq!(report.has("config-rejected"), is_rejected, "{version}");
    }
}

#[test]
fn the_loopback_interface_is_rejected_by_1_3_5_too() {
    let report = Bundle::new().running("1.3.5").examine(edited("eth0", "lo"));
    report.assert_errors(&["config-rejected"]);
}
