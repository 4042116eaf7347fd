//! Finding the running daemon, wherever it runs, and whether it has the config that is on disk.

use std::process::Command;

use apicheck_lab::{KEEPALIVED_CONF, Node, Signal, program};
use apicheck_support::Severity;

use super::harness::*;

const CONFIG: &str = "vrrp_script chk {
    script \"/opt/ha/record first\"
    timeout 60
    weight -20
}
include instance.inc
";
const INSTANCE: &str = "vrrp_instance V {
    interface eth0
    virtual_router_id 51
    virtual_ipaddress {
        192.0.2.100/24
    }
    track_script {
        chk
    }
}
";

fn node() -> Node {
    let node = Node::new();
    prepare(&node);
    node.write("/etc/keepalived/instance.inc", INSTANCE);
    node
}

#[track_caller]
fn wait_for_argument(node: &Node, argument: &str) {
    let has_it = || last_run(node).is_some_and(|run| run["cmdline"][2] == argument);
    node.wait_for("the check to run", has_it);
}

#[test]
fn a_reload_is_asked_for_from_an_edit_until_it_is_done() {
    let node = node();
    let keepalived = node.keepalived(CONFIG);
    wait_for_argument(&node, "first");
    let is_asked = || {
        explain(&node, &[])
            .ids_of(Severity::Warning)
            .contains(&"reload-needed")
    };
    let version = explain(&node, &[]).json["keepalived"]["version"].clone();
    let keeps_copy = version.as_str().unwrap() >= "2.2";
    assert!(!is_asked());
    node.sh(&format!("echo '# a note' >>{KEEPALIVED_CONF}"));
    // Only the daemon's copy can tell a comment from a change.
    assert_eq!(is_asked(), !keeps_copy);
    node.sh(&format!("sed -i s/first/second/ {KEEPALIVED_CONF}"));
    assert!(is_asked());

    // With neither a copy nor a log, a reload cannot be ruled out.
    node.sh("mv /var/log/syslog /var/log/hidden");
    assert_eq!(is_asked(), keeps_copy);
    let is_noted = explain(&node, &[])
        .ids_of(Severity::Note)
        .contains(&"reload-needed");
    assert_eq!(is_noted, !keeps_copy);
    node.sh("mv /var/log/hidden /var/log/syslog");
    keepalived.signal(Signal::SIGHUP);
    wait_for_argument(&node, "second");
    assert!(!is_asked());
    node.sh("rm /etc/keepalived/instance.inc");
    assert_eq!(is_asked(), keeps_copy);
}

#[test]
fn a_daemon_that_forked_is_found_and_works_from_the_top() {
    let node = node();
    configure(&node, CONFIG);
    node.sh(&format!("cd /opt; {}", program("keepalived").display()));
    wait_for_argument(&node, "first");
    let report = explain(&node, &[]);
    let pid = node.read("/run/keepalived.pid");
    assert_eq!(report.json["keepalived"]["pid"].to_string(), pid.trim());
    assert_eq!(report.json["keepalived"]["version_source"], "running");
    assert_eq!(
        report.json["scripts"][0]["cwd"],
        last_run(&node).unwrap()["cwd"]
    );
}

#[test]
fn a_daemon_in_a_container_is_judged_by_its_own_files_and_accounts() {
    let node = node();
    configure(
        &node,
        CONFIG.replace("/opt/ha", "/opt/pod") + "vrrp_script host {\nscript /opt/ha/record\n}",
    );
    node.sh("mkdir /opt/pod /opt/conf; cp /etc/passwd /opt/passwd
         echo keepalived_script:x:995:995::/: >>/opt/passwd");
    let start = format!(
        "mount --bind /opt/ha /opt/pod; mount -t tmpfs none /opt/ha
         mount --bind /opt/passwd /etc/passwd; mount --bind /etc/keepalived /opt/conf
         exec {} -n -f /opt/conf/keepalived.conf",
        program("keepalived").display()
    );
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", &start]);
    let _keepalived = node.spawn(command);
    wait_for_argument(&node, "first");
    for arguments in [&[][..], &["--config", KEEPALIVED_CONF]] {
        let report = explain(&node, arguments);
        assert_eq!(
            report.json["keepalived"]["config"],
            "/opt/conf/keepalived.conf"
        );
        assert_eq!(report.json["scripts"][0]["fate"], "runs");
        assert_eq!(
            report.json["scripts"][0]["uid"],
            last_run(&node).unwrap()["uid"]
        );
        assert!(
            report.ids_of(Severity::Warning).contains(&"script-missing"),
            "{report}"
        );
    }
}

#[test]
fn another_config_is_not_taken_for_the_daemons() {
    let node = node();
    let _keepalived = node.keepalived(CONFIG);
    wait_for_argument(&node, "first");
    node.write("/etc/keepalived/draft.conf", CONFIG);
    let report = explain(&node, &["--config", "/etc/keepalived/draft.conf"]);
    assert!(report.json["keepalived"]["pid"].is_null());
    assert_eq!(report.json["keepalived"]["version_source"], "installed");
}

#[test]
fn a_users_process_of_the_same_name_is_not_the_daemon() {
    let node = node();
    configure(&node, CONFIG);
    node.sh("cp /bin/sleep /opt/keepalived");
    let mut command = Command::new("setpriv");
    command.args(["--reuid", "997", "/opt/keepalived", "600"]);
    let namesake = node.spawn(command);
    let name = format!("/proc/{}/comm", namesake.pid());
    node.wait_for("it to start", || {
        std::fs::read(&name).unwrap() == b"keepalived\n"
    });
    assert!(explain(&node, &[]).json["keepalived"]["pid"].is_null());
}

#[test]
fn a_fix_for_a_file_in_a_container_names_it_as_the_host_does() {
    let node = Node::new();
    prepare(&node);
    node.install("/srv/pod/check.sh", 0o644, "#!/bin/sh\nexit 0\n");
    configure(
        &node,
        "vrrp_script chk {\nscript /opt/ha/check.sh\ntimeout 60\n}\nvrrp_instance V {\ninterface eth0\n\
         virtual_router_id 51\nvirtual_ipaddress {\n192.0.2.100/24\n}\ntrack_script {\nchk\n}\n}\n",
    );
    let plain = node.keepalived_command();
    let mut contained = std::process::Command::new("unshare");
    contained.args([
        "--mount",
        "sh",
        "-c",
        "mount --bind /srv/pod /opt/ha && exec \"$@\"",
        "sh",
    ]);
    contained.arg(plain.get_program()).args(plain.get_args());
    let _keepalived = node.spawn(contained);
    node.wait_for_syslog("not executable");
    // That line comes in the middle of the load, and the fix reloads.
    node.wait_for_syslog("Entering MASTER STATE");
    let report = explain(&node, &[]);
    let fix = report.find("script-not-executable").to_paste();
    assert!(
        fix.starts_with("chmod u+rx /srv/pod/check.sh\nkill -HUP "),
        "{fix}"
    );
    node.sh(&fix);
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
}

#[test]
fn a_healthy_run_is_all_chatter_and_a_complaint_lasts_until_the_next_load() {
    let node = node();
    let instance = "/etc/keepalived/instance.inc";
    node.edit(
        instance,
        "interface eth0",
        "interface eth0\n    state SLAVE",
    );
    configure(&node, CONFIG);
    let mut command = node.keepalived_command();
    command.args(["--log-detail", "--dump-conf"]);
    let keepalived = node.spawn(command);
    node.wait_for_syslog("Entering MASTER STATE");
    let report = explain(&node, &[]);
    let complaints = report
        .findings
        .iter()
        .filter(|finding| finding.is("daemon-complains"));
    assert_eq!(complaints.count(), 1, "{report}");
    report.find("daemon-complains").says(&["SLAVE"]);

    node.edit(instance, "state SLAVE", "state BACKUP");
    node.edit(KEEPALIVED_CONF, "first", "second");
    keepalived.signal(Signal::SIGHUP);
    wait_for_argument(&node, "second");
    let report = explain(&node, &[]);
    assert!(!report.has("daemon-complains"), "{report}");
}
