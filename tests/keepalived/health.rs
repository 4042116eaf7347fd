//! What a check asks: `script-false-healthy`, `script-timeout` and `wrong-layer`.

use apicheck_support::Authority;

use crate::bundle::{APICHECK, Bundle, CHECK, config};

pub const FALSE_HEALTHY: &str = "error script-false-healthy:2";

pub fn with_script(body: &str) -> Bundle {
    let bundle = Bundle::new();
    bundle.install(CHECK, 0o755, format!("#!/bin/bash\n{body}\n"));
    bundle
}

fn apicheck(options: &str, extra: &str) -> String {
    config(&format!("{APICHECK} {options}"), extra)
}

#[test]
fn commands_that_pass_while_the_api_is_down() {
    for (command, cause) in [
        ("/usr/bin/curl -sk https://localhost:6443/", "without -f"),
        (
            "/usr/bin/curl -k -o/dev/null -w %{http_code} https://[::1]:6443/api",
            "add -f to curl's options, and ask https://[::1]:6443/readyz",
        ),
        (
            "/usr/bin/timeout 2 curl -k https://localhost:6443/healthz",
            "without -f",
        ),
        (
            "/usr/bin/curl -sfk https://localhost:6443/version",
            "even without etcd",
        ),
        (
            "/usr/bin/curl -sfk https://192.0.2.100:6443/readyz",
            "192.0.2.100 is the VIP",
        ),
        (
            "/usr/bin/curl -k https://me:pw@localhost:6443/",
            " https://localhost:6443/readyz",
        ),
        ("/usr/bin/pgrep kube-apiserver", "the process exists"),
        ("/usr/bin/killall -0 kube-apiserver", "the process exists"),
        (
            "/bin/sh -c 'ps ax | grep [k]ube-apiserver'",
            "the process exists",
        ),
        (
            "/bin/sh -c 'curl -fk https://localhost:6443/readyz || true'",
            "status is 0",
        ),
    ] {
        for version in ["1.3.5", "2.2.7"] {
            Bundle::new()
                .running(version)
                .finds(config(command, ""), FALSE_HEALTHY, &[cause]);
        }
    }
}

#[test]
fn apicheck_can_be_made_useless_too() {
    let bundle = Bundle::new();
    for (options, cause) in [
        ("--help", "`--help`"),
        ("--insecure --version", "`--version`"),
        ("explain 21", "`explain`"),
        (
            "--insecure --url https://127.0.0.1:6443/version",
            "--insecure --url https://127.0.0.1:6443/readyz",
        ),
        ("--insecure --url https://192.0.2.100:6443", "the VIP"),
    ] {
        bundle.finds(apicheck(options, ""), FALSE_HEALTHY, &[cause]);
    }
    let tolerant = apicheck("--insecure --tolerate refused", "");
    bundle.finds(
        tolerant,
        "warning script-false-healthy:2",
        &["remove --tolerate refused"],
    );
    for options in [
        "--insecure --url https://127.0.0.1:6443",
        "--insecure --tolerate overloaded",
        "--url http://127.0.0.1:8404/",
    ] {
        bundle.finds_nothing(apicheck(options, ""));
    }
}

#[test]
fn a_weak_probe_is_shown_in_its_own_file() {
    let bundle = with_script(
        "PORT=6443\ndie() {\n  echo \"$*\" >&2\n  exit 1\n}\n\
         curl --silent --insecure https://localhost:${PORT}/ -o /dev/null || die down",
    );
    let finding = bundle.finds(
        config(CHECK, ""),
        "error script-false-healthy:7",
        &[":6443/readyz"],
    );
    assert_eq!(finding.file.unwrap(), CHECK);
}

#[test]
fn a_script_sees_its_arguments() {
    let bundle = with_script("curl -k https://localhost:$1/");
    bundle.finds(config(&format!("{CHECK} 6443"), ""), FALSE_HEALTHY, &[]);
    bundle.finds_nothing(config(&format!("{CHECK} 9443"), ""));
}

#[test]
fn scripts_that_do_judge_the_reply_are_left_alone() {
    for body in [
        "curl -sfk --max-time 2 https://localhost:6443/healthz -o /dev/null || exit 1\necho fine",
        "set -e\ncurl --fail -k https://localhost:6443/readyz\necho fine",
        "curl -fk https://localhost:6443/readyz && echo fine",
        "curl -sk https://localhost:6443/readyz | grep -qx ok",
        "[ \"$(curl -sk -o /dev/null -w '%{http_code}' https://localhost:6443/readyz)\" = 200 ]",
        "curl -sk https://localhost:6443/readyz >/run/reply\ngrep -qx ok /run/reply",
        "curl $OPTIONS https://localhost:6443/readyz",
        "pgrep kube-apiserver && kubectl get --raw /readyz",
        "pgrep kube-apiserver && wget -q https://localhost:6443/readyz",
        "# curl -k https://localhost:6443/\nkillall -0 haproxy",
        "curl -s http://localhost/",
    ] {
        with_script(body).finds_nothing(config(CHECK, ""));
    }
}

#[test]
fn an_open_port_or_a_second_opinion_is_only_a_warning() {
    let bundle = Bundle::new();
    let warning = "warning script-false-healthy:2";
    bundle.finds(
        config("/usr/bin/nc -z 127.0.0.1 6443", ""),
        warning,
        &["port is open"],
    );
    let both = apicheck("--insecure", "").replace("track_script {", "track_script {\nalive");
    let alive = "vrrp_script alive {\nscript \"pgrep kube-apiserver\"\nweight -20\n}\n";
    bundle.finds(format!("{alive}{both}"), warning, &[]);
}

#[test]
fn retries_outlast_the_interval() {
    let attempt = "curl -fk https://localhost:6443/readyz && exit 0\nsleep 5";
    for head in [
        "for i in $(seq 1 12); do",
        "for i in {1..12}; do",
        "while [ $n -lt 12 ]; do",
    ] {
        let bundle = with_script(&format!("{head}\n{attempt}\ndone\nexit 1"));
        let words = ["12 times, for 60s", "after 5s", "remove the loop"];
        bundle.finds(
            config(CHECK, "interval 5"),
            "error script-timeout:4",
            &words,
        );
    }
}

#[test]
fn a_long_sleep_is_removed_and_a_short_one_is_given_time() {
    let fixed = |body: &str| {
        let bundle = with_script(&format!("{body}\ncurl -fk https://localhost:6443/readyz"));
        let report = bundle.examine(config(CHECK, ""));
        report.find("script-timeout").fix().to_owned()
    };
    for body in ["sleep 3600", "sleep 1h", "if [ -e /x ]; then\nsleep 60\nfi"] {
        let fix = fixed(body);
        assert!(
            fix.contains("remove the sleep") && !fix.contains("timeout"),
            "{fix}"
        );
        assert_eq!(fix.contains("delete"), !body.starts_with("if"), "{fix}");
    }
    assert!(fixed("sleep 5").contains("timeout 6"));
}

#[test]
fn an_edit_keeps_the_whole_of_a_long_line() {
    let rest = format!("|| echo 1 # {}", "x".repeat(600));
    let bundle = with_script(&format!(
        "[ -n \"{}\" ] && curl -fk https://localhost:6443/readyz {}",
        "y".repeat(600),
        rest.replace(" #", "; #")
    ));
    let finding = bundle.finds(config(CHECK, ""), FALSE_HEALTHY, &[]);
    let wanted = bundle.read(CHECK).replace("echo 1", "exit 1");
    assert_eq!(finding.corrected(&bundle.read(CHECK)), wanted);
}

#[test]
fn a_log_of_failures_is_a_finding_in_a_copy_of_the_files() {
    let bundle = Bundle::new();
    let line = |text: &str| {
        format!("2026-03-01T10:00:00+00:00 a Keepalived_vrrp[7]: VRRP_Script(check_api) {text}\n")
    };
    let failed = line("failed (exited with status 1)");
    bundle.write("/var/log/syslog", &failed);
    bundle.finds(
        config(CHECK, ""),
        "error check-fails:2",
        &["exited with status 1"],
    );
    bundle.write("/var/log/syslog", failed + &line("succeeded"));
    bundle.finds_nothing(config(CHECK, ""));
}

#[test]
fn a_deadline_must_be_below_keepaliveds() {
    let bundle = Bundle::new();
    let words = ["deadline of 2s", "`interval` at", "timeout 3"];
    bundle.finds(
        apicheck("--insecure", "interval 2"),
        "error script-timeout:2",
        &words,
    );
    bundle.finds_nothing(apicheck("--insecure --timeout 1900ms", "interval 2"));
    bundle.finds_nothing(apicheck("--insecure", "interval 1\ntimeout 3"));
    let retrying = "--insecure --retry --timeout 3500ms";
    bundle.finds_nothing(apicheck(retrying, "interval 1\ntimeout 4\nfall 1"));
    let curl = "/usr/bin/curl -fkm5 https://localhost:6443/readyz";
    bundle.finds(
        config(curl, ""),
        "warning script-timeout:2",
        &["deadline of 5s"],
    );
    bundle.finds_nothing(config(&format!("/usr/bin/timeout 2 {curl}"), ""));
    let nested = format!("/usr/bin/timeout 2 /usr/bin/timeout 10 {curl}");
    bundle.finds_nothing(config(&nested, ""));
}

#[test]
fn behind_a_balancer_the_balancer_is_the_thing_to_check() {
    let bundle = Bundle::new();
    let balancer = include_str!("../../keepalived/haproxy/haproxy.cfg");
    bundle.write("/etc/haproxy/haproxy.cfg", balancer);
    let words = ["port 8443", "--target balancer"];
    bundle.finds(apicheck("--insecure", ""), "warning wrong-layer:2", &words);
    bundle.finds_nothing(apicheck("--insecure --url https://127.0.0.1:8443", ""));
    bundle.finds_nothing(config("/usr/bin/killall -0 haproxy", ""));
    bundle.write(
        "/etc/haproxy/haproxy.cfg",
        balancer.replace("bind :", "bind 127.0.0.1:"),
    );
    bundle.finds_nothing(apicheck("--insecure", ""));
}

#[test]
fn a_fix_names_the_address_and_the_ca_of_this_node() {
    let (bundle, ca) = (
        with_script("curl -sk https://10.0.0.5:6443/"),
        Authority::new("ca"),
    );
    let command = "ExecStart=/opt/kube-apiserver --authorization-mode=RBAC --bind-address=10.0.0.5 \
        --client-ca-file=/ssl/ca.pem --tls-cert-file=/ssl/kubernetes.pem";
    bundle.unit("kube-apiserver", command);
    bundle.write("/ssl/ca.pem", ca.pem());
    bundle.write(
        "/ssl/kubernetes.pem",
        ca.issue("k", &["10.0.0.5"], -1..90).certificate,
    );
    // As kubeasz has it, a balancer takes the same port of loopback.
    let nginx = "stream { upstream b { server 10.0.0.5:6443; server 10.0.0.6:6443; }\n\
        server { listen 127.0.0.1:6443; proxy_pass b; } }";
    bundle.write("/etc/kube-lb/conf/kube-lb.conf", nginx);
    let report = bundle.examine(config(CHECK, ""));
    let works = "--url https://10.0.0.5:6443/readyz --ca /ssl/ca.pem";
    report.find("script-false-healthy").says(&[works]);
}

#[test]
fn rke2s_second_port_must_be_checked_too() {
    let bundle = Bundle::new();
    bundle.write("/etc/rancher/rke2/config.yaml", "token: hunter2\n");
    let report = bundle.examine(apicheck("--insecure", ""));
    report
        .find("script-false-healthy")
        .says(&["port 9345 is unchecked"]);
    let both = "--insecure --url https://127.0.0.1:6443 --url https://127.0.0.1:9345/ping";
    let report = bundle.examine(apicheck(both, ""));
    assert!(!report.has("script-false-healthy"), "{report}");
}
