//! keepalived's log in a bundle.

use super::{config, explain_root, node_with};

const CHECK: &str = "/usr/libexec/keepalived/apicheck --insecure";
const FAILOVER: &str = "\
Mar  3 01:00:00 cp1 Keepalived[9]: Starting Keepalived v2.2.7 (01/16,2022)
Mar  3 01:00:00 cp1 Keepalived_vrrp[10]: (api) Entering BACKUP STATE
Mar  3 01:00:04 cp1 Keepalived_vrrp[10]: (api) Entering MASTER STATE
Mar  3 02:14:01 cp1 Keepalived_vrrp[10]: VRRP_Script(chk) failed (exited with status 44)
Mar  3 02:14:02 cp1 kubelet[700]: keepalived is mentioned: Entering FAULT STATE
Mar  3 02:14:05 cp1 Keepalived_vrrp[10]: (api) Entering BACKUP STATE
Mar  3 02:20:00 cp1 Keepalived_vrrp[10]: VRRP_Script(chk) succeeded
";
const GAVE_UP: &str = "\
Mar  3 03:00:00 cp1 Keepalived[9]: Reloading ...
Mar  3 03:00:00 cp1 Keepalived_vrrp[10]: Non-existent interface specified in configuration
Mar  3 03:00:00 cp1 Keepalived[9]: pid 10 exited with permanent error CONFIG. Terminating
Mar  3 03:00:00 cp1 Keepalived[9]: Stopped Keepalived v2.2.7 (01/16,2022)
";

#[test]
fn a_past_move_is_shown_with_its_reason_from_any_kind_of_log() {
    let printed = FAILOVER
        .lines()
        .filter(|line| line.contains("Keepalived"))
        .map(|line| {
            let (_, message) = line.split_once("]: ").unwrap();
            format!("2026-03-03T{}.5Z stderr F {message}\n", &line[7..15])
        });
    for (file, text) in [
        ("/var/log/messages", FAILOVER.to_owned()),
        ("/var/log/syslog.1", FAILOVER.replace('\n', "\r\n")),
        (
            "/var/log/pods/kube-system_keepalived-cp1_1/keepalived/0.log",
            printed.collect(),
        ),
    ] {
        let bundle = node_with(&config(CHECK));
        bundle.write(file, text);
        let output = explain_root(&bundle, &[]);
        output.says(&[
            "-03-03T02:14:05Z api gave up the VIP: chk failed with etcd-unavailable (exit 44)",
        ]);
        assert_eq!(output.code, 66, "{output}");
    }
}

#[test]
fn compressed_logs_and_the_tags_of_a_named_daemon_are_read() {
    let bundle = node_with(&config(CHECK));
    let (older, newer) = FAILOVER.split_at(FAILOVER.find("Mar  3 02:14:05").unwrap());
    bundle.write("/var/log/syslog.2", older.replace("_vrrp[", "_vrrp_blue["));
    bundle.write("/var/log/syslog.1", newer);
    bundle.write("/var/log/syslog", "");
    let mut gzip = std::process::Command::new("gzip");
    assert!(
        gzip.arg(bundle.path("/var/log/syslog.2"))
            .status()
            .unwrap()
            .success()
    );
    explain_root(&bundle, &[]).says(&["api took the VIP", "api gave up the VIP: chk failed"]);
}

#[test]
fn only_the_last_run_speaks_of_the_present() {
    let bundle = node_with(&config(CHECK));
    let in_fault = FAILOVER.replace(
        "05 cp1 Keepalived_vrrp[10]: (api) Entering BACKUP",
        "05 cp1 Keepalived_vrrp[10]: (api) Entering FAULT",
    );
    let restarted = FAILOVER.replace("Mar  3", "Mar  4");
    for (log, errors) in [
        (in_fault.clone(), &["instance-fault"][..]),
        (format!("{in_fault}{GAVE_UP}"), &["keepalived-down"]),
        (format!("{in_fault}{GAVE_UP}{restarted}"), &[]),
    ] {
        bundle.write("/var/log/syslog", log);
        bundle.report().assert_errors(errors);
    }
}

#[test]
fn a_state_that_is_logged_before_the_childs_start_counts() {
    let bundle = node_with(&config(CHECK));
    for (state, errors) in [("BACKUP", &[][..]), ("FAULT", &["instance-fault"])] {
        let log = format!(
            "\
Mar  3 01:00:00 cp1 Keepalived[9]: Starting Keepalived v2.2.7 (01/16,2022)
Mar  3 01:00:00 cp1 Keepalived_vrrp[10]: (api) Entering {state} STATE
Mar  3 01:00:00 cp1 Keepalived[9]: Starting VRRP child process, pid=10
Mar  3 01:05:00 cp1 Keepalived_vrrp[10]: VRRP_Script(chk) succeeded
"
        );
        bundle.write("/var/log/syslog", log);
        let report = bundle.report();
        report.assert_errors(errors);
    }
}

#[test]
fn an_exporters_newer_log_is_not_taken_for_keepaliveds() {
    let bundle = node_with(&config(CHECK));
    bundle.write("/var/log/syslog", FAILOVER);
    bundle.write(
        "/var/log/pods/monitoring_keepalived-exporter_1/exporter/0.log",
        "2099-01-01T00:00:00.5Z stderr F level=info msg=listening\n",
    );
    explain_root(&bundle, &[]).says(&["api gave up the VIP"]);
}

#[test]
fn a_move_is_not_put_down_to_what_only_another_instance_tracks() {
    let other = "vrrp_instance db {
        interface eth1
        virtual_router_id 52
        virtual_ipaddress { 198.51.100.100/24 }
        track_file {
            drain
        }
    }\n";
    let both = format!(
        "track_file drain {{\nfile /run/drain\n}}\n{}{other}",
        config(CHECK)
    );
    let grouped = format!("{both}vrrp_sync_group all {{\ngroup {{\napi\ndb\n}}\n}}\n");
    let by_script = "api gave up the VIP: chk failed";
    for (config, line, cause) in [
        (&both, "Netlink reports eth1 down", by_script),
        (&both, "(db): tracked file drain now FAULT state", by_script),
        (
            &both,
            "Netlink reports eth0 down",
            "api gave up the VIP: eth0",
        ),
        (
            &grouped,
            "Netlink reports eth1 down",
            "api gave up the VIP: eth1",
        ),
    ] {
        let noise = "kubelet[700]: keepalived is mentioned: Entering FAULT STATE";
        let log = FAILOVER.replace(noise, &format!("Keepalived_vrrp[10]: {line}"));
        let bundle = node_with(config);
        bundle.write("/var/log/syslog", log);
        explain_root(&bundle, &[]).says(&[cause]);
    }
}
