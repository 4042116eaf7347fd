//! Nodes that disagree on what VRRP needs them to share, as their files show.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::heard;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Subject, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::keepalived::agreement::{self, Disagreement, Member, Shared};
use crate::keepalived::config::{Address, AuthType, Instance, Line};

pub(crate) const PEER_MISMATCH: &Kind = &Kind {
    id: "peer-mismatch",
    harm: Harm::Now,
    meaning: "The nodes disagree on the router id, the version, authentication, `advert_int`, the \
        addresses or the unicast lists. Each ignores the other's adverts and becomes master.",
    advice: "Make the odd node agree with the rest. `--peer` with the other nodes' files shows \
        which it is.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[PEER_MISMATCH],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let disagreements = facts.vrrp.disagreements.iter();
    findings.extend(disagreements.map(|disagreement| finding(facts, disagreement)));
}

fn finding(facts: &Facts, disagreement: &Disagreement) -> Finding {
    let Disagreement { odd, line, .. } = disagreement;
    // Another node's fault must not bar a candidate that is right.
    let severity = if odd.is_own {
        Severity::Error
    } else {
        facts.node_severity()
    };
    let new =
        |message: String| Finding::new(PEER_MISMATCH, Subject::Config, severity, message).at(line);
    let name = &odd.instance.name;
    let finding = match &disagreement.kind {
        agreement::Kind::Setting {
            has,
            expected,
            others,
            is_majority,
        } => {
            let mut finding = new(format!("the nodes of {name} differ in {}", keyword(has)))
                .evidence(format!(
                    "{} has {}",
                    odd.file.display(),
                    value(has, "another password")
                ));
            for other in others {
                finding = finding.evidence(format!(
                    "{} has {}",
                    other.file.display(),
                    value(expected, "one password")
                ));
            }
            if let Shared::ExcludedAddresses(_) = has {
                finding.severity = Severity::Warning;
                finding = finding
                    .harm(Harm::Later)
                    .evidence("an address that only some nodes list is lost when the VIP moves");
            }
            finding.fix(match (align(odd, line, expected, &others[0]), expected) {
                (edit, _) if *is_majority => edit,
                (_, Shared::Addresses(_) | Shared::ExcludedAddresses(_)) => {
                    "list the addresses that clients use on every node; no majority shows which they are".into()
                }
                (edit, _) => Fix::new().say("there is no majority, and either value works if every node has it").then(edit),
            })
        }
        agreement::Kind::Unlisted { node, stray } => {
            let source = node.sources[0].to_string();
            let fix = match stray {
                Some(stray) => fixes::substitute(line, &stray.to_string(), &source),
                None => add_entry(line, &source),
            };
            new(format!("unicast_peer of {name} lacks {source}"))
                .evidence(format!(
                    "that is the node of {}, which gets no adverts from this one",
                    node.file.display()
                ))
                .fix(fix)
        }
        agreement::Kind::TooFewPeers(count) => {
            new(format!("unicast_peer of {name} leaves a node out"))
                .evidence(format!(
                    "there are {count} other nodes, and each must be listed"
                ))
                .fix("list the address of every other node")
        }
        agreement::Kind::TooManyAddresses(rare) => new(format!(
            "a unicast_peer of {name} is no node's address"
        ))
        .inferred()
        .evidence("together the lists have more addresses than there are nodes")
        .evidence(format!(
            "each of these is in only one list: {}",
            heard::list(rare.iter().copied())
        ))
        .fix("correct the one that is mistyped; `unicast_src_ip` on each node lets this be told"),
        agreement::Kind::SameSource(other) => {
            new(format!("two nodes have one unicast_src_ip in {name}"))
                .evidence(format!("{} has it too", other.file.display()))
                .fix("give each node its own address here, and the other nodes' in unicast_peer")
        }
    };
    let finding = with_address_fault(facts, finding, &odd.instance);
    if odd.is_own {
        finding.then(fixes::reload(facts))
    } else if facts.settings.lint {
        finding
    } else {
        finding
            .then("do that on the node that this file is from, and reload keepalived there".into())
    }
}

/// A mismatch at the line of a VIP may be why the clients' address is no VIP.
pub(super) fn with_address_fault(facts: &Facts, finding: Finding, instance: &Instance) -> Finding {
    let mut lines = instance.addresses.iter().map(|address| &address.line);
    let line = lines.find(|line| finding.is_at(line));
    let mut named = facts.service.endpoint.of_clients();
    let is_missed = finding.severity == Severity::Error
        && named.any(|endpoint| endpoint.vip().is_none() && endpoint.failing().is_some());
    finding
        .breaks(line.cloned().map(Thing::Line))
        .breaks(is_missed.then_some(Thing::ClientAddress))
}

fn keyword(setting: &Shared) -> &'static str {
    match setting {
        Shared::RouterId(_) => "virtual_router_id",
        Shared::Version(_) => "version",
        Shared::AdvertInt(_) => "advert_int",
        Shared::AuthType(_) => "auth_type",
        Shared::Password(_) => "auth_pass",
        Shared::Addresses(_) => "virtual_ipaddress",
        Shared::ExcludedAddresses(_) => "excluded addresses",
        Shared::Destination(_) => "where adverts go",
    }
}

/// A setting's value in words. `password` stands for one, which is never shown.
fn value(setting: &Shared, password: &str) -> String {
    match setting {
        Shared::RouterId(number) | Shared::Version(number) => number.to_string(),
        Shared::AdvertInt(interval) => interval.as_secs().to_string(),
        Shared::AuthType(None) => "no authentication that keepalived uses".to_owned(),
        Shared::AuthType(Some(AuthType::Pass)) => "PASS".to_owned(),
        Shared::AuthType(Some(AuthType::Ah)) => "AH".to_owned(),
        Shared::Password(_) => password.to_owned(),
        Shared::Addresses(ips) | Shared::ExcludedAddresses(ips) if ips.is_empty() => {
            "none".to_owned()
        }
        Shared::Addresses(ips) | Shared::ExcludedAddresses(ips) => heard::list(ips.iter().copied()),
        Shared::Destination(None) => "unicast_peer".to_owned(),
        Shared::Destination(Some(group)) => format!("the multicast group {group}"),
    }
}

/// The edits that make `odd`, which differs at `line`, agree with `model`.
fn align(odd: &Member, line: &Line, expected: &Shared, model: &Member) -> Fix {
    let (instance, keyword) = (&odd.instance, keyword(expected));
    let copy = |what: &str| Fix::from(format!("copy {what} from {}", model.file.display()));
    match expected {
        Shared::RouterId(_) | Shared::Version(_) | Shared::AdvertInt(_) => {
            // `vrrp_version` is a default for the other instances too, so this one gets its own.
            let is_own = *line != instance.line && !line.text.contains("vrrp_version");
            fixes::set_in_instance(
                instance,
                is_own.then_some(line),
                keyword,
                &value(expected, ""),
            )
        }
        Shared::AuthType(Some(_)) if instance.authentication.is_some() => {
            fixes::set_value(line, keyword, &value(expected, ""))
        }
        Shared::AuthType(Some(_)) => {
            copy("the `authentication` block, which strict mode turns off,")
        }
        Shared::AuthType(None) => "remove the `authentication` block".into(),
        Shared::Password(_) => copy("the password"),
        Shared::Addresses(ips) => {
            align_addresses(odd, ips, model, false).unwrap_or_else(|| copy("the addresses"))
        }
        Shared::ExcludedAddresses(ips) => {
            align_addresses(odd, ips, model, true).unwrap_or_else(|| copy("the addresses"))
        }
        Shared::Destination(None) => "list every other node in `unicast_peer`".into(),
        Shared::Destination(Some(_)) if instance.is_unicast() => {
            "remove `unicast_peer` and `unicast_src_ip`".into()
        }
        Shared::Destination(Some(_)) => copy("the multicast group"),
    }
}

/// `None` unless one address is wrong, missing or too many.
fn align_addresses(
    odd: &Member,
    expected: &BTreeSet<IpAddr>,
    model: &Member,
    excluded: bool,
) -> Option<Fix> {
    let is_of_list = |address: &&Address| address.excluded == excluded;
    let ours: Vec<_> = odd.instance.addresses.iter().filter(is_of_list).collect();
    let surplus: Vec<_> = ours
        .iter()
        .filter(|address| !expected.contains(&address.ip))
        .collect();
    let theirs = model.instance.addresses.iter().filter(is_of_list);
    let missing: Vec<_> = theirs
        .filter(|address| !odd.instance.has_address(address.ip))
        .collect();
    match (surplus.as_slice(), missing.as_slice()) {
        ([wrong], [right]) => Some(fixes::substitute(
            &wrong.line,
            &wrong.ip.to_string(),
            &right.ip.to_string(),
        )),
        ([], [right]) => Some(add_entry(
            &ours.last()?.line,
            &format!("{}/{}", right.ip, right.prefix),
        )),
        ([wrong], []) if !wrong.line.text.contains(['{', '}']) => {
            Some(Fix::new().delete(&wrong.line))
        }
        _ => None,
    }
}

/// Adds an entry to a list, below the entry at `line`.
fn add_entry(line: &Line, entry: &str) -> Fix {
    if line.text.contains('}') {
        return format!("add {entry} to the list at {line}, on a line of its own").into();
    }
    Fix::new().insert_below(line, entry)
}

/// Whether the cause is from the files, and the effect is about the same instance.
pub(crate) fn is_seen_in_files(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let (Subject::Instance(instance) | Subject::Failover { instance, .. }) = &effect.subject else {
        return false;
    };
    let mut disagreements = facts.vrrp.disagreements.iter();
    cause.subject == Subject::Config
        && cause.harm == Harm::Now
        && disagreements.any(|disagreement| {
            cause.is_at(&disagreement.line) && disagreement.instance == *instance
        })
}

/// Whether the effect is that no peer would take over, because their router ids differ.
pub(crate) fn leaves_no_peer(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let mut predictions = facts.standby.failover.predictions.iter();
    is_seen_in_files(cause, effect, facts)
        && predictions
            .any(|prediction| prediction.rival.is_none() && effect.is_at(&prediction.instance.line))
}
