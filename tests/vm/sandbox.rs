//! What a unit's options and an AppArmor profile do to a check, and whether the printed fix works.

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Machine, ScriptResult};
use apicheck_support::Basis;

use crate::{CHECK, assert_cured, explain, start_with};

const CONNECT: &str = "exec 3</dev/tcp/127.0.0.1/6443";
const STATE: &str = "/run/apicheck/chk.state";

fn with_script(options: &str, body: &str) -> Machine {
    let machine = Machine::apparmor();
    machine.override_keepalived_unit(options);
    machine.install(CHECK, 0o755, format!("#!/bin/bash\n{body}\n"));
    machine
}

#[track_caller]
fn assert_named_and_fixed(machine: &Machine, option: &str, basis: Basis) {
    let report = explain(machine, &["--run"]);
    let finding = report
        .assert_errors(&["differs-sandbox"])
        .find("differs-sandbox");
    assert!(finding.message.contains(option), "{finding}");
    assert_eq!(finding.basis, basis, "{finding}");
    finding.follow(machine);
    assert_cured(machine);
}

#[test]
fn no_new_privileges_stops_sudo() {
    let machine = with_script("NoNewPrivileges=yes", "sudo -n true");
    machine.install(
        "/etc/sudoers.d/check",
        0o440,
        "nobody ALL=NOPASSWD: /usr/bin/true\n",
    );
    let config = Machine::config(CHECK).replace("script_user root", "script_user nobody");
    machine.write(KEEPALIVED_CONF, config);
    assert_eq!(machine.restart_keepalived(), ScriptResult::Failed(1));
    assert_named_and_fixed(&machine, "NoNewPrivileges=", Basis::Observed);
}

#[test]
fn the_option_that_matters_is_named_among_others() {
    let mounts = "ProtectSystem=full\nPrivateTmp=yes\nProtectHome=yes\nNoNewPrivileges=yes";
    for (options, body, option) in [
        (mounts, "test -e /root/.profile", "ProtectHome="),
        (mounts, "touch /etc/keepalived/seen", "ProtectSystem="),
        (
            "CapabilityBoundingSet=~CAP_CHOWN CAP_SYS_BOOT",
            "chown nobody $(mktemp)",
            "CapabilityBoundingSet=",
        ),
    ] {
        let machine = with_script(options, body);
        machine.sh("touch /root/.profile");
        assert_eq!(start_with(&machine, CHECK), ScriptResult::Failed(1));
        assert_named_and_fixed(&machine, option, Basis::Observed);
    }
}

#[test]
fn an_address_filter_is_replayed_in_the_units_control_group() {
    let machine = with_script("IPAddressDeny=localhost", "");
    let result = start_with(&machine, &format!("{APICHECK} --timeout 2 --ca {CA}"));
    assert!(matches!(result, ScriptResult::Failed(_)), "{result:?}");
    assert_named_and_fixed(&machine, "IPAddressDeny=", Basis::Observed);
}

#[test]
fn a_system_call_filter_is_inferred_from_keepaliveds_log() {
    let options =
        "LockPersonality=yes\nSystemCallFilter=~mkdir mkdirat\nSystemCallErrorNumber=EPERM";
    let machine = with_script(options, "rmdir $(mktemp -d)");
    assert_eq!(start_with(&machine, CHECK), ScriptResult::Failed(1));
    assert_named_and_fixed(&machine, "SystemCallFilter=", Basis::Inferred);
}

#[test]
fn an_apparmor_profile_is_entered_and_its_denial_shown() {
    let profile = "profile keepalived /usr/sbin/keepalived flags=(attach_disconnected) {
  capability,
  network,
  signal,
  unix,
  /{,**} rwlkmix,
  audit deny /etc/kubernetes/** r,
}
";
    for command in [CHECK, &format!("{APICHECK} --timeout 8 --ca {CA}")] {
        let machine = with_script("", &format!("cat {CA} && {CONNECT}"));
        machine.write("/etc/apparmor.d/keepalived", profile);
        machine.sh("apparmor_parser -r /etc/apparmor.d/keepalived");
        assert!(matches!(
            start_with(&machine, command),
            ScriptResult::Failed(1 | 11)
        ));
        let report = explain(&machine, &["--run"]);
        let finding = report
            .assert_errors(&["differs-sandbox"])
            .find("differs-sandbox");
        finding.says(&[
            "AppArmor profile keepalived",
            &format!("denied open on {CA}"),
        ]);
        machine.sh("sed -i /deny/d /etc/apparmor.d/keepalived; apparmor_parser -r /etc/apparmor.d/keepalived");
        assert_cured(&machine);
    }
}

#[test]
fn a_read_only_file_system_is_why_there_is_no_state_file() {
    let machine = with_script(
        "ProtectSystem=strict\nRuntimeDirectory=keepalived\nPIDFile=",
        "",
    );
    let pid_files = "--pid /run/keepalived/main.pid --vrrp_pid /run/keepalived/vrrp.pid";
    machine.write(
        "/etc/default/keepalived",
        format!("DAEMON_ARGS=\"{pid_files}\"\n"),
    );
    let command = format!("{APICHECK} --timeout 8 --ca {CA} --state-file {STATE}");
    assert_eq!(start_with(&machine, &command), ScriptResult::Succeeded);

    let report = explain(&machine, &[]);
    let finding = report.assert_errors(&[]).find("check-stale");
    finding.says(&["cannot write its state file", "ProtectSystem=strict"]);
    finding.follow(&machine);
    machine.wait_for("the state file", || {
        machine.run(&format!("test -s {STATE}")).code == 0
    });
    assert_cured(&machine);
}
