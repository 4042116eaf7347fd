//! Configs that keepalived would exit over, and instances that it would run to no purpose.

use crate::explain::daemon::observe::config_test::ConfigTest;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, Findings, Fix, Harm, Kind, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::keepalived::acceptance::{Reason, Refusal, Rejection, rejections};
use crate::keepalived::config::{Config, Instance, Problem, ProblemKind};

pub(crate) const CONFIG_REJECTED: &Kind = &Kind {
    id: "config-rejected",
    harm: Harm::Now,
    meaning: "keepalived would exit over this config, or run an instance that holds nothing: a router \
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
    let test = facts.daemon.config_test.as_ref();
    let may_have_more_lines = !config.left_out.is_empty()
        || facts.matches_no_config_id() && facts.installation.daemon.is_none();
    let mut rejected = rejections(config, facts.installation.version());
    rejected.retain(|rejection| !(may_have_more_lines && rejection.is_for_want_of_a_line()));
    // A vendor's build may allow what we expect it to refuse.
    if test.is_some_and(|test| test.is_clean) {
        rejected.clear();
    }
    let refusing = test.filter(|test| test.refusal.is_some());
    for rejection in rejected.iter().take(MAX_REJECTIONS) {
        let mut finding = finding(facts, config, rejection);
        if let ([_], Some(test)) = (rejected.as_slice(), refusing) {
            finding = finding.evidence(quote(test));
        }
        findings.add(finding);
    }
    if let Some(test) = refusing
        && !rejected.iter().any(|rejection| rejection.is_fatal)
    {
        let message = "keepalived would exit over this config";
        let finding = Finding::new(CONFIG_REJECTED, Subject::Config, Severity::Error, message)
            .at(Span::file(&facts.installation.config_path))
            .breaks([Thing::Startup])
            .evidence(quote(test));
        findings.add(finding.fix(and_load("correct what `keepalived -t` names".into(), facts)));
    }
}

fn and_load(fix: Fix, facts: &Facts) -> Fix {
    fix.then(fixes::reload(facts))
}

fn quote(test: &ConfigTest) -> String {
    let lines: Vec<&str> = test.output.lines().collect();
    let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
    format!("`keepalived -t` says:\n> {}", last.join("\n> "))
}

fn finding(facts: &Facts, config: &Config, rejection: &Rejection) -> Finding {
    let (instance, name) = (rejection.instance, &rejection.instance.name);
    let new = |message: String| {
        Finding::new(
            CONFIG_REJECTED,
            Subject::Instance(name.clone()),
            Severity::Error,
            message,
        )
        .at(rejection.line())
        .breaks([Thing::Instance(name.clone()), Thing::Adverts(name.clone())])
        .breaks(rejection.is_fatal.then_some(Thing::Startup))
    };
    let load = |fix: Fix| and_load(fix, facts);
    let finding = match rejection.reason {
        Reason::NoRouterId if instance.written_router_id.is_some() => {
            new(format!("the router id of {name} is not from 1 to 255"))
                .fix(set_router_id(facts, config, instance))
        }
        Reason::NoRouterId => new(format!("{name} has no virtual_router_id"))
            .fix(set_router_id(facts, config, instance)),
        Reason::SharedRouterId(first) => new(format!("{name} has the router id of {}", first.name))
            .evidence(format!(
                "{} is at {}, on the same interface",
                first.name, first.line
            ))
            .fix(set_router_id(facts, config, instance)),
        Reason::NoInterface => {
            new(format!("{name} has no interface")).fix(load(set_interface(facts, instance)))
        }
        Reason::Loopback => new(format!("{name} is on the loopback interface"))
            .fix(load(set_interface(facts, instance))),
        Reason::NoAddress => {
            new(format!("{name} has no valid address")).fix(load(set_address(facts, instance)))
        }
        Reason::StrictUnicast(line) => {
            let keyword = if line.text.contains("strict_mode") {
                "strict_mode"
            } else {
                "vrrp_strict"
            };
            new("strict mode forbids unicast peers".to_owned())
                .evidence(format!("{name} has unicast_peer"))
                .fix(load(fixes::remove(line, keyword)))
        }
    };
    finding.evidence(if rejection.is_fatal {
        "keepalived exits over this, at its start or at a reload"
    } else {
        "keepalived runs the instance, which then holds nothing"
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
    let set = |id: u8| {
        and_load(
            fixes::set_in_instance(instance, line, "virtual_router_id", &id.to_string()),
            facts,
        )
    };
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
        Some(line) if !line.text.contains(['{', '}']) => Fix::new().replace(line, &entry),
        _ => fixes::add_to_instance(instance, &format!("virtual_ipaddress {{\n    {entry}\n}}")),
    }
}

/// Whether a misread line lost what the instance lacks.
pub(crate) fn lost_by_syntax(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Some(config) = facts.config() else {
        return false;
    };
    let has_lost = |problem: &Problem| {
        let is_needed = |keyword: &&str| {
            ["virtual_router_id", "virtual_ipaddress", "interface"].contains(keyword)
        };
        let may_lose_any = matches!(
            problem.kind,
            ProblemKind::MissingInclude(_)
                | ProblemKind::SkippedFile(_)
                | ProblemKind::MissingBrace
                | ProblemKind::Undefined(_)
        );
        may_lose_any || problem.lost.iter().any(is_needed)
    };
    let lacks_a_line = config
        .instances
        .iter()
        .any(|instance| effect.is_at(&instance.line));
    let is_unexplained = effect.subject == Subject::Config;
    (lacks_a_line || is_unexplained)
        && config
            .problems
            .iter()
            .any(|problem| cause.is_at(&problem.line) && has_lost(problem))
}

/// Whether the effect is only `keepalived -t`'s word that an interface is not there.
pub(crate) fn is_for_an_interface(_: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let test = facts.daemon.config_test.as_ref();
    effect.subject == Subject::Config
        && test.is_some_and(|test| test.refusal == Some(Refusal::Interface))
}

/// Whether the effect is about the rejected instance, and so may go when that is put right.
pub(crate) fn is_about_its_instance(cause: &Finding, effect: &Finding, facts: &Facts) -> bool {
    let Subject::Instance(name) = &cause.subject else {
        return false;
    };
    // An instance with no address differs from its peers for that very reason.
    let mut disagreements = facts.vrrp.disagreements.iter();
    let lacks_addresses = disagreements.any(|disagreement| {
        let has_none = disagreement.odd.instance.advertised().next().is_none();
        disagreement.instance == *name && has_none && effect.is_at(&disagreement.line)
    });
    lacks_addresses || effect.subject == cause.subject
}

/// Whether the config makes keepalived exit, and not merely run an idle instance.
pub(crate) fn is_fatal(_: &Finding, _: &Finding, facts: &Facts) -> bool {
    let is_refused = facts
        .daemon
        .config_test
        .as_ref()
        .is_some_and(|test| test.refusal.is_some());
    let rejected = facts
        .config()
        .map(|config| rejections(config, facts.installation.version()));
    is_refused
        || rejected
            .iter()
            .flatten()
            .any(|rejection| rejection.is_fatal)
}
