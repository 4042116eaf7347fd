//! Reads the credential files of an apicheck command.

use super::Uses;
use crate::explain::facts::Facts;
use crate::format::x509::Certificate;
use crate::node::view::View;
use crate::probe::{self, Target};

/// The certificates in a check's own files. No key or token is kept.
#[derive(Debug)]
pub(crate) struct Certificates {
    pub(crate) client: Option<Certificate>,
    pub(crate) cas: Vec<Certificate>,
}

pub(super) fn observe(facts: &Facts, probe: &probe::Settings) -> Option<Certificates> {
    let view = View::whole(&facts.installation.root, "/");
    let credentials = view.credentials(&probe.credentials).ok()?;
    Some(Certificates {
        client: credentials.client().cloned(),
        cas: credentials.cas().to_vec(),
    })
}

/// The ports and files that a probe's settings name.
pub(super) fn uses(probe: &probe::Settings) -> Uses {
    let options = &probe.credentials;
    let files = [
        &options.ca,
        &options.cert,
        &options.key,
        &options.token_file,
        &options.kubeconfig,
    ];
    Uses {
        ports: probe.targets.iter().map(Target::port).collect(),
        paths: files.into_iter().flatten().cloned().collect(),
        ..Uses::default()
    }
}
