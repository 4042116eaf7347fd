//! What keepalived does under an enforcing policy, what `explain` says of it, and whether the
//! printed fix works.

use apicheck_lab::{Machine, ScriptResult};

const CHECK: &str = "/etc/keepalived/check.sh";
const CURL: &str = "#!/bin/sh
curl -sfk https://127.0.0.1:6443/healthz -o /dev/null || exit 1
echo success!
";

#[test]
fn a_script_that_passes_only_in_a_shell_is_explained_and_fixed() {
    let machine = Machine::selinux();
    machine.install(CHECK, 0o755, CURL);
    assert_eq!(machine.sh(CHECK), "success!\n");
    assert_eq!(
        machine.keepalived_with_script(CHECK),
        ScriptResult::Failed(1)
    );

    let report = machine.explain(&[]);
    let finding = report.find("selinux-confined");
    finding.assert_evidence("name_connect on 6443");

    let mut fix = finding.fix().lines().map(str::trim);
    machine.sh(fix.find(|line| line.starts_with("setsebool")).unwrap());
    assert_eq!(machine.restart_keepalived(), ScriptResult::Succeeded);
    machine.explain(&[]).assert_errors(&[]);
}
