//! Scripts that pass in a root shell, and that real keepalived sees fail.

use apicheck_lab::{KEEPALIVED_CONF, Node, Signal, program};
use apicheck_support::Basis;

use super::{SCRIPT, config, explain, failing_under_keepalived, install_script, login, text};

#[test]
fn kubectl_finds_its_config_through_home() {
    let node = Node::new();
    let _servers = (node.etcd(&[]), node.apiserver(&[]));
    node.sh(&format!(
        "install -D /etc/kubernetes/admin.conf /opt/home/.kube/config
         sed -i 's/192.0.2.100/192.0.2.11/' /opt/home/.kube/config
         ln -s {} /usr/local/sbin/kubectl",
        program("kubectl").display()
    ));
    let body = "kubectl --cache-dir=/run/kubectl get --raw /readyz";
    let _keepalived = failing_under_keepalived(&node, body, "");
    let report = explain(&node, &["--run"]);
    let found = report
        .assert_errors(&["differs-env"])
        .find("differs-env")
        .says(&["localhost:8080"]);
    assert_eq!(found.message, "`chk` fails under keepalived without HOME");
    assert_eq!(
        (found.file.as_deref(), found.line),
        (Some(KEEPALIVED_CONF), Some(2))
    );
    assert!(!report.json.to_string().contains("/opt/home"));

    // From the home directory, either HOME or the directory alone would cure it.
    let from_home = node.run(login(&["--run", "--json"]).current_dir("/opt/home"));
    from_home.report().assert_errors(&["differs-env"]);
}

#[test]
fn a_tool_is_only_on_the_login_path() {
    let node = Node::new();
    node.install("/opt/tools/probe", 0o755, "#!/bin/sh\necho success!\n");
    let _keepalived = failing_under_keepalived(&node, "probe", "");
    let report = explain(&node, &["--run"]);
    let texts = [
        "PATH lacks /opt/tools",
        "probe: not found",
        "exit 127",
        "PATH=/opt/tools:$PATH",
    ];
    report
        .assert_errors(&["differs-env"])
        .find("differs-env")
        .says(&texts);
    assert!(text(&node, &["--run"]).stdout.contains("probe: not found"));
}

#[test]
fn a_supplementary_group_is_dropped_and_the_fix_restores_it() {
    let node = Node::new();
    node.add_user("probe", 900, &["other", "kube"]);
    node.sh("install -m 640 -g kube /dev/null /etc/probe.key");
    let keepalived = failing_under_keepalived(&node, "cat /etc/probe.key", "user probe");
    let texts = [
        "`probe` is not in the group `kube`",
        "Permission denied",
        "user probe kube",
    ];
    explain(&node, &["--run"])
        .assert_errors(&["differs-user"])
        .find("differs-user")
        .says(&texts);
    text(&node, &["--run"]);

    node.write(KEEPALIVED_CONF, config(SCRIPT, "user probe kube"));
    keepalived.signal(Signal::SIGHUP);
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
    assert_eq!(explain(&node, &["--run"]).assert_errors(&[]).exit, 0);
}

#[test]
fn the_account_keepalived_script_takes_over_from_root() {
    let node = Node::new();
    node.add_user("keepalived_script", 901, &[]);
    node.install("/etc/probe.key", 0o600, "");
    let _keepalived = failing_under_keepalived(&node, "cat /etc/probe.key", "");
    let texts = ["not root", "the account `keepalived_script` exists"];
    explain(&node, &["--run"])
        .assert_errors(&["differs-user"])
        .find("differs-user")
        .says(&texts);
    explain(&node, &["--", SCRIPT])
        .assert_errors(&["differs-user"])
        .find("differs-user")
        .says(&texts);
    assert_eq!(explain(&node, &["--user", "root", "--", SCRIPT]).exit, 0);
    text(&node, &["--", SCRIPT]);
}

#[test]
fn a_relative_path_depends_on_the_directory() {
    let node = Node::new();
    node.write("/opt/settings", "PORT=6443\n");
    let _keepalived = failing_under_keepalived(&node, ". ./settings", "");
    let texts = ["the working directory is /", "cd /opt"];
    explain(&node, &["--run"])
        .assert_errors(&["differs-cwd"])
        .find("differs-cwd")
        .says(&texts);
}

#[test]
fn the_last_command_needs_a_terminal() {
    let node = Node::new();
    let _keepalived = failing_under_keepalived(&node, "echo success!; stty sane", "");
    let texts = ["no terminal", "success!"];
    explain(&node, &["--run"])
        .assert_errors(&["differs-tty"])
        .find("differs-tty")
        .says(&texts);
}

#[test]
fn keepaliveds_umask_shuts_a_new_directory() {
    let node = Node::new();
    node.add_user("probe", 900, &[]);
    let body = "mkdir /tmp/work$$ && touch /tmp/work$$/reply";
    let _keepalived = failing_under_keepalived(&node, body, "user probe");
    let texts = ["the umask is 0177"];
    explain(&node, &["--run"])
        .assert_errors(&["differs-umask"])
        .find("differs-umask")
        .says(&texts);
}

#[test]
fn a_variable_that_only_the_daemon_has_is_named_and_not_shown() {
    let node = Node::new();
    install_script(&node, "echo \"via $https_proxy\"; [ -z \"$https_proxy\" ]");
    node.write(KEEPALIVED_CONF, config(SCRIPT, ""));
    let mut command = node.keepalived_command();
    command.env("https_proxy", "http://proxy.test:3128");
    let _keepalived = node.spawn(command);
    node.wait_for_syslog("VRRP_Script(chk) failed");
    let report = explain(&node, &["--run"]);
    let texts = [
        "https_proxy is set",
        "via ${https_proxy}",
        "unset https_proxy",
    ];
    report
        .assert_errors(&["differs-env"])
        .find("differs-env")
        .says(&texts);
    assert!(!report.json.to_string().contains("proxy.test"));
}

#[test]
fn two_differences_that_are_both_needed_are_both_named() {
    let node = Node::new();
    node.write("/opt/settings", "");
    let _keepalived = failing_under_keepalived(&node, ". ./settings; [ -n \"$LANG\" ]", "");
    let report = explain(&node, &["--run"]);
    report
        .assert_errors(&["differs-env", "differs-cwd"])
        .find("differs-env")
        .says(&["LANG is not set"]);
    text(&node, &["--run"]);
}

#[test]
fn retries_outlast_the_interval() {
    let node = Node::new();
    let body = "for i in $(seq 12); do\n  test -e /run/up && exit 0\n  echo try $i\n  sleep 5\ndone\nexit 1";
    install_script(&node, body);
    let config = config(SCRIPT, "").replace("timeout 24", "");
    let _keepalived = node.keepalived(&config.replace("interval 1", "interval 5"));
    node.wait_for_syslog("VRRP_Script(chk) timed_out");
    let report = explain(&node, &["--run"]);
    let found = report
        .assert_errors(&["script-timeout"])
        .find("script-timeout")
        .says(&["try 1"]);
    assert_eq!(found.basis, Basis::Observed);
    assert_eq!(report.replay()["timed_out"], true);
    text(&node, &["--run"]);
}

#[test]
fn a_replay_sees_what_keepalived_gives() {
    let node = Node::new();
    node.add_user("probe", 900, &["kube"]);
    node.sh("install -d -o probe /run/seen");
    let facts = "id; pwd; umask; env | sort; tty; echo \"$0\" \"$@\"; readlink /proc/self/ns/net";
    let parent = "$(cat /proc/$PPID/comm)";
    install_script(
        &node,
        &format!("{{ {facts}; }} >/run/seen/$$; mv /run/seen/$$ /run/seen/{parent}"),
    );
    let _keepalived = node.keepalived(&config(&format!("{SCRIPT} 'a b' c"), "user probe"));
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
    assert_eq!(
        explain(&node, &["--run"]).assert_errors(&[]).replay()["runs"],
        1
    );
    assert_eq!(
        node.read("/run/seen/apicheck"),
        node.read("/run/seen/keepalived")
    );
}

#[test]
fn a_named_network_namespace_is_entered() {
    let node = Node::new();
    node.sh("ip netns add vrrp; ip -n vrrp link add eth0 up type veth peer name eth1");
    node.sh("ip -n vrrp link set eth1 up; ip -n vrrp address add 192.0.2.21/24 dev eth0");
    install_script(&node, "grep -q 192.0.2.11 /proc/net/fib_trie");
    let _keepalived = node.keepalived(&format!("net_namespace vrrp\n{}", config(SCRIPT, "")));
    node.wait_for_syslog("VRRP_Script(chk) failed");
    let report = explain(&node, &["--run"]);
    report
        .assert_errors(&["differs-namespace"])
        .find("differs-namespace")
        .says(&["another network"]);
}
