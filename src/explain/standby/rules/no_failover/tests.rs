//! The rules about the failover sums, judged on a config and the adverts that a backup hears.

use super::super::{all_fail_no_vip, slow_failover};
use super::RULE;
use crate::explain::facts::Facts;
use crate::explain::findings::{Severity, Step};
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::tests::{CONFIG, heard, ip, node_that_hears, packet};
use crate::explain::{scripts, standby};

/// A backup with these lines in its script and its instance, which hears priority 103.
fn backup(url: &str, script: &str, instance: &str) -> Facts {
    let tracked = format!("{instance}\ntrack_script {{\nchk\n}}\ninterface");
    let config = format!(
        "vrrp_script chk {{\nscript \"/opt/apicheck --insecure --url https://{url}\"\n{script}\n}}\n{}",
        CONFIG.replace("interface", &tracked)
    );
    let mut advert = packet(12, 1);
    advert.advert.priority = 103;
    if instance.contains("unicast_peer") {
        advert.destination = ip(11);
    }
    let mut facts = node_that_hears(&config, &[11], &heard(advert));
    facts.scripts.configured = scripts::read(&facts).unwrap();
    facts.standby.failover = standby::predict(&facts);
    facts
}

const LOCAL: &str = "127.0.0.1:6443/readyz";

fn said(facts: &Facts, rule: &Rule) -> Vec<(Severity, String)> {
    let found = facts.judged_by(rule).into_iter();
    found.map(|it| (it.severity, it.message)).collect()
}

#[test]
fn a_backup_knows_whether_it_would_take_over_from_the_holder() {
    for (weight, priority, is_stuck) in [
        (-20, 50, true),
        (-2, 101, true),
        (-2, 102, false),
        (0, 50, false),
    ] {
        let (script, instance) = (format!("weight {weight}"), format!("priority {priority}"));
        let facts = backup(LOCAL, &script, &instance);
        let message = "the VIP stays on 192.0.2.12 if `chk` fails".to_owned();
        let warning = is_stuck.then_some((Severity::Warning, message));
        assert_eq!(said(&facts, &RULE), Vec::from_iter(warning));
        // A third node may be tied with this one.
        assert!(!facts.standby.failover.predictions[0].is_certain());
        let unheld = said(&facts, &all_fail_no_vip::RULE);
        assert_eq!(unheld.len(), usize::from(weight == 0));
    }
    let pair = backup(LOCAL, "weight -20", "unicast_peer {\n192.0.2.12\n}");
    assert!(pair.standby.failover.predictions[0].is_certain());
}

#[test]
fn a_check_must_ask_its_own_node() {
    for (host, count) in [("192.0.2.12", 1), ("192.0.2.11", 0), ("localhost", 0)] {
        let facts = backup(&format!("{host}:6443/readyz"), "weight -20", "");
        assert_eq!(said(&facts, &RULE).len(), count, "{host}");
    }
}

#[test]
fn a_failover_of_minutes_is_a_warning_and_a_missing_hook_a_note() {
    let hook = "notify \"/opt/apicheck notify --vip 192.0.2.100\"";
    let severities = |script, instance| {
        let found = said(&backup(LOCAL, script, instance), &slow_failover::RULE);
        Vec::from_iter(found.into_iter().map(|(severity, _)| severity))
    };
    assert_eq!(severities("fall 1", hook), []);
    assert_eq!(severities("fall 100", hook), [Severity::Warning]);
    let other_hook = "notify_backup /opt/mail";
    assert_eq!(severities("fall 1", other_hook), [Severity::Note]);
}

#[test]
fn the_fix_for_hanging_watches_repeats_no_hook() {
    for (hooks, added) in [
        ("notify_backup /opt/mail", &["notify"][..]),
        (
            "notify_backup /opt/mail\nnotify /opt/log",
            &["notify_fault", "notify_stop"],
        ),
        (
            "notify_backup \"/opt/apicheck notify --vip 192.0.2.100\"",
            &["notify_fault", "notify_stop"],
        ),
    ] {
        let found = backup(LOCAL, "fall 1", hooks).judged_by(&slow_failover::RULE);
        let Step::Text(lines) = &found[0].fix.as_ref().unwrap().steps[1] else {
            panic!("no lines for {hooks}");
        };
        let keywords = lines.lines().filter_map(|line| line.split(' ').next());
        assert_eq!(Vec::from_iter(keywords), added);
    }
}

#[test]
fn the_times_follow_the_version_and_the_checks_own_deadline() {
    for (instance, millis) in [
        ("version 3\nadvert_int 0.3", 4500 + 1200 + 182),
        ("version 3\nadvert_int 4", 4500 + 16_000 + 2437),
        ("advert_int 4", 4500 + 16_000 + 609),
    ] {
        let mut facts = backup(
            &format!("{LOCAL} --timeout 3500ms"),
            "timeout 4\nweight -20",
            &format!("priority 101\n{instance}"),
        );
        facts.vrrp.wire.groups.clear();
        let after = standby::predict(&facts).predictions[0].after().unwrap();
        assert_eq!(after.as_millis(), millis, "{instance}");
    }
}
