//! The least identity with which the apiserver answers `/readyz`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::trust::{Trust, certificates};
use crate::format::text::{decode, shell_path};
use crate::format::time;
use crate::format::yaml::{self, Node};
use crate::node::distribution::ApiServer;
use crate::node::root::{Root, file_name};
use crate::node::source::MAX_FILE;
use crate::probe::{self, CredentialOptions, Credentials, Target};
use crate::report::state::EXPIRY_NOTICE;

pub(crate) const CLIENT_CERTIFICATE: &str = "/etc/apicheck/client.crt";
pub(super) const CLIENT_KEY: &str = "/etc/apicheck/client.key";
pub(crate) const TOKEN: &str = "/etc/apicheck/token";
const WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(crate) struct ClientIdentity {
    /// Why an anonymous probe is refused; `None` if it is answered.
    pub(crate) need: Option<Need>,
    /// The CA whose clients the apiserver accepts. With none, it takes only tokens.
    pub(crate) signer: Option<Signer>,
    /// Why [`CLIENT_CERTIFICATE`] will not do as it is.
    pub(crate) fault: Option<CertificateFault>,
    /// Whether every identity may do everything.
    pub(crate) allows_all: bool,
}

/// Why the check needs an identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    AnonymousAuthOff,
    AuthenticationConfig,
    AlwaysAllow,
    /// The running apiserver refused an anonymous probe, though its options allow one.
    Refused,
}

#[derive(Debug, Clone)]
pub(crate) struct Signer {
    certificate: PathBuf,
    key: PathBuf,
    /// Whether the CA's key is on this node.
    pub(crate) has_key: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CertificateFault {
    Absent,
    Unusable,
    OtherIssuer,
    Expired,
    Expiring,
}

impl ClientIdentity {
    pub(super) fn read(root: &Root, server: &ApiServer) -> Self {
        let signer = server.file("client-ca-file").map(|ca| Signer::of(root, ca));
        Self {
            need: configured_need(root, server),
            fault: signer
                .as_ref()
                .and_then(|signer| certificate_fault(root, signer)),
            signer,
            allows_all: allows_all(server),
        }
    }

    /// Lets the running apiserver's answer overrule its options.
    pub(super) fn confirm(&mut self, trust: &Trust, readyz: &Target) {
        match anonymous_status(trust, readyz) {
            Some(200 | 500) => self.need = None,
            Some(401 | 403) => self.need = self.need.or(Some(Need::Refused)),
            _ => {}
        }
    }

    /// Whether the key that signs client certificates is on this node.
    pub(crate) fn can_sign(&self) -> bool {
        self.signer.as_ref().is_some_and(|signer| signer.has_key)
    }

    /// The commands that make or renew [`CLIENT_CERTIFICATE`], with no groups.
    ///
    /// They keep a key that exists and rename the certificate into place, so a check that runs
    /// meanwhile always reads a matching pair.
    pub(crate) fn certificate_commands(&self) -> Vec<String> {
        let Some(signer) = &self.signer else {
            return Vec::new();
        };
        let ca = shell_path(&signer.certificate);
        let ca_key = shell_path(&signer.key);
        let request = "/etc/apicheck/client.csr";
        vec![
            "mkdir -p /etc/apicheck".to_owned(),
            format!(
                "openssl pkey -in {CLIENT_KEY} -passin pass: -noout 2>/dev/null ||\n    \
                 (umask 077; openssl ecparam -name prime256v1 -genkey -noout -out {CLIENT_KEY})"
            ),
            format!("openssl req -new -key {CLIENT_KEY} -subj /CN=apicheck -out {request}"),
            format!(
                "echo extendedKeyUsage=clientAuth | openssl x509 -req -in {request} -extfile /dev/stdin \\\n    \
                 -CA {ca} -CAkey {ca_key} \\\n    \
                 -set_serial \"0x$(openssl rand -hex 8)\" -days 3650 -sha256 -out {CLIENT_CERTIFICATE}.new &&\n    \
                 mv {CLIENT_CERTIFICATE}.new {CLIENT_CERTIFICATE}"
            ),
        ]
    }
}

impl Need {
    /// The cause, as a phrase.
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::AnonymousAuthOff => "--anonymous-auth=false",
            Self::AuthenticationConfig => "--authentication-config leaves /readyz out",
            Self::AlwaysAllow => "the authorization mode AlwaysAllow turns them off",
            Self::Refused => "it has just refused one",
        }
    }
}

impl Signer {
    /// cfssl keeps the key of `ca.pem` in `ca-key.pem`, and every other tool in `ca.key`.
    fn of(root: &Root, certificate: PathBuf) -> Self {
        let plain = certificate.with_extension("key");
        let key = match file_name(&certificate).strip_suffix(".pem") {
            Some(stem) if !root.exists(&plain) => {
                certificate.with_file_name(format!("{stem}-key.pem"))
            }
            _ => plain,
        };
        Self {
            has_key: root.exists(&key),
            certificate,
            key,
        }
    }
}

fn certificate_fault(root: &Root, signer: &Signer) -> Option<CertificateFault> {
    if !root.exists(Path::new(CLIENT_CERTIFICATE)) || !root.exists(Path::new(CLIENT_KEY)) {
        return Some(CertificateFault::Absent);
    }
    let chain = certificates(root, Path::new(CLIENT_CERTIFICATE));
    let Some(leaf) = chain.first() else {
        return Some(CertificateFault::Unusable);
    };
    let cas = certificates(root, &signer.certificate);
    let is_signed = cas
        .iter()
        .any(|ca| chain.iter().any(|link| link.issuer == ca.subject));
    let now = time::now();
    if !cas.is_empty() && !is_signed {
        Some(CertificateFault::OtherIssuer)
    } else if leaf.not_after < now {
        Some(CertificateFault::Expired)
    } else if leaf.not_after < now + EXPIRY_NOTICE {
        Some(CertificateFault::Expiring)
    } else {
        None
    }
}

/// Why the apiserver's settings rule anonymous probes out, if they do.
fn configured_need(root: &Root, server: &ApiServer) -> Option<Need> {
    let file = server
        .file("authentication-config")
        .and_then(|path| root.read(&path, MAX_FILE).ok());
    let top = file.and_then(|bytes| yaml::parse(&decode(&bytes)).ok());
    if let Some(anonymous) = top.as_ref().and_then(|top| top.get("anonymous")) {
        let conditions = anonymous.get("conditions").map_or(&[][..], Node::items);
        let is_readyz = |condition: &Node| condition.text("path") == Some("/readyz");
        let covers_readyz = conditions.is_empty() || conditions.iter().any(is_readyz);
        if anonymous.text("enabled") != Some("true") || !covers_readyz {
            return Some(Need::AuthenticationConfig);
        }
    } else if server.flags.switch("anonymous-auth") == Some(false) {
        return Some(Need::AnonymousAuthOff);
    }
    allows_all(server).then_some(Need::AlwaysAllow)
}

/// AlwaysAllow is also what an apiserver does when it is told nothing.
fn allows_all(server: &ApiServer) -> bool {
    match server.flags.value("authorization-mode") {
        Some(modes) => modes.contains("AlwaysAllow"),
        None => !server.flags.is_partial && server.flags.get("authorization-config").is_none(),
    }
}

fn anonymous_status(trust: &Trust, readyz: &Target) -> Option<u16> {
    let options = CredentialOptions {
        ca: Some(trust.ca.clone()),
        server_name: trust.server_name(readyz).map(str::to_owned),
        ..CredentialOptions::default()
    };
    let credentials = Arc::new(Credentials::load(&options, &probe::files::read).ok()?);
    let (reply, _) = probe::fetch(readyz, &credentials, Instant::now() + WAIT, probe::MAX_BODY);
    Some(reply.ok()?.status)
}
