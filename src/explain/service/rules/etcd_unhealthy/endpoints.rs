//! The finding for endpoints of etcd that are in the same state.

use std::path::Path;

use super::{ETCD_UNHEALTHY, quorum};
use crate::explain::findings::{Finding, Fix, Part, Severity, Subject, Thing};
use crate::explain::service::observe::control_plane::ControlPlane;
use crate::explain::service::observe::control_plane::etcd::{Alarm, EtcdEndpoint, Health};
use crate::explain::service::rules::component_faults::{Remedy, fit, restart};
use crate::format::text::{shell_path, shell_word};
use crate::node::component::Component;
use crate::node::role::Role;
use crate::node::source::Traced;
use crate::probe::UrlParts;

pub(super) struct AlikeEndpoints<'a> {
    pub(super) plane: &'a ControlPlane,
    pub(super) apiserver: &'a Component,
    pub(super) first: &'a EtcdEndpoint,
    pub(super) endpoints: &'a [&'a EtcdEndpoint],
}

impl AlikeEndpoints<'_> {
    /// `None` if there is nothing against them.
    pub(super) fn finding(&self) -> Option<Finding> {
        let (state, advice) = self.state_and_advice()?;
        let resource = self.first.server.resource.as_deref();
        let origins: Vec<_> = self
            .endpoints
            .iter()
            .map(|endpoint| endpoint.target.origin())
            .collect();
        let full = format!("etcd at {} {state}", origins.join(", "));
        let headline = fit([full.clone(), format!("etcd {state}")]);
        // The apiserver sends requests to every endpoint that accepts its connection.
        let takes_requests = matches!(self.first.health, Health::NoQuorum(_) | Health::Alarmed(_));
        let is_harmful = takes_requests || self.plane.etcd.is_out(resource);
        let subject = Subject::ControlPlane(Part::Etcd);
        let mut finding = Finding::new(
            ETCD_UNHEALTHY,
            subject,
            Severity::error_if(is_harmful),
            headline,
        );
        let fails_reads = is_harmful && !self.first.health.serves_reads();
        finding = finding
            .breaks(fails_reads.then_some(Thing::Storage))
            .follows(self.needs());
        let mut evidence = vec![full];
        evidence.extend(
            resource.map(|resource| format!("--etcd-servers-overrides keeps {resource} there")),
        );
        evidence.extend(
            self.endpoints
                .iter()
                .flat_map(|endpoint| what_it_said(endpoint)),
        );
        for line in evidence {
            if line != finding.message && !finding.evidence.contains(&line) {
                finding.evidence.push(line);
            }
        }
        if matches!(&self.first.health, Health::Alarmed(alarm) if alarm.is_full && alarm.reason.is_empty())
        {
            finding = finding.inferred();
        }
        let sources = &self.plane.inventory.sources;
        if let Some((at, remedy)) = self.option_at_fault(&advice) {
            finding.place = sources.locate(&at);
            return Some(finding.fix(remedy.steps(sources, &at).then(restart(self.apiserver))));
        }
        if matches!(self.first.health, Health::Unreachable(_)) && self.first.local.is_none() {
            finding.place = sources.locate(&self.first.server.url);
        }
        if matches!(
            self.first.health,
            Health::NoQuorum(_) | Health::Silent(_) | Health::Alarmed(_)
        ) && fails_reads
        {
            finding = quorum::explain(self.plane, self.first, finding.fix(advice));
            return Some(finding);
        }
        Some(finding.fix(advice))
    }

    fn needs(&self) -> Vec<Thing> {
        let local = self.first.local.map(|index| self.plane.seen(index));
        let is_here = local.is_some() || self.first.server.is_loopback();
        let certificate = |component: &Component, option| {
            let path = Path::new(component.effective().flags.value(option)?);
            component
                .configured
                .view
                .outside(path)
                .ok()
                .map(Thing::Certificate)
        };
        let cause = match self.first.health {
            Health::Unreachable(_) | Health::Silent(_) => {
                let is_down =
                    local.is_none_or(|etcd| etcd.state.is_stopped || etcd.component.is_frozen());
                (is_here && is_down).then_some(Thing::Component(Role::Etcd))
            }
            Health::BadCertificate(_) => {
                local.and_then(|etcd| certificate(etcd.component, "cert-file"))
            }
            Health::Rejects(_) => certificate(self.apiserver, "etcd-certfile"),
            Health::NoQuorum(_) => {
                local.and_then(|etcd| certificate(etcd.component, "peer-cert-file"))
            }
            _ => None,
        };
        is_here
            .then(|| Thing::Interface("lo".to_owned()))
            .into_iter()
            .chain(cause)
            .collect()
    }

    fn state_and_advice(&self) -> Option<(&'static str, Fix)> {
        Some(match &self.first.health {
            Health::Healthy | Health::Untold(_) | Health::NoVerdict(_) | Health::OnlyGrpc => return None,
            Health::Unreachable(_) => ("cannot be reached", "start etcd there and open its port, or correct the apiserver's URL for it".into()),
            Health::Silent(_) => (
                "does not answer",
                "read its log. It may be frozen, or may have had no quorum since it started".into(),
            ),
            Health::NoQuorum(_) => (
                "has no quorum",
                "run `apicheck explain` on the nodes of the members. More than half of them must run and reach each other".into(),
            ),
            Health::Learner => ("is only a learner", self.promote()),
            Health::Alarmed(Alarm { is_full: true, .. }) => ("has a full database", self.make_room()),
            Health::Alarmed(_) => {
                let fix = Fix::new().say("look for an alarm, which may be another member's:");
                ("says that it is unhealthy", fix.run(self.etcdctl(&self.first.target.origin())).run("etcdctl alarm list"))
            }
            Health::OtherScheme if self.first.target.is_tls() => ("speaks plain HTTP, but the apiserver uses TLS", "start the URL with http://".into()),
            Health::OtherScheme => ("speaks TLS, but the apiserver uses plain HTTP", "start the URL with https://".into()),
            Health::Untrusted { .. } => (
                "has a certificate that the apiserver distrusts",
                "set --etcd-cafile to the CA that signed etcd's certificate".into(),
            ),
            Health::BadCertificate(_) => (
                "has a certificate that the apiserver refuses",
                "issue etcd a current certificate that names this host, and restart it".into(),
            ),
            Health::Rejects(_) => {
                let ca = self.own_ca().unwrap_or("etcd's --trusted-ca-file");
                let advice = format!("set --etcd-certfile and --etcd-keyfile to a current pair signed by {ca}");
                ("refuses the apiserver's client certificate", advice.into())
            }
        })
    }

    /// The apiserver's option that is to change, where the fault is the apiserver's.
    fn option_at_fault(&self, advice: &Fix) -> Option<(Traced, Remedy)> {
        let flags = &self.apiserver.effective().flags;
        let (at, edits) = match &self.first.health {
            Health::OtherScheme => {
                let other_scheme = |endpoint: &&EtcdEndpoint| {
                    let url = &endpoint.server.url;
                    let other = if endpoint.target.is_tls() {
                        "http"
                    } else {
                        "https"
                    };
                    match UrlParts::split(url).scheme {
                        Some(scheme) => url.edit(scheme, other),
                        None => url.edit(&url[..0], &format!("{other}://")),
                    }
                };
                (
                    &self.first.server.url,
                    self.endpoints.iter().map(other_scheme).collect(),
                )
            }
            Health::Untrusted { own_ca_works, .. } => {
                let value = &flags.get("etcd-cafile")?.value;
                match self.own_ca() {
                    Some(ca) if *own_ca_works => (value, vec![value.edit(value, ca)]),
                    _ => (value, Vec::new()),
                }
            }
            Health::Rejects(_) => (&flags.get("etcd-certfile")?.value, Vec::new()),
            _ => return None,
        };
        Some((at.clone(), Remedy::edits(edits, advice.clone())))
    }

    /// The CA that this node's etcd trusts.
    fn own_ca(&self) -> Option<&str> {
        let local = self.plane.seen(self.first.local?).component;
        local.effective().flags.value("trusted-ca-file")
    }

    /// Frees the space of old revisions on every member, and lets writes through again.
    fn make_room(&self) -> Fix {
        let commands = [
            r#"etcdctl snapshot save "/var/lib/etcd-snapshot-$(date +%s).db" && {"#,
            r#"    etcdctl compact --physical "$(etcdctl get / -w fields | sed -n 's/^"Revision" : //p')""#,
            "    etcdctl defrag --cluster && etcdctl alarm disarm",
            "}",
        ];
        Fix::new()
            .say("save a snapshot, and then drop the old revisions. The snapshot needs as much disk space as the database, and holds every Secret:")
            .run(self.etcdctl(&self.first.target.origin()))
            .run(commands.join("\n"))
            .say("if it fills again, delete what grows, or raise etcd's --quota-backend-bytes")
    }

    /// A learner refuses this request too, so it goes to a voting member.
    fn promote(&self) -> Fix {
        let mut voters = self
            .first
            .members
            .iter()
            .filter(|member| !member.is_learner);
        let healthy = self.plane.etcd.endpoints.iter().find(|other| {
            matches!(other.health, Health::Healthy)
                && other.server.resource == self.first.server.resource
        });
        let voter = healthy
            .map(|other| other.target.origin())
            .or_else(|| voters.find_map(|member| member.client_urls.first().cloned()));
        match (voter, self.first.metrics.id) {
            (Some(voter), Some(id)) => {
                let fix = Fix::new().say("once it has caught up, promote it:");
                fix.run(self.etcdctl(&voter))
                    .run(format!("etcdctl member promote {id:x}"))
            }
            _ => {
                "once it has caught up, run `etcdctl member promote` against a voting member".into()
            }
        }
    }

    /// The command that points etcdctl at an endpoint, as the apiserver.
    fn etcdctl(&self, endpoint: &str) -> String {
        let mut line = format!(
            "export ETCDCTL_API=3 ETCDCTL_ENDPOINTS={}",
            shell_word(endpoint)
        );
        for (variable, name) in [
            ("CACERT", "etcd-cafile"),
            ("CERT", "etcd-certfile"),
            ("KEY", "etcd-keyfile"),
        ] {
            if let Some(path) = self.apiserver.effective().flags.value(name).map(Path::new) {
                let outside = self
                    .apiserver
                    .configured
                    .view
                    .outside(path)
                    .unwrap_or(path.to_owned());
                line += &format!(" ETCDCTL_{variable}={}", shell_path(&outside));
            }
        }
        line
    }
}

fn what_it_said(endpoint: &EtcdEndpoint) -> Vec<String> {
    let metrics = &endpoint.metrics;
    match &endpoint.health {
        Health::Healthy
        | Health::Untold(_)
        | Health::NoVerdict(_)
        | Health::OnlyGrpc
        | Health::OtherScheme => Vec::new(),
        Health::Unreachable(failure) | Health::BadCertificate(failure) => vec![failure.to_string()],
        Health::Silent(failure) => vec![format!("it takes connections, but {failure}")],
        // The check's words name its own options, where the apiserver has others.
        Health::Untrusted { failure, .. } => {
            vec![failure.to_string().replace("--ca ", "--etcd-cafile ")]
        }
        Health::Rejects(failure) => {
            vec![failure.to_string().replace("--cert ", "--etcd-certfile ")]
        }
        Health::NoQuorum(reason) if reason.is_empty() => {
            vec!["its metrics say that it has no leader".to_owned()]
        }
        Health::NoQuorum(reason) => vec![format!("/health says {reason}")],
        Health::Learner => vec![
            "its metrics say so. A learner passes /health, but refuses the apiserver's requests"
                .to_owned(),
        ],
        Health::Alarmed(alarm) => {
            let reason = if alarm.reason.is_empty() {
                "false, and gives no reason"
            } else {
                &alarm.reason
            };
            let mut lines = vec![format!("/health says {reason}")];
            if metrics.quota > 0 {
                lines.push(format!(
                    "the database has {} KiB of its quota of {} KiB",
                    metrics.size >> 10,
                    metrics.quota >> 10
                ));
            }
            if alarm.is_full {
                lines.push("every write fails, though /readyz passes".to_owned());
            }
            lines
        }
    }
}
