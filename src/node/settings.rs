//! The settings that etcd and the kubelet take from elsewhere than their arguments.

use std::io::ErrorKind;
use std::path::Path;

use super::flags::Flags;
use super::manifest::Document;
use super::problem::{Misreadings, Mistake, Unread};
use super::role::Role;
use super::source::{Sources, Traced};
use super::systemd::environment::Variable;
use super::view::View;
use crate::format::yaml::Node;

/// The fields of the kubelet's file that matter here, each with the option that it stands for.
const KUBELET_FIELDS: [(&[&str], &str); 5] = [
    (&["serverTLSBootstrap"], "rotate-server-certificates"),
    (&["staticPodPath"], "pod-manifest-path"),
    (&["tlsCertFile"], "tls-cert-file"),
    (&["tlsPrivateKeyFile"], "tls-private-key-file"),
    (
        &["authentication", "x509", "clientCAFile"],
        "client-ca-file",
    ),
];

/// The settings of etcd that are examined. etcd ignores a variable or a field that it does not
/// know, such as `ETCD_CONF_FILE`, so nothing can be concluded from any other.
const ETCD_SETTINGS: [&str; 25] = [
    "advertise-client-urls",
    "cert-file",
    "client-cert-file",
    "client-crl-file",
    "client-key-file",
    "config-file",
    "data-dir",
    "initial-advertise-peer-urls",
    "initial-cluster",
    "initial-cluster-state",
    "initial-cluster-token",
    "key-file",
    "listen-client-http-urls",
    "listen-client-urls",
    "listen-metrics-urls",
    "listen-peer-urls",
    "name",
    "peer-cert-file",
    "peer-client-cert-file",
    "peer-client-key-file",
    "peer-crl-file",
    "peer-key-file",
    "peer-trusted-ca-file",
    "trusted-ca-file",
    "wal-dir",
];

/// Merges a component's variables and configuration file into its options.
#[derive(Debug)]
pub(crate) struct Merger<'a> {
    /// The component's file system.
    pub(crate) view: &'a View,
    /// Takes the files that are read.
    pub(crate) sources: &'a mut Sources,
    /// Takes their mistakes.
    pub(crate) problems: &'a mut Misreadings,
    /// Takes the files that exist and cannot be read.
    pub(crate) unread: &'a mut Vec<Unread>,
}

impl Merger<'_> {
    /// All the settings of a component that has these options and variables.
    pub(crate) fn merge(&mut self, role: Role, mut flags: Flags, variables: &[Variable]) -> Flags {
        match role {
            Role::Etcd => {
                add_etcd_variables(&mut flags, variables);
                self.etcd_file(&flags).unwrap_or(flags)
            }
            Role::Kubelet => {
                self.add_kubelet_file(&mut flags);
                flags
            }
            Role::ApiServer => {
                // OpenShift's build takes its options from a file in a format of its own.
                flags.is_partial |= flags.get("openshift-config").is_some();
                flags
            }
            Role::ControllerManager | Role::Scheduler => flags,
        }
    }

    /// With a configuration file, etcd ignores every other option and variable.
    fn etcd_file(&mut self, options: &Flags) -> Option<Flags> {
        let named = options.get("config-file")?;
        let mut flags = Flags::default();
        flags.push(&named.name, named.key.clone(), named.value.clone());
        let file = self.read(&named.value);
        let Some(document) = (file.as_ref()).and_then(|file| Document::parse(file, self.problems))
        else {
            flags.is_partial = true;
            return Some(flags);
        };
        let top = &document.top;
        for (map, prefix) in [
            (Some(top), ""),
            (top.get("client-transport-security"), ""),
            (top.get("peer-transport-security"), "peer-"),
        ] {
            for (key, value) in map.map_or(&[][..], Node::entries) {
                if let (Some(key), Some(value)) = (document.trace(key), document.trace(value)) {
                    let name = format!("{prefix}{}", &*key);
                    if ETCD_SETTINGS.contains(&&*name) {
                        flags.push(&name, key, value);
                    }
                }
            }
        }
        Some(flags)
    }

    /// An option overrides the file, whose relative paths start in its own directory.
    fn add_kubelet_file(&mut self, flags: &mut Flags) {
        let Some(path) = flags.get("config").map(|flag| flag.value.clone()) else {
            return;
        };
        let file = self.read(&path);
        let Some(document) = (file.as_ref()).and_then(|file| Document::parse(file, self.problems))
        else {
            flags.is_partial = true;
            return;
        };
        for (steps, name) in KUBELET_FIELDS {
            let node = steps
                .iter()
                .try_fold(&document.top, |node, step| node.get(step));
            let Some(written) = node.and_then(|node| document.trace(node)) else {
                continue;
            };
            let mut value = Traced::default();
            if !name.starts_with("rotate") && !written.is_empty() && !written.starts_with('/') {
                let directory = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
                value = Traced::at(directory, written.span(&written).roughly());
            }
            value.append(&written);
            if !flags.all().iter().any(|flag| flag.name == name) {
                flags.push(name, Traced::unplaced(steps[steps.len() - 1]), value);
            }
        }
    }

    /// A file that is absent is left to the check of the option that names it.
    fn read(&mut self, path: &Traced) -> Option<Traced> {
        let path = Path::new(path.is_known().then_some(&**path)?);
        let outside = self.view.outside(path);
        match outside.and_then(|outside| self.sources.read_yaml(&self.view.root, &outside)) {
            Ok(file) => return Some(file),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.unread.push(Unread::new(path, &error)),
        }
        None
    }
}

fn add_etcd_variables(flags: &mut Flags, variables: &[Variable]) {
    let option_count = flags.all().len();
    for variable in variables {
        let (Some(name), Some(value)) = (variable.name.strip_prefix("ETCD_"), &variable.value)
        else {
            continue;
        };
        let name = name.to_ascii_lowercase().replace('_', "-");
        if flags.all()[..option_count]
            .iter()
            .any(|flag| flag.name == name)
        {
            flags
                .problems
                .add(Mistake::Shadowed, &variable.name, &variable.name, &[]);
        } else if ETCD_SETTINGS.contains(&&*name) {
            flags.push(&name, variable.name.clone(), value.clone());
        }
    }
}
