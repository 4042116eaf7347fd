//! The check's lines in real journald.

use apicheck_lab::{APICHECK, CA, KEEPALIVED_CONF, Machine, ScriptResult};

const RUNS: usize = 20;

#[test]
fn every_line_of_a_failing_check_is_filed_under_keepalived() {
    let machine = Machine::selinux();
    machine.sh("systemctl stop stand-in");
    let config = Machine::config(&format!("{APICHECK} --ca {CA}"));
    machine.write(KEEPALIVED_CONF, config.replace("interval 3", "interval 1"));
    assert_eq!(machine.restart_keepalived(), ScriptResult::Failed(21));
    let usual = filed_of_next_runs(&machine);

    // journald now gets the core only when the check gives it up, so one that does not wait is
    // gone before its unit is looked up.
    machine.sh("pids=$(pgrep keepalived); for pid in $pids; do chrt --fifo --pid 1 $pid; done");
    let behind = filed_of_next_runs(&machine);

    println!("of {RUNS} lines, -u keepalived has {usual}, and {behind} when journald is behind");
    assert_eq!((usual, behind), (RUNS, RUNS));
    assert_eq!(machine.denials(), [""; 0]);
}

/// How many of the check's next [`RUNS`] lines `journalctl -u keepalived` shows.
fn filed_of_next_runs(machine: &Machine) -> usize {
    let lines = |selection| -> Vec<String> {
        let journal = machine.journal(&format!("--output=short-monotonic {selection}"));
        journal.lines().map(str::to_owned).collect()
    };
    let before = lines("-t apicheck").len();
    let sent = machine.wait_for_some("enough runs", || {
        // Sleeping in the guest leaves its one core to the check and to journald.
        machine.sh("sleep 5");
        Some(lines("-t apicheck").get(before..before + RUNS)?.to_vec())
    });
    let is_verdict = |line: &String| line.contains("reason=refused");
    assert!(sent.iter().all(is_verdict), "{sent:#?}");
    let filed = lines("-u keepalived");
    sent.iter().filter(|line| filed.contains(line)).count()
}
