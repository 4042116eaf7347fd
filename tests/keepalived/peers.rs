//! `peer-mismatch`, from the files that `--peer` names.

use apicheck_support::Report;

use crate::bundle::{Bundle, CHECK, CONFIG, config};

const FILES: [&str; 3] = [CONFIG, "/cp2.conf", "/cp3.conf"];
const PASSWORD: &str = "authentication {\nauth_type PASS\nauth_pass s3cretpw\n}";

/// The config of the node with this index, with further lines for its instance.
fn node(index: usize, lines: &str) -> String {
    config(CHECK, "").replace(
        "priority 101",
        &format!("priority {}\n{lines}", 103 - index),
    )
}

fn examine(configs: [String; 3]) -> Report {
    let bundle = Bundle::new()
        .with_peer(FILES[1], &configs[1])
        .with_peer(FILES[2], &configs[2]);
    bundle.examine(&configs[0])
}

/// Three nodes that share `lines`, where one has `new` in place of `old`.
fn with_odd_one(lines: &str, odd: usize, old: &str, new: &str) -> Report {
    let mut configs = [0, 1, 2].map(|index| node(index, lines));
    assert!(configs[odd].contains(old), "no {old}");
    configs[odd] = configs[odd].replace(old, new);
    examine(configs)
}

fn unicast(index: usize, has_source: bool) -> String {
    let address = |index: usize| format!("192.0.2.1{}\n", index + 1);
    let others: String = (0..3)
        .filter(|other| *other != index)
        .map(address)
        .collect();
    let source = if has_source {
        format!("unicast_src_ip {}", address(index))
    } else {
        String::new()
    };
    node(index, &format!("{source}unicast_peer {{\n{others}}}"))
}

#[test]
fn the_odd_node_is_told_to_follow_the_majority_whichever_it_is() {
    for (lines, right, wrong) in [
        ("", "virtual_router_id 51", "virtual_router_id 52"),
        ("advert_int 1", "advert_int 1", "advert_int 2"),
        ("version 2", "version 2", "version 3"),
        ("", "192.0.2.100/24", "192.0.2.10/24"),
        (PASSWORD, "auth_type PASS", "auth_type AH"),
    ] {
        for (odd, file) in FILES.iter().enumerate() {
            let report = with_odd_one(lines, odd, right, wrong);
            let finding = report.find("peer-mismatch");
            assert_eq!(report.outline().len(), 1, "{report}");
            assert_eq!(report.exit, 65, "{report}");
            assert!(finding.file.as_ref().unwrap().ends_with(file), "{report}");
            assert_eq!(finding.to_paste().trim(), right);
        }
    }
}

#[test]
fn a_password_is_compared_by_its_first_eight_bytes_and_never_shown() {
    let report = with_odd_one(PASSWORD, 0, "s3cretpw", "0therpwd");
    report.assert_errors(&["peer-mismatch"]);
    report
        .find("peer-mismatch: auth_pass")
        .says(&["copy the password from"]);
    let printed = report.json.to_string();
    assert!(
        !printed.contains("s3cretpw") && !printed.contains("0therpwd"),
        "{printed}"
    );
    assert_eq!(
        with_odd_one(PASSWORD, 0, "s3cretpw", "s3cretpw-and-more").findings,
        []
    );
}

#[test]
fn what_may_differ_is_left_alone() {
    for (lines, old, new) in [
        ("version 3\nadvert_int 1", "advert_int 1", "advert_int 2"),
        ("advert_int 1", "advert_int 1", ""),
        ("", "interface eth0", "interface ens192"),
        ("", "vrrp_instance API", "vrrp_instance VI_1"),
        ("state BACKUP", "BACKUP", "MASTER"),
    ] {
        assert_eq!(with_odd_one(lines, 0, old, new).findings, [], "{new}");
    }
    for has_source in [true, false] {
        assert_eq!(
            examine([0, 1, 2].map(|index| unicast(index, has_source))).findings,
            []
        );
        let one_of_two_peers = Bundle::new().with_peer(FILES[1], &unicast(1, has_source));
        one_of_two_peers.finds_nothing(unicast(0, has_source));
    }
}

#[test]
fn signatures_and_checksums_must_suit_every_node() {
    let hmac = |mode: &str, active: u8, secrets: &[&str]| {
        let key = |(id, secret): (u8, &&str)| format!("key {id} {}\n", secret.repeat(32));
        let keys: String = (1..).zip(secrets).map(key).collect();
        format!("auth_hmac {{\n{keys}active_key {active}\nmode {mode}\n}}")
    };
    let (signed, v3) = (hmac("enforce", 1, &["a", "b"]), "version 3".to_owned());
    for (ours, theirs, keyword) in [
        (&signed, hmac("enforce", 1, &["c"]), "auth_hmac"),
        (&signed, String::new(), "auth_hmac"),
        (&hmac("permissive", 1, &["a"]), String::new(), "auth_hmac"),
        (&v3, format!("{v3}\nv3_checksum_as_v2"), "v3_checksum_as_v2"),
        (&signed, hmac("enforce", 2, &["a", "b"]), ""),
        (&signed, format!("{signed}\n{PASSWORD}"), ""),
        (&hmac("receive-only", 1, &["a"]), String::new(), ""),
    ] {
        let bundle = Bundle::new().running("2.4.3");
        let report = bundle
            .with_peer(FILES[1], &node(1, &theirs))
            .examine(node(0, ours));
        let found = report
            .findings
            .iter()
            .find(|finding| finding.is("peer-mismatch"));
        let named = found.and_then(|finding| finding.message.rsplit(' ').next());
        assert_eq!(named.unwrap_or_default(), keyword, "{theirs}\n{report}");
        assert!(!report.json.to_string().contains("aaaaaaaa"), "{report}");
    }
}

#[test]
fn two_nodes_have_no_majority_and_no_address_is_guessed() {
    let bundle = Bundle::new().with_peer(FILES[1], &node(1, "advert_int 2"));
    bundle.finds(
        node(0, ""),
        "error peer-mismatch:7",
        &["no majority", "advert_int 2"],
    );
    let bundle = Bundle::new().with_peer(FILES[1], &node(1, "").replace("2.100", "2.10"));
    let finding = bundle.finds(
        node(0, ""),
        "error peer-mismatch:13",
        &["do not show which list"],
    );
    assert!(
        !finding.fix_steps.iter().any(|step| step.acts()),
        "{finding}"
    );
}

#[test]
fn unicast_lists_must_name_every_other_node() {
    let edited = |has_source, old: &str, new: &str| {
        let mut configs = [0, 1, 2].map(|index| unicast(index, has_source));
        configs[1] = configs[1].replace(old, new);
        let report = examine(configs);
        report.assert_errors(&["peer-mismatch"]);
        report.findings[0].clone()
    };
    assert_eq!(
        edited(true, "2.13", "2.31")
            .says(&["lacks 192.0.2.13"])
            .to_paste(),
        "192.0.2.13"
    );
    edited(true, "192.0.2.13\n", "").says(&["lacks 192.0.2.13", "add below"]);
    edited(true, "src_ip 192.0.2.12", "src_ip 192.0.2.11").says(&["one unicast_src_ip"]);
    edited(false, "192.0.2.13\n", "").says(&["leaves a node out"]);
    edited(false, "2.13", "2.31").says(&["only one list", "192.0.2.31"]);
    let mixed = examine([unicast(0, true), unicast(1, true), node(2, "")]);
    mixed
        .find("peer-mismatch")
        .says(&["multicast group 224.0.0.18"]);
}
