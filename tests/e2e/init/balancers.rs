//! Whatever form a balancer's config takes, the printed check passes with it and fails without it.

use apicheck_lab::{APICHECK, Cluster, Node};
use apicheck_support::Authority;

use super::{init, passes};
use crate::clients::{NGINX_CONF, behind_nginx};

const CONFIG: &str = "/etc/haproxy/haproxy.cfg";
const DEFAULTS: &str = "defaults\n timeout connect 5s\n timeout client 9s\n timeout server 9s\n";
const SERVERS: &str = " server a 192.0.2.11:6443\n server b 192.0.2.12:6443\n";
const MONITOR: &str = "monitor-uri /up";
const OWN_TLS: &str = "ssl crt /etc/haproxy/own.pem";
const ENCRYPT: &str = "default-server ssl verify none";

fn start_haproxy(node: &Node, statements: &str) {
    node.write(
        CONFIG,
        format!("{DEFAULTS}listen api\n{statements}\n{SERVERS}"),
    );
    node.systemctl("start haproxy");
}

#[test]
fn each_form_of_bind_gets_a_url_that_reaches_haproxy() {
    let cluster = Cluster::new(2);
    let node = &cluster.nodes[0];
    let own = Authority::new("site").issue("lb", &["lb.example.org"], -1..90);
    node.write("/etc/haproxy/own.pem", own.certificate + &own.key);
    node.sh("echo 192.0.2.11 lb1 >>/etc/hosts");
    for statements in [
        format!("mode tcp\n bind :8443\n {MONITOR}"),
        format!("bind :8443\n {MONITOR}"),
        format!("mode http\n bind :8443 {OWN_TLS}\n {MONITOR}"),
        format!("mode http\n bind :8443 {OWN_TLS}\n {ENCRYPT}"),
        format!("mode tcp\n bind :8443 {OWN_TLS}\n {ENCRYPT}"),
        format!("mode http\n bind :8080\n {ENCRYPT}"),
        "bind lb1:8443".to_owned(),
        "bind \"*:8443\"".to_owned(),
        "bind '192.0.2.11:8443' # the node's own".to_owned(),
        "bind ipv4@:8443-8444".to_owned(),
        "bind :::8443".to_owned(),
        "bind [::]:8443 v6only".to_owned(),
        "bind :8443 accept-proxy\n bind :8444".to_owned(),
    ] {
        println!("{statements}");
        start_haproxy(node, &statements);
        let printed = init(node);
        node.wait_for("the check to pass", || passes(node, &printed));
        node.systemctl("stop haproxy");
        assert!(!passes(node, &printed), "{}", printed.block);
    }
}

#[test]
fn a_resolver_that_never_answers_for_a_bind_cannot_hold_init() {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    node.write(
        CONFIG,
        format!("{DEFAULTS}listen api\n bind lb1:8443\n{SERVERS}"),
    );
    let _resolver = node.stall_resolver();
    let block = node.sh(&format!("timeout 50 {APICHECK} init"));
    assert!(block.contains("lb1:8443"), "{block}");
}

#[test]
fn an_nginx_on_ipv6_alone_gets_a_url_that_reaches_it() {
    let cluster = behind_nginx(Cluster::new(2));
    let node = &cluster.nodes[0];
    node.edit(NGINX_CONF, "listen 8443", "listen [::]:8443");
    node.systemctl("restart nginx");
    let printed = init(node);
    node.wait_for("the check to pass", || passes(node, &printed));
    node.systemctl("stop nginx");
    assert!(!passes(node, &printed), "{}", printed.block);
}

#[test]
fn a_haproxy_on_the_vip_alone_answers_the_check_once_it_has_the_printed_monitor() {
    let cluster = Cluster::new(2);
    let node = &cluster.nodes[1];
    start_haproxy(node, "bind 192.0.2.100:8443 transparent");
    let printed = init(node);
    assert!(!passes(node, &printed));
    node.write(
        CONFIG,
        node.read(CONFIG) + &printed.to_paste("only on the VIP"),
    );
    node.systemctl("restart haproxy");
    node.wait_for("the check to pass", || passes(node, &printed));
    assert_eq!(init(node).block, printed.block);
}
