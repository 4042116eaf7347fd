//! What `explain` asks on a script's behalf, and what it leaves alone.

use std::net::TcpListener;

use apicheck_lab::{APICHECK, Cluster, KEEPALIVED_CONF, Node, shipped};
use apicheck_support::{Authority, Clients, Output, Server, reply};

const SCRIPT: &str = "/etc/keepalived/check.sh";

fn run(node: &Node, body: &str, options: &[&str]) -> Output {
    node.install(SCRIPT, 0o755, format!("#!/bin/sh\n{body}\n"));
    node.apicheck(&[&["explain"], options, &["--", SCRIPT]].concat())
}

#[test]
fn a_web_servers_check_gets_a_cause_with_no_word_of_kubernetes() {
    let cluster = Cluster::without_api(1);
    cluster.edit_configs(&Cluster::check_command(), SCRIPT);
    let node = &cluster.nodes[0];
    let port = node
        .in_network(|| Server::http(reply(503, "down")))
        .address
        .port();
    for (body, cause) in [
        (
            "curl -sf http://localhost/health",
            "nothing on this node listens on port 80",
        ),
        (
            "[ \"$(pgrep -c mysqld)\" == 0 ] && exit 1\nexit 0",
            "error[script-shell-syntax]",
        ),
        ("</dev/tcp/127.0.0.1/80", "so[check-fails]"),
        ("pgrep -x nginx", "no process on this node is called nginx"),
        ("ss -lnt | grep -q ':5432 '", "finds port 5432 closed"),
        (
            &format!("wget -q -O /dev/null http://192.0.2.11:{port}/app/"),
            "the server listens only on 127.0.0.1:",
        ),
        (
            &format!("curl -sf http://127.0.0.1:{port}/health"),
            "/health too, and got status 503",
        ),
        (
            "/bin/bash -c '</dev/tcp/127.0.0.1/3306'",
            "nothing on this node listens on port 3306",
        ),
        ("curl -sf http://localhost/ | cat", "it passed just now"),
    ] {
        let output = run(node, body, &[]);
        assert_eq!(output.says(&[cause]).code, 65, "{output}");
        let words = ["kube", "etcd", "API", "apiserver"];
        assert!(
            !words.iter().any(|word| output.stdout.contains(word)),
            "{output}"
        );
    }
}

#[test]
fn the_line_that_failed_is_blamed() {
    let node = Node::new();
    let curl = "curl -sf http://localhost/health";
    for shell in ["dash", "bash"] {
        for (body, line, words) in [
            (
                format!("set -e\ntest -e /absent\n{curl}"),
                3,
                "the line that fails",
            ),
            (
                format!("set -e\n{curl} || true\nls /absent | grep -q x"),
                4,
                "the line that fails",
            ),
            (
                format!("die() {{\necho $1\nexit 1\n}}\n[ -e /absent ] || die no\n{curl}"),
                6,
                "the line that fails",
            ),
            (
                format!("test -e /etc\nf() {{\n{curl}\n}}\nf 2>/dev/null || exit 1"),
                4,
                "port 80",
            ),
            (format!("{curl}\nrc=$?\nls /\n[ $rc = 0 ]"), 2, "port 80"),
        ] {
            node.install(SCRIPT, 0o755, format!("#!/bin/{shell}\n{body}\n"));
            let report = node.explain(&["--", SCRIPT]);
            assert_eq!(
                report.outline(),
                [format!("error check-fails:{line}")],
                "{shell}: {report}"
            );
            report.find("check-fails").says(&[words]);
        }
    }
}

/// A node whose only check is this script, with weight 0, once keepalived has seen it fail.
fn failing(body: &str, in_instance: &str) -> Cluster {
    let cluster = Cluster::without_api(1);
    cluster.edit_configs(&Cluster::check_command(), SCRIPT);
    cluster.edit_configs("weight -20", "weight 0");
    cluster.edit_configs("track_script {", &format!("{in_instance}\ntrack_script {{"));
    cluster.nodes[0].install(SCRIPT, 0o755, format!("#!/bin/sh\n{body}\n"));
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("VRRP_Script(chk) failed");
    cluster
}

#[test]
fn a_check_that_needs_its_own_vip_is_named() {
    let body = "VIP=192.0.2.100\ntest -e /etc || exit 1\nip addr | grep -q $VIP || exit 1\nls /";
    let report = failing(body, "").nodes[0].explain(&["--run", "--listen", "0"]);
    assert_eq!(
        report.causes()[0].outline(),
        "error check-fails:4",
        "{report}"
    );
    report.find("check-fails").says(&["needs the VIP"]);
}

#[test]
fn a_check_that_needs_what_a_notify_script_stops_is_named() {
    let cluster = failing(
        "test -e /etc\npgrep -x nginx",
        "notify /etc/keepalived/notify.sh",
    );
    let notify = "#!/bin/sh\ncase $3 in\nMASTER) nginx;;\n*) pkill -x nginx;;\nesac\n";
    cluster.nodes[0].install("/etc/keepalived/notify.sh", 0o755, notify);
    let report = cluster.nodes[0].explain(&["--run", "--listen", "0"]);
    report
        .find("check-fails")
        .says(&["/etc/keepalived/notify.sh:4 stops `nginx`"]);
}

#[test]
fn an_only_check_of_a_dead_process_is_an_error_with_a_positive_weight_too() {
    let cluster = failing("kill -0 $(cat /run/haproxy.pid)", "");
    let node = &cluster.nodes[0];
    node.edit(KEEPALIVED_CONF, "weight 0", "weight 2");
    node.systemctl("restart keepalived");
    node.wait_for_syslog("Entering MASTER STATE");
    for options in [&["--listen", "0"][..], &["--run", "--listen", "0"]] {
        let report = node.explain(options);
        assert!(
            report.find("check-fails").outline().starts_with("error"),
            "{report}"
        );
    }
}

#[test]
fn only_health_paths_of_this_node_are_asked() {
    let cluster = Cluster::without_api(1);
    let (node, other) = (&cluster.nodes[0], &cluster.client);
    let listeners =
        [node, other].map(|host| host.in_network(|| TcpListener::bind("0.0.0.0:8080").unwrap()));
    let body = format!(
        "[ -e /run/alert ] && curl http://127.0.0.1:8080/hooks/page http://{}:8080/healthz\nexit 1",
        other.address()
    );
    run(node, &body, &["--json"])
        .report()
        .assert_errors(&["check-fails"]);
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err(), "a webhook was called");
    }
}

#[test]
fn a_script_that_only_picks_the_preferred_node_may_fail() {
    let cluster = Cluster::new(1);
    let node = &cluster.nodes[0];
    node.install(
        SCRIPT,
        0o755,
        "#!/bin/sh\ncurl -sf http://localhost:8008/replica\n",
    );
    let block =
        format!("vrrp_script replica {{\nscript {SCRIPT}\ninterval 9\nweight 5\n}}\nvrrp_instance");
    cluster.edit_configs("vrrp_instance", &block);
    cluster.edit_configs("track_script {", "track_script {\nreplica");
    let cluster = cluster.start();
    cluster.nodes[0].wait_for_syslog("VRRP_Script(replica) failed");
    let report = cluster.nodes[0].explain(&["--run", "--listen", "0"]);
    report.find("check-fails").says(&["may be meant"]);
    assert_eq!(report.exit, 0, "{report}");
}

#[test]
fn nothing_is_advised_that_would_break_a_working_node() {
    let cluster = Cluster::new(1).start();
    let node = &cluster.nodes[0];
    let explain = || node.explain(&["--listen", "0"]);
    node.write("/etc/haproxy/haproxy.cfg", shipped("haproxy/haproxy.cfg"));
    let report = explain();
    assert!(
        !report.has("wrong-layer"),
        "haproxy is not in use: {report}"
    );
    node.edit(KEEPALIVED_CONF, "interface eth0", "interface ens192");
    explain().find("reload-needed").says(&["do not reload"]);
    // keepalived would now accept the config, and give the VIP up while it waits.
    let waiting = "global_defs {\n    dynamic_interfaces";
    node.edit(KEEPALIVED_CONF, "global_defs {", waiting);
    explain().find("reload-needed").says(&["do not reload"]);
    node.sh("ip link add ens192 type veth peer name ens193");
    explain().find("reload-needed").says(&["do not reload"]);
}

#[test]
fn keepaliveds_proxy_comes_before_what_might_break_later() {
    let cluster = Cluster::new(1);
    cluster.edit_configs(&Cluster::check_command(), SCRIPT);
    let node = &cluster.nodes[0];
    node.install(
        SCRIPT,
        0o755,
        "#!/bin/sh\ncurl -sk https://localhost:6443/\n",
    );
    let mut keepalived = node.keepalived_command();
    keepalived.env("https_proxy", "http://127.0.0.1:3128");
    let _keepalived = node.spawn(keepalived);
    node.wait_for_syslog("VRRP_Script(chk) failed");
    for (options, cause) in [(&[][..], "check-fails"), (&["--run"], "differs-env")] {
        let output = node.apicheck(&[&["explain", "--listen", "0"], options].concat());
        let (first, rest) = output
            .stdout
            .split_once("error[script-false-healthy]")
            .unwrap();
        assert!(
            first.contains(cause) && first.contains("https_proxy"),
            "{output}"
        );
        assert!(rest.trim_end().ends_with(&format!("{cause}`")), "{output}");
    }
}

#[test]
fn a_templates_variable_that_was_never_filled_in_is_named_without_a_run() {
    let cluster = Cluster::new(1);
    cluster.edit_configs(&Cluster::check_command(), SCRIPT);
    let node = &cluster.nodes[0];
    let body = "#!/bin/sh\ncurl -sfk https://localhost:${API_PORT}/healthz || exit 1\n";
    node.install(SCRIPT, 0o755, body);
    node.systemctl("start keepalived");
    node.wait_for_syslog("VRRP_Script(chk) failed");
    let report = node.explain(&["--listen", "0"]);
    report
        .find("check-fails")
        .says(&["nothing sets $API_PORT", "give API_PORT its value"]);
}

#[test]
fn a_server_that_wants_a_credential_is_told_from_a_healthy_one() {
    let node = Node::new();
    let listener = node.in_network(|| TcpListener::bind("127.0.0.1:6443").unwrap());
    let pair = Authority::new("kubernetes").issue("kube-apiserver", &["kubernetes"], -1..365);
    Server::https_on(listener, &pair, Clients::Any, reply(401, "Unauthorized"));
    let url = "https://localhost:6443/readyz";
    let report = run(&node, &format!("curl -sfk -u me:pw {url}"), &["--json"]).report();
    report.find("check-fails").says(&["token or password"]);
}

#[test]
fn a_directory_that_not_even_root_can_make_is_named() {
    let node = Node::new();
    for (file, why) in [
        (
            "/proc/none/api.prom",
            "/proc holds only the kernel's own files",
        ),
        ("/etc/passwd/a/b/api.prom", "/etc/passwd is not a directory"),
    ] {
        let check = [APICHECK, "--insecure", "--metrics-file", file];
        let report = node.explain(&[&["--"], &check[..]].concat());
        report.find("metrics-unwritable").says(&[why]);
    }
}

#[test]
fn a_shell_error_behind_a_pass_is_a_warning_and_a_traced_secret_is_masked() {
    let node = Node::new();
    let body = "set -x\nP=s3cr3t-pw\n: curl -u admin:$P\n[ 1 -gt ] && exit 1\nexit 0";
    let output = run(&node, body, &[]);
    output.says(&[
        "warning[script-shell-syntax]: the command passes with a shell error",
        "+ P=***",
    ]);
    assert!(
        output.code == 0 && !output.stdout.contains("s3cr3t"),
        "{output}"
    );
}
