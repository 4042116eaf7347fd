//! The settings that etcd and the kubelet take from elsewhere than their arguments.

use std::path::Path;

use super::flags::Flags;
use super::manifest::Document;
use super::problem::{Misreadings, Mistake};
use super::role::Role;
use super::source::Traced;
use super::systemd::environment::Variable;
use crate::format::yaml::Node;

/// The fields of the kubelet's file that matter here, each with the option that it stands for.
const KUBELET_FIELDS: [(&str, &str); 5] = [
    ("serverTLSBootstrap", "rotate-server-certificates"),
    ("staticPodPath", "pod-manifest-path"),
    ("tlsCertFile", "tls-cert-file"),
    ("tlsPrivateKeyFile", "tls-private-key-file"),
    ("authentication.x509.clientCAFile", "client-ca-file"),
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

/// Adds a component's variables and its configuration file, which `read` gives, to its options.
pub(crate) fn merge(
    role: Role,
    flags: &mut Flags,
    variables: &[Variable],
    problems: &mut Misreadings,
    read: impl FnOnce(&Path) -> Option<Traced>,
) {
    let option = match role {
        Role::Etcd => {
            add_etcd_variables(flags, variables);
            "config-file"
        }
        Role::Kubelet => "config",
        // OpenShift's build takes its options from a file in a format of its own.
        Role::ApiServer => return flags.is_partial |= flags.get("openshift-config").is_some(),
        Role::ControllerManager | Role::Scheduler => return,
    };
    let Some(named) = flags.get(option).cloned() else {
        return;
    };
    let file = flags.value(option).map(Path::new).and_then(read);
    if role == Role::Etcd {
        // With a configuration file, etcd ignores every other option and variable.
        *flags = Flags::default();
        flags.push(option, named.key, named.value.clone());
    }
    match (file.as_ref()).and_then(|file| Document::parse(file, problems)) {
        Some(document) if role == Role::Etcd => add_etcd_file(flags, &document),
        Some(document) => add_kubelet_file(flags, &document, &named.value),
        None => flags.is_partial = true,
    }
}

fn add_etcd_file(flags: &mut Flags, document: &Document) {
    let top = &document.top;
    for (map, prefix) in [
        (Some(top), ""),
        (top.get("client-transport-security"), ""),
        (top.get("peer-transport-security"), "peer-"),
    ] {
        for (key, value) in map.map_or(&[][..], Node::entries) {
            let name = format!("{prefix}{}", key.as_str().unwrap_or_default());
            if ETCD_SETTINGS.contains(&&*name)
                && let Some((key, value)) = document.trace(key).zip(document.trace(value))
            {
                flags.push(&name, key, value);
            }
        }
    }
}

/// An option overrides the file, whose relative paths start in its own directory.
fn add_kubelet_file(flags: &mut Flags, document: &Document, path: &str) {
    for (field, name) in KUBELET_FIELDS {
        let node = field.split('.').try_fold(&document.top, Node::get);
        let Some(written) = node.and_then(|node| document.trace(node)) else {
            continue;
        };
        let mut value = Traced::default();
        if !name.starts_with("rotate") && !written.is_empty() && !written.starts_with('/') {
            let directory = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            value = Traced::at(directory, written.span(&written).roughly());
        }
        value.append(&written);
        if flags.named(name).next().is_none() {
            let key = field.rsplit('.').next().unwrap_or(field);
            flags.push(name, Traced::unplaced(key), value);
        }
    }
}

fn add_etcd_variables(flags: &mut Flags, variables: &[Variable]) {
    let options: Vec<String> = flags.all().iter().map(|flag| flag.name.clone()).collect();
    for variable in variables {
        let (key, value) = (&variable.name, &variable.value);
        let (Some(name), Some(value)) = (key.strip_prefix("ETCD_"), value) else {
            continue;
        };
        let name = name.to_ascii_lowercase().replace('_', "-");
        if options.contains(&name) {
            flags.problems.add(Mistake::Shadowed, key, key, &[]);
        } else if ETCD_SETTINGS.contains(&&*name) {
            flags.push(&name, key.clone(), value.clone());
        }
    }
}
