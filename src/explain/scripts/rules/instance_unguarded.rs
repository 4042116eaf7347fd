//! Instances that track no check.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Subject, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::keepalived::config::{Config, DEFAULT_PRIORITY, Instance};
use crate::keepalived::priority::weight_to_bridge;
use crate::node::profile::TRACKING;

pub(crate) const INSTANCE_UNGUARDED: &FindingKind = &FindingKind {
    id: "instance-unguarded",
    harm: Harm::Later,
    meaning: "The instance tracks no check, so its VIP stays on a node whose service is down.",
    advice: "Add a `vrrp_script` and list it in `track_script`. For an apiserver, `apicheck init` prints both.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[INSTANCE_UNGUARDED],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    if config.instances.is_empty() {
        let why = "keepalived finds no vrrp_instance in the config";
        findings.skip("failover", why);
    }
    if facts.settings.script.is_none() && config.left_out.is_empty() {
        let unguarded = config.instances.iter().filter(|one| one.is_unguarded());
        findings.extend(unguarded.map(|instance| finding(facts, config, instance)));
    }
}

fn finding(facts: &Facts, config: &Config, instance: &Instance) -> Finding {
    let mut servers = config.virtual_servers.iter();
    let server = servers.find(|server| server.address.is_none_or(|ip| instance.has_address(ip)));
    let why = match server {
        Some(server) => format!(
            "the checks of the virtual_server at {} choose among its real servers, and never move the VIP",
            server.line
        ),
        None => "its VIP stays on a node whose service is down".to_owned(),
    };
    let fix = if let Some(fix) = add_working_check(facts, config, instance) {
        fix
    } else if facts.service.control_plane.has_kubernetes() {
        Fix::from("this prints a vrrp_script, and the lines that track it:").text("apicheck init")
    } else {
        "add a vrrp_script that tests the service, and list it in `track_script`".into()
    };
    let (name, guard) = (&instance.name, Thing::Guard(instance.name.clone()));
    let message = format!("`{name}` tracks no check");
    (INSTANCE_UNGUARDED.warning(Subject::Instance(name.clone()), message))
        .at(&instance.line)
        .breaks([guard.clone()])
        .follows([guard, Thing::Keyword("track_script")])
        .evidence(why)
        .fix(fix.then(fixes::reload(facts)))
}

/// The block that `init` prints, where the VIP is surely the API's and a weight can move it.
fn add_working_check(facts: &Facts, config: &Config, instance: &Instance) -> Option<Fix> {
    let (profile, plan) = (facts.profile.as_ref()?, fixes::working_check(facts)?);
    let is_for_api =
        (instance.addresses.iter()).any(|vip| profile.trust.lists(&vip.ip.to_string()));
    let ignores_weights = instance.is_owner()
        || instance.nopreempt.is_some()
        || config.sync_group_of(instance).is_some();
    // Lines can go above the instance only if it starts its own line.
    let starts_line = (instance.line.code().trim_start()).starts_with("vrrp_instance");
    if !is_for_api || ignores_weights || config.script("apicheck").is_some() || !starts_line {
        return None;
    }
    let weight = -weight_to_bridge(instance.priority.value.max(DEFAULT_PRIORITY).into(), 0);
    let above = instance.line.numbered(instance.line.number - 1);
    let fix = fixes::run_all(&plan.preparations).then(fixes::add_to_instance(instance, TRACKING));
    Some(fix.insert_below(above, &plan.block(&plan.command(), weight)))
}
