//! Nodes that disagree, where keepalived's log shows it and the wire does not.

use super::heard;
use super::heard::replaced;
use super::peer_mismatch::{PEER_MISMATCH, with_address_fault};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::HeardGroup;
use crate::keepalived::config::Instance;
use crate::keepalived::log::{Entry, Refusal};

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

fn judge(facts: &Facts, findings: &mut Findings) {
    for instance in heard::instances(facts) {
        let is_refusal = |event: &_| heard::refusal(instance, event).is_some();
        let ongoing = heard::ongoing(facts, instance, is_refusal);
        findings.extend(match facts.vrrp.wire.of(instance) {
            None => ongoing.and_then(|entry| discarded(facts, instance, entry)),
            Some(group) if group.has_disagreement() => None,
            Some(group) => beside(facts, group),
        });
    }
}

/// The log has more to say of adverts that look right, and of a master that ours keep silent.
fn beside(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let instance = &group.instance;
    let entry = heard::refusal_as_master(facts, instance)?;
    let finding = discarded(facts, instance, entry)?;
    let mut masters = group.masters.iter();
    if !group.has_lasted() {
        None
    } else if let Some((vip, holder)) = heard::silent_rival(group) {
        let holder = heard::describe_holder(holder, vip.ip);
        Some(finding.evidence(format!(
            "{holder}; our adverts keep it from sending more of its own"
        )))
    } else if masters.any(|master| heard::is_rival(group, master)) {
        let is_refusal = |event: &_| heard::refusal(instance, event).is_some();
        heard::ongoing(facts, instance, is_refusal).map(|_| finding)
    } else if heard::refusal(instance, &entry.event) == Some(Refusal::Addresses) {
        Some(with_address_fault(
            facts,
            other_addresses(facts, instance, finding),
            instance,
        ))
    } else {
        None
    }
}

/// A silenced master with other addresses leaves no sign at all, so it may have been fixed since.
fn other_addresses(facts: &Facts, instance: &Instance, mut finding: Finding) -> Finding {
    let used = facts
        .service
        .endpoint
        .client_address()
        .filter(|used| !heard::is_any_vip(facts, *used));
    let typo = used.and_then(|used| {
        let mut addresses = instance.advertised();
        let wrong = addresses.find(|address| heard::is_typo(address.ip, used))?;
        Some((used, wrong, replaced(&wrong.line, wrong.ip, used)?))
    });
    let Some((used, wrong, edit)) = typo else {
        finding.severity = Severity::Note;
        return finding.evidence(
            "unless that has been fixed, the sender is master too, and our adverts keep it silent",
        );
    };
    finding
        .at(&wrong.line)
        .evidence(format!("this node's kubeconfig connects to {used}"))
        .fix(edit.then(fixes::reload(facts)))
}

fn discarded(facts: &Facts, instance: &Instance, entry: &Entry) -> Option<Finding> {
    let another = |keyword: &str| {
        let fix = format!(
            "give every node the same {keyword}; `--peer` with their files shows which differs"
        );
        (format!("a peer has another {keyword}"), Fix::from(fix))
    };
    let other = |message: &str, fix: &str| (message.to_owned(), Fix::from(fix));
    let (message, fix) = match heard::refusal(instance, &entry.event)? {
        Refusal::Password => another("auth_pass"),
        Refusal::AuthType => another("auth_type"),
        Refusal::Interval => another("advert_int"),
        Refusal::Version => another("version"),
        Refusal::Addresses => {
            let (message, fix) = another("virtual_ipaddress");
            (
                message,
                fix.or(
                    "if they agree, another group has this virtual_router_id: choose a free one",
                ),
            )
        }
        Refusal::Ttl => other(
            "adverts arrive with a wrong TTL",
            "put the nodes on one segment, or use unicast_peer",
        ),
        Refusal::Checksum => other(
            "adverts arrive with a wrong checksum",
            "on the sender, keep NAT away from IP protocol 112: VRRP 3's checksum covers the \
             source address. If nothing rewrites that, run one release of keepalived on every node",
        ),
        Refusal::UnicastSource => other(
            "unicast_peer lacks a peer's address",
            "add the address in the log to unicast_peer",
        ),
    };
    Some(
        Finding::new(
            PEER_MISMATCH,
            heard::subject(instance),
            facts.node_severity(),
            message,
        )
        .harm(Harm::Now)
        .at(&instance.line)
        .evidence(format!(
            "keepalived discards its adverts:\n{}",
            entry.quoted()
        ))
        .fix(fix),
    )
}
