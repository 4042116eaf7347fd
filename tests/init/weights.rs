//! The weight moves the VIP, whatever the priorities.

use crate::node::{CONFIG, Node};

#[test]
fn the_vip_moves_to_even_the_lowest_peer() {
    let node = Node::new();
    let any = node.print(&[]);
    let peer = node.path("/peer.conf");
    let with_peer = ["--peer", peer.to_str().unwrap()];
    for (ours, theirs, fitted) in [
        (101, 100, -21),
        (150, 50, -120),
        (100, 200, -120),
        (254, 2, -253),
    ] {
        node.write(CONFIG, any.config(ours));
        node.write("/peer.conf", any.config(theirs));
        let fitting = node.print(&with_peer);
        assert!(
            fitting.block.contains(&format!("weight {fitted}\n")),
            "{}",
            fitting.block
        );
        for printed in [fitting, node.print(&[])] {
            assert_eq!(
                node.objections(&printed.config(ours), &with_peer),
                [""; 0],
                "{ours} and {theirs}"
            );
        }
    }
    let light = any.config(254).replace("weight -100", "weight -20");
    assert_eq!(node.objections(&light, &with_peer), ["no-failover"]);
}

#[test]
fn what_would_defeat_any_weight_is_pointed_out() {
    let node = Node::new();
    let any = node.print(&[]);
    node.write(
        CONFIG,
        any.config(100)
            .replace(" priority", " state BACKUP\n nopreempt\n priority"),
    );
    assert!(
        node.print(&[])
            .remarks
            .contains("Delete `nopreempt` from `api`")
    );
    node.write(CONFIG, any.config(255));
    assert!(node.print(&[]).remarks.contains("from 255"));
}

#[test]
fn a_mistake_on_the_command_line_prints_no_block() {
    let node = Node::new();
    for (options, why) in [
        (["--peer", "/absent.conf"], "/absent.conf"),
        (["--target", "etcd"], "balancer"),
    ] {
        let output = node.run("init", &options);
        assert_eq!((output.code, output.stdout.len()), (64, 0));
        assert!(output.stderr.contains(why), "{output:?}");
    }
}
