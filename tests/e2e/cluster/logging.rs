//! What reaches a real syslog daemon, and how little of it there is during an outage.

use std::process::Command;

use apicheck_lab::{Node, program};
use apicheck_support::State;

use super::{as_nobody, check, verdict};

const STATE: &str = "/run/apicheck/haproxy.state";

const RSYSLOG_CONF: &str = r#"
module(load="imuxsock" SysSock.Name="/dev/log")
template(name="fields" type="string"
         string="%syslogfacility-text%|%syslogseverity-text%|%programname%|%procid%|%msg%\n")
action(type="omfile" file="/run/parsed" template="fields")
"#;

#[test]
fn rsyslog_parses_the_facility_the_tag_and_the_message() {
    let node = Node::new();
    node.write("/run/rsyslog.conf", RSYSLOG_CONF);
    node.sh("rm /dev/log; touch /run/parsed");
    let mut rsyslogd = Command::new(program("rsyslogd"));
    rsyslogd.args(["-n", "-iNONE", "-f/run/rsyslog.conf"]);
    let mut rsyslogd = node.spawn(rsyslogd);
    rsyslogd.wait_until("rsyslog to log its start", || {
        node.read("/run/parsed").contains("|rsyslogd|")
    });

    for (options, severity, tag) in [
        (&[][..], "err", "apicheck"),
        (&["--tag=vip-1", "--tolerate=refused"], "warning", "vip-1"),
    ] {
        let output = node.run(&mut as_nobody(check(&[&["--insecure"], options].concat())));
        assert!(output.stderr.contains(" reason=refused "), "{output}");
        let record = node.wait_for_some("rsyslog's record", || {
            let parsed = node.read("/run/parsed");
            let ours = |line: &&str| line.contains(output.stderr.trim_end());
            parsed.lines().find(ours).map(str::to_owned)
        });
        let fields: Vec<&str> = record.splitn(5, '|').collect();
        assert_eq!(fields[..3], ["daemon", severity, tag], "{record}");
        assert!(fields[3].parse::<u32>().is_ok(), "no pid in {record}");
        assert_eq!(fields[4].trim_start(), output.stderr.trim_end());
    }
}

#[test]
fn an_outage_under_keepalived_is_one_line_and_its_end_another() {
    let node = Node::new();
    let config = node.adopt_shipped_config("haproxy");
    // Deadlines that a busy machine cannot miss.
    let config = config
        .replace("timeout 4", "timeout 55")
        .replace("--timeout 3500ms", "--timeout 50s");
    let _keepalived = node.keepalived(&config);
    node.wait_for_syslog(&verdict("refused"));
    node.wait_for("six failures", || state(&node).failures >= 6);

    let monitor = "frontend monitor\n mode http\n bind 127.0.0.1:8404\n monitor-uri /apiservers\n";
    let _haproxy = node.haproxy(monitor, 8404);
    let recovery = node.wait_for_syslog("RECOVERED");
    assert!(recovery.contains("was=refused"), "{recovery}");
    let recovered = state(&node).last_run;
    node.wait_for("more runs", || state(&node).last_run > recovered + 2);

    let mut ours = node.syslog();
    ours.retain(|line| line.contains(">apicheck[") && !line.contains("action=notify"));
    assert_eq!(ours.pop(), Some(recovery), "{ours:#?}");
    // A starved run does not wait for its memory, and says so.
    ours.retain(|line| !line.contains("slow or stuck"));
    assert!(ours.len() <= 1, "{ours:#?}");
    // keepalived's umask would have made it 600.
    assert_eq!(node.sh(&format!("stat -c %a {STATE}")), "644\n");
}

/// The check's memory, or a blank one before its first run has ended.
fn state(node: &Node) -> State {
    State::read(&node.path(STATE))
}
