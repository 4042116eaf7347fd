//! The order in which a control plane is examined, and what is taken to cause what.

use std::mem::discriminant;
use std::sync::Arc;

use super::ask::Question;
use super::chain::{Chain, Link};
use super::csr::{self, Wait};
use super::etcd::{self, Endpoint, Health};
use super::fault::{Faults, Impact};
use super::liveness::{self, Standing};
use super::named::Omitted;
use super::setup::Examiner;
use super::{Diagnosis, Fact, Request, files, readyz};
use crate::explain::finding::{Finding, Findings, Severity};
use crate::format::time;
use crate::node::component::{Component, Starter};
use crate::node::inventory::Inventory;
use crate::node::role::Role;
use crate::node::view::View;
use crate::probe::CredentialOptions;
use crate::reason::Reason;

/// What has been found about one component.
#[derive(Debug, Clone, Default)]
struct Record {
    /// Its faults that are in effect, each with the option at fault.
    faults: Vec<(Link, Impact, String)>,
    /// That it is not running.
    down: Option<Link>,
    /// Everything that was found about it.
    links: Vec<Link>,
}

impl Record {
    fn fault(&self, impact: Impact, prefix: &str) -> Option<Link> {
        let mut faults = self.faults.iter();
        faults
            .find(|it| it.1 == impact && it.2.starts_with(prefix))
            .map(|it| it.0)
    }
}

pub struct Inquiry<'a> {
    request: &'a Request<'a>,
    inventory: &'a Inventory,
    examiner: Examiner<'a>,
    /// Whether a component without a process can be called down.
    sees_processes: bool,
    chain: Chain,
    groups: Vec<(String, Link)>,
    records: Vec<Record>,
    /// Why the apiserver cannot read from etcd, if it cannot.
    etcd_outage: Option<Link>,
    etcd_summary: Option<Fact>,
    findings: Findings,
}

impl<'a> Inquiry<'a> {
    pub fn new(request: &'a Request<'a>, inventory: &'a Inventory) -> Self {
        let omitted = match request.live {
            true => Omitted::Nothing,
            false => Omitted::among(&inventory.components),
        };
        Self {
            request,
            inventory,
            examiner: Examiner {
                sources: &inventory.sources,
                omitted,
                live: request.live,
                now: time::now(),
                unread: inventory.unread.clone(),
            },
            sees_processes: request.live && liveness::can_see(inventory, request.failure.is_some()),
            chain: Chain::default(),
            groups: Vec::new(),
            records: vec![Record::default(); inventory.components.len()],
            etcd_outage: None,
            etcd_summary: None,
            findings: Findings::default(),
        }
    }

    /// Examines each component after those that it depends on, and then the check's failure.
    pub fn run(mut self) -> Diagnosis {
        let inventory = self.inventory;
        let mut shown = Vec::new();
        for (at, component) in inventory.components.iter().enumerate() {
            let standing = liveness::standing(component, inventory);
            if standing != Standing::Unused {
                self.add_faults(at);
            }
            if standing == Standing::Needed {
                if self.request.live && inventory.position(Role::ApiServer) == Some(at) {
                    self.ask_etcd(component, at);
                }
                self.add_liveness(component, at);
                shown.push(at);
            }
        }
        let apiserver = self.apiserver();
        if let Some(failure) = self.request.failure.clone() {
            self.add_failure(failure, apiserver.as_ref());
        }
        self.add_requests(apiserver.as_ref());
        self.note_skipped(!shown.is_empty());
        let mut checklist = Vec::new();
        for at in shown {
            let component = &inventory.components[at];
            let severities = self.records[at]
                .links
                .iter()
                .map(|link| self.chain.get(*link).severity);
            checklist.push(Fact {
                subject: component.role.name(),
                detail: liveness::summary(component, self.sees_processes),
                worst: severities.min(),
            });
        }
        checklist.extend(self.etcd_summary);
        self.findings.found = self.chain.fold();
        let findings = self.findings;
        Diagnosis {
            findings,
            checklist,
        }
    }

    fn record(&self, role: Role) -> Option<&Record> {
        Some(&self.records[self.inventory.position(role)?])
    }

    fn add_faults(&mut self, at: usize) {
        for (fault, in_effect) in self.examiner.faults(&self.inventory.components[at]) {
            let group = self
                .groups
                .iter()
                .find(|(group, _)| Some(group) == fault.group.as_ref());
            let link = match group {
                Some(&(_, link)) => {
                    let also = format!("likewise, {}", fault.finding.message);
                    self.chain.get(link).evidence.push(also);
                    link
                }
                None => self.chain.add(fault.finding, None),
            };
            self.groups.extend(fault.group.map(|group| (group, link)));
            self.records[at].links.push(link);
            if in_effect {
                self.records[at]
                    .faults
                    .push((link, fault.impact, fault.flag));
            }
        }
    }

    fn add_liveness(&mut self, component: &Component, at: usize) {
        let disabled = liveness::not_enabled(component).map(|it| self.chain.add(it, None));
        self.records[at].links.extend(disabled);
        let down = |role| self.record(role).and_then(|record| record.down);
        let is_pod = matches!(component.starter, Starter::Manifest { .. });
        let upstream = match component.role {
            Role::Kubelet | Role::Etcd => None,
            Role::ApiServer => self.etcd_outage,
            // They exit when they cannot renew their leases.
            Role::ControllerManager | Role::Scheduler => down(Role::ApiServer),
        };
        let record = &self.records[at];
        let causes = [
            record.fault(Impact::Stops, ""),
            disabled,
            upstream,
            down(Role::Kubelet).filter(|_| is_pod),
            record.fault(Impact::MayStop, ""),
        ];
        let cause = causes
            .into_iter()
            .flatten()
            .next()
            .filter(|_| component.process.is_none());
        if self.sees_processes
            && let Some(finding) = liveness::down(self.request.root, component, cause.is_some())
        {
            let link = self.chain.add(finding, cause);
            self.records[at].down = Some(link);
            self.records[at].links.push(link);
        }
    }

    fn ask_etcd(&mut self, apiserver: &'a Component, at: usize) {
        let components = &self.inventory.components;
        let endpoints = etcd::survey(apiserver.effective(), components, &mut self.findings);
        let is_outage = !endpoints.iter().any(|it| it.health.serves_reads());
        let mut left: Vec<&Endpoint<'_>> = endpoints.iter().collect();
        let mut worst = Vec::new();
        while let Some(&first) = left.first() {
            let cause = self.etcd_cause(first, at);
            let is_alike = |it: &mut &Endpoint<'_>| {
                discriminant(&it.health) == discriminant(&first.health)
                    && self.etcd_cause(it, at) == cause
            };
            let alike: Vec<_> = left.extract_if(.., is_alike).collect();
            let writer = Faults::new(&self.inventory.sources, apiserver);
            let Some(mut finding) = etcd::finding(&writer, &alike, components) else {
                continue;
            };
            if !is_outage && !first.health.serves_reads() {
                finding.severity = Severity::Warning;
            }
            if cause.is_some() {
                finding.fix = None;
            }
            worst.push(finding.severity);
            let link = self.chain.add(finding, cause);
            self.etcd_outage = self.etcd_outage.or(is_outage.then_some(link));
        }
        let healthy = endpoints
            .iter()
            .filter(|it| it.health == Health::Healthy)
            .count();
        self.etcd_summary = (!endpoints.is_empty()).then(|| Fact {
            subject: "etcd health",
            detail: format!(
                "the apiserver's endpoints: {healthy} of {} healthy",
                endpoints.len()
            ),
            worst: worst.into_iter().min(),
        });
    }

    fn etcd_cause(&self, endpoint: &Endpoint<'_>, apiserver: usize) -> Option<Link> {
        let local = endpoint.local.map(|at| &self.records[at]);
        match endpoint.health {
            Health::Unreachable(_) | Health::Silent(_) => local?.down,
            Health::BadCertificate(_) => local?.fault(Impact::Harms, "cert-file"),
            Health::Rejects(_) => self.records[apiserver].fault(Impact::Harms, "etcd-certfile"),
            _ => None,
        }
    }

    /// The local apiserver, as the check or else as nobody; `None` if it does not run.
    fn apiserver(&self) -> Option<Question> {
        let apiserver = self
            .inventory
            .find(Role::ApiServer)
            .filter(|it| it.process.is_some());
        if !self.request.live
            || self
                .record(Role::ApiServer)
                .is_some_and(|it| it.down.is_some())
        {
            return None;
        }
        let check = self.request.check.as_ref().and_then(|(settings, root)| {
            let target = settings.targets.iter().find(|it| it.is_tls())?;
            Some((target.clone(), settings.credentials.clone(), *root))
        });
        let (target, options, root) = match check {
            Some(check) => check,
            None => {
                let nobody = CredentialOptions {
                    insecure: true,
                    ..CredentialOptions::default()
                };
                (
                    apiserver?.effective().flags.apiserver_target()?,
                    nobody,
                    self.request.root,
                )
            }
        };
        let credentials = Arc::new(files::load(&View::whole(root, "/"), &options).ok()?);
        Some(Question {
            target,
            credentials,
        })
    }

    fn add_failure(&mut self, mut failure: Finding, apiserver: Option<&Question>) {
        let record = self.record(Role::ApiServer).cloned().unwrap_or_default();
        // With an endpoint that cannot be dialled, the apiserver lives 20 s and never answers.
        let stalled = record
            .fault(Impact::Stops, "etcd-servers")
            .or(self.etcd_outage);
        let expired = record.fault(Impact::Harms, "tls-cert-file");
        let (cause, may_list) = match self.request.reason {
            None => (record.down.or(stalled).or(expired), true),
            Some(Reason::TlsExpired) => (expired, false),
            Some(Reason::Refused | Reason::Closed | Reason::TlsTimeout) => {
                (record.down.or(stalled), false)
            }
            Some(
                Reason::NotReady
                | Reason::EtcdUnavailable
                | Reason::ResponseTimeout
                | Reason::Killed,
            ) => (record.down.or(stalled), true),
            Some(_) => (None, false),
        };
        if let Some(apiserver) = apiserver.filter(|_| may_list) {
            readyz::add_reasons(apiserver, &mut failure, &mut self.findings);
        }
        if cause.is_some() {
            failure.fix = None;
        }
        self.chain.add(failure, cause);
    }

    fn add_requests(&mut self, apiserver: Option<&Question>) {
        let has_apiserver =
            self.inventory.find(Role::ApiServer).is_some() && self.etcd_outage.is_none();
        let listed = apiserver.filter(|_| has_apiserver).map(csr::list);
        if let Some(Ok(list)) = &listed {
            let manager = self.record(Role::ControllerManager).and_then(|it| it.down);
            for (wait, finding) in csr::pending(list) {
                self.chain
                    .add(finding, manager.filter(|_| wait != Wait::ServingApproval));
            }
            return;
        }
        if let Some(Err(why)) = listed {
            self.findings
                .skip("the cluster's certificate requests", why);
        }
        let kubelet = self.inventory.find(Role::Kubelet);
        let kubelet = kubelet.map(|it| Faults::new(&self.inventory.sources, it));
        if let Some(mut finding) = kubelet.and_then(|it| csr::local(&it, self.examiner.now)) {
            if self.examiner.omitted.covers(true) {
                finding.severity = Severity::Note;
                finding = finding
                    .evidence("that file holds a key, so this copy of the node may only lack it");
            }
            self.chain.add(finding, None);
        }
    }

    fn note_skipped(&mut self, has_control_plane: bool) {
        let lacking = match self.examiner.omitted {
            Omitted::Nothing => None,
            Omitted::Secrets => Some("the control plane's keys and kubeconfigs"),
            Omitted::Everything => Some("the files that the control plane's options name"),
        };
        if let Some(what) = lacking {
            self.findings.skip(
                what,
                "none is under --root; if that is a whole disk, they are lost",
            );
        }
        if has_control_plane && !self.sees_processes {
            let why = if self.request.live {
                "its processes cannot be seen from here; run as root on the host"
            } else {
                "--root reads only files"
            };
            self.findings.skip("whether the control plane runs", why);
        }
        let mut unread = std::mem::take(&mut self.examiner.unread);
        while let Some(first) = unread.first().cloned() {
            let others = unread
                .extract_if(.., |it| it.why == first.why)
                .filter(|it| it.path != first.path)
                .count();
            let more = if others == 0 {
                String::new()
            } else {
                format!(" and {others} more")
            };
            self.findings
                .skip(format!("{}{more}", first.path.display()), first.why);
        }
    }
}
