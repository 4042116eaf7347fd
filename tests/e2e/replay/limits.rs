//! Replays on an old kernel, and with too few descriptors or processes.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;

use apicheck_lab::{APICHECK, KEEPALIVED_CONF, Node};
use apicheck_support::{Server, reply};
use seccompiler::{
    SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{SCRIPT, config, explain, install_script};

/// Does `work`, and starts its processes, without the calls and flags that Linux 3.10 lacks.
pub fn on_linux_3_10<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let nameless = |argument| {
        let flag = libc::O_TMPFILE as u64;
        let has_flag = SeccompCondition::new(
            argument,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(flag),
            flag,
        );
        vec![SeccompRule::new(vec![has_flag.unwrap()]).unwrap()]
    };
    let rules = BTreeMap::from([
        (libc::SYS_memfd_create, Vec::new()),
        (libc::SYS_execveat, Vec::new()),
        (libc::SYS_copy_file_range, Vec::new()),
        (libc::SYS_pidfd_open, Vec::new()),
        (libc::SYS_landlock_create_ruleset, Vec::new()),
        (libc::SYS_openat, nameless(2)),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_open, nameless(1)),
    ]);
    let (lacking, machine) = (
        SeccompAction::Errno(libc::ENOSYS as u32),
        std::env::consts::ARCH,
    );
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        lacking,
        machine.try_into().unwrap(),
    );
    let filter: Vec<_> = filter.unwrap().try_into().unwrap();
    let filtered = || {
        seccompiler::apply_filter(&filter).unwrap();
        work()
    };
    thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

#[test]
fn an_old_kernel_replays_on_the_host_and_in_a_sandbox() {
    let node = Node::new();
    node.add_user("probe", 900, &[]);
    let server = node.in_network(|| Server::http(reply(200, "ok")));
    let command = format!("{APICHECK} --timeout 20 --url {}/", server.url);
    node.write(KEEPALIVED_CONF, config(&command, "user probe"));
    install_script(&node, "[ \"$HOME\" = /opt/home ]");
    let assert_replayed = || {
        assert_eq!(explain(&node, &[]).replay()["passed"], true);
        explain(&node, &["--", SCRIPT]).assert_errors(&["differs-env"]);
    };
    on_linux_3_10(assert_replayed);

    let (keepalived, mut unshare) = (node.keepalived_command(), Command::new("unshare"));
    unshare.arg("--mount").arg(keepalived.get_program());
    unshare.args(keepalived.get_args());
    let _keepalived = node.spawn(unshare);
    node.wait_for_syslog("VRRP_Script(chk) succeeded");
    on_linux_3_10(assert_replayed);
    assert_eq!(node.sh("find /usr/sbin -name '.apicheck*'"), "");
}

#[test]
fn a_shortage_of_descriptors_or_processes_is_unproven_and_named() {
    let node = Node::new();
    node.add_user("scarce", 907, &[]);
    let server = node.in_network(|| Server::http(reply(200, "ok")));
    let check = format!("{APICHECK} --url {}/", server.url);
    let as_user = "setpriv --reuid 907 --regid 907 --clear-groups";
    for (limit, reason, counts) in [
        ("nofile", "(os error 24)", 5..20),
        ("nproc", "Resource temporarily unavailable", 1..12),
    ] {
        let mut unproven = 0;
        for count in counts {
            let line = format!(
                "{as_user} prlimit --{limit}={count} {APICHECK} explain --json --user scarce -- {check}"
            );
            let report = node.run(Command::new("sh").args(["-c", &line])).report();
            report.assert_errors(&[]);
            if report.replay()["passed"] != true {
                assert_eq!(report.assert_skipped(reason).exit, 66, "{line}");
                unproven += 1;
            }
        }
        assert_ne!(unproven, 0, "{limit} was never short");
    }
}
