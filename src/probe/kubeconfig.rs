//! The trust and identity that a kubeconfig's context names.

use std::fmt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::format::secret::looks_secret;
use crate::format::text::{clip, decode};
use crate::format::yaml::{self, Node};

/// One context of a kubeconfig.
#[derive(Debug, Clone)]
pub struct Kubeconfig {
    /// The directory that its relative paths start from.
    directory: PathBuf,
    root: Node,
    context: Node,
}

/// Where a credential is.
#[derive(Clone, PartialEq, Eq)]
pub enum CredentialSource {
    /// In a file, named by this field.
    File(&'static str, PathBuf),
    /// In this field itself.
    Embedded(&'static str, Vec<u8>),
}

/// The credentials of a kubeconfig's user. With none, the user is anonymous.
#[derive(Default)]
#[allow(missing_docs)]
pub struct User {
    pub certificate: Option<CredentialSource>,
    pub key: Option<CredentialSource>,
    pub token_file: Option<CredentialSource>,
    pub token: Option<CredentialSource>,
}

/// Why a kubeconfig cannot be used. No variant quotes a credential.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum KubeconfigError {
    Syntax(yaml::Error),
    NotKubeconfig {
        holds: &'static str,
    },
    NoCurrentContext {
        known: Vec<String>,
    },
    Unknown {
        kind: &'static str,
        name: String,
        known: Vec<String>,
    },
    NoCa,
    NotBase64 {
        field: &'static str,
        line: usize,
    },
    /// A field that should name a file, and seems to hold the file's contents.
    NotAPath {
        field: &'static str,
    },
    /// A way to log in that needs another program or a password.
    Unsupported {
        method: &'static str,
        name: String,
    },
    KeyWithoutCertificate,
}

impl Kubeconfig {
    /// Reads the kubeconfig that is stored at `path`, and picks `context` or else its current one.
    pub fn parse(
        bytes: &[u8],
        path: &Path,
        context: Option<&str>,
    ) -> Result<Self, KubeconfigError> {
        let text = decode(bytes);
        if text.trim_start().starts_with("-----BEGIN") {
            return Err(KubeconfigError::NotKubeconfig { holds: "holds PEM" });
        }
        let root = yaml::parse(&text).map_err(KubeconfigError::Syntax)?;
        if root.get("contexts").is_none() {
            let holds = match text.trim() {
                "" => "is empty",
                _ if text.contains('\u{a0}') => "has a no-break space, which YAML takes for text",
                _ if text.contains("contexts") => {
                    "has 'contexts', but not as a top-level key; look for stray text or indentation"
                }
                _ => "has no contexts",
            };
            return Err(KubeconfigError::NotKubeconfig { holds });
        }
        let Some(name) = context.or(field(&root, "current-context")) else {
            return Err(KubeconfigError::NoCurrentContext {
                known: names(&root, "context"),
            });
        };
        let context = entry(&root, "context", name)?.clone();
        Ok(Self {
            directory: path.parent().unwrap_or(path).to_owned(),
            root,
            context,
        })
    }

    /// The cluster's address, which the check never uses.
    #[cfg(feature = "diagnose")]
    pub fn server(&self) -> Option<&str> {
        self.cluster_field("server")
    }

    /// A setting of the cluster, such as `tls-server-name`.
    #[cfg(feature = "diagnose")]
    pub(crate) fn cluster_field(&self, key: &str) -> Option<&str> {
        field(self.cluster().ok()?, key)
    }

    /// The cluster's CA.
    pub fn ca(&self) -> Result<CredentialSource, KubeconfigError> {
        let source = self.source(
            self.cluster()?,
            "certificate-authority",
            "certificate-authority-data",
        );
        source?.ok_or(KubeconfigError::NoCa)
    }

    /// The user's credentials.
    pub fn user(&self) -> Result<User, KubeconfigError> {
        let Some(name) = field(&self.context, "user") else {
            return Ok(User::default());
        };
        let user = entry(&self.root, "user", name)?;
        let mut found = User {
            certificate: self.source(user, "client-certificate", "client-certificate-data")?,
            key: self.source(user, "client-key", "client-key-data")?,
            token_file: field(user, "tokenFile").map(|path| self.file("tokenFile", path)),
            token: field(user, "token")
                .map(|token| CredentialSource::Embedded("token", token.into())),
        };
        let unsupported = |method, name: Option<&str>| {
            Err(KubeconfigError::Unsupported {
                method,
                name: clip(name.unwrap_or(""), 80),
            })
        };
        let plugin = |key, name| user.get(key).map(|plugin| plugin.text(name).unwrap_or(""));
        if let name @ Some(_) = plugin("auth-provider", "name") {
            return unsupported("the auth-provider plugin", name);
        }
        // kubectl runs an exec plugin only for a user who has neither certificate nor token.
        if found.certificate.is_some() {
            return Ok(found);
        }
        if found.token.is_some() || found.token_file.is_some() {
            found.key = None;
            return Ok(found);
        }
        match (plugin("exec", "command"), field(user, "username")) {
            (command @ Some(_), _) => unsupported("the exec plugin", command),
            _ if found.key.is_some() => Err(KubeconfigError::KeyWithoutCertificate),
            (None, name @ Some(_)) => unsupported("the password of", name),
            (None, None) => Ok(found),
        }
    }

    fn cluster(&self) -> Result<&Node, KubeconfigError> {
        entry(
            &self.root,
            "cluster",
            field(&self.context, "cluster").unwrap_or(""),
        )
    }

    fn source(
        &self,
        owner: &Node,
        file: &'static str,
        data: &'static str,
    ) -> Result<Option<CredentialSource>, KubeconfigError> {
        let Some(text) = field(owner, data) else {
            return Ok(field(owner, file).map(|path| self.file(file, path)));
        };
        let digits: String = text.split_whitespace().collect();
        match STANDARD_NO_PAD.decode(digits.trim_end_matches('=')) {
            Ok(bytes) => Ok(Some(CredentialSource::Embedded(data, bytes))),
            Err(_) => Err(KubeconfigError::NotBase64 {
                field: data,
                line: owner.get(data).map_or(0, |node| node.line),
            }),
        }
    }

    fn file(&self, field: &'static str, path: &str) -> CredentialSource {
        CredentialSource::File(field, self.directory.join(path))
    }
}

/// Whether a `path` from the kubeconfig at `config` may be a key or token pasted into the wrong
/// field. No message may then show it.
pub(super) fn may_be_credential(path: &Path, config: &Path) -> bool {
    let directory = config.parent().unwrap_or(config);
    let written = path.strip_prefix(directory).unwrap_or(path);
    let is_file_name = path
        .extension()
        .is_some_and(|extension| extension.len() <= 5);
    !is_file_name && looks_secret(&written.to_string_lossy())
}

/// A field's text; kubectl takes an empty one for absent.
fn field<'a>(owner: &'a Node, key: &str) -> Option<&'a str> {
    owner.text(key).filter(|text| !text.is_empty())
}

fn list<'a>(root: &'a Node, kind: &str) -> &'a [Node] {
    root.get(&format!("{kind}s")).map_or(&[], Node::items)
}

fn names(root: &Node, kind: &str) -> Vec<String> {
    let names = list(root, kind).iter().filter_map(|item| item.text("name"));
    names.take(10).map(|name| clip(name, 80)).collect()
}

fn entry<'a>(root: &'a Node, kind: &'static str, name: &str) -> Result<&'a Node, KubeconfigError> {
    match list(root, kind)
        .iter()
        .find(|item| item.text("name") == Some(name))
    {
        Some(item) => Ok(item.get(kind).unwrap_or(item)),
        None => Err(KubeconfigError::Unknown {
            kind,
            name: clip(name, 80),
            known: names(root, kind),
        }),
    }
}

impl fmt::Display for KubeconfigError {
    /// The rest of a sentence that starts with the file's name.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |known: &[String]| {
            if known.is_empty() {
                "none".into()
            } else {
                known.join(", ")
            }
        };
        match self {
            Self::Syntax(error) => write!(f, "cannot be read as YAML or JSON: {error}"),
            Self::NotKubeconfig { holds } => write!(f, "is not a kubeconfig: it {holds}"),
            Self::NoCurrentContext { known } => {
                write!(f, "has no current-context; its contexts: {}", listed(known))
            }
            Self::Unknown { kind, name, known } => {
                write!(f, "has no {kind} named '{name}'; its {kind}s: {}", listed(known))
            }
            Self::NoCa => f.write_str(
                "names no certificate-authority, and its insecure-skip-tls-verify is never inherited",
            ),
            Self::NotBase64 { field, line } => write!(f, "has {field} that is not base64, at line {line}"),
            Self::NotAPath { field } => write!(
                f,
                "has {field} that names no readable file, and is withheld: it may be the credential itself"
            ),
            Self::Unsupported { method, name } => {
                write!(f, "logs in with {method} '{name}', which the check does not use")
            }
            Self::KeyWithoutCertificate => f.write_str("has a client key but no client certificate"),
        }
    }
}
