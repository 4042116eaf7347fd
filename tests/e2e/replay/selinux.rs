//! SELinux, inferred where the kernel does not answer. `tests/vm` has a kernel that does.

use apicheck_lab::{KEEPALIVED_CONF, Node};
use apicheck_support::Basis;

use super::{SCRIPT, candidate, config, install_script, text};

const BOOLEAN: &str = "/sys/fs/selinux/booleans/keepalived_connect_any";
const MOVED: &str = "/usr/libexec/keepalived/check.sh";

#[test]
fn a_script_that_replays_well_is_still_confined() {
    let node = Node::new();
    node.sh("mount -t tmpfs tmpfs /sys/fs");
    node.write("/sys/fs/selinux/enforce", "1");
    node.write(BOOLEAN, "0 0");
    install_script(
        &node,
        "test -d /proc || curl -f https://localhost:6443/readyz",
    );
    node.write(KEEPALIVED_CONF, config(SCRIPT, ""));
    let report = candidate(&node, &["--run"]);
    let texts = ["port 6443", "/usr/libexec/keepalived", "is off"];
    report
        .assert_errors(&["selinux-confined"])
        .find("selinux-confined")
        .says(&texts);
    assert_eq!(report.find("selinux-confined").basis, Basis::Inferred);
    assert_eq!(report.replay()["passed"], true);
    text(&node, &["--run"]);

    // A moved file keeps its label until it is restored.
    node.sh(&format!(
        "mv {SCRIPT} {MOVED}; chcon system_u:object_r:etc_t:s0 {MOVED}"
    ));
    node.write(KEEPALIVED_CONF, config(MOVED, ""));
    let texts = ["is labelled etc_t", "restorecon -v"];
    candidate(&node, &["--run"])
        .find("selinux-confined")
        .says(&texts);

    node.write(BOOLEAN, "1 1");
    candidate(&node, &["--run"]).assert_errors(&[]);
    node.write(BOOLEAN, "0 0");
    node.sh(&format!(
        "chcon system_u:object_r:keepalived_unconfined_script_exec_t:s0 {MOVED}"
    ));
    candidate(&node, &["--run"]).assert_errors(&[]);
}

#[test]
fn a_recent_denial_is_shown_although_the_replay_passes() {
    let node = Node::new();
    node.sh("mount -t tmpfs tmpfs /sys/fs; mount -t tmpfs tmpfs /var/log; mkdir /var/log/audit");
    node.write("/sys/fs/selinux/enforce", "1");
    install_script(&node, "test -r /etc/passwd");
    node.write(KEEPALIVED_CONF, config(SCRIPT, ""));
    let deny = |when: &str| {
        node.sh(&format!(
            "echo \"type=AVC msg=audit($(date -d '{when}' +%s).1:2): avc:  denied  {{ read }} for \
             comm=cat name=ca.crt scontext=u:r:keepalived_t:s0 tcontext=u:r:kubernetes_file_t:s0\" \
             >/var/log/audit/audit.log"
        ));
        candidate(&node, &["--run"])
    };
    assert!(!deny("1 hour ago").has("differs-selinux"));
    let texts = ["denied read on ca.crt (kubernetes_file_t)"];
    let report = deny("now");
    report
        .assert_errors(&[])
        .find("differs-selinux")
        .says(&texts);
    assert_eq!(report.find("differs-selinux").basis, Basis::Inferred);
    report.assert_skipped("SELinux domain");
}
