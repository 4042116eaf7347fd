//! The rules, judged on adverts and log lines that are played back.

use super::*;
use crate::explain::daemon::rules::tests::only;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Harm, Severity, Step, Thing};
use crate::explain::model::log::LogFacts;
use crate::explain::vrrp::observe::wire::tests::{
    CONFIG, claimed, heard, ip, node_that_hears, packet, sent,
};
use crate::keepalived::version::Version;
use crate::network::Mac;
use crate::network::advert::{Packet, VRRP};
use crate::network::firewall::{Chain, Hook};
use crate::network::listener::Event;
use crate::network::trace::Culprit;

const MASTER: &[u8] = &[11, 100];
const BACKUP: &[u8] = &[11];

/// A master beside which 192.0.2.12 advertises, with one change.
fn with_rival(config: &str, change: impl FnOnce(&mut Packet)) -> Facts {
    let mut theirs = packet(12, 1);
    change(&mut theirs);
    let [arrived, delivered] = heard(theirs);
    node_that_hears(config, MASTER, &[sent(), arrived, delivered])
}

fn explains(cause: &Finding, effect: &Finding) -> bool {
    cause.broken.iter().any(|it| effect.needs.contains(it))
}

/// The commands of a finding's fix, and the changes that it makes to lines.
fn actions(finding: &Finding) -> Vec<String> {
    let action = |step: &Step| match step {
        Step::Run(command) => Some(command.clone()),
        step => Some(format!("{:?}", step.edit()?.change)),
    };
    let steps = finding.fix.iter().flat_map(|fix| &fix.steps);
    steps.filter_map(action).collect()
}

#[test]
fn an_advert_that_differs_names_the_setting() {
    let v3 = CONFIG.replace("interface", "version 3\ninterface");
    type Change = fn(&mut Packet);
    let cases: [(&str, &str, Change); 5] = [
        (CONFIG, "virtual_router_id", |it| it.advert.router_id = 52),
        (CONFIG, "version", |it| it.advert.version = 3),
        (CONFIG, "auth_hmac", |it| it.advert.hmac_key = Some(1)),
        (CONFIG, "virtual_ipaddress", |it| {
            it.advert.addresses.push(ip(7))
        }),
        (&v3, "v3_checksum_as_v2", |it| {
            (it.advert.version, it.has_v2_checksum) = (3, true)
        }),
    ];
    for (config, keyword, change) in cases {
        let facts = with_rival(config, change);
        let mismatch = only(&facts, &peer_mismatch::RULE);
        assert!(mismatch.message.ends_with(keyword), "{mismatch:?}");
        assert!(explains(&mismatch, &only(&facts, &split_brain::RULE)));
    }
}

#[test]
fn another_group_is_never_told_to_take_the_vip() {
    // One key away from the VIP it may be a typo, so neither cure is given as a command.
    for (theirs, expected) in [
        (101, None),
        (200, Some(r#"Replace("virtual_router_id 52")"#)),
    ] {
        let facts = with_rival(CONFIG, |it| it.advert.addresses = vec![ip(theirs)]);
        assert_eq!(facts.judged_by(&peer_mismatch::RULE), []);
        let collision = only(&facts, &vrid_collision::RULE);
        assert_eq!(actions(&collision), Vec::from_iter(expected));
    }
}

#[test]
fn a_new_release_obeys_a_master_with_a_mistyped_vip() {
    let mut theirs = packet(12, 1);
    theirs.advert.addresses = vec![ip(101)];
    let facts = node_that_hears(CONFIG, BACKUP, &heard(theirs));
    let unheld = only(&facts, &vip_unheld::RULE);
    let text = format!("{unheld:?}");
    assert!(text.contains("accepts adverts"), "{text}");
    assert!(!text.contains("none of them"), "{text}");
    assert!(explains(&only(&facts, &vrid_collision::RULE), &unheld));
}

#[test]
fn one_logged_refusal_counts_where_keepalived_logs_only_one() {
    let judged = |version, last: &str, now| {
        let mut facts = Facts::with_config(CONFIG);
        facts.node.installation.dialect.version = version;
        let lines = [
            (100, "(api) Entering MASTER STATE"),
            (101, "(api) received an invalid passwd from 192.0.2.12!"),
            (150, last),
        ];
        facts.node.log = LogFacts::of(&lines, now);
        Some(facts.judged_by(&peer_mismatch::RULE).first()?.severity)
    };
    let new = Version(2, 3, 3);
    assert_eq!(judged(new, "", 200), Some(Severity::Error));
    assert_eq!(judged(new, "", 9000), Some(Severity::Warning));
    assert_eq!(judged(new, "(api) Entering BACKUP STATE", 200), None);
    assert_eq!(judged(new, "Reloading", 200), None);
    assert_eq!(judged(Version(2, 3, 2), "", 200), None);
}

#[test]
fn a_filter_is_opened_to_the_one_peer_and_at_the_traced_rule() {
    let [arrived, _] = heard(packet(12, 1));
    let mut facts = node_that_hears(CONFIG, MASTER, &[sent(), arrived]);
    let (family, table, hook) = ("inet", "f".to_owned(), Hook::Input);
    facts.vrrp.wire.firewall.chains = vec![Chain {
        family,
        table,
        name: "in".into(),
        hook,
    }];
    let command = |place| {
        format!("nft insert rule inet f {place} ip saddr 192.0.2.12 meta l4proto 112 accept")
    };
    let fix = |facts: &Facts| actions(&only(facts, &adverts_blocked::RULE));
    assert_eq!(fix(&facts), [command("in")]);
    facts.vrrp.traces = vec![((VRRP, ip(12)), Ok(Some(Culprit::of(family, "f", "peers"))))];
    assert_eq!(fix(&facts), [command("peers position 7")]);
    facts.vrrp.traces[0].1 = Ok(None);
    assert_eq!(fix(&facts), [""; 0]);
}

#[test]
fn a_second_holder_is_a_node_only_with_an_address_of_its_own() {
    let answers = |hosts: &[u8]| {
        let claims = hosts.iter().map(|host| claimed(Mac([12; 6]), *host));
        let events: Vec<Event> = claims.chain([sent()]).collect();
        let facts = node_that_hears(CONFIG, MASTER, &events);
        [vip_conflict::RULE, split_brain::RULE].map(|rule| facts.judged_by(&rule).len())
    };
    assert_eq!(answers(&[]), [0, 0]);
    assert_eq!(answers(&[100]), [1, 0]);
    assert_eq!(answers(&[100, 12]), [0, 1]);
}

#[test]
fn a_vip_with_no_keepalived_is_left_over() {
    let leftover = only(&node_that_hears(CONFIG, MASTER, &[]), &vip_leftover::RULE);
    let command = "ip address delete 192.0.2.100/24 dev eth0";
    assert_eq!(actions(&leftover), [command]);
    assert!(leftover.needs.contains(&Thing::Daemon));
}

#[test]
fn three_moves_are_flapping_and_cause_no_outage() {
    let judged = |rounds: usize| {
        let mut facts = Facts::with_config(CONFIG);
        facts.node.installation.offline = true;
        let round = ["(api) Entering MASTER STATE", "(api) Entering BACKUP STATE"];
        let lines = ["(api) Entering BACKUP STATE (init)"]
            .into_iter()
            .chain(round.repeat(rounds));
        facts.node.log = LogFacts::of(&(1000..).step_by(70).zip(lines).collect::<Vec<_>>(), 1500);
        facts.judged_by(&vip_flapping::RULE)
    };
    assert_eq!(judged(2), []);
    let flapping = &judged(3)[0];
    assert!(flapping.harm == Harm::Later && flapping.broken.is_empty());
}
