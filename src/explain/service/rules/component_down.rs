//! Components that are configured and not running.

use super::complaints;
use super::component_faults::{subject, whole_file};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Part, Span, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::explain::service::observe::control_plane::missing::MissingPod;
use crate::explain::service::observe::logs::EndingKind;
use crate::format::text::{shell_path, shell_word};
use crate::node::role::Role;

pub(crate) const COMPONENT_DOWN: &FindingKind = &FindingKind {
    id: "component-down",
    harm: Harm::Now,
    meaning: "A control-plane component is configured on this node and is not running, or its static pod has lost its manifest.",
    advice: "Fix the cause that is shown above it, or read the component's log.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[COMPONENT_DOWN],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    let plane = &facts.service.control_plane;
    findings.extend(plane.missing_pods.iter().map(missing));
    if plane.sees_processes {
        findings.extend(plane.needed().filter_map(|seen| down(facts, seen)));
    } else if plane.needed().next().is_some() {
        let what = if plane.has_kubernetes() {
            "whether the control plane runs"
        } else {
            "whether etcd runs"
        };
        let why = if facts.is_live() {
            "its processes cannot be seen from here; run as root on the host"
        } else {
            "--root reads only files"
        };
        findings.skip(what, why);
    }
}

fn down(facts: &Facts, seen: Seen) -> Option<Finding> {
    let (component, role) = (seen.component, seen.component.role);
    let new = |state| {
        let headline = format!("{} is {state}", role.name());
        let finding = COMPONENT_DOWN.error(subject(seen), headline);
        finding.breaks([Thing::Component(role)])
    };
    if let Some(pid) = component.process.as_ref().map(|process| process.pid) {
        let finding = new("frozen").evidence(format!("a signal has stopped process {pid}"));
        let fix = Fix::from("let it continue:").run(format!("kill -CONT {pid}"));
        return component.is_frozen().then_some(finding.fix(fix));
    }
    let ending = seen.state.log.ending.as_ref();
    let is_etcd_out = facts.service.control_plane.etcd.is_out(None);
    let finding = new("not running")
        .at_if_known(whole_file(component))
        .evidence_from(ending.map(|ending| format!("its log says: {}", ending.line)))
        .evidence_from(complaints::of_component(facts, seen))
        .follows([Thing::ComponentStart(role)])
        // The apiserver exits without etcd, and the other two when they cannot renew their leases.
        .follows(match role {
            Role::ApiServer if is_etcd_out => Some(Thing::Storage),
            Role::ControllerManager | Role::Scheduler => Some(Thing::Component(Role::ApiServer)),
            _ => None,
        })
        .follows(
            component
                .is_pod()
                .then_some(Thing::Component(Role::Kubelet)),
        )
        .follows([Thing::ComponentSettings(role)]);
    Some(finding.fix(start(seen)))
}

fn start(seen: Seen) -> Fix {
    let log = &seen.state.log;
    if log.ending.as_ref().map(|it| &it.kind) == Some(&EndingKind::RemovedMember) {
        return "it cannot return with its old data: run `etcdctl member add` on a healthy member, move this \
            one's data directory aside, and start it with the settings that the command prints".into();
    }
    match (seen.component.unit(), &log.file) {
        (Some(unit), _) => Fix::from("read its log, and start it:")
            .run(format!("journalctl -eu {}", shell_word(&unit.name)))
            .run(format!("systemctl restart {}", shell_word(&unit.name))),
        (_, Some(log)) => Fix::from("read its log:").run(format!("tail -n 50 {}", shell_path(log))),
        _ => Fix::from("read the kubelet's log:").run("journalctl -eu kubelet"),
    }
}

fn missing(pod: &MissingPod) -> Finding {
    let name = pod.role.name();
    let subject = Subject::ControlPlane(Part::MissingPod(pod.role));
    let finding = COMPONENT_DOWN
        .error(subject, format!("{name} has no manifest"))
        .at(Span::file(&pod.directory))
        .breaks([Thing::Component(pod.role)]);
    let Some(copy) = &pod.copy else {
        let finding = finding.evidence("the other components have their manifests here, so this one may have been moved out for a restart");
        return finding.fix(
            "put the manifest back; if it is lost, `kubeadm init phase control-plane apiserver` \
            writes it again, given the cluster's own --config",
        );
    };
    let [from, to] = [copy.clone(), pod.directory.join(format!("{name}.yaml"))].map(shell_path);
    let copy = copy.display();
    let evidence = format!("there is one at {copy}, which may have been moved out for a restart");
    let fix = Fix::new().say("if that is the current one, move it back:");
    let fix = fix.run(format!("mv {from} {to}"));
    finding.evidence(evidence).fix(fix)
}
