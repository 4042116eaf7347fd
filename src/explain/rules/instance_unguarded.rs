//! Instances that track no check.

use super::{Rule, fixes};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Subject};
use crate::keepalived::config::{Config, Instance};

pub(crate) const INSTANCE_UNGUARDED: &Kind = &Kind {
    id: "instance-unguarded",
    harm: Harm::Later,
    meaning: "The instance tracks no check, so its VIP stays on a node whose service is down.",
    advice: "Add a `vrrp_script` and list it in `track_script`. For an apiserver, `apicheck init` prints both.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[INSTANCE_UNGUARDED],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let Some(config) = facts.loadable_config() else {
        return;
    };
    if config.instances.is_empty() {
        findings.skip(
            "failover",
            "keepalived finds no vrrp_instance in the config",
        );
    }
    if facts.settings.script.is_none() {
        let unguarded = config
            .instances
            .iter()
            .filter(|instance| instance.is_unguarded());
        findings.extend(unguarded.map(|instance| finding(facts, config, instance)));
    }
}

fn finding(facts: &Facts, config: &Config, instance: &Instance) -> Finding {
    let (subject, message) = (
        Subject::Instance(instance.name.clone()),
        format!("{} tracks no check", instance.name),
    );
    let finding =
        Finding::new(INSTANCE_UNGUARDED, subject, Severity::Warning, message).at(&instance.line);
    let mut servers = config.virtual_servers.iter();
    let server = servers.find(|server| {
        server
            .address
            .is_none_or(|address| instance.has_address(address))
    });
    let finding = finding.evidence(match server {
        Some(server) => format!("the checks of the virtual_server at {} choose among its real servers, and never move the VIP", server.line),
        None => "its VIP stays on a node whose service is down".to_owned(),
    });
    let fix = if facts.control_plane.has_kubernetes() {
        Fix::new()
            .say("this prints a vrrp_script, and the lines that track it:")
            .text("apicheck init")
    } else {
        "add a vrrp_script that tests the service, and list it in `track_script`".into()
    };
    finding.fix(fix.then(fixes::reload(facts)))
}
