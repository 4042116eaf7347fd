//! `tests/init` and `tests/e2e/init` have the forms of `bind` and `listen`.

use apicheck_support::FakeRoot;

use super::{Balancer, Protocol};
use crate::node::inventory::Inventory;
use crate::node::root::Root;

fn find(files: &[(&str, &str)]) -> Option<Balancer> {
    let root = FakeRoot::empty();
    for (path, text) in files {
        root.write(path, text);
    }
    Inventory::read(&Root::at(root.path("/")), false).balancer
}

#[test]
fn the_shipped_haproxy_has_a_front_and_a_monitor_whatever_its_line_ends() {
    let shipped = include_str!("../../../keepalived/haproxy/haproxy.cfg");
    let from_windows = format!("\u{feff}{}", shipped.replace('\n', "\r\n"));
    for text in [shipped, &from_windows] {
        let balancer = find(&[("/etc/haproxy/haproxy.cfg", text)]).unwrap();
        let [front, monitor] = balancer.listeners.as_slice() else {
            panic!("{balancer:?}");
        };
        assert_eq!(
            (front.address, front.port, &front.monitor),
            (None, 8443, &None)
        );
        assert_eq!(front.line.text.trim(), "bind :8443");
        assert_eq!(front.pool.as_deref(), Some("apiservers"));
        assert_eq!(monitor.monitor.as_deref(), Some("/apiservers"));
        assert_eq!((monitor.port, &monitor.pool), (8404, &None));
        assert_eq!(balancer.pools[0].servers[2].host, "192.0.2.13");
    }
}

#[test]
fn only_apiservers_behind_it_make_nginx_count() {
    let config = "stream { upstream k { server a:6443; server b:6443; }\n\
                  server { listen 16443; proxy_pass k; } }";
    let nginx = |text| find(&[("/etc/nginx/nginx.conf", text)]);
    assert_eq!(nginx(config).unwrap().listeners[0].port, 16443);
    assert_eq!(nginx(&config.replace(":6443", ":80")), None);
}

#[test]
fn nginx_includes_are_followed_and_a_loop_of_them_ends() {
    let included = "upstream k {\n server a:6443;\n server b:6443; }\n\
                    server { listen 8443; proxy_pass k; }";
    let main = "stream { include stream.d/*.conf; }\ninclude loop;";
    let balancer = find(&[
        ("/etc/nginx/nginx.conf", main),
        (
            "/etc/nginx/loop",
            "include loop; include loop; include loop;",
        ),
        ("/etc/nginx/stream.d/api.conf", included),
    ]);
    let line = &balancer.unwrap().pools[0].servers[1].line;
    assert!(line.file.ends_with("stream.d/api.conf") && line.number == 3);
}

fn haproxy(defaults: &str, bind: &str, second: &str) -> Balancer {
    let text = format!(
        "defaults\n{defaults}\nlisten api\nbind {bind}\nserver a a:6443\nserver b b:6443 {second}\n"
    );
    find(&[("/etc/haproxy/haproxy.cfg", &text)]).unwrap()
}

#[test]
fn a_wildcard_takes_only_its_own_family() {
    let vips = ["192.0.2.100", "2001:db8::100"].map(|vip| vip.parse().unwrap());
    for (bind, takes) in [
        (":8443", [true, false]),
        ("*:8443", [true, false]),
        ("0.0.0.0:8443", [true, false]),
        (":::8443", [true, true]),
        ("ipv6@:8443", [true, true]),
        ("[::]:8443 v6only", [false, true]),
    ] {
        let front = &haproxy("", bind, "").listeners[0];
        assert_eq!(vips.map(|vip| front.accepts(vip)), takes, "{bind}");
    }
}

#[test]
fn default_server_holds_until_a_server_takes_it_back() {
    for (default, undo) in [
        ("send-proxy-v2", "no-send-proxy-v2"),
        ("disabled", "enabled"),
    ] {
        let balancer = haproxy(&format!("default-server {default}"), ":8443", undo);
        let servers = &balancer.pools[0].servers;
        assert!(
            servers[0].is_indirect && !servers[1].is_indirect,
            "{default}"
        );
    }
    let encrypting = haproxy("default-server ssl verify none", ":8443", "");
    assert_eq!(encrypting.listeners[0].protocol, Protocol::PlainHttp);
}

const CFG: &str = "/etc/haproxy/haproxy.cfg";
const POOL: &str = "backend api\nserver a 192.0.2.11:6443\nserver b 192.0.2.12:6443\n";

#[test]
fn a_proxy_takes_the_defaults_that_it_names_and_a_disabled_one_is_gone() {
    let text = format!(
        "defaults base\nmode tcp\ntimeout client 20s # short\ndefaults tcp from base\ndefaults web\nmode http\n\
         frontend old from tcp\ndisabled\nbind :7443\ndefault_backend api\n\
         frontend new from tcp\nbind :8443\ndefault_backend api\n{POOL}"
    );
    let listeners = find(&[(CFG, &text)]).unwrap().listeners;
    assert_eq!((listeners.len(), listeners[0].port), (1, 8443));
    assert_eq!(listeners[0].protocol, Protocol::PassedThrough);
    let timeout = listeners[0].idle_timeout.as_ref().unwrap();
    assert_eq!(timeout.limit.as_secs(), 20);
    assert_eq!(timeout.written.line.code(), "timeout client 20s ");
}

#[test]
fn what_a_condition_encloses_is_uncertain() {
    let text = format!(
        "frontend f\n.if defined(OLD)\nbind :7443\n.endif\nbind :8443\ndefault_backend api\n\
         {POOL}.if 0\nserver c 192.0.2.13:6443\n.endif\nserver d d.example:6443 init-addr none\n"
    );
    let balancer = find(&[(CFG, &text)]).unwrap();
    assert!(balancer.listeners[0].is_uncertain && !balancer.listeners[1].is_uncertain);
    let servers = balancer.pools[0].servers.iter();
    let indirect: Vec<_> = servers.map(|server| server.is_indirect).collect();
    assert_eq!(indirect, [false, false, true, true]);
}

#[test]
fn templates_and_servers_without_a_port_are_apiservers() {
    for (bind, servers) in [
        (8443, "server-template cp 3 api.example:6443"),
        (6443, "server a 192.0.2.11\nserver b [2001:db8::12]"),
        (8443, "server a 192.0.2.11:-2000\nserver b 192.0.2.12:-2000"),
    ] {
        let balancer = find(&[(CFG, &format!("listen api\nbind :{bind}\n{servers}\n"))]);
        assert_eq!(balancer.expect(servers).pools[0].servers[0].port, 6443);
    }
}

#[test]
fn the_unit_gives_haproxy_its_files_and_variables() {
    let unit = format!(
        "[Service]\nEnvironment=P=8443\nExecStart=/usr/sbin/haproxy -f {CFG} -f /etc/more\n"
    );
    let front = "global\npresetenv P 1\nsetenv Q 9443\n\
                 frontend f\nbind \"*:${P}\",\":$Q\",\":${R-7443}\"\nbind \":$UNSET\"\ndefault_backend api\n";
    let balancer = find(&[
        ("/etc/systemd/system/haproxy.service", &unit),
        (CFG, front),
        ("/etc/more/api.cfg", POOL),
    ]);
    let listeners = balancer.unwrap().listeners;
    let ports: Vec<_> = listeners.iter().map(|listener| listener.port).collect();
    assert_eq!(ports, [8443, 9443, 7443]);
}

#[test]
fn a_variable_of_nginx_may_stand_for_the_upstream_that_it_is_mapped_to() {
    let config = "stream { map $ssl_preread_server_name $to { default k; }\n\
                  upstream k { server a:6443; server b:6443; }\n server { listen 8443; proxy_pass $to; } }";
    let front = &find(&[("/etc/nginx/nginx.conf", config)])
        .unwrap()
        .listeners[0];
    assert_eq!(
        (front.pool.as_deref(), front.is_conditional),
        (Some("k"), true)
    );
}
