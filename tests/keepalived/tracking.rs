//! Scripts that no instance tracks, and instances that track no script.

use crate::bundle::{Bundle, CHECK, config};

const UNTRACKED: &str = "error script-not-tracked:15";

#[test]
fn a_misspelt_name_gets_the_right_one() {
    for wrong in ["chk_api", "something_else"] {
        let text = config(CHECK, "").replace("        check_api", wrong);
        let finding = Bundle::new().finds(text, UNTRACKED, &[wrong]);
        assert_eq!(finding.to_paste(), "check_api");
    }
}

#[test]
fn a_script_must_be_defined_above_its_use() {
    let text = config(CHECK, "");
    let (script, instance) = text.split_at(text.find("vrrp_instance").unwrap());
    let swapped = format!("{instance}{script}");
    Bundle::new().finds(
        swapped,
        "error script-not-tracked:9",
        &["defined only later"],
    );
}

#[test]
fn weights_do_not_apply_to_an_owner_or_in_a_sync_group() {
    let bundle = Bundle::new();
    let text = config(CHECK, "");
    bundle.finds(text.replace("101", "255"), UNTRACKED, &["priority 255"]);
    let group = |option| format!("{text}vrrp_sync_group G {{\n{option}\ngroup {{\nAPI\n}}\n}}");
    bundle.finds(group(""), UNTRACKED, &["sync group", "check_api weight 0"]);
    bundle.finds_nothing(group("sync_group_tracking_weight"));
}

#[test]
fn an_idle_script_is_an_error_only_if_nothing_else_guards() {
    let bundle = Bundle::new();
    let bare = config(CHECK, "").replace("        check_api\n", "");
    let finding = bundle.finds(bare, "error script-not-tracked:1", &["track_script {"]);
    assert_eq!(finding.effects[0], "instance-unguarded");
    let spare = format!(
        "vrrp_script spare {{\nscript /gone\n}}\n{}",
        config(CHECK, "")
    );
    let expected = ["warning script-missing:2", "warning script-not-tracked:1"];
    assert_eq!(bundle.outline(spare), expected);
}

#[test]
fn a_tracked_process_guards_and_a_virtual_server_does_not() {
    let bundle = Bundle::new();
    let unguarded = "warning instance-unguarded:1";
    let instance = |lines| {
        format!(
            "vrrp_instance A {{\ninterface eth0\nvirtual_router_id 1\nvirtual_ipaddress {{\n192.0.2.100\n}}\n{lines}\n}}\n"
        )
    };
    let finding = bundle.finds(instance(""), unguarded, &["track_script"]);
    assert!(
        !finding.to_string().to_lowercase().contains("api"),
        "{finding}"
    );
    let balanced = instance("") + "virtual_server 192.0.2.100 6443 {\n}";
    bundle.finds(balanced, unguarded, &["never move the VIP"]);
    let process = "vrrp_track_process proxy {\nprocess haproxy\n}\n";
    bundle.finds_nothing(process.to_owned() + &instance("track_process {\nproxy\n}"));
}

#[test]
fn one_script_can_be_asked_about() {
    let mut bundle = Bundle::new();
    bundle.only = Some("check_api");
    bundle.finds_nothing(format!(
        "vrrp_script spare {{\nscript /gone\n}}\n{}",
        config(CHECK, "")
    ));
}
