//! Nodes that disagree, as their adverts show it. No peer's file is needed.

use super::peer_mismatch::{PEER_MISMATCH, with_address_fault};
use super::{heard, peer_mismatch_unicast as unicast};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::vrrp::observe::wire::group::{HeardGroup, Master};
use crate::explain::vrrp::observe::wire::terms::Difference;
use crate::keepalived::config::{AuthType, Instance, Line};
use crate::network::advert::Authentication;

pub(crate) const RULE: Rule = Rule { kinds: &[], judge };

/// A difference, in words and as an edit of this node's config.
struct Disagreement<'a> {
    keyword: &'static str,
    ours: String,
    theirs: String,
    line: Option<&'a Line>,
    /// What would make this node agree, if that is known and is one line.
    edit: Option<Fix>,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    for group in heard::lasting(facts) {
        findings.extend(on_the_wire(facts, group));
    }
}

fn on_the_wire(facts: &Facts, group: &HeardGroup) -> Vec<Finding> {
    let mut found = Vec::new();
    for master in &group.masters {
        if !heard::is_peer(facts, &group.instance, master) {
            continue;
        }
        if master.differences.is_empty() {
            found.extend(unicast::astray(facts, group, master));
        } else {
            found.push(with_address_fault(
                facts,
                disagreeing(facts, group, master),
                &group.instance,
            ));
        }
    }
    let mut holders = group.vips.iter().flat_map(|vip| &vip.others);
    found.extend(holders.find_map(|holder| unicast::sent_elsewhere(facts, group, holder)));
    found
}

/// A disagreement harms nothing while only one node is in a state to be master.
pub(crate) fn mismatch(facts: &Facts, group: &HeardGroup, message: String) -> Finding {
    let subject = heard::subject(&group.instance);
    if group.holds() || group.masters.len() > 1 {
        Finding::new(PEER_MISMATCH, subject, facts.node_severity(), message).harm(Harm::Now)
    } else {
        Finding::new(PEER_MISMATCH, subject, Severity::Warning, message).harm(Harm::Later)
    }
}

fn disagreeing(facts: &Facts, group: &HeardGroup, master: &Master) -> Finding {
    let (instance, source) = (&group.instance, master.source());
    let differences = master.differences.iter();
    let all: Vec<Disagreement> = differences
        .map(|difference| disagreement(instance, master, *difference))
        .collect();
    let keywords: Vec<&str> = all.iter().map(|one| one.keyword).collect();
    let keywords = keywords.join(" and ");
    let mut finding = mismatch(
        facts,
        group,
        format!("{source} has another {}", all[0].keyword),
    )
    .at(all[0].line.unwrap_or(&instance.line));
    for Disagreement { ours, theirs, .. } in &all {
        finding = finding.evidence(format!("its adverts have {theirs}; this node has {ours}"));
    }
    finding =
        finding.evidence("keepalived ignores such adverts, so each side elects its own master");

    let addresses = &master.stream.packet.advert.addresses;
    let endpoint = facts.service.endpoint.client_address();
    let lacks_endpoint =
        endpoint.is_some_and(|ip| instance.has_address(ip) && !addresses.contains(&ip));
    let ally = group
        .masters
        .iter()
        .find(|other| other.differences.is_empty());
    if let Some(ally) = ally {
        finding = finding.evidence(format!("{} agrees with this node", ally.source()));
    }
    if !addresses.iter().any(|ip| instance.has_address(*ip)) && ally.is_none() {
        finding =
            finding.evidence("if it is none of your nodes, see `apicheck explain vrid-collision`");
    }
    let there = format!("on {source}, set {keywords} as it is here, and reload keepalived");
    let edits: Option<Vec<Fix>> = all.into_iter().map(|one| one.edit).collect();
    finding.fix(match edits {
        _ if ally.is_some() || lacks_endpoint => there.into(),
        // An edit that adds a line would move the lines of the others.
        Some(edits) if edits.len() == 1 => {
            let words = format!(
                "if {source} has it right (`--peer` shows what most nodes have), follow it"
            );
            let here = edits.into_iter().fold(Fix::new().say(words), Fix::then);
            here.then(fixes::reload(facts)).or(there)
        }
        _ => format!(
            "give every node the same {keywords}; `--peer` with their files shows which differs"
        )
        .into(),
    })
}

fn disagreement<'a>(
    instance: &'a Instance,
    master: &Master,
    difference: Difference,
) -> Disagreement<'a> {
    let packet = &master.stream.packet;
    let advert = &packet.advert;
    // `vrrp_version` is the default of other instances too, so the block gets a line of its own.
    let number = |keyword: &'static str, line: Option<&'a Line>, ours: String, theirs: String| {
        let text = format!("{keyword} {theirs}");
        let own = line.filter(|line| !line.text.contains("vrrp_version"));
        let edit = Some(fixes::set_in_instance(instance, own, keyword, &theirs));
        Disagreement {
            keyword,
            ours: format!("{keyword} {ours}"),
            theirs: text,
            line,
            edit,
        }
    };
    let authentication = instance.authentication.as_ref();
    match difference {
        Difference::RouterId => number(
            "virtual_router_id",
            instance.written_router_id.as_ref().map(|id| &id.line),
            instance
                .written_router_id
                .as_ref()
                .map_or("unset".to_owned(), |id| id.value.clone()),
            advert.router_id.to_string(),
        ),
        Difference::Version => number(
            "version",
            instance.version.line.as_ref(),
            instance.version.value.to_string(),
            advert.version.to_string(),
        ),
        Difference::Interval => number(
            "advert_int",
            instance.advert_int.line.as_ref(),
            instance.advert_int.value.as_secs().to_string(),
            advert.interval.as_secs().to_string(),
        ),
        Difference::AuthType => Disagreement {
            keyword: "auth_type",
            ours: match authentication.map(|ours| ours.kind.value) {
                None => "no authentication",
                Some(AuthType::Pass) => "auth_type PASS",
                Some(AuthType::Ah) => "auth_type AH",
            }
            .to_owned(),
            theirs: match advert.authentication {
                Authentication::None => "no authentication".to_owned(),
                Authentication::Password(_) => "auth_type PASS".to_owned(),
                Authentication::Ah => "auth_type AH".to_owned(),
                Authentication::Other(kind) => format!("authentication of type {kind}"),
            },
            line: authentication.map(|ours| &ours.kind.line),
            edit: None,
        },
        Difference::Password => Disagreement {
            keyword: "auth_pass",
            ours: "another".to_owned(),
            theirs: "one password".to_owned(),
            line: authentication.map(|ours| &ours.password.line),
            edit: None,
        },
        Difference::Addresses => {
            let surplus: Vec<_> = instance
                .advertised()
                .filter(|ours| !advert.addresses.contains(&ours.ip))
                .collect();
            let missing: Vec<_> = advert
                .addresses
                .iter()
                .filter(|ip| !instance.has_address(**ip))
                .collect();
            let edit = match (surplus.as_slice(), missing.as_slice()) {
                ([wrong], [right]) => heard::replaced(&wrong.line, wrong.ip, **right),
                _ => None,
            };
            Disagreement {
                keyword: "virtual_ipaddress",
                ours: heard::list(instance.advertised().map(|address| address.ip)),
                theirs: heard::list(advert.addresses.iter().copied()),
                line: surplus.first().map(|address| &address.line),
                edit,
            }
        }
        Difference::Destination => {
            let peers = &instance.unicast_peers;
            let is_by_group = peers.is_empty() && packet.destination.is_multicast();
            Disagreement {
                keyword: if is_by_group {
                    "multicast group"
                } else {
                    "unicast_peer"
                },
                ours: if peers.is_empty() {
                    format!("the group {}", instance.multicast_group.value)
                } else {
                    "a unicast_peer list".to_owned()
                },
                theirs: format!("the destination {}", packet.destination),
                line: peers.first().map(|peer| &peer.line),
                edit: None,
            }
        }
    }
}
