//! Nodes that disagree on a setting, as their files, their adverts or keepalived's log show.

mod unicast;
mod wording;

pub(super) use self::unicast::is_astray;
use self::wording::{Mismatch, WhoIsRight};
use super::{heard, logged};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Harm, Severity, Step, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::model::Scope;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};
use crate::keepalived::agreement::{Disagreement, Dispute, Term};
use crate::keepalived::config::Instance;
use crate::keepalived::log::Entry;

pub(crate) const PEER_MISMATCH: &FindingKind = &FindingKind {
    id: "peer-mismatch",
    harm: Harm::Now,
    meaning: "The nodes disagree on the router id, the version, the checksum, authentication, \
        `advert_int`, the addresses or the unicast lists. Each ignores the other's adverts and \
        becomes master.",
    advice: "Make the node that differs agree with the rest. Pass the other nodes' files with \
        `--peer` to see which node that is.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[PEER_MISMATCH],
    judge,
};

/// For how many seconds a refusal that keepalived logs only once is taken to go on.
const FRESH: u64 = 15 * 60;

/// Files say most, then adverts, then the log. The first that shows a mismatch is reported.
fn judge(facts: &Facts, findings: &mut Findings) {
    for instance in heard::instances(facts) {
        let disagreements = facts.vrrp.disagreements.iter();
        let own = disagreements.filter(|found| found.instance == instance.name);
        let mut found: Vec<Finding> = own.map(|found| in_files(facts, found)).collect();
        if found.iter().all(|finding| finding.harm == Harm::Later) {
            match facts.vrrp.wire.of(instance) {
                Some(group) if group.has_lasted() => found.extend(on_the_wire(facts, group)),
                Some(_) => {}
                // The log is about the config that runs.
                None if facts.scope() == Scope::Candidate => {}
                None => found.extend(in_the_log_alone(facts, instance, findings)),
            }
        }
        let with_causes = |finding| with_causes(facts, instance, finding);
        findings.extend(found.into_iter().map(with_causes));
    }
}

fn with_causes(facts: &Facts, instance: &Instance, finding: Finding) -> Finding {
    let adverts = Thing::Adverts(instance.name.clone());
    let mut lines = instance.addresses.iter().map(|address| &address.line);
    let vip_line = lines.find(|line| finding.is_at(line));
    let misses_clients = vip_line.is_some()
        && finding.severity == Severity::Error
        && heard::unheld_client_address(facts).is_some();
    // An instance that keepalived refuses for its addresses differs for that very reason.
    let is_rejected = instance.invalid_address.is_some() || instance.advertised().next().is_none();
    let is_now = finding.harm == Harm::Now;
    let is_heard = finding.subject != Subject::Config;
    finding
        .breaks(is_now.then(|| adverts.clone()))
        .breaks(vip_line.cloned().map(Thing::Line))
        .breaks(misses_clients.then_some(Thing::ClientAddress))
        .follows(is_rejected.then_some(adverts))
        .follows(heard::interface(instance).filter(|_| is_heard))
}

fn in_files(facts: &Facts, Disagreement { odd, about, .. }: &Disagreement) -> Finding {
    // Another node's fault must not bar a candidate that is right.
    let severity = Severity::error_if(odd.is_own).min(facts.node_severity());
    let blank = Finding::new(PEER_MISMATCH, Subject::Config, severity, "");
    let finding = match about {
        Dispute::Unicast(line, fault) => unicast::in_files(blank, &odd.instance, line, fault),
        Dispute::Setting {
            term,
            model,
            is_majority,
        } => {
            let mismatch = Mismatch {
                node: odd.file.display().to_string(),
                other: model.file.display().to_string(),
                theirs: term.in_config(&model.instance),
                right: is_majority.then_some(WhoIsRight::Other),
                ..Mismatch::new(*term, &odd.instance)
            };
            mismatch.word(blank)
        }
    };
    if odd.is_own {
        reloaded(facts, finding)
    } else if facts.settings.lint {
        finding
    } else {
        finding.then("do that on the node that has this file, and reload keepalived there".into())
    }
}

/// Adds the reload to a fix that edits this node's config.
fn reloaded(facts: &Facts, finding: Finding) -> Finding {
    let mut steps = finding.fix.iter().flat_map(|fix| &fix.steps);
    if steps.any(|step| matches!(step, Step::Edit(_))) {
        return finding.then(fixes::reload(facts));
    }
    finding
}

fn on_the_wire(facts: &Facts, group: &HeardGroup) -> Vec<Finding> {
    let mut peers = heard::peers(facts, group);
    if let Some(peer) = peers.find(|peer| !peer.agrees()) {
        let in_advert = |term: &Term| in_advert(facts, group, peer, *term);
        return peer.differences.iter().map(in_advert).collect();
    }
    let found = unicast::on_the_wire(facts, group).or_else(|| beside_the_wire(facts, group));
    found.into_iter().collect()
}

/// A mismatch harms nothing while one node alone can be master.
fn heard_in(facts: &Facts, group: &HeardGroup, message: String) -> Finding {
    let mut finding = heard::fault(PEER_MISMATCH, facts, &group.instance, message);
    let is_unheld = group.vips.iter().any(|vip| vip.others.is_empty());
    if !group.holds() && group.masters.len() <= 1 && !is_unheld {
        (finding.severity, finding.harm) = (Severity::Warning, Harm::Later);
    }
    finding
}

fn in_advert(facts: &Facts, group: &HeardGroup, peer: &Master, term: Term) -> Finding {
    let (instance, packet) = (&group.instance, &peer.stream.packet);
    let ally = group.masters.iter().find(|any| any.agrees());
    let used = facts.service.endpoint.client_address();
    let has_used = used.map(|ip| {
        (
            instance.has_address(ip),
            packet.advert.addresses.contains(&ip),
        )
    });
    let mismatch = Mismatch {
        other: peer.source().to_string(),
        theirs: term.in_advert(packet),
        right: match (term, has_used) {
            _ if ally.is_some() => Some(WhoIsRight::This),
            (Term::Addresses, Some((true, false))) => Some(WhoIsRight::This),
            (Term::Addresses, Some((false, true))) => Some(WhoIsRight::Other),
            _ => None,
        },
        ..Mismatch::new(term, instance)
    };
    let finding = mismatch.word(heard_in(facts, group, String::new()));
    let agreement = ally.map(|ally| format!("{} agrees with this node", ally.source()));
    reloaded(facts, finding.evidence_from(agreement))
}

/// The log has more to say of adverts that look right, and of a master that sends none.
fn beside_the_wire(facts: &Facts, group: &HeardGroup) -> Option<Finding> {
    let instance = &group.instance;
    let (term, entry) = logged::refusal_in_this_state(facts, instance)?;
    if !group.holds() || group.has_disagreement() {
        return None;
    }
    let logs_once = facts.installation.version().logs_refusals_once();
    let finding = refused(facts, instance, term, entry);
    if let Some((vip, holder)) = heard::silent_rival(group) {
        let holder = heard::describe_holder(holder, vip.ip);
        let why = "this node's adverts keep it from sending its own";
        return Some(finding.evidence(format!("{holder}; {why}")));
    }
    if group.masters.iter().any(|it| heard::is_rival(group, it)) {
        let goes_on = logs_once || logged::ongoing_refusal(facts, instance).is_some();
        return goes_on.then_some(finding);
    }
    // keepalived has heard other addresses, and this node's VIP is a typo for the one that clients use.
    let (wrong, used) = heard::mistyped_vip(facts, instance)?;
    let edit = fixes::substitute(&wrong.line, &wrong.ip.to_string(), &used.to_string());
    let finding = finding
        .at(&wrong.line)
        .evidence(format!("this node's kubeconfig connects to {used}"))
        .fix(edit.then(fixes::reload(facts)));
    (term == Term::Addresses && !logs_once).then_some(finding)
}

fn in_the_log_alone(facts: &Facts, instance: &Instance, all: &mut Findings) -> Option<Finding> {
    if !facts.installation.version().logs_refusals_once() {
        let (term, entry) = logged::ongoing_refusal(facts, instance)?;
        return Some(refused(facts, instance, term, entry));
    }
    let (term, entry) = logged::refusal_in_this_state(facts, instance)?;
    let mut finding = refused(facts, instance, term, entry).inferred().evidence(
        "this release logs that only once. Let `apicheck explain` listen to see whether it goes on",
    );
    if entry.time + FRESH < facts.log.now {
        finding.severity = Severity::Warning;
        all.doubt("a peer may still differ from this node");
    }
    Some(finding)
}

fn refused(facts: &Facts, instance: &Instance, term: Term, entry: &Entry) -> Finding {
    let blank = heard::fault(PEER_MISMATCH, facts, instance, "");
    let finding = Mismatch::new(term, instance).word(blank);
    finding.evidence(logged::quote(entry))
}
