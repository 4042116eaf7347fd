//! Configs that keepalived would exit over, and instances that it would run to no purpose.

use super::config_syntax;
use crate::explain::daemon::observe::config_test::ConfigTest;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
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
    let refusing = facts.daemon.config_test.as_ref();
    let refusing = refusing.filter(|test| test.refusal.is_some());
    for rejection in rejected.iter().take(MAX_REJECTIONS) {
        let mut finding = finding(facts, config, rejection);
        let quoted = refusing.filter(|_| rejected.len() == 1);
        finding.evidence.extend(quoted.map(quote));
        findings.add(finding.then(fixes::reload(facts)));
    }
    let Some(test) = refusing else { return };
    // `interface-unusable` names an interface that this node lacks.
    let is_named = rejected.iter().any(|rejection| rejection.is_fatal)
        || test.refusal == Some(Refusal::Interface) && super::interface_unusable::lacks_one(facts);
    if !is_named {
        let message = "keepalived would exit over this config";
        let finding = Finding::new(CONFIG_REJECTED, Subject::Config, Severity::Error, message)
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
    let is_accepted = facts
        .daemon
        .config_test
        .as_ref()
        .is_some_and(|test| test.is_clean);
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
    let is_explained = !config.scripts.is_empty()
        || config
            .problems
            .iter()
            .any(|problem| matches!(problem.kind, ProblemKind::Unreadable(..)));
    if has_work || is_explained || may_have_more_lines(facts, config) {
        return None;
    }
    let file = config.files.first()?;
    let message = "the config has no vrrp_instance";
    let finding = Finding::new(CONFIG_REJECTED, Subject::Config, Severity::Error, message)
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
        finding.fix(
            "restore the config from a backup, or copy it from another \
            node and change its priority",
        )
    })
}

fn quote(test: &ConfigTest) -> String {
    let lines: Vec<&str> = test.output.lines().collect();
    let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
    format!("`keepalived -t` says:\n> {}", last.join("\n> "))
}

fn finding(facts: &Facts, config: &Config, rejection: &Rejection) -> Finding {
    let (instance, name) = (rejection.instance, &rejection.instance.name);
    let router_id = || set_router_id(facts, config, instance);
    let (message, lacking, fix) = match rejection.reason {
        Reason::NoRouterId if instance.written_router_id.is_some() => (
            format!("the router id of `{name}` is not from 1 to 255"),
            None,
            router_id(),
        ),
        Reason::NoRouterId => (
            format!("`{name}` has no virtual_router_id"),
            Some("virtual_router_id"),
            router_id(),
        ),
        Reason::SharedRouterId(first) => (
            format!("`{name}` has the router id of `{}`", first.name),
            None,
            router_id(),
        ),
        Reason::NoInterface => (
            format!("`{name}` has no interface"),
            Some("interface"),
            set_interface(facts, instance),
        ),
        Reason::Loopback => (
            format!("`{name}` is on the loopback interface"),
            None,
            set_interface(facts, instance),
        ),
        Reason::NoAddress => (
            format!("`{name}` has no valid address"),
            Some("virtual_ipaddress"),
            set_address(facts, instance),
        ),
        Reason::StrictUnicast(line) => {
            let fix = match line.find("vrrp_strict") {
                Some(_) => fixes::add_to_instance(instance, "strict_mode off"),
                None => fixes::set_value(line, "strict_mode", "off"),
            };
            (
                format!("strict mode forbids the unicast peers of `{name}`"),
                None,
                fix,
            )
        }
    };
    let subject = Subject::Instance(name.clone());
    let mut finding = Finding::new(CONFIG_REJECTED, subject, Severity::Error, message)
        .at(rejection.line())
        .breaks([Thing::Instance(name.clone()), Thing::Adverts(name.clone())])
        .breaks([Thing::Line(rejection.line().clone())])
        .breaks(rejection.is_fatal.then_some(Thing::Startup))
        .follows(
            lacking
                .filter(|_| rejection.is_for_want_of_a_line())
                .map(Thing::Keyword),
        )
        .fix(fix);
    if let Some(problem) = config
        .problems
        .iter()
        .find(|problem| problem.line == *rejection.line())
    {
        let misread = config_syntax::describe(facts, problem);
        finding.evidence.push(misread.message);
        finding.evidence.extend(misread.evidence);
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

/// The same instance in the peers' files.
pub(crate) fn counterparts<'a>(
    facts: &'a Facts,
    instance: &'a Instance,
) -> impl Iterator<Item = &'a Instance> {
    facts
        .config
        .peers
        .iter()
        .filter_map(|peer| peer.counterpart_of(instance))
}

fn set_router_id(facts: &Facts, config: &Config, instance: &Instance) -> Fix {
    let masters = facts
        .vrrp
        .wire
        .of(instance)
        .into_iter()
        .flat_map(|picture| &picture.masters);
    let holders = masters.filter(|master| instance.advertised().any(|vip| master.has(vip.ip)));
    let heard = holders.map(|master| master.stream.packet.advert.router_id);
    let is_free = |id: &u8| {
        *id != 0
            && config
                .instances
                .iter()
                .all(|other| other.vrid() != Some(*id))
    };
    let line = instance.written_router_id.as_ref().map(|id| &id.line);
    let set = |id: u8| fixes::set_in_instance(instance, line, "virtual_router_id", &id.to_string());
    if let Some(id) = heard
        .chain(counterparts(facts, instance).filter_map(Instance::vrid))
        .find(is_free)
    {
        return Fix::new()
            .say(format!("the other nodes have {id}"))
            .then(set(id));
    }
    let words = "use the id that the other nodes have. If they have the same fault, give every node one \
        that no other group on the segment uses, such as";
    match (USUAL_ROUTER_ID..=u8::MAX)
        .chain(1..USUAL_ROUTER_ID)
        .find(is_free)
    {
        Some(id) => Fix::new().say(format!("{words} {id}")).then(set(id)),
        None => "move the instance's addresses into another instance".into(),
    }
}

fn set_interface(facts: &Facts, instance: &Instance) -> Fix {
    let carrier = facts.network.interfaces.as_ref().and_then(|interfaces| {
        let vip = instance.advertised().next()?.ip;
        let mut addresses = interfaces.addresses.iter();
        let neighbour =
            addresses.find(|address| address.subnet.ip != vip && address.subnet.contains(vip))?;
        interfaces
            .links_with(neighbour.subnet.ip)
            .find(|link| !link.is_loopback)
    });
    let line = instance.interface.as_ref().map(|name| &name.line);
    match carrier {
        Some(link) => fixes::set_in_instance(instance, line, "interface", &link.name),
        None => "name the interface that is on the VIP's subnet with `interface`".into(),
    }
}

fn set_address(facts: &Facts, instance: &Instance) -> Fix {
    let Some(theirs) = counterparts(facts, instance).find_map(|theirs| theirs.advertised().next())
    else {
        return "list the VIP in `virtual_ipaddress`, as ADDRESS/PREFIX".into();
    };
    let entry = format!("{}/{}", theirs.ip, theirs.prefix);
    match &instance.invalid_address {
        Some(line) if !line.code().contains(['{', '}']) => Fix::new().replace(line, &entry),
        _ => fixes::add_to_instance(instance, &format!("virtual_ipaddress {{\n    {entry}\n}}")),
    }
}
