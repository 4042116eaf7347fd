//! Components that are configured and not running.

use super::component_faults::{subject, whole_file};
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Part, Severity, Span, Subject, Thing,
};
use crate::explain::rule::Rule;
use crate::explain::service::observe::control_plane::Seen;
use crate::explain::service::observe::control_plane::last_words::EndingKind;
use crate::explain::service::observe::control_plane::missing::MissingPod;
use crate::format::text::{shell_path, shell_word};
use crate::node::component::Starter;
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
    findings.extend(
        plane
            .missing_pods
            .iter()
            .map(|pod| missing(pod).breaks([Thing::Component(pod.role)])),
    );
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
        Finding::new(COMPONENT_DOWN, subject(seen), Severity::Error, headline)
            .breaks([Thing::Component(role)])
    };
    if let Some(process) = &component.process {
        let finding = new("frozen")
            .evidence(format!("a signal has stopped process {}", process.pid))
            .fix(
                Fix::new()
                    .say("let it continue:")
                    .run(format!("kill -CONT {}", process.pid)),
            );
        return component.is_frozen().then_some(finding);
    }
    let is_pod = matches!(component.starter, Starter::Manifest { .. });
    let mut finding = new("not running")
        .follows([Thing::ComponentStart(role)])
        // The apiserver exits without etcd, and the other two when they cannot renew their leases.
        .follows(match role {
            Role::ApiServer if facts.service.control_plane.etcd.is_out(None) => {
                Some(Thing::Storage)
            }
            Role::ControllerManager | Role::Scheduler => Some(Thing::Component(Role::ApiServer)),
            _ => None,
        })
        .follows(is_pod.then_some(Thing::Component(Role::Kubelet)))
        .follows([Thing::ComponentSettings(role)])
        .fix(start(seen));
    finding.place = whole_file(component);
    if let Some(ending) = &seen.state.last_words.ending {
        finding
            .evidence
            .push(format!("its log says: {}", ending.line));
    }
    Some(super::complaints::of_component(facts, seen, finding))
}

fn start(seen: Seen) -> Fix {
    let words = &seen.state.last_words;
    if words
        .ending
        .as_ref()
        .is_some_and(|ending| ending.kind == EndingKind::RemovedMember)
    {
        return "it cannot return with its old data: run `etcdctl member add` on a healthy member, move this \
            one's data directory aside, and start it with the settings that the command prints".into();
    }
    match (&seen.component.starter, &words.file) {
        (Starter::Unit { name, .. }, _) => {
            let name = shell_word(name);
            let fix = Fix::new().say("read its log, and start it:");
            fix.run(format!("journalctl -eu {name}"))
                .run(format!("systemctl restart {name}"))
        }
        (_, Some(file)) => Fix::new()
            .say("read its log:")
            .run(format!("tail -n 50 {}", shell_path(file))),
        _ => Fix::new()
            .say("read the kubelet's log:")
            .run("journalctl -eu kubelet"),
    }
}

fn missing(pod: &MissingPod) -> Finding {
    let name = pod.role.name();
    let subject = Subject::ControlPlane(Part::MissingPod(pod.role));
    let finding = Finding::new(
        COMPONENT_DOWN,
        subject,
        Severity::Error,
        format!("{name} has no manifest"),
    )
    .at(Span::file(&pod.directory));
    let Some(copy) = &pod.copy else {
        let finding = finding.evidence("the other components have their manifests here, so this one may have been moved out for a restart");
        return finding.fix(
            "put the manifest back; if it is lost, `kubeadm init phase control-plane apiserver` \
            writes it again, given the cluster's own --config",
        );
    };
    let [from, to] = [copy.clone(), pod.directory.join(format!("{name}.yaml"))].map(shell_path);
    finding
        .evidence(format!(
            "there is one at {}, which may have been moved out for a restart",
            copy.display()
        ))
        .fix(
            Fix::new()
                .say("if that is the current one, move it back:")
                .run(format!("mv {from} {to}")),
        )
}
