//! What a script asks, and whether keepalived can run it.

use apicheck_lab::{APICHECK, CA, Cluster, KEEPALIVED_CONF};

use super::Scene;
use super::loading::draining_holder;

rows! {
    "script-not-executable" => outage(the_check_lost_its_mode_and_an_apiserver_drains),
    "script-false-healthy" => fix(curl_lacks_f_and_anonymous_access_is_off),
    "script-false-healthy" => outage(the_script_echoes_1_and_an_apiserver_drains),
    "script-false-healthy" => outage(any_reply_passes_and_apicheck_takes_the_scripts_place),
    "script-shell-syntax: DOS line ends" => fix(a_sourced_file_has_dos_line_ends),
    "script-exec-fails" => fix(a_bash_script_lacks_its_first_line),
    "script-shell-syntax: needs bash" => fix(dash_is_given_dev_tcp),
    "script-shell-syntax" => fix(a_command_without_a_shell_has_a_here_string),
    "check-fails: unauthorized" => fix(curl_is_anonymous_and_anonymous_access_is_off),
    "check-fails: refused" => fix(the_apiserver_binds_another_address),
    "check-fails: forbidden" => fix(curl_asks_a_path_that_is_closed_to_it),
    "check-fails: tls-name" => fix(the_certificate_lacks_curls_name),
    "check-fails: proxy" => fix(curl_is_sent_to_a_proxy),
    "exclude-ineffective: unknown" => fix(an_excluded_check_is_misspelt),
    "wrong-layer" => fix(the_check_looks_past_haproxy),
    "wrong-layer" => fix(a_check_that_excludes_etcd_looks_past_haproxy),
}

const SCRIPT: &str = "/etc/keepalived/check";

fn the_check_lost_its_mode_and_an_apiserver_drains() -> Scene {
    let scene = draining_holder(|node| {
        node.sh(&format!("install -m 644 {APICHECK} {SCRIPT}"));
        node.edit(KEEPALIVED_CONF, APICHECK, SCRIPT);
    });
    scene.options(&["--run"])
}

/// Starts keepalived with a shell script for its check.
fn with_script(cluster: Cluster, body: &str) -> Cluster {
    for node in &cluster.nodes {
        node.install(SCRIPT, 0o755, format!("#!/bin/sh\n{body}\n"));
    }
    cluster.edit_configs(&Cluster::check_command(), SCRIPT);
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("VRRP_Script(chk)");
    cluster
}

/// After the fix, the check must pass.
fn passing_afterwards(cluster: Cluster, options: &[&str]) -> Scene {
    Scene::in_cluster(cluster, 0)
        .options(options)
        .options(&["--listen", "0"])
        .afterwards(|scene| {
            let passes = || {
                let report = scene.node().explain(&["--run", "--listen", "0"]);
                report.replay()["passed"] == true
            };
            scene.node().wait_for("the check to pass", passes);
        })
}

fn against_apiserver(flags: &[&str], body: &str) -> Scene {
    passing_afterwards(
        with_script(Cluster::with_apiservers(1, flags), body),
        &["--run"],
    )
}

fn curl_lacks_f_and_anonymous_access_is_off() -> Scene {
    against_apiserver(
        &["--anonymous-auth=false"],
        "curl -sk https://localhost:6443/ || { echo \"no https://localhost:6443/\"; exit 1; }",
    )
    .afterwards(|scene| {
        let config = scene.node().read(KEEPALIVED_CONF);
        assert!(
            config.contains("--cert ") && config.contains("--retry"),
            "{config}"
        );
    })
}

/// keepalived's log says that it fails, so it need not be run.
fn curl_is_anonymous_and_anonymous_access_is_off() -> Scene {
    let cluster = Cluster::with_apiservers(1, &["--anonymous-auth=false"]);
    let body = "PORT=6443\ncurl -sfk \"https://localhost:$PORT/healthz\" || exit 1";
    passing_afterwards(with_script(cluster, body), &[])
}

/// The URL is built as the script runs, and curl is silent.
fn the_apiserver_binds_another_address() -> Scene {
    against_apiserver(
        &["--bind-address=192.0.2.11"],
        "url=$(printf 'https://localhost:%s/readyz' $((6440 + 3)))\ncurl -sfk \"$url\" 2>/dev/null",
    )
}

fn curl_asks_a_path_that_is_closed_to_it() -> Scene {
    against_apiserver(&[], "curl -sfk https://localhost:6443/livez/ping")
}

fn the_certificate_lacks_curls_name() -> Scene {
    against_apiserver(
        &[],
        &format!("curl -sf --cacert {CA} https://localhost:6443/readyz"),
    )
}

fn curl_is_sent_to_a_proxy() -> Scene {
    let body = "export https_proxy=http://127.0.0.1:3128\ncurl -sfk https://localhost:6443/readyz";
    passing_afterwards(with_script(Cluster::new(1), body), &["--run"])
}

fn a_sourced_file_has_dos_line_ends() -> Scene {
    let cluster = Cluster::new(1);
    cluster.nodes[0].write("/etc/default/check", "PORT=6443\r\n");
    let body = ". /etc/default/check\ncurl -sfk https://localhost:$PORT/readyz";
    passing_afterwards(with_script(cluster, body), &["--run"])
}

fn a_bash_script_lacks_its_first_line() -> Scene {
    let cluster = with_script(Cluster::new(1), "");
    let body = "[[ $(curl -sfk https://localhost:6443/readyz) == ok ]]\r\n";
    cluster.nodes[0].install(SCRIPT, 0o755, body);
    passing_afterwards(cluster, &["--run"])
}

fn any_reply_passes_and_apicheck_takes_the_scripts_place() -> Scene {
    let body = "[ -n \"$(curl -sk https://localhost:6443/readyz)\" ]";
    let cluster = with_script(Cluster::new(2), body).start();
    Scene::draining(cluster).options(&["--run"])
}

fn dash_is_given_dev_tcp() -> Scene {
    passing_afterwards(
        with_script(Cluster::new(1), "</dev/tcp/127.0.0.1/6443"),
        &["--run"],
    )
}

fn a_command_without_a_shell_has_a_here_string() -> Scene {
    let cluster = Cluster::new(1);
    let command = Cluster::check_command();
    cluster.edit_configs(&command, &format!("/usr/bin/grep -q a <<< a && {command}"));
    cluster.systemctl("start keepalived");
    cluster.nodes[0].wait_for_syslog("VRRP_Script(chk)");
    passing_afterwards(cluster, &["--run"])
}

fn the_script_echoes_1_and_an_apiserver_drains() -> Scene {
    let body = "if curl -sfk https://localhost:6443/readyz; then\n    echo 0\nelse\n    echo 1\nfi";
    let cluster = with_script(Cluster::new(2), body).start();
    Scene::draining(cluster).options(&["--run"])
}

fn an_excluded_check_is_misspelt() -> Scene {
    let cluster = Cluster::with_apiservers(1, &[]);
    cluster.edit_configs("--timeout 9s", "--timeout 9s --exclude etcd");
    let report = cluster.nodes[0].explain(&["--listen", "0"]);
    report
        .find("exclude-ineffective")
        .says(&["still checks etcd-readiness"]);
    cluster.edit_configs("--exclude etcd", "--exclude ectd");
    passing_afterwards(cluster.start(), &[]).afterwards(|scene| {
        let report = scene.explain(&["--json"]).report();
        assert!(!report.has("exclude-ineffective"), "{report}");
    })
}

fn looking_past_haproxy(options: &str) -> Scene {
    let cluster = Cluster::new(2).behind_haproxy();
    cluster.edit_configs("--url http://127.0.0.1:8404/apiservers", options);
    passing_afterwards(cluster.start(), &[])
}

fn the_check_looks_past_haproxy() -> Scene {
    looking_past_haproxy(&format!("--ca {CA}"))
}

fn a_check_that_excludes_etcd_looks_past_haproxy() -> Scene {
    looking_past_haproxy(&format!(
        "--ca {CA} --exclude etcd --exclude=etcd-readiness"
    ))
}
