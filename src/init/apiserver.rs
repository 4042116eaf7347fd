//! The address of this node's apiserver, and the CA and name by which to verify it.

use std::path::{Path, PathBuf};

use super::{Draft, EXIT_UNFIT, Refusal, identity};
use crate::format::pem;
use crate::format::x509::Certificate;
use crate::node::balancer::Balancer;
use crate::node::distribution::{ApiServer, Distribution};
use crate::node::root::{Root, file_name};
use crate::probe::files::MAX_FILE;
use crate::probe::{CredentialOptions, Target};

/// Where the user is told to put a CA that is not on the node.
const COPIED_CA: &str = "/etc/apicheck/ca.crt";
/// The most files beside the serving certificate that are tried as its CA.
const MAX_CANDIDATES: usize = 64;
/// The name that every distribution puts in the apiserver's certificate.
const SERVICE_NAME: &str = "kubernetes";

/// Adds the options that check `server`, or the apiserver that kubeadm will set up.
pub fn choose(
    draft: &mut Draft,
    server: Option<ApiServer>,
    balancer: Option<&Balancer>,
) -> Result<(), Refusal> {
    draft.remark(match &server {
        None => "found no apiserver, so this is for the one that kubeadm will set up".to_owned(),
        Some(ApiServer {
            distribution,
            source,
            ..
        }) => match source {
            Some(source) => format!(
                "found {}, and read its settings from {source}",
                distribution.name()
            ),
            None => format!(
                "found {}, and assumed its default settings",
                distribution.name()
            ),
        },
    });
    let server = server.unwrap_or_else(|| ApiServer::kubeadm(&draft.root));
    let Some(target) = server.flags.apiserver_target() else {
        let why =
            "the apiserver's --bind-address or --secure-port is not valid; see apicheck explain";
        return Err(Refusal(EXIT_UNFIT, why.to_owned()));
    };
    let is_unknown = |name| {
        server
            .flags
            .get(name)
            .is_some_and(|it| !it.value.is_known())
    };
    if server.flags.is_partial || ["bind-address", "secure-port"].into_iter().any(is_unknown) {
        draft.remark(
            "some of its settings could not be read; run this again as root while it is up",
        );
    }
    if !is_loopback(&target) {
        draft.remark(format!(
            "the apiserver binds only {}, so each node needs a block of its own. It does not answer \
             on the VIP: that takes a balancer, or --bind-address=0.0.0.0",
            target.host()
        ));
        let mut listeners = balancer.iter().flat_map(|it| &it.listeners);
        if listeners
            .any(|it| it.port == target.port() && it.address.is_some_and(|ip| ip.is_loopback()))
        {
            draft.remark("the same port on loopback is a balancer over all the apiservers, which would hide a dead one here");
        }
    }
    draft.option("--url", &target.to_string());
    let trust = add_trust(draft, &server, &target);
    identity::choose(draft, &server, &target, &trust);
    Ok(())
}

/// Adds `--ca`, and `--server-name` if the certificate lacks the target's host.
pub fn add_trust(draft: &mut Draft, server: &ApiServer, target: &Target) -> CredentialOptions {
    // With no certificate named, the apiserver signs one and keeps it with its CA.
    let directory = server
        .file("cert-dir")
        .unwrap_or("/var/run/kubernetes".into());
    let served = server
        .file("tls-cert-file")
        .unwrap_or(directory.join("apiserver.crt"));
    let chain = certificates(&draft.root, &served);
    let ca = match chain.first() {
        Some(leaf) => issuer_file(&draft.root, server, &served, &chain).unwrap_or_else(|| {
            draft.remark(format!("the certificate of {}, which signed {}, is not on this node: copy it to {COPIED_CA}", leaf.issuer, served.display()));
            COPIED_CA.into()
        }),
        None => usual_ca(server).unwrap_or(served),
    };
    if let Err(error) = draft.root.metadata(&ca)
        && chain.is_empty()
    {
        draft.remark(match error.kind() {
            std::io::ErrorKind::NotFound => format!("{} does not exist yet: until it does the check fails, and some node still holds the VIP", ca.display()),
            _ => format!("{} cannot be looked at: {error}; run this again as root", ca.display()),
        });
    }
    draft.file("--ca", &ca);
    let server_name = server_name(target, chain.first()).map(str::to_owned);
    if let Some(name) = &server_name {
        draft.option("--server-name", name);
    }
    CredentialOptions {
        ca: Some(ca),
        server_name,
        ..CredentialOptions::default()
    }
}

/// k3s and RKE2 have one CA for servers and another for clients. The rest have one for both.
fn usual_ca(server: &ApiServer) -> Option<PathBuf> {
    server.flags.get("tls-cert-file")?;
    let clients = server.file("client-ca-file")?;
    Some(match server.distribution {
        Distribution::K3s | Distribution::Rke2 => clients.with_file_name("server-ca.crt"),
        _ => clients,
    })
}

/// The first file that holds a CA of the served chain: the usual one, a neighbour, or its own.
fn issuer_file(
    root: &Root,
    server: &ApiServer,
    served: &Path,
    chain: &[Certificate],
) -> Option<PathBuf> {
    let mut neighbours = root.list(served.parent()?).unwrap_or_default();
    neighbours.retain(|path| {
        path != served
            && [".crt", ".pem"]
                .iter()
                .any(|it| file_name(path).ends_with(it))
    });
    neighbours.truncate(MAX_CANDIDATES);
    let named = [
        usual_ca(server),
        server.file("kubelet-certificate-authority"),
    ];
    let mut candidates = named
        .into_iter()
        .flatten()
        .chain(neighbours)
        .chain([served.to_owned()]);
    let signs = |ca: &Certificate| chain.iter().any(|it| it.issuer == ca.subject);
    // A neighbour with the same subject as its issuer need not be a CA, as cfssl's often are not.
    let is_ca = |it: &Certificate| it.is_ca || it.version == 1;
    candidates.find(|path| {
        certificates(root, path)
            .iter()
            .any(|it| is_ca(it) && signs(it))
    })
}

/// The name to verify instead of the target's host, if that will not do.
fn server_name<'a>(target: &Target, served: Option<&'a Certificate>) -> Option<&'a str> {
    let has = |name: &str| {
        served.map_or(name == SERVICE_NAME, |it| {
            it.names.iter().any(|it| it == name)
        })
    };
    match has(SERVICE_NAME) {
        _ if has(target.host()) => None,
        // On loopback the check tries this name by itself.
        true => (!is_loopback(target)).then_some(SERVICE_NAME),
        false => served?
            .names
            .iter()
            .map(String::as_str)
            .find(|name| !name.contains('*')),
    }
}

fn is_loopback(target: &Target) -> bool {
    target.ip().is_some_and(|ip| ip.is_loopback())
}

fn certificates(root: &Root, path: &Path) -> Vec<Certificate> {
    let found = pem::certificates(&root.read(path, MAX_FILE).unwrap_or_default());
    found
        .into_iter()
        .flatten()
        .map(|(_, certificate)| certificate)
        .collect()
}
