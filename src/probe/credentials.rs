//! Whom we trust and who we are, loaded from files and checked before any connection.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "diagnose")]
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SigningKey};

use super::chain::Cas;
use super::failure::{Failure, FileFault, Origin, Sent};
use super::kubeconfig::{self, CredentialSource, Kubeconfig, KubeconfigError};
use super::{Target, crypto};
use crate::format::text::decode;
use crate::format::x509::Certificate;
use crate::format::{pem, time};

/// The longest bearer token. A service account's is about 1 KiB.
pub(crate) const MAX_TOKEN: usize = 16 << 10;

/// Reads a file: [`super::files::read`] on this host, or some other view of a file system.
pub(crate) type ReadFile<'a> = &'a dyn Fn(&Path) -> Result<Vec<u8>, FileFault>;

/// The options that name credentials, each as on the command line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct CredentialOptions {
    pub(crate) ca: Option<PathBuf>,
    pub(crate) cert: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) kubeconfig: Option<PathBuf>,
    pub(crate) context: Option<String>,
    pub(crate) server_name: Option<String>,
    pub(crate) insecure: bool,
}

/// Trust and identity, ready for use.
pub struct Credentials {
    pub(super) trust: Trust,
    pub(super) client: Option<ClientCertificate>,
    pub(super) server_name: Option<String>,
    token: Option<(Origin, String)>,
}

pub(super) enum Trust {
    Nobody,
    Anyone,
    Cas(Cas),
}

pub(super) struct ClientCertificate {
    origin: Origin,
    certificate: Certificate,
    pub(crate) key: Arc<CertifiedKey>,
}

/// The bytes of one credential, and where they came from.
struct Material {
    origin: Origin,
    bytes: Vec<u8>,
}

impl Credentials {
    /// Loads what the options name. An identity given by flags replaces the kubeconfig's whole.
    pub fn load(options: &CredentialOptions, read: ReadFile<'_>) -> Result<Self, Failure> {
        let flag = |option, path: &Option<PathBuf>| {
            path.as_ref()
                .map(|path| Material::read(Origin::new(option, path), read))
                .transpose()
        };
        let mut ca = flag("--ca", &options.ca)?;
        let mut certificate = flag("--cert", &options.cert)?;
        let mut key = flag("--key", &options.key)?;
        let mut token = flag("--token-file", &options.token_file)?;

        if let Some(file) = flag("--kubeconfig", &options.kubeconfig)? {
            let invalid = |problem| file.fault(FileFault::Kubeconfig(problem));
            let open = |source: Option<CredentialSource>| {
                source.map(|source| file.open(source, read)).transpose()
            };
            let config =
                Kubeconfig::parse(&file.bytes, &file.origin.path, options.context.as_deref());
            let config = config.map_err(invalid)?;
            if ca.is_none() && !options.insecure {
                ca = open(Some(config.ca().map_err(invalid)?))?;
            }
            if certificate.is_none() && token.is_none() {
                let user = config.user().map_err(invalid)?;
                (certificate, key) = (open(user.certificate)?, open(user.key)?);
                // As in kubectl, the file wins as long as it can be read and holds something.
                token = match (open(user.token_file), user.token) {
                    (Ok(Some(file)), _) if !file.bytes.trim_ascii().is_empty() => Some(file),
                    (_, Some(embedded)) => open(Some(embedded))?,
                    (file, None) => file?,
                };
            }
        }

        Ok(Self {
            trust: match ca {
                Some(ca) => ca.into_trust()?,
                None if options.insecure => Trust::Anyone,
                None => Trust::Nobody,
            },
            client: certificate
                .map(|certificate| certificate.into_client(key))
                .transpose()?,
            server_name: options.server_name.clone(),
            token: token.map(Material::into_token).transpose()?,
        })
    }

    /// The certificates that we trust.
    pub(crate) fn cas(&self) -> &[Certificate] {
        match &self.trust {
            Trust::Cas(cas) => &cas.certificates,
            Trust::Nobody | Trust::Anyone => &[],
        }
    }

    /// Our own certificate.
    pub(crate) fn client(&self) -> Option<&Certificate> {
        self.client.as_ref().map(|client| &client.certificate)
    }

    /// The identity that `target` is shown.
    pub(crate) fn sent(&self, target: &Target) -> Sent {
        let mut sent = Sent {
            certificate: None,
            token: None,
            now: time::now(),
        };
        if let Some(client) = &self.client
            && target.is_tls()
        {
            sent.certificate = Some((client.origin.clone(), client.certificate.clone()));
        }
        if let Some((origin, _)) = &self.token
            && self.protects_token(target)
        {
            sent.token = Some(origin.clone());
        }
        sent
    }

    /// The token, which only a verified server ever gets.
    pub(super) fn token_for(&self, target: &Target) -> Option<&str> {
        let (_, token) = self.token.as_ref()?;
        self.protects_token(target).then_some(token)
    }

    /// Refuses a token that one of the targets could not be given safely.
    pub(super) fn check_use(&self, targets: &[Target]) -> Result<(), Failure> {
        match (
            &self.token,
            targets.iter().find(|target| !self.protects_token(target)),
        ) {
            (Some((origin, _)), Some(target)) => Err(Failure::exposed_token(origin, target)),
            _ => Ok(()),
        }
    }

    fn protects_token(&self, target: &Target) -> bool {
        target.is_tls() && matches!(self.trust, Trust::Cas(_))
    }
}

impl fmt::Debug for Credentials {
    /// Shows nothing, so that no secret can reach a log this way.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

impl Material {
    fn read(origin: Origin, read: ReadFile<'_>) -> Result<Self, Failure> {
        match read(&origin.path) {
            Ok(bytes) => Ok(Self { origin, bytes }),
            Err(fault) => Err(Failure::file(origin, fault)),
        }
    }

    /// A credential that this kubeconfig holds or names.
    fn open(&self, source: CredentialSource, read: ReadFile<'_>) -> Result<Self, Failure> {
        match source {
            CredentialSource::File(field, path) => Self::read(Origin::new(field, &path), read)
                .map_err(|failure| {
                    if kubeconfig::may_be_credential(&path, &self.origin.path) {
                        return self
                            .fault(FileFault::Kubeconfig(KubeconfigError::NotAPath { field }));
                    }
                    failure
                }),
            CredentialSource::Embedded(field, bytes) => Ok(Self {
                origin: Origin {
                    embedded: true,
                    ..Origin::new(field, &self.origin.path)
                },
                bytes,
            }),
        }
    }

    fn fault(&self, fault: FileFault) -> Failure {
        Failure::file(self.origin.clone(), fault)
    }

    fn into_trust(self) -> Result<Trust, Failure> {
        let found = pem::intact_certificates(&self.bytes)
            .map_err(|problem| self.fault(FileFault::Pem(problem)))?;
        let cas = Cas::new(self.origin.clone(), found);
        cas.map(Trust::Cas)
            .ok_or_else(|| self.fault(FileFault::UnusableCa))
    }

    fn into_client(self, key_file: Option<Self>) -> Result<ClientCertificate, Failure> {
        let mut chain = pem::certificates(&self.bytes)
            .map_err(|problem| self.fault(FileFault::Pem(problem)))?;
        let holder = key_file.as_ref().unwrap_or(&self);
        let key = pem::private_key(&holder.bytes).map_err(|problem| match problem {
            pem::PemError::Other { .. } if key_file.is_none() => self.fault(FileFault::KeyAbsent),
            problem => holder.fault(FileFault::Pem(problem)),
        })?;
        let (_, first) = &chain[0];
        let key = crypto::provider().key_provider.load_private_key(key);
        let key = key.map_err(|_| {
            holder.fault(FileFault::UnsupportedKey {
                certified: first.key,
            })
        })?;

        let Some(own) = chain
            .iter()
            .position(|(_, certificate)| certifies(certificate, &*key))
        else {
            let (certificate, subject) = (self.origin.clone(), first.subject.clone());
            return Err(holder.fault(FileFault::KeyMismatch {
                certificate,
                subject,
            }));
        };
        chain.swap(0, own);
        let (_, certificate) = chain[0].clone();
        let key = CertifiedKey::new(chain.into_iter().map(|(der, _)| der).collect(), key);
        Ok(ClientCertificate {
            origin: self.origin,
            certificate,
            key: Arc::new(key),
        })
    }

    fn into_token(self) -> Result<(Origin, String), Failure> {
        let text = decode(&self.bytes);
        let token = text.trim();
        let holds = match token {
            "" => "is empty",
            _ if token.contains("-----BEGIN") => "holds PEM",
            _ if token.len() > MAX_TOKEN => "is longer than the limit of 16 KiB",
            _ if token.contains('\n') => "has more than one line",
            _ if token.starts_with("Bearer ") => "starts with the word Bearer",
            _ if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                "holds spaces or binary data"
            }
            _ if token.starts_with(['"', '\'']) => "is in quotes",
            _ => return Ok((self.origin, token.to_owned())),
        };
        Err(self.fault(FileFault::NotAToken { holds }))
    }
}

/// Whether `key` belongs to `certificate`; `None` for a kind of key that we cannot load.
#[cfg(feature = "diagnose")]
pub(crate) fn key_matches(key: PrivateKeyDer<'static>, certificate: &Certificate) -> Option<bool> {
    let key = crypto::provider().key_provider.load_private_key(key).ok()?;
    Some(certifies(certificate, &*key))
}

/// rustls's own match refuses X.509 v1, which `openssl x509 -req` makes and Go accepts.
fn certifies(certificate: &Certificate, key: &dyn SigningKey) -> bool {
    key.public_key().as_deref() == Some(&certificate.public_key[..])
}
