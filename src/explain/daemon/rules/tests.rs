//! Each id of the area, from values.

use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::explain::daemon::observe::process::VrrpProcess;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Severity, Step, Thing};
use crate::explain::model::load::UnloadedEdit;
use crate::explain::model::log::LogFacts;
use crate::format::span::Change;
use crate::keepalived::config::Config;
use crate::keepalived::daemon::Daemon;
use crate::keepalived::version::Version;
use crate::network::interfaces::{Interfaces, LinkState};

const STARTED: (u64, &str) = (0, "Starting VRRP child process, pid=9");
const MASTER: (u64, &str) = (4, "(api) Entering MASTER STATE");

/// The given lines begin at line 7.
fn config(lines: &str) -> String {
    format!(
        "vrrp_instance api {{\ninterface eth0\nvirtual_router_id 51\n\
         virtual_ipaddress {{\n192.0.2.100/24\n}}\n{lines}\n}}\n"
    )
}

fn in_version(text: &str, version: Version) -> Facts {
    let mut facts = Facts::with_config("");
    facts.node.installation.dialect.version = version;
    facts.node.config.own = Config::parse(text.as_bytes(), &facts.installation.dialect).ok();
    facts
}

/// A node whose keepalived runs, and whose log is read at the time 1000.
fn running(text: &str, log: &[(u64, &str)]) -> Facts {
    let mut facts = Facts::with_config(text);
    facts.node.installation.daemon = Some(Daemon::for_test());
    facts.node.log = LogFacts::of(log, 1000);
    facts.node.network.interfaces = Some(Interfaces::of(&[("eth0", "192.0.2.11")]));
    facts.daemon.process.vrrp = Some(VrrpProcess::Running);
    facts
}

fn set_link(facts: &mut Facts, state: LinkState) {
    let links = &mut facts.node.network.interfaces.as_mut().unwrap().links;
    links.iter_mut().for_each(|link| link.state = state);
}

#[track_caller]
pub(crate) fn only(facts: &Facts, rule: &Rule) -> Finding {
    let mut found = facts.judged_by(rule);
    assert_eq!(found.len(), 1, "{found:#?}");
    found.remove(0)
}

fn new_line(finding: &Finding) -> &str {
    let steps = &finding.fix.as_ref().unwrap().steps;
    match steps.iter().find_map(Step::edit).map(|edit| &edit.change) {
        Some(Change::Replace(text)) => text,
        _ => panic!("{steps:?}"),
    }
}

#[test]
fn the_correction_of_a_line_keeps_its_value() {
    for (wrong, right) in [
        ("interface\u{3000}eth0", "interface eth0"),
        ("priority\u{a0}101 # high", "priority 101 # high"),
        ("\u{3000}priority 101", " priority 101"),
        ("priority101", "priority 101"),
        ("priority: 101", "priority 101"),
        ("prority=101", "priority 101"),
        ("priority 101;", "priority 101"),
    ] {
        let finding = only(&Facts::with_config(&config(wrong)), &config_syntax::RULE);
        assert_eq!(new_line(&finding), right);
        assert_eq!(finding.severity, Severity::Error);
    }
}

#[test]
fn a_misread_line_is_an_error_only_if_it_changes_what_runs() {
    let in_script = "vrrp_script chk {\nscript /x\nscript_user root\n}\n";
    let one_line = "authentication { auth_type PASS; auth_pass x }";
    let hmac = "auth_hmac {\nkey 1 file:/k\nactive_key 1\n}";
    for (text, severity) in [
        (config(one_line), Severity::Warning),
        (in_script.to_owned() + &config(""), Severity::Warning),
        (config("@^other priority 300"), Severity::Error),
        (config(hmac), Severity::Error),
        (config("priority ${_ENV PRIO}"), Severity::Error),
    ] {
        let finding = only(&in_version(&text, Version(2, 3, 3)), &config_syntax::RULE);
        assert_eq!(finding.severity, severity, "{text}");
    }
}

#[test]
fn what_the_newest_release_takes_draws_no_finding() {
    for lines in [
        "unicast_src_ip 192.0.2.11/24\nunicast_peer {\n192.0.2.12/24\n}",
        "state MASTER\npriority ${_ENV PRIO}\nvirtual_ipaddress { ${_ENV VIP} }",
        "auth_hmac {\nkey 1 file:${_ENV CREDENTIALS_DIRECTORY}/k\nactive_key 1\n}",
    ] {
        let facts = running(&config(lines), &[STARTED]);
        assert!(!facts.instances()[0].is_owner());
        for rule in RULES {
            assert_eq!(facts.judged_by(rule), [], "{lines}");
        }
    }
}

#[test]
fn a_config_without_an_instance_or_a_router_id_is_rejected() {
    for text in ["", "global_defs {\n}\n", &config("").replace("51", "300")] {
        let finding = only(&Facts::with_config(text), &config_rejected::RULE);
        assert!(finding.broken.contains(&Thing::Startup), "{text}");
    }
    let director = Facts::with_config("virtual_server 192.0.2.1 80 {\n}\n");
    assert_eq!(director.judged_by(&config_rejected::RULE), []);
}

#[test]
fn a_dead_keepalived_shows_what_ended_it() {
    let fatal = "pid 9 exited with permanent error CONFIG. Terminating";
    for (last, words) in [
        ("Stopping", "it was asked to stop"),
        (fatal, "it gave up"),
        (MASTER.1, "does not say that it stopped"),
    ] {
        let mut facts = running(&config(""), &[STARTED, (9, last)]);
        facts.node.installation.daemon = None;
        let finding = only(&facts, &keepalived_down::RULE);
        assert!(finding.evidence[0].contains(words), "{finding:?}");
    }
}

#[test]
fn keepalived_is_not_down_because_processes_cannot_be_seen() {
    let mut facts = Facts::with_config(&config(""));
    let finding = only(&facts, &keepalived_down::RULE);
    assert_eq!(finding.severity, Severity::Error);
    facts.node.installation.process_error = Some("Too many open files".to_owned());
    assert_eq!(facts.judged_by(&keepalived_down::RULE), []);
}

#[test]
fn a_missing_socket_matters_only_while_the_interface_is_up() {
    let mut facts = running(&config(""), &[STARTED, MASTER]);
    facts.daemon.process.sockets = Some(0);
    let finding = only(&facts, &keepalived_down::RULE);
    assert!(finding.message.contains("no VRRP socket"));
    set_link(&mut facts, LinkState::Down);
    assert_eq!(facts.judged_by(&keepalived_down::RULE), []);
}

#[test]
fn an_instance_is_in_fault_only_by_the_log_or_for_a_cause_that_is_seen() {
    let old = (1, "(old) Entering BACKUP STATE");
    let renamed = running(&config(""), &[STARTED, old, (9, "Reloading")]);
    assert_eq!(renamed.judged_by(&instance_fault::RULE), []);
    let logged = running(&config(""), &[STARTED, (9, "(api) Entering FAULT STATE")]);
    let broken = only(&logged, &instance_fault::RULE).broken;
    assert!(broken.contains(&Thing::Instance("api".into())));
    let lonely = running(&config("unicast_fault_no_peer"), &[STARTED]);
    assert!(only(&lonely, &instance_fault::RULE).evidence[0].contains("no unicast peer"));
}

#[test]
fn a_comment_does_not_stop_the_tracking_of_a_device() {
    for (options, count) in [("# no_track", 1), ("no_track", 0)] {
        let list = format!("virtual_ipaddress {{\n198.51.100.1 dev eth1 {options}\n}}");
        let mut facts = running(&config(&list), &[STARTED]);
        let mut all = Interfaces::of(&[("eth0", "192.0.2.11"), ("eth1", "198.51.100.2")]);
        all.links[1].state = LinkState::Down;
        facts.node.network.interfaces = Some(all);
        let found = facts.judged_by(&instance_fault::RULE);
        assert_eq!(found.len(), count, "{options}");
    }
}

#[test]
fn a_lost_carrier_is_no_error_where_the_config_allows_for_it() {
    for (lines, severity) in [
        ("", Severity::Error),
        ("dont_track_primary", Severity::Warning),
    ] {
        let mut facts = running(&config(lines), &[STARTED, MASTER]);
        set_link(&mut facts, LinkState::NoCarrier);
        assert_eq!(only(&facts, &interface_unusable::RULE).severity, severity);
    }
}

#[test]
fn a_reload_is_not_advised_if_it_would_end_keepalived() {
    for (interface, is_advised) in [("eth0", true), ("eth9", false)] {
        let mut facts = running(&config("").replace("eth0", interface), &[STARTED, MASTER]);
        facts.node.load.loaded_at = Some(UNIX_EPOCH);
        facts.node.load.edit = Some(UnloadedEdit {
            file: "/k.conf".into(),
            time: UNIX_EPOCH + Duration::from_secs(9),
            is_certain: true,
        });
        let steps = only(&facts, &reload_needed::RULE).fix.unwrap().steps;
        assert_eq!(matches!(steps[0], Step::Run(_)), is_advised);
    }
}

#[test]
fn a_complaint_is_shown_at_the_line_that_it_names_until_the_next_load() {
    let text = config("state MASTER\nnotify_master \"/x up\"> /var/log/x");
    for (complaint, number) in [
        ("Invalid user/group for notify script /x - ignoring", 8),
        (
            "(keepalived.conf: Line 7) something new is not supported",
            7,
        ),
        ("(api) Cannot change virtual_router_id", 3),
    ] {
        let mut log = vec![STARTED, (0, complaint), (0, complaint), MASTER];
        let finding = only(&running(&text, &log), &daemon_complains::RULE);
        assert_eq!(finding.place.unwrap().line.number, number, "{complaint}");
        assert!(finding.evidence[0].ends_with(&format!("{complaint} (2 times)")));
        // This is all that release 1.3.5 logs of a reload.
        log.push((9, "Opening file '/etc/keepalived/keepalived.conf'."));
        assert_eq!(running(&text, &log).judged_by(&daemon_complains::RULE), []);
    }
}

#[test]
fn chatter_and_old_trouble_are_no_complaints() {
    let at_load = [
        "Unable to resolve default script username 'keepalived_script' - ignoring",
        "Script user 'keepalived_script' does not exist",
        "(keepalived.conf: Line 6) Truncating auth_pass to 8 characters",
        "   Script security = invalid",
    ];
    let old = "Error 100 (Network is down) sending gratuitous ARP on eth0 for 192.0.2.100";
    let recent = [
        "VRRP_Script(chk) failed (exited with status 1)",
        "Track script chk is already running, expect idle - skipping run",
        "(api) removing VIPs.",
    ];
    let (at_load, recent) = (at_load.map(|it| (0, it)), recent.map(|it| (990, it)));
    let log = [&[STARTED][..], &at_load, &[(50, old)], &recent].concat();
    let facts = running(&config(""), &log);
    assert_eq!(facts.judged_by(&daemon_complains::RULE), []);
}

#[test]
fn stalls_are_an_error_only_while_they_keep_silencing_a_master() {
    let short = "A thread timer expired 1.200000 seconds ago";
    let long = "A thread timer expired 4.054460 seconds ago";
    let backup = (4, "(api) Entering BACKUP STATE");
    for (log, severity) in [
        ([MASTER, (980, long), (990, long)], Severity::Error),
        ([MASTER, (980, short), (990, long)], Severity::Warning),
        ([MASTER, (500, long), (510, long)], Severity::Warning),
        ([backup, (980, long), (990, long)], Severity::Warning),
    ] {
        let finding = only(&running(&config(""), &log), &daemon_complains::RULE);
        assert_eq!(finding.severity, severity, "{log:?}");
    }
}
