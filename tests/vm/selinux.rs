//! What keepalived does under an enforcing policy, what `explain` says of it, and whether the
//! printed fix works.

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Machine, ScriptResult};
use apicheck_support::{Basis, Report};

use crate::{CHECK, assert_cured, explain, start_with};

const CURL: &str = "#!/bin/sh
curl -sfk https://127.0.0.1:6443/healthz -o /dev/null || exit 1
echo success!
";
/// Connects without the cost of TLS, which is high under emulation.
const CONNECT: &str = "#!/bin/bash\nexec 3</dev/tcp/127.0.0.1/6443\n";
const UNCONFINED: &str = "/usr/libexec/keepalived/check.sh";

fn with_script(text: &str) -> Machine {
    let machine = Machine::selinux();
    machine.install(CHECK, 0o755, text);
    machine
}

/// Follows the way that comes after the one for the port.
fn unconfine(machine: &Machine, report: &Report) {
    for step in report.find("selinux-confined").way(1) {
        step.follow(machine);
    }
}

/// Asserts that a replay in the domain failed, and that this run was denied `what`.
#[track_caller]
fn assert_observed(report: &Report, what: &str) {
    let finding = report
        .assert_errors(&["differs-selinux"])
        .find("differs-selinux");
    assert_eq!(finding.basis, Basis::Observed, "{finding}");
    finding.says(&["this run had", what]);
    assert_eq!(report.replay()["selinux_domain"], "keepalived_t");
}

#[test]
fn a_script_that_passes_only_in_a_shell_is_explained_and_fixed() {
    let machine = with_script(CURL);
    assert_eq!(machine.sh(CHECK), "success!\n");
    assert_eq!(start_with(&machine, CHECK), ScriptResult::Failed(1));

    let report = explain(&machine, &[]);
    let finding = report
        .assert_chains(&["selinux-confined > check-fails"])
        .find("selinux-confined");
    assert_eq!(finding.basis, Basis::Observed);
    finding.says(&["the kernel refuses", "name_connect on 6443"]);

    finding.follow(&machine);
    assert_cured(&machine);
}

#[test]
fn a_port_from_a_variable_is_found_by_a_replay_in_the_domain() {
    let machine = with_script("#!/bin/bash\n. /etc/port\nexec 3</dev/tcp/127.0.0.1/$PORT\n");
    machine.write("/etc/port", "PORT=6443\n");
    assert_eq!(start_with(&machine, CHECK), ScriptResult::Failed(1));
    let files = "find /usr/sbin /var/tmp -newer /etc/port";
    let report = explain(&machine, &[]);
    assert_ne!(report.exit, 0, "{report}");

    // The denial comes from the kernel, with auditd or without.
    machine.sh("kill $(cat /run/auditd.pid); rm /var/log/audit/audit.log");
    let report = explain(&machine, &["--run"]);
    assert_observed(&report, "denied name_connect on 6443 (unreserved_port_t)");
    assert_eq!(machine.sh(files), "");

    let finding = report.find("differs-selinux");
    finding.says(&["-p tcp 6443"]).follow(&machine);
    assert_cured(&machine);
}

#[test]
fn a_file_is_denied_although_every_port_is_open() {
    let machine = Machine::selinux();
    machine.sh(&format!(
        "setsebool keepalived_connect_any on; cp {APICHECK} /usr/local/bin"
    ));
    let command = format!("/usr/local/bin/apicheck --timeout 8 --ca {CA}");
    assert_eq!(start_with(&machine, &command), ScriptResult::Failed(11));
    assert_observed(&explain(&machine, &[]), "kubernetes_file_t");

    // Another build of apicheck is stood in for by ours.
    machine.sh("cp /usr/local/bin/apicheck /tmp/other; echo >>/tmp/other
         install /tmp/other /usr/local/bin/apicheck");
    let report = explain(&machine, &[]);
    assert_observed(&report, "kubernetes_file_t");
    let finding = report.find("differs-selinux");
    assert!(!finding.fix().contains("semanage"), "{finding}");
    finding.follow(&machine);
    assert_cured(&machine);
}

#[test]
fn a_program_that_the_domain_may_not_run_is_named() {
    let machine = with_script("#!/bin/sh\nsystemctl is-active stand-in\n");
    assert!(matches!(
        start_with(&machine, CHECK),
        ScriptResult::Failed(_)
    ));
    let report = explain(&machine, &["--run"]);
    assert_observed(&report, "systemd_systemctl_exec_t");
    report.find("differs-selinux").follow(&machine);
    assert_cured(&machine);
}

#[test]
fn the_domain_is_entered_inside_a_sandbox_or_else_inferred() {
    let pid_files = "--pid /run/keepalived/main.pid --vrrp_pid /run/keepalived/vrrp.pid";
    for (options, basis) in [
        ("PrivateTmp=yes", Basis::Observed),
        // Every mount is now read-only or nosuid, so none can hold a way into the domain.
        ("", Basis::Inferred),
    ] {
        let machine = with_script("#!/bin/bash\nexec 3</dev/tcp/127.0.0.1/$((6442 + 1))\n");
        machine.override_keepalived_unit(&format!(
            "ProtectSystem=strict\nRuntimeDirectory=keepalived\nPIDFile=\n{options}"
        ));
        let arguments = format!("DAEMON_ARGS=\"{pid_files}\"\n");
        machine.write("/etc/default/keepalived", arguments);
        assert_eq!(start_with(&machine, CHECK), ScriptResult::Failed(1));

        let report = explain(&machine, &["--run"]);
        let finding = report
            .assert_errors(&["differs-selinux"])
            .find("differs-selinux");
        assert_eq!(finding.basis, basis, "{finding}");
        finding.says(&["denied name_connect on 6443"]);
        finding.follow(&machine);
        assert_cured(&machine);
    }
}

#[test]
fn each_usual_way_to_fix_the_policy_leaves_no_finding() {
    let module = "echo '(allow keepalived_t unreserved_port_t (tcp_socket (name_connect)))' \
        >/tmp/local.cil; semodule -i /tmp/local.cil";
    for change in [
        module,
        "semanage port -a -t http_port_t -p tcp 6443",
        "semanage permissive -a keepalived_t",
        "setsebool nis_enabled on",
        &format!("sed -i s/6443/3128/ {CHECK}"),
        &format!("printf '#!/bin/sh\\nexec {APICHECK} --timeout 8 --ca {CA}\\n' >{CHECK}"),
    ] {
        let machine = with_script(CONNECT);
        machine.sh(change);
        // Before the first start, no log can vouch for the check.
        machine.write(KEEPALIVED_CONF, Machine::config(CHECK));
        assert_no_selinux(&explain(&machine, &[]), change);
        assert_eq!(start_with(&machine, CHECK), ScriptResult::Succeeded);
        let report = explain(&machine, &["--run"]);
        assert_no_selinux(report.assert_errors(&[]), change);
        assert_eq!(report.replay()["selinux_domain"], "keepalived_t");
    }
}

#[track_caller]
fn assert_no_selinux(report: &Report, change: &str) {
    let is_clear = !report.has("selinux-confined") && !report.has("differs-selinux");
    assert!(is_clear, "after {change}:\n{report}");
}

#[test]
fn a_moved_binary_keeps_its_label_and_never_runs() {
    let machine = Machine::selinux();
    machine.sh(&format!(
        "cp {APICHECK} /root; mv /root/apicheck {APICHECK}"
    ));
    let result = start_with(&machine, &format!("{APICHECK} --timeout 8 --ca {CA}"));
    assert!(matches!(result, ScriptResult::Other(_)), "{result:?}");

    let report = explain(&machine, &[]);
    let finding = report.find("selinux-confined");
    finding.says(&["never runs", "admin_home_t", "restorecon"]);
    assert_ne!(report.json["failover"][0]["moves"], true, "{report}");
    finding.follow(&machine);
    assert_cured(&machine);
}

#[test]
fn a_shell_in_front_of_an_unconfined_script_is_dropped() {
    let machine = Machine::selinux();
    machine.install(UNCONFINED, 0o755, CURL);
    let result = start_with(&machine, &format!("/bin/sh {UNCONFINED}"));
    assert_eq!(result, ScriptResult::Failed(1));

    unconfine(
        &machine,
        explain(&machine, &[]).assert_chains(&["selinux-confined > check-fails"]),
    );
    let config = machine.read(KEEPALIVED_CONF);
    assert!(
        config.contains(&format!("script \"{UNCONFINED}\"")),
        "{config}"
    );
    assert_eq!(
        machine.sh("ls /usr/libexec/keepalived"),
        "apicheck\ncheck.sh\n"
    );
    assert_cured(&machine);
}

#[test]
fn a_system_program_gets_its_port_and_no_unconfined_copy() {
    let machine = Machine::selinux();
    let command = "/bin/bash -c 'exec 3</dev/tcp/127.0.0.1/6443'";
    assert_eq!(start_with(&machine, command), ScriptResult::Failed(1));
    let report = explain(&machine, &[]);
    let finding = report.find("selinux-confined");
    assert!(!finding.fix().contains("install"), "{finding}");
    finding.follow(&machine);
    assert_cured(&machine);
}

#[test]
fn a_replay_has_no_more_than_keepalived_gives() {
    let machine = with_script(
        "#!/bin/sh
         echo $(id -u; id -G; cat /proc/self/attr/current; ls /proc/$$/fd; grep -e ^Cap -e ^NoNew /proc/$$/status) \
             >/tmp/seen.$$
         mv /tmp/seen.$$ /tmp/seen.$(cat /proc/$PPID/comm)\n",
    );
    machine.override_keepalived_unit("NoNewPrivileges=yes\nCapabilityBoundingSet=~CAP_SYS_BOOT");
    machine.write(
        KEEPALIVED_CONF,
        Machine::config(CHECK).replace("script_user root", "script_user nobody"),
    );
    assert_eq!(machine.restart_keepalived(), ScriptResult::Succeeded);
    explain(&machine, &["--run"]).assert_errors(&[]);
    let real = machine.read("/tmp/seen.keepalived");
    assert!(
        real.contains("keepalived_t") && real.contains("NoNewPrivs: 1"),
        "{real}"
    );
    assert_eq!(machine.read("/tmp/seen.apicheck"), real);
}

#[test]
fn a_state_file_that_was_made_by_hand_cannot_be_replaced() {
    let machine = Machine::selinux();
    let command = "/usr/local/bin/apicheck --timeout 8 --insecure --url https://127.0.0.1:8443 \
        --state-file /run/apicheck/chk.state --metrics-file /var/lib/chk.prom";
    machine.sh(&format!(
        "cp {APICHECK} /usr/local/bin; {command}; rm /var/lib/chk.prom"
    ));
    assert_eq!(start_with(&machine, command), ScriptResult::Succeeded);
    let report = explain(&machine, &[]);
    report.find("metrics-unwritable").says(&["var_lib_t"]);
    report
        .find("check-stale")
        .says(&["var_run_t"])
        .follow(&machine);
    machine.wait_for("the state file", || {
        machine.run("test -s /run/apicheck/chk.state").code == 0
    });
    assert!(!explain(&machine, &[]).has("check-stale"));
}
