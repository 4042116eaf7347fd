//! The package under keepalived.service, and the machine's own promises to the other cases.

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Machine, ScriptResult, shipped};

const CONFINED_COPY: &str = "/usr/local/bin/apicheck";

#[test]
fn the_package_runs_the_shipped_config_under_either_security_module() {
    for boot in [Machine::selinux, Machine::apparmor] {
        let machine = boot();
        machine.write(KEEPALIVED_CONF, shipped("direct/keepalived.conf"));
        assert_eq!(machine.restart_keepalived(), ScriptResult::Succeeded);
        machine.wait_for("the VIP", || machine.holds_vip());
        machine.sh("test -s /run/apicheck/apiserver.state");
        assert_eq!(machine.denials(), [""; 0]);
        machine.explain(&[]).assert_errors(&[]);
    }
}

#[test]
fn the_timer_is_off_until_enabled_and_then_writes_the_verdict() {
    let machine = Machine::apparmor();
    let state = machine.run("systemctl is-enabled apicheck-explain.timer");
    assert_eq!(state.stdout, "disabled\n");
    machine.write(KEEPALIVED_CONF, shipped("direct/keepalived.conf"));
    assert_eq!(machine.restart_keepalived(), ScriptResult::Succeeded);
    machine.sh("systemctl stop keepalived");
    let setting = "METRICS_FILE=/run/explain.prom\n";
    machine.write("/etc/default/apicheck", setting);
    // The guest has only just booted, and the timer would wait.
    let no_wait = "/run/systemd/system/apicheck-explain.timer.d/now.conf";
    machine.write(no_wait, "[Timer]\nOnActiveSec=0\n");
    machine.sh("systemctl daemon-reload; systemctl enable --now apicheck-explain.timer");

    // keepalived is not running, which is a verdict and no failure of the service.
    machine.wait_for_journal("Finished apicheck-explain.service");
    let metrics = machine.read("/run/explain.prom");
    assert!(metrics.contains("{verdict=\"faulty\"} 1\n"), "{metrics}");
}

#[test]
fn the_guest_has_no_network_device_and_forgets_each_case() {
    for _ in 0..2 {
        let machine = Machine::selinux();
        let devices = machine.sh("realpath /sys/class/net/*");
        assert_eq!(
            devices,
            "/sys/devices/virtual/net/eth0\n/sys/devices/virtual/net/lo\n"
        );
        assert_eq!(machine.sh("getenforce"), "Enforcing\n");
        machine.sh("mkdir /etc/left-over; setenforce 0");
    }
}

#[test]
fn a_confined_check_names_the_port_and_the_file_that_it_is_denied() {
    let machine = Machine::selinux();
    machine.sh(&format!(
        "cp {APICHECK} {CONFINED_COPY}; cp {CA} /etc/keepalived"
    ));
    let run = |arguments| machine.keepalived_with_script(&format!("{CONFINED_COPY} {arguments}"));

    assert_eq!(run("--ca /etc/keepalived/ca.crt"), ScriptResult::Failed(23));
    let line = machine.wait_for_journal("reason=connect-denied");
    assert!(line.contains("keepalived_t"), "{line}");
    assert_eq!(
        run("--ca /etc/kubernetes/pki/ca.crt"),
        ScriptResult::Failed(11)
    );
    assert_eq!(
        run("--ca /etc/keepalived/ca.crt --url https://127.0.0.1:3128"),
        ScriptResult::Succeeded
    );
}
