//! Reads the credential files of an apicheck command.

use std::path::Path;

use super::CheckFacts;
use crate::cli;
use crate::explain::model::Node;
use crate::format::x509::Certificate;
use crate::keepalived::vet::{READ, closed_parts};
use crate::node::view::View;
use crate::probe::failure::FileFault;
use crate::probe::files::MAX_FILE;
use crate::probe::{Credentials, Target};

/// The certificates in a check's own files. No key or token is kept.
#[derive(Debug)]
pub(crate) struct Certificates {
    pub(crate) client: Option<Certificate>,
    pub(crate) cas: Vec<Certificate>,
}

/// A certificate whose expiry would fail a check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ReliedOn {
    pub(crate) role: CertificateRole,
    pub(crate) subject: String,
    /// Seconds since 1970.
    pub(crate) not_after: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CertificateRole {
    Server,
    Client,
    Ca,
}

impl CheckFacts {
    /// The certificates that its request met, or else those in its own files.
    pub(crate) fn certificates(&self) -> Vec<ReliedOn> {
        use CertificateRole::{Ca, Client, Server};
        let asked = self.answers.asked.iter();
        let mut verdicts = asked.filter_map(|answer| answer.verdict.as_ref());
        if let Some(verdict) = self.trace().or(verdicts.next()) {
            let met = verdict.certificates.iter().map(|certificate| ReliedOn {
                role: match certificate.role.as_deref() {
                    Some("server") => Server,
                    Some("client") => Client,
                    _ => Ca,
                },
                subject: certificate.subject.clone(),
                not_after: certificate.not_after,
            });
            return met.collect();
        }
        let Some(files) = &self.credentials else {
            return Vec::new();
        };
        let ca = files.cas.iter().max_by_key(|ca| ca.not_after);
        let held = [(Client, files.client.as_ref()), (Ca, ca)].into_iter();
        let held = held.filter_map(|(role, certificate)| {
            Some(ReliedOn {
                role,
                subject: certificate?.subject.to_string(),
                not_after: certificate?.not_after,
            })
        });
        held.collect()
    }

    /// The check's apiserver and identity, for further questions on its behalf.
    ///
    /// `None` unless the replay has itself taken that identity to that server, from this network.
    pub(crate) fn access(&self, node: &Node) -> Option<(Target, Credentials)> {
        let (probe, replay) = (self.probe.as_ref()?, self.replay.as_ref().ok()?);
        if !replay.contexts.gaps.is_empty() || replay.contexts.keepalived.network.is_some() {
            return None;
        }
        let mut targets = probe.targets.iter().zip(&replay.trace.as_ref()?.targets);
        let (target, _) =
            targets.find(|(target, seen)| target.is_tls() && seen.address.is_some())?;
        let root = &node.installation.root;
        // A kubeconfig may name a file that the check cannot read, and that it does without.
        let read = |path: &Path| {
            let is_open = closed_parts(root, path, &self.identity, READ).is_empty();
            let bytes = is_open.then(|| root.read(path, MAX_FILE).ok()).flatten();
            let absent = path.to_owned();
            bytes.ok_or(FileFault::Missing { absent })
        };
        let credentials = Credentials::load(&probe.credentials, &read).ok()?;
        Some((target.clone(), credentials))
    }
}

/// The files are those of the check itself, or of the first question that was asked for a script.
pub(super) fn observe(node: &Node, examined: &CheckFacts) -> Option<Certificates> {
    let mut asked = examined.answers.asked.iter();
    let asked = asked.find_map(|answer| cli::check::parse(&answer.options)?.settings.ok());
    let probe = examined.probe.as_ref().or(asked.as_ref())?;
    let view = View::whole(&node.installation.root, "/");
    let credentials = view.credentials(&probe.credentials).ok()?;
    Some(Certificates {
        client: credentials.client().cloned(),
        cas: credentials.cas().to_vec(),
    })
}
