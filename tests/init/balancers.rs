//! `--target balancer`, and when it is the default.

use apicheck_support::Authority;

use crate::node::{CONFIG, Node};

const HAPROXY: &str = "/etc/haproxy/haproxy.cfg";
const SHIPPED: &str = include_str!("../../keepalived/haproxy/haproxy.cfg");
const MONITOR: &str = "--url http://127.0.0.1:8404/apiservers";
const TOLERATED: &str = "--tolerate unauthorized --tolerate forbidden --tolerate not-ready \
    --tolerate shutting-down --tolerate etcd-unavailable --tolerate overloaded";
const SERVERS: &str = " server a 192.0.2.11:6443 check\n server b 192.0.2.12:6443 check\n";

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
    let expected = format!("--url https://127.0.0.1:8443/readyz --insecure {TOLERATED}");
    assert_eq!(printed.options(), expected);
    assert!(printed.block.contains("fall 4"), "{}", printed.block);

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
    for (file, config) in [
        (
            HAPROXY,
            format!("{stats}listen api\n bind *:8443\n{SERVERS}"),
        ),
        (
            HAPROXY,
            format!("{stats}frontend api *:8443\n default_backend cp\nbackend cp\n{SERVERS}"),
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

#[test]
fn a_ca_with_no_manifest_is_used_under_its_own_name() {
    for ca in ["/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/ssl/ca.pem"] {
        let node = Node::new();
        node.write(ca, Authority::new("kubernetes").pem());
        let direct = format!("--url https://127.0.0.1:6443/readyz --ca {ca}");
        assert_eq!(node.init(&[]).options(), direct);
        node.write(HAPROXY, format!("listen api\n bind :8443\n{SERVERS}"));
        let through = format!("--url https://127.0.0.1:8443/readyz --ca {ca} {TOLERATED}");
        assert_eq!(node.init(&[]).options(), through);
    }
}

#[test]
fn the_monitor_that_is_offered_names_the_real_backend() {
    let node = Node::new();
    let front = "frontend k8s\n bind :8443\n default_backend masters\n";
    node.write(HAPROXY, format!("{front}backend masters\n{SERVERS}"));
    let section = node.init(&[]).to_paste("A monitor is better");
    assert!(section.contains("nbsrv(masters)"), "{section}");
}

/// `tests/e2e/init` has the forms of haproxy's `bind`, against haproxy.
#[test]
fn nginx_is_asked_where_and_how_it_listens() {
    for (listen, url) in [
        ("listen [::]:8443;", "'https://[::1]:8443/readyz'"),
        (
            "listen [::]:8443 ipv6only=off;",
            "https://127.0.0.1:8443/readyz",
        ),
        ("listen \"*:8443\";", "https://127.0.0.1:8443/readyz"),
        ("listen lb1:8443;", "https://192.0.2.21:8443/readyz"),
        ("listen lb2:8443;", "https://lb2:8443/readyz"),
        (
            "listen 8443 proxy_protocol; listen 8444;",
            "https://127.0.0.1:8444/readyz",
        ),
        ("listen 8080; proxy_ssl on;", "http://127.0.0.1:8080/readyz"),
    ] {
        let node = Node::new();
        node.write("/etc/hosts", "192.0.2.21 lb1.example.org lb1 # lb2\n");
        let upstream = "upstream cp { server a:6443; server b:6443; }";
        let config = format!("stream {{ {upstream} server {{ {listen} proxy_pass cp; }} }}");
        node.write("/etc/nginx/nginx.conf", config);
        let printed = node.init(&[]);
        assert_eq!(printed.options().split(' ').nth(1), Some(url), "{listen}");
    }
}
