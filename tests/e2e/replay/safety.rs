//! What replay must not do, and what it can do without root.

use std::net::TcpListener;
use std::process::Command;

use apicheck_lab::{APICHECK, KEEPALIVED_CONF, Node, Signal};
use apicheck_support::Basis;

use super::{
    SCRIPT, candidate, config, explain, explain_as, failing_under_keepalived, install_script,
    login, text,
};

/// A script that notes who ran it, with which secret, and fails.
const WITNESS: &str = "echo \"$(id -u)$CLOUD_TOKEN\" >>/run/ran; exit 1";

fn node_with(config: &str) -> Node {
    let node = Node::new();
    node.add_user("probe", 900, &[]);
    node.install("/run/ran", 0o666, "");
    node.write(KEEPALIVED_CONF, config);
    install_script(&node, WITNESS);
    node
}

#[test]
fn another_script_runs_only_when_asked_and_reruns_are_announced() {
    let node = node_with(&config(SCRIPT, ""));
    let report = candidate(&node, &[]);
    report.assert_errors(&[]).assert_skipped("--run");
    assert_eq!((report.exit, &*node.read("/run/ran")), (66, ""));
    text(&node, &[]);

    let report = candidate(&node, &["--run"]);
    report.assert_errors(&["check-fails"]);
    assert_eq!(
        report.replay()["runs"],
        node.read("/run/ran").lines().count()
    );
    assert!(report.stderr.contains("at most 47 more times"), "{report}");
    text(&node, &["--run"]);
}

#[test]
fn a_file_that_is_only_called_apicheck_is_not_what_runs() {
    let options = "--url http://127.0.0.1:1/ --state-file /run/s.state --log-file /run/log";
    let node = node_with(&config(
        &format!("/opt/apicheck {options} --metrics-file /run/m.prom"),
        "",
    ));
    node.sh(&format!("cp {SCRIPT} /opt/apicheck"));
    let report = candidate(&node, &[]);
    report
        .assert_errors(&["check-fails"])
        .find("check-fails")
        .says(&["refused (exit 21)"]);
    assert_eq!(node.read("/run/ran"), "");
    for file in ["/run/s.state", "/run/log", "/run/m.prom"] {
        assert!(!node.path(file).exists(), "{file} was written");
    }
    assert_eq!(node.syslog(), [""; 0]);
}

#[test]
fn a_shell_line_that_starts_with_apicheck_needs_run() {
    let node = node_with(&config(
        &format!("{APICHECK} --url http://127.0.0.1:1/ || {SCRIPT}"),
        "",
    ));
    explain(&node, &["--keepalived-version", "1.3.5"]).assert_skipped("--run");
    assert_eq!(node.read("/run/ran"), "");
}

#[test]
fn what_another_user_can_change_is_never_run_as_root() {
    for (change, part) in [
        (format!("chown probe {SCRIPT}"), SCRIPT),
        (format!("chmod 757 {SCRIPT}"), SCRIPT),
        (format!("chgrp probe {SCRIPT}; chmod 775 {SCRIPT}"), SCRIPT),
        ("chown probe /etc/keepalived".to_owned(), "/etc/keepalived"),
        (
            format!("install -D -o probe {SCRIPT} /opt/real; ln -sf /opt/real {SCRIPT}"),
            "/opt/real",
        ),
        (
            format!("install -o probe /bin/sh /opt/sh; sed -i 1s,/bin,/opt, {SCRIPT}"),
            "/opt/sh",
        ),
    ] {
        let node = node_with(&config(SCRIPT, ""));
        node.sh(&change);
        let reason = format!("can change {part}, so it is not run as root");
        candidate(&node, &["--run"]).assert_skipped(&reason);
        explain(&node, &["--", SCRIPT]).assert_skipped(&reason);
        explain(&node, &["--", "sh", SCRIPT]).assert_skipped(&reason);
        node.sh(&format!("chmod -x {SCRIPT}"));
        explain(&node, &["--", "bash", "-eo", "pipefail", SCRIPT]).assert_skipped(&reason);
        assert_eq!(node.read("/run/ran"), "", "{change}");
    }
}

#[test]
fn a_users_own_script_runs_as_that_user_without_our_secrets() {
    let node = node_with(&config(SCRIPT, "user probe"));
    node.sh(&format!("chown probe {SCRIPT}"));
    candidate(&node, &["--run"])
        .assert_errors(&["check-fails"])
        .assert_skipped("not run as root");
    // As keepalived runs it, with the shell's variables, and traced.
    assert_eq!(node.read("/run/ran"), "900\n900\n900\n");
}

#[test]
fn a_secret_is_named_as_the_cause_and_never_reaches_another_user() {
    let note = "echo \"$(id -u)$CLOUD_TOKEN\" >>/run/ran";
    for (user, test) in [
        ("probe", "[ -n \"$CLOUD_TOKEN\" ]"),
        ("probe", "[ ${#CLOUD_TOKEN} = 7 ]"),
        ("root", "[ ${#CLOUD_TOKEN} = 7 ]"),
    ] {
        let node = node_with(&config(SCRIPT, &format!("user {user}")));
        install_script(&node, &format!("{note}; {test}"));
        candidate(&node, &["--run"])
            .assert_errors(&["differs-env"])
            .find("differs-env")
            .says(&["CLOUD_TOKEN is not set"]);
        let runs = node.read("/run/ran");
        assert!(!runs.contains("900hunter2"), "{runs}");
    }
}

#[test]
fn a_password_in_a_variable_of_any_name_never_reaches_another_user() {
    let node = node_with(&config(SCRIPT, "user probe"));
    let needs = ": ${ETCDCTL_USER?} ${MYSQL_PWD?} ${https_proxy?} ${ENDPOINTS?}";
    install_script(
        &node,
        &format!("[ $(id -u) = 0 ] || env >>/run/ran; {needs}"),
    );
    let variables = [
        ("ETCDCTL_USER", "root:hunter2"),
        ("MYSQL_PWD", "hunter2"),
        ("https_proxy", "me:hunter2@127.0.0.1:3128"),
        ("ENDPOINTS", "https://a:2379,https://me:hunter2@b"),
    ];
    node.run(login(&["--run", "--listen", "0"]).envs(variables));
    let seen = node.read("/run/ran");
    assert!(seen.contains("MYSQL_PWD=withheld"), "{seen}");
    assert!(!seen.contains("hunter2"), "{seen}");
}

#[test]
fn no_descriptor_of_ours_leads_an_interpreter_line_to_the_host() {
    let node = node_with("");
    for descriptor in 3..10 {
        let shell = format!("/proc/self/fd/{descriptor}/root/bin/sh");
        node.install(SCRIPT, 0o755, format!("#!{shell}\n{WITNESS}\n"));
        explain(&node, &["--user", "probe", "--", SCRIPT]);
        assert_eq!(node.read("/run/ran"), "", "{shell}");
    }
}

#[test]
fn a_given_command_is_judged_without_the_nodes_instances() {
    let node = node_with(&config(SCRIPT, "").replace("eth0", "ens192"));
    install_script(&node, "test -e /etc/hosts");
    explain(&node, &["--", SCRIPT]).assert_errors(&[]);
}

#[test]
fn a_script_that_ignores_sigterm_is_killed_with_its_children() {
    let node = node_with("");
    install_script(&node, "trap '' TERM; sleep 600 & echo $! >>/run/ran; wait");
    explain(&node, &["--timeout", "1", "--", SCRIPT]).assert_errors(&["script-timeout"]);
    let children = node.read("/run/ran");
    assert_ne!(children, "");
    for pid in children.lines() {
        node.wait_for("the child to die", || is_gone(&node, pid));
    }
}

#[test]
fn without_root_a_failure_for_want_of_rights_is_no_error() {
    let node = node_with("");
    node.install("/etc/probe.key", 0o600, "");
    install_script(&node, "cat /etc/probe.key");
    let _keepalived = node.keepalived(&config(SCRIPT, ""));
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
    let report = explain_as(&node, 900, &["--run"]);
    report
        .assert_errors(&[])
        .assert_skipped("replay as user `root`");
    assert_eq!(
        (report.exit, &report.replay()["faithful"]),
        (66, &false.into())
    );

    let report = explain_as(&node, 900, &["--", APICHECK, "--ca", "/etc/probe.key"]);
    report.assert_errors(&[]).assert_skipped("file-denied");
}

#[test]
fn without_root_a_difference_is_still_found() {
    let node = node_with("");
    let _keepalived = failing_under_keepalived(&node, "[ -n \"$HOME\" ]", "");
    let report = explain_as(&node, 900, &["--run"]);
    let found = report
        .assert_errors(&["differs-env"])
        .find("differs-env")
        .says(&["HOME"]);
    assert_eq!(found.basis, Basis::Inferred);
}

#[test]
fn a_link_that_would_become_another_program_is_not_replayed() {
    let node = node_with(&config("/opt/pidof haproxy", ""));
    node.sh(&format!(
        "mkdir /opt/sbin; cp {SCRIPT} /opt/sbin/killall5; ln -s sbin/killall5 /opt/pidof"
    ));
    let report = candidate(&node, &["--run", "--keepalived-version", "2.2.7"]);
    report
        .assert_errors(&["script-arguments-lost"])
        .assert_skipped("the wrong program");
    let report = explain(
        &node,
        &["--keepalived-version", "2.2.7", "--", "/opt/pidof"],
    );
    report
        .assert_errors(&["script-arguments-lost"])
        .assert_skipped("the wrong program");
    assert_eq!(node.read("/run/ran"), "");
}

#[test]
fn a_given_command_that_keepalived_would_not_find_is_not_called_sound() {
    let node = node_with("");
    let options = ["--keepalived-version", "2.2.7", "--user", "probe"];
    let report = explain(&node, &[&options[..], &["--", "true"]].concat());
    let texts = ["in PATH only for root", "because --user says so"];
    report
        .assert_errors(&["script-missing"])
        .find("script-missing")
        .says(&texts);
}

#[test]
fn no_descriptor_of_ours_reaches_the_script() {
    let node = node_with("");
    install_script(&node, "ls -l /proc/$$/fd >>/run/ran");
    node.sh(&format!(
        "bash -c 'ulimit -n 4096; exec 7</etc/shadow 1024</etc/shadow 4000</etc/shadow
         {APICHECK} explain --user probe -- {SCRIPT}'"
    ));
    let seen = node.read("/run/ran");
    assert!(seen.contains("0 -> /dev/null"), "{seen}");
    assert!(!seen.contains("shadow"), "{seen}");
}

#[test]
fn any_signal_leaves_none_of_the_scripts_children() {
    for signal in [
        Signal::SIGINT,
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGKILL,
    ] {
        let node = node_with("");
        // `timeout` moves to a process group of its own.
        let child = "sh -c 'echo $$ >>/run/ran; exec sleep 600'";
        let body = format!("trap '' TERM; {child} & timeout 600 {child} & wait");
        install_script(&node, &body);
        let mut command = Command::new("env");
        command.args(["--default-signal", APICHECK, "explain"]);
        command.args(["--timeout", "60", "--", SCRIPT]);
        let explain = node.spawn(command);
        node.wait_for("both children", || {
            node.read("/run/ran").lines().count() == 2
        });
        explain.signal(signal);
        for pid in node.read("/run/ran").lines() {
            node.wait_for("the child to die", || is_gone(&node, pid));
        }
        assert_eq!(node.read("/run/ran").lines().count(), 2, "it was rerun");
    }
}

#[test]
fn a_sandbox_never_sees_the_hosts_executable() {
    let node = node_with(&config("/bin/true", ""));
    let keepalived = node.keepalived_command();
    let mut unshare = Command::new("unshare");
    unshare.arg("--mount").arg(keepalived.get_program());
    unshare.args(keepalived.get_args());
    let _keepalived = node.spawn(unshare);
    node.wait_for_syslog("VRRP_Script(chk) succeeded");

    // The check stays alive for as long as it waits for this server.
    let server = node.in_network(|| TcpListener::bind("127.0.0.1:6443").unwrap());
    let options = "--url http://127.0.0.1:6443/ --timeout 50";
    let mut command = Command::new(APICHECK);
    command.args(["explain", "--timeout", "60", "--", APICHECK]);
    command.args(options.split(' '));
    let _explain = node.spawn(command);
    let _connection = server.accept().unwrap();
    let image = "/proc/$(pgrep -f '^apicheck check')/exe";
    node.sh(&format!("readlink {image} | grep '^/memfd:'"));
    // A running file cannot be written anyway, so it is held until the process has gone.
    node.sh(&format!(
        "exec 3<{image}; pid=$(pgrep -f '^apicheck check'); kill -9 $pid
         while test -e /proc/$pid/exe; do sleep 0.05; done
         ! echo spoiled >>/proc/self/fd/3"
    ));
}

fn is_gone(node: &Node, pid: &str) -> bool {
    let stat = std::fs::read_to_string(node.path(&format!("/proc/{pid}/stat")));
    stat.ok().is_none_or(|stat| stat.contains(") Z"))
}
