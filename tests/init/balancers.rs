//! `--target balancer`, and when it is the default.

use crate::node::{CONFIG, Node};

const HAPROXY: &str = "/etc/haproxy/haproxy.cfg";
const SHIPPED: &str = include_str!("../../keepalived/haproxy/haproxy.cfg");
const MONITOR: &str = "--url http://127.0.0.1:8404/apiservers";

#[test]
fn a_balancer_behind_the_vip_is_checked_unless_told_otherwise() {
    let node = Node::new();
    node.write(HAPROXY, SHIPPED.replace("8404", "9000"));
    node.service(
        "kube-apiserver",
        "/bin/kube-apiserver --authorization-mode=RBAC",
    );
    assert_eq!(node.init(&[]).options(), MONITOR.replace("8404", "9000"));
    let direct = node.print(&["--target", "apiserver"]);
    assert_eq!(node.objections(&direct.config(101), &[]), ["wrong-layer"]);
}

#[test]
fn without_a_monitor_any_answer_through_the_balancer_will_do() {
    let node = Node::new();
    let bare = &SHIPPED[..SHIPPED.find("frontend monitor").unwrap()];
    node.write(HAPROXY, bare);
    let printed = node.init(&[]);
    let expected = "--url https://127.0.0.1:8443/readyz --insecure --tolerate unauthorized --tolerate forbidden";
    assert_eq!(printed.options(), expected);

    node.write(
        HAPROXY,
        bare.to_owned() + &printed.to_paste("A monitor is better"),
    );
    assert_eq!(node.init(&[]).options(), MONITOR);
}

#[test]
fn a_listener_on_the_vip_is_never_the_target() {
    let node = Node::new();
    node.write(CONFIG, node.print(&[]).config(100));
    let bare = &SHIPPED[..SHIPPED.find("frontend monitor").unwrap()];
    node.write(HAPROXY, bare.replace("bind :8443", "bind 192.0.2.100:8443"));
    let printed = node.init(&["--target=balancer"]);
    assert_eq!(printed.options(), MONITOR);
    assert!(
        printed
            .to_paste("only on the VIP")
            .contains("monitor-uri /apiservers")
    );
}

#[test]
fn a_statistics_page_or_a_web_site_is_never_the_target() {
    let stats = "listen stats\n bind *:1080\n stats uri /\n";
    let servers = " server a 192.0.2.11:6443 check\n server b 192.0.2.12:6443 check\n";
    for (file, config) in [
        (
            HAPROXY,
            format!("{stats}listen api\n bind *:8443\n{servers}"),
        ),
        (
            HAPROXY,
            format!("{stats}frontend api *:8443\n default_backend cp\nbackend cp\n{servers}"),
        ),
        (
            "/etc/nginx/nginx.conf",
            "http { server { listen 80; } }\nstream {\n server {\n proxy_pass cp; listen 8443; }\n\
             upstream cp { server a:6443; server b:6443; } }"
                .to_owned(),
        ),
    ] {
        let node = Node::new();
        node.write(file, &config);
        let printed = node.init(&[]);
        assert!(
            printed
                .options()
                .starts_with("--url https://127.0.0.1:8443/"),
            "{config}"
        );
    }
}

#[test]
fn a_statistics_page_does_not_put_a_loopback_balancer_behind_the_vip() {
    let node = Node::new();
    node.write(
        HAPROXY,
        "listen stats\n bind *:1080\nlisten api\n bind 127.0.0.1:8443\n server a a:6443\n server b b:6443\n",
    );
    node.service(
        "kube-apiserver",
        "/bin/kube-apiserver --authorization-mode=RBAC",
    );
    assert!(
        node.init(&[])
            .options()
            .starts_with("--url https://127.0.0.1:6443/")
    );
}
