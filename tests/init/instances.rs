//! The lines for the instance: protocol, hooks, and what the firewall must let in.

use crate::node::{CONFIG, Node, PROGRAM};

/// A config of the usual kind, with these further lines in its instance.
fn running(lines: &str) -> String {
    format!(
        "vrrp_instance api {{\n interface eth0\n virtual_router_id 51\n priority 100\n{lines}\n\
         virtual_ipaddress {{\n 192.0.2.100/24\n 192.0.2.101\n }}\n}}\n"
    )
}

fn hook(keyword: &str) -> String {
    format!("\n{keyword} \"{PROGRAM} notify --vip 192.0.2.100 192.0.2.101\" root\n")
}

#[test]
fn a_running_group_keeps_its_protocol_and_is_told_the_cost() {
    let node = Node::new();
    node.write("/peer.conf", running("advert_int 2"));
    let peer = node.path("/peer.conf");
    let joining = node.print(&["--peer", peer.to_str().unwrap()]);
    node.write(CONFIG, running("advert_int 2"));
    for printed in [joining, node.print(&[])] {
        assert!(
            printed.block.contains("\nversion 2\nadvert_int 2\n"),
            "{}",
            printed.block
        );
        assert!(printed.block.contains("--retry") && printed.block.contains("fall 1\n"));
        for keyword in ["notify_backup", "notify_fault", "notify_stop"] {
            assert!(printed.block.contains(&hook(keyword)), "{}", printed.block);
        }
        for part in [
            "up to 7.2 s",
            "would need 1.1 s",
            "stop keepalived on the backups",
        ] {
            assert!(printed.remarks.contains(part), "{}", printed.remarks);
        }
    }
    node.write(CONFIG, running("version 3\nadvert_int 0.2"));
    let printed = node.print(&[]);
    assert!(printed.block.contains("\nversion 3\nadvert_int 0.2\n"));
    assert!(!printed.remarks.contains("split the group"));
}

#[test]
fn without_a_vip_the_hooks_are_comments() {
    let printed = Node::new().print(&[]);
    assert!(printed.block.contains("\n# notify_backup ") && !printed.block.contains("\nnotify"));
    assert!(printed.remarks.contains("--vip ADDRESS"));
}

#[test]
fn another_programs_hook_is_never_displaced() {
    let node = Node::new();
    node.write(CONFIG, running("notify_backup /bin/mail"));
    let printed = node.print(&[]);
    assert!(printed.block.contains(&hook("notify")) && !printed.block.contains("notify_"));

    node.write(CONFIG, running("notify_backup /bin/mail\nnotify /bin/log"));
    let printed = node.print(&[]);
    assert!(printed.block.contains(&hook("notify_stop")));
    assert!(!printed.block.contains("notify_backup") && !printed.block.contains("\nnotify "));
    assert!(
        printed
            .to_paste("have one: notify_backup")
            .contains("notify --vip 192.0.2.100")
    );

    node.write(CONFIG, running(&hook("notify_backup")));
    assert!(node.print(&[]).block.contains(&hook("notify_backup")));
}

#[test]
fn strict_mode_gets_no_line_that_it_forbids() {
    let node = Node::new();
    node.write(CONFIG, running("strict_mode"));
    assert!(!node.print(&[]).block.contains("higher_prio_send_advert"));
}

#[test]
fn the_firewall_openings_follow_the_config() {
    let node = Node::new();
    for (lines, opening) in [
        (
            "",
            "(IP protocol 112) from the other nodes to 224.0.0.18; TCP port 6443 from clients",
        ),
        (
            "unicast_peer {\n192.0.2.12\n192.0.2.13\n}",
            "112) from 192.0.2.12 and 192.0.2.13;",
        ),
        (
            "authentication {\nauth_type AH\nauth_pass x\n}",
            "(IP protocol 51)",
        ),
    ] {
        node.write(CONFIG, running(lines));
        let remarks = node.print(&[]).remarks;
        assert!(remarks.contains(opening), "{remarks}");
    }
    node.write(
        "/etc/haproxy/haproxy.cfg",
        include_str!("../../keepalived/haproxy/haproxy.cfg"),
    );
    let remarks = node.print(&["--target", "balancer"]).remarks;
    assert!(remarks.contains("TCP port 8443 from clients") && !remarks.contains("port 8404"));
}

#[test]
fn a_config_that_cannot_be_read_is_not_taken_for_none() {
    let node = Node::new();
    node.write(&format!("{CONFIG}/file"), "");
    let output = node.run("init", &[]);
    assert_eq!((output.code, &*output.stdout), (65, ""), "{output}");
    assert!(
        output.stderr.contains(&format!("cannot read {CONFIG}")),
        "{output}"
    );
}

#[test]
fn a_peer_whose_instance_is_in_an_include_is_not_taken_for_a_new_group() {
    let node = Node::new();
    node.write("/peer.conf", "include /etc/keepalived/conf.d/*.conf\n");
    let output = node.run(
        "init",
        &["--peer", node.path("/peer.conf").to_str().unwrap()],
    );
    assert_eq!((output.code, &*output.stdout), (65, ""), "{output}");
    assert!(output.stderr.contains("peer.conf:1"), "{output}");
}

#[test]
fn a_sample_config_gives_way_to_the_peer_and_a_differing_one_is_refused() {
    let node = Node::new();
    node.write("/peer.conf", running("advert_int 2"));
    let peer = node.path("/peer.conf");
    let options = ["--peer", peer.to_str().unwrap(), "--vip", "192.0.2.100"];
    node.write(CONFIG, running("").replace("192.0.2.", "198.51.100."));
    for options in [&options[..], &options[..2]] {
        let block = node.print(options).block;
        assert!(block.contains("\nversion 2\nadvert_int 2\n"), "{block}");
        assert!(block.contains(&hook("notify_stop")), "{block}");
    }
    let block = node.print(&options[2..]).block;
    assert!(block.contains("--vip 192.0.2.100\""), "{block}");

    for lines in ["advert_int 1", "version 3\nadvert_int 2"] {
        node.write(CONFIG, running(lines));
        let output = node.run("init", &options);
        assert_eq!((output.code, &*output.stdout), (65, ""), "{output}");
        assert!(
            output
                .stderr
                .contains("a peer has version 2 and advert_int 2")
        );
    }
}

#[test]
fn debian_without_the_drop_in_is_told_its_kill_mode() {
    let node = Node::new();
    let is_told = || node.print(&[]).remarks.contains("KillMode=mixed");
    assert!(!is_told());
    node.write("/etc/debian_version", "12.5\n");
    assert!(is_told());
    node.write("/etc/systemd/system/keepalived.service.d/apicheck.conf", "");
    assert!(!is_told());
}
