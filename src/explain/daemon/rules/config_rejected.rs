//! Configs that keepalived would exit over, and instances that it would run to no purpose.

use super::config_syntax;
use crate::explain::daemon::observe::config_test::ConfigTest;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Span, Subject, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::keepalived::acceptance::{Reason, Refusal, Rejection, rejections};
use crate::keepalived::config::{Config, Instance, ProblemKind};

pub(crate) const CONFIG_REJECTED: &FindingKind = &FindingKind {
    id: "config-rejected",
    harm: Harm::Now,
    meaning: "With this config, keepalived would exit or run an instance with no VIP: a router \
        id is absent, out of range or used twice, or there is no interface or no valid address. A \
        reload then ends the daemon and leaves the VIP behind.",
    advice: "Correct the line before you reload. A router id is a number from 1 to 255, the same on \
        every node, and another for each instance on an interface.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CONFIG_REJECTED],
    judge,
};

/// Beyond this many, further rejections would only repeat the first.
const MAX_REJECTIONS: usize = 20;
/// The lines of `keepalived -t` that are quoted. It stops at what it refuses, so they are its last.
const QUOTED_LINES: usize = 3;
/// The router id of the examples in keepalived's and kubeadm's manuals.
const USUAL_ROUTER_ID: u8 = 51;

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    findings.extend(empty(facts, config));
    let rejected = rejected(facts);
    let test = facts.daemon.config_test.as_ref();
    let refusing = test.filter(|test| test.refusal.is_some());
    for rejection in rejected.iter().take(MAX_REJECTIONS) {
        let quoted = refusing.filter(|_| rejected.len() == 1).map(quote);
        let finding = finding(facts, config, rejection).evidence_from(quoted);
        findings.add(finding.then(fixes::reload(facts)));
    }
    let Some(test) = refusing else { return };
    // `interface-unusable` names an interface that this node lacks.
    let is_named = rejected.iter().any(|rejection| rejection.is_fatal)
        || test.refusal == Some(Refusal::Interface) && super::interface_unusable::lacks_one(facts);
    if !is_named {
        let finding = CONFIG_REJECTED
            .error(Subject::Config, "keepalived would exit over this config")
            .at(Span::file(&facts.installation.config_path))
            .breaks([Thing::Startup])
            .follows(["virtual_router_id", "virtual_ipaddress", "interface"].map(Thing::Keyword))
            .evidence(quote(test))
            .fix("correct what `keepalived -t` names");
        findings.add(finding.then(fixes::reload(facts)));
    }
}

/// The instances that keepalived turns down, as far as that is certain.
pub(super) fn rejected(facts: &Facts) -> Vec<Rejection<'_>> {
    // A vendor's build may allow what the upstream release refuses.
    let is_accepted = matches!(&facts.daemon.config_test, Some(test) if test.is_clean);
    let Some(config) = facts.loadable_config().filter(|_| !is_accepted) else {
        return Vec::new();
    };
    let mut rejected = rejections(config, facts.installation.version());
    if may_have_more_lines(facts, config) {
        rejected.retain(|rejection| !rejection.is_for_want_of_a_line());
    }
    rejected
}

fn may_have_more_lines(facts: &Facts, config: &Config) -> bool {
    !config.left_out.is_empty()
        || facts.matches_no_config_id() && facts.installation.daemon.is_none()
}

/// A config with nothing for keepalived to do, as after a template failed or a disk filled up.
fn empty(facts: &Facts, config: &Config) -> Option<Finding> {
    let has_work = !config.instances.is_empty() || !config.virtual_servers.is_empty();
    // Other rules report a script that nothing tracks, and the lines that lose an instance.
    let mut problems = config.problems.iter();
    let is_explained = !config.scripts.is_empty()
        || problems.any(|problem| matches!(problem.kind, ProblemKind::Unreadable(..)));
    if has_work || is_explained || may_have_more_lines(facts, config) {
        return None;
    }
    let file = config.files.first()?;
    let finding = CONFIG_REJECTED
        .error(Subject::Config, "the config has no vrrp_instance")
        .at(Span::file(file))
        .breaks([Thing::Startup, Thing::ClientAddress])
        .follows([Thing::Keyword("vrrp_instance")])
        .evidence("keepalived has nothing to do, so this node holds no VIP");
    let text = config.text_of(file).unwrap_or_default();
    Some(if text.contains('\r') && !text.trim_end().contains('\n') {
        let fix = fixes::rewrite(&fixes::host_path(facts, file), "tr '\\r' '\\n' <");
        finding
            .evidence("its lines end in a carriage return alone, so keepalived reads them as one")
            .fix(fix.then(fixes::reload(facts)))
    } else {
        finding.fix("restore the config from a backup, or copy it from another node and change its priority")
    })
}

fn quote(test: &ConfigTest) -> String {
    let lines: Vec<&str> = test.output.lines().collect();
    let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
    format!("`keepalived -t` says:\n> {}", last.join("\n> "))
}

fn finding(facts: &Facts, config: &Config, rejection: &Rejection) -> Finding {
    let (instance, line) = (rejection.instance, rejection.line());
    let name = &instance.name;
    let message = match rejection.reason {
        Reason::NoRouterId if instance.router_id_line.is_some() => {
            format!("the router id of `{name}` is not from 1 to 255")
        }
        Reason::NoRouterId => format!("`{name}` has no virtual_router_id"),
        Reason::SharedRouterId(first) => format!("`{name}` has the router id of `{}`", first.name),
        Reason::NoInterface => format!("`{name}` has no interface"),
        Reason::Loopback => format!("`{name}` is on the loopback interface"),
        Reason::NoAddress => format!("`{name}` has no valid address"),
        Reason::StrictUnicast(_) => format!("strict mode forbids the unicast peers of `{name}`"),
    };
    let (keyword, fix) = match rejection.reason {
        Reason::NoRouterId | Reason::SharedRouterId(_) => {
            ("virtual_router_id", set_router_id(facts, config, instance))
        }
        Reason::NoInterface | Reason::Loopback => ("interface", set_interface(facts, instance)),
        Reason::NoAddress => ("virtual_ipaddress", set_address(facts, instance)),
        Reason::StrictUnicast(line) => {
            let own = Some(line).filter(|line| line.find("vrrp_strict").is_none());
            let fix = fixes::set_in_instance(instance, own, "strict_mode", "off");
            ("strict_mode", fix)
        }
    };
    let is_lacking = rejection.is_for_want_of_a_line();
    let mut finding = CONFIG_REJECTED
        .error(Subject::Instance(name.clone()), message)
        .at(line)
        .breaks([Thing::Instance(name.clone()), Thing::Adverts(name.clone())])
        .breaks([Thing::Line(line.clone())])
        .breaks(rejection.is_fatal.then_some(Thing::Startup))
        .follows(is_lacking.then_some(Thing::Keyword(keyword)))
        .fix(fix);
    if let Some(problem) = config.problems.iter().find(|it| it.line == *line) {
        let misread = config_syntax::describe(facts, problem);
        finding.evidence = [vec![misread.message], misread.evidence].concat();
        if matches!(problem.kind, ProblemKind::LookAlike(_)) {
            finding.fix = misread.fix;
        }
    }
    finding.evidence(if rejection.is_fatal {
        "keepalived exits when it starts or reloads with this config"
    } else {
        "keepalived runs the instance, but it holds no VIP"
    })
}

fn set_router_id(facts: &Facts, config: &Config, instance: &Instance) -> Fix {
    let group = facts.vrrp.wire.of(instance);
    let masters = group.into_iter().flat_map(|group| &group.masters);
    let holders = masters.filter(|master| instance.advertised().any(|vip| master.has(vip.ip)));
    let heard = holders.map(|master| master.stream.packet.advert.router_id);
    let peers = facts.config.peers.iter();
    let in_files = peers.filter_map(|peer| peer.counterpart_of(instance)?.vrid());
    let is_free = |id: &u8| *id != 0 && config.instances.iter().all(|it| it.vrid() != Some(*id));
    let mut usual = (USUAL_ROUTER_ID..=u8::MAX).chain(1..USUAL_ROUTER_ID);
    let (words, id) = match (heard.chain(in_files).find(is_free), usual.find(is_free)) {
        (Some(id), _) => ("the other nodes have", id),
        (None, Some(id)) => (
            "use the id that the other nodes have. If they have the same fault, give every node \
            one that no other group on the segment uses, such as",
            id,
        ),
        (None, None) => return "move the instance's addresses into another instance".into(),
    };
    let line = instance.router_id_line.as_ref();
    let edit = fixes::set_in_instance(instance, line, "virtual_router_id", &id.to_string());
    Fix::new().say(format!("{words} {id}")).then(edit)
}

fn set_interface(facts: &Facts, instance: &Instance) -> Fix {
    let carrier = facts.network.interfaces.as_ref().and_then(|interfaces| {
        let vip = instance.advertised().next()?.ip;
        let mut subnets = interfaces.addresses.iter().map(|address| address.subnet);
        let own = subnets.find(|own| own.ip != vip && own.contains(vip))?;
        interfaces.links_with(own.ip).find(|link| !link.is_loopback)
    });
    let line = instance.interface.as_ref().map(|name| &name.line);
    match carrier {
        Some(link) => fixes::set_in_instance(instance, line, "interface", &link.name),
        None => "name the interface that is on the VIP's subnet with `interface`".into(),
    }
}

fn set_address(facts: &Facts, instance: &Instance) -> Fix {
    let mut peers = facts.config.peers.iter();
    let Some(theirs) = peers.find_map(|it| it.counterpart_of(instance)?.advertised().next()) else {
        return "list the VIP in `virtual_ipaddress`, as ADDRESS/PREFIX".into();
    };
    let entry = format!("{}/{}", theirs.ip, theirs.prefix);
    match &instance.invalid_address {
        Some(line) if !line.code().contains(['{', '}']) => Fix::new().replace(line, &entry),
        _ => fixes::add_to_instance(instance, &format!("virtual_ipaddress {{\n    {entry}\n}}")),
    }
}
