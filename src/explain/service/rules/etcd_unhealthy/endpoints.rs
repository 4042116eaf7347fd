//! The finding for endpoints of etcd that are in the same state.

use super::{quorum, warning};
use crate::explain::findings::headline::fit;
use crate::explain::findings::{Finding, Fix, Severity, Thing};
use crate::explain::service::observe::control_plane::etcd::{Alarm, EtcdEndpoint, Health};
use crate::explain::service::observe::control_plane::{ControlPlane, Seen};
use crate::explain::service::rules::component_faults::{correction, restart};
use crate::format::text::{shell_path, shell_word};
use crate::node::component::Component;
use crate::node::role::Role;
use crate::node::source::{Splice, Traced};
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
        let (health, resource) = (&self.first.health, self.first.server.resource.as_deref());
        let origins: Vec<_> = self.endpoints.iter().map(|it| it.target.origin()).collect();
        let full = format!("etcd at {} {state}", origins.join(", "));
        let mut finding = warning(fit([full.clone(), format!("etcd {state}")]));
        let kept = resource.map(|it| format!("--etcd-servers-overrides keeps {it} there"));
        let said = self.endpoints.iter().flat_map(|it| what_it_said(it));
        for line in [full].into_iter().chain(kept).chain(said) {
            if line != finding.message && !finding.evidence.contains(&line) {
                finding.evidence.push(line);
            }
        }
        // The apiserver sends requests to every endpoint that accepts its connection.
        let takes_requests = matches!(health, Health::NoQuorum(_) | Health::Alarmed(_));
        let is_harmful = takes_requests || self.plane.etcd.is_out(resource);
        finding.severity = Severity::error_if(is_harmful);
        let broken = (is_harmful && !health.serves_reads()).then_some(Thing::Storage);
        let finding = finding.breaks(broken).follows(self.needs());
        let sources = &self.plane.inventory.sources;
        if let Some((at, edits)) = self.option_at_fault() {
            let fix = correction(sources, at, &edits).unwrap_or(advice);
            let finding = finding.at_if_known(sources.locate(at));
            return Some(finding.fix(fix.then(restart(self.apiserver))));
        }
        let finding = finding.fix(advice);
        Some(match health {
            Health::Alarmed(alarm) if alarm.is_full && alarm.reason.is_empty() => {
                finding.inferred()
            }
            Health::Unreachable(_) if self.first.local.is_none() => {
                finding.at_if_known(sources.locate(&self.first.server.url))
            }
            _ if is_harmful && health.is_stalled() => {
                quorum::explain(self.plane, self.first, finding)
            }
            _ => finding,
        })
    }

    fn needs(&self) -> Vec<Thing> {
        let local = self.plane.etcd_behind(self.first);
        let is_here = local.is_some() || self.first.server.is_loopback();
        let etcds = |option| local?.component.named_file(option).map(Thing::Certificate);
        let cause = match self.first.health {
            Health::Unreachable(_) | Health::Silent(_) => {
                (is_here && local.is_none_or(Seen::is_down)).then_some(Thing::Component(Role::Etcd))
            }
            Health::BadCertificate(_) => etcds("cert-file"),
            Health::NoQuorum(_) => etcds("peer-cert-file"),
            Health::Rejects(_) => {
                (self.apiserver.named_file("etcd-certfile")).map(Thing::Certificate)
            }
            _ => None,
        };
        let loopback = is_here.then(|| Thing::Interface("lo".to_owned()));
        loopback.into_iter().chain(cause).collect()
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
    fn option_at_fault(&self) -> Option<(&Traced, Vec<Splice>)> {
        let value = |name| self.apiserver.flags().get(name).map(|flag| &flag.value);
        Some(match &self.first.health {
            Health::OtherScheme => {
                let edits = self.endpoints.iter().map(|it| other_scheme(it));
                (&self.first.server.url, edits.collect())
            }
            Health::Untrusted { own_ca_works, .. } => {
                let (value, ca) = (value("etcd-cafile")?, self.own_ca());
                let edit = ca.filter(|_| *own_ca_works).map(|ca| value.edit(value, ca));
                (value, Vec::from_iter(edit))
            }
            Health::Rejects(_) => (value("etcd-certfile")?, Vec::new()),
            _ => return None,
        })
    }

    /// The CA that this node's etcd trusts.
    fn own_ca(&self) -> Option<&str> {
        let local = self.plane.etcd_behind(self.first)?.component;
        local.flags().value("trusted-ca-file")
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
        let cluster = self
            .plane
            .etcd
            .cluster(self.first.server.resource.as_deref());
        let healthy = cluster
            .iter()
            .find(|it| matches!(it.health, Health::Healthy));
        let mut voters = self.first.members.iter().filter(|it| !it.is_learner);
        let listed = voters.find_map(|member| member.client_urls.first().cloned());
        let voter = healthy.map(|other| other.target.origin()).or(listed);
        let Some((voter, id)) = voter.zip(self.first.metrics.id) else {
            return "once it has caught up, run `etcdctl member promote` against a voting member"
                .into();
        };
        Fix::from("once it has caught up, promote it:")
            .run(self.etcdctl(&voter))
            .run(format!("etcdctl member promote {id:x}"))
    }

    /// The command that points etcdctl at an endpoint, as the apiserver.
    fn etcdctl(&self, endpoint: &str) -> String {
        let endpoint = shell_word(endpoint);
        let mut line = format!("export ETCDCTL_API=3 ETCDCTL_ENDPOINTS={endpoint}");
        for (variable, name) in [
            ("CACERT", "etcd-cafile"),
            ("CERT", "etcd-certfile"),
            ("KEY", "etcd-keyfile"),
        ] {
            if let Some(inside) = self.apiserver.flags().value(name) {
                let path = self.apiserver.named_file(name).unwrap_or(inside.into());
                line += &format!(" ETCDCTL_{variable}={}", shell_path(path));
            }
        }
        line
    }
}

fn other_scheme(endpoint: &EtcdEndpoint) -> Splice {
    let (url, is_tls) = (&endpoint.server.url, endpoint.target.is_tls());
    let other = if is_tls { "http" } else { "https" };
    match UrlParts::split(url).scheme {
        Some(scheme) => url.edit(scheme, other),
        None => url.edit(&url[..0], &format!("{other}://")),
    }
}

fn what_it_said(endpoint: &EtcdEndpoint) -> Vec<String> {
    let line = match &endpoint.health {
        Health::Healthy | Health::Untold(_) | Health::NoVerdict(_) => return Vec::new(),
        Health::OnlyGrpc | Health::OtherScheme => return Vec::new(),
        Health::Unreachable(failure) | Health::BadCertificate(failure) => failure.to_string(),
        Health::Silent(failure) => format!("it takes connections, but {failure}"),
        // The check's words name its own options, where the apiserver has others.
        Health::Untrusted { failure, .. } => failure.to_string().replace("--ca ", "--etcd-cafile "),
        Health::Rejects(failure) => failure.to_string().replace("--cert ", "--etcd-certfile "),
        Health::NoQuorum(it) if it.is_empty() => "its metrics say that it has no leader".to_owned(),
        Health::Alarmed(it) if it.reason.is_empty() => {
            "/health says false, and gives no reason".to_owned()
        }
        Health::NoQuorum(reason) | Health::Alarmed(Alarm { reason, .. }) => {
            format!("/health says {reason}")
        }
        Health::Learner => {
            "its metrics say so. A learner passes /health, but refuses the apiserver's requests"
                .to_owned()
        }
    };
    let mut lines = vec![line];
    if let Health::Alarmed(alarm) = &endpoint.health {
        let (size, quota) = (endpoint.metrics.size >> 10, endpoint.metrics.quota >> 10);
        let room = format!("the database has {size} KiB of its quota of {quota} KiB");
        lines.extend((endpoint.metrics.quota > 0).then_some(room));
        let effect = "every write fails, though /readyz passes".to_owned();
        lines.extend(alarm.is_full.then_some(effect));
    }
    lines
}
