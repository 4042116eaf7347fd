//! Faults of files: codes 10 to 13.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::{Words, list, say};
use crate::format::pem;
use crate::format::x509::{KeyKind, Name};
use crate::probe::kubeconfig;
use crate::reason::Reason;
use crate::sys::identity::Identity;

/// Where a credential comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// The option or kubeconfig field.
    pub(crate) name: &'static str,
    /// The file.
    pub(crate) path: PathBuf,
    /// Whether it is a field inside that file, and not the file as a whole.
    pub(crate) embedded: bool,
}

/// A file or directory whose mode shuts us out.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Obstacle {
    pub(crate) path: PathBuf,
    pub(crate) owner: u32,
    pub(crate) group: u32,
    pub(crate) mode: u32,
}

/// What is wrong with a file.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum FileFault {
    Relative {
        meant: PathBuf,
    },
    Missing {
        absent: PathBuf,
    },
    NotADirectory {
        file: PathBuf,
    },
    /// With no obstacle, the modes allow the read.
    Denied {
        obstacle: Option<Obstacle>,
        identity: Identity,
    },
    Unreadable {
        error: String,
    },
    /// This node has no descriptor or memory to read it with.
    Exhausted {
        error: String,
    },
    Pem(pem::PemError),
    Kubeconfig(kubeconfig::KubeconfigError),
    UnusableCa,
    KeyAbsent,
    UnsupportedKey {
        certified: KeyKind,
    },
    KeyMismatch {
        certificate: Origin,
        subject: Name,
    },
    NotAToken {
        holds: &'static str,
    },
}

impl Origin {
    /// The whole file that an option or field names.
    pub(crate) fn new(name: &'static str, path: &Path) -> Self {
        Self {
            name,
            path: path.to_owned(),
            embedded: false,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joint = if self.embedded { " in " } else { " " };
        write!(f, "{}{joint}{}", self.name, self.path.display())
    }
}

impl From<io::Error> for FileFault {
    fn from(error: io::Error) -> Self {
        Self::Unreadable {
            error: error.to_string(),
        }
    }
}

impl FileFault {
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Relative { .. } => Reason::PathRelative,
            Self::Missing { .. } | Self::NotADirectory { .. } => Reason::FileMissing,
            Self::Denied { .. } => Reason::FileDenied,
            Self::Unreadable { .. }
            | Self::Exhausted { .. }
            | Self::Pem(_)
            | Self::Kubeconfig(_)
            | Self::UnusableCa
            | Self::KeyAbsent
            | Self::UnsupportedKey { .. }
            | Self::KeyMismatch { .. }
            | Self::NotAToken { .. } => Reason::FileInvalid,
        }
    }

    pub(super) fn words(&self, origin: &Origin) -> Words {
        let invalid = |holds: &dyn fmt::Display, hint: &str| say(format!("{origin} {holds}"), hint);
        match self {
            Self::Relative { meant } => say(
                format!(
                    "{origin} is not an absolute path; you probably meant {}",
                    meant.display()
                ),
                &format!(
                    "keepalived runs the check in another directory, and does not expand ~ or \
                     variables; write {} {}",
                    origin.name,
                    meant.display()
                ),
            ),
            Self::Missing { absent } => say(
                missing(origin, absent),
                "correct the path; if keepalived runs in a container, mount the file there; \
                 before kubeadm init or join this is expected",
            ),
            Self::NotADirectory { file } => say(
                format!(
                    "{origin} does not exist: {} is not a directory",
                    file.display()
                ),
                "correct the path",
            ),
            Self::Denied { obstacle, identity } => denied(origin, obstacle.as_ref(), identity),
            Self::Unreadable { error } => invalid(
                &format_args!("cannot be read: {error}"),
                "give the path of a regular file",
            ),
            Self::Exhausted { error } => say(
                format!(
                    "this node has too little memory or too many open files to open {origin}: \
                 {error}"
                ),
                super::EXHAUSTED,
            ),
            Self::Pem(problem) => invalid(problem, &pem_hint(problem, origin)),
            Self::Kubeconfig(problem) => invalid(problem, kubeconfig_hint(problem)),
            Self::UnusableCa => invalid(
                &"holds no certificate that can serve as a CA",
                "use the cluster's CA (kubeadm: /etc/kubernetes/pki/ca.crt)",
            ),
            Self::KeyAbsent => invalid(
                &"holds a certificate but no private key",
                if origin.name == "--cert" {
                    "name the key's file with --key"
                } else {
                    "add client-key or client-key-data to the kubeconfig's user"
                },
            ),
            Self::UnsupportedKey { certified } => invalid(
                &format_args!(
                    "holds a private key that apicheck cannot sign with; its certificate is for \
                     {certified}"
                ),
                "use a key of RSA with 2048 to 4096 bits and exponent 65537, P-256, P-384 or Ed25519",
            ),
            Self::KeyMismatch {
                certificate,
                subject,
            } => invalid(
                &format_args!(
                    "holds the key of another certificate, not of {subject} from {certificate}"
                ),
                "use the key that was made with this certificate; after a renewal both files change",
            ),
            Self::NotAToken { holds } => invalid(
                &format_args!("is not a bearer token: it {holds}"),
                "put the token alone on one line",
            ),
        }
    }
}

fn missing(origin: &Origin, absent: &Path) -> String {
    let shown = absent.display();
    if absent == origin.path {
        format!("{origin} does not exist, though its directory does")
    } else if origin.path.starts_with(absent) {
        format!("{origin} does not exist: there is no {shown}")
    } else {
        format!("{origin} is behind a broken link: there is no {shown}")
    }
}

fn denied(origin: &Origin, obstacle: Option<&Obstacle>, identity: &Identity) -> Words {
    let groups = if identity.groups.is_empty() {
        "no other groups".into()
    } else {
        format!("groups {}", list(&identity.groups, 16))
    };
    let runs_as = format!(
        "the check runs as uid {} gid {} with {groups}",
        identity.uid, identity.gid
    );
    let Some(Obstacle {
        path,
        owner,
        group,
        mode,
    }) = obstacle
    else {
        let context = identity.selinux.as_deref().unwrap_or("none");
        return say(
            format!(
                "{origin} is denied although its permissions allow access, so SELinux, an ACL or a dropped \
                 capability forbids it; {runs_as}, SELinux context {context}"
            ),
            "under SELinux, install apicheck as /usr/libexec/keepalived/apicheck and run restorecon on it",
        );
    };
    say(
        format!(
            "{origin} is denied: {} has owner {owner}:{group} and mode {mode:04o}; {runs_as}",
            path.display()
        ),
        "set 'user NAME GROUP' in the vrrp_script block (keepalived drops supplementary groups), \
         or use a copy that this user can read",
    )
}

fn pem_hint(problem: &pem::PemError, origin: &Origin) -> String {
    let path = origin.path.display();
    let is_key = origin.name.contains("key");
    match problem {
        _ if origin.embedded => "the field must hold the base64 of an unencrypted PEM file".into(),
        pem::PemError::Der => {
            format!(
                "convert it: openssl {} -inform der -in {path}",
                if is_key { "pkey" } else { "x509" }
            )
        }
        pem::PemError::Base64 => format!("decode it: base64 -d {path}"),
        pem::PemError::Kubeconfig => format!("pass it as --kubeconfig {path}"),
        pem::PemError::EncryptedKey => {
            format!("the check cannot ask for a passphrase; decrypt it: openssl pkey -in {path}")
        }
        pem::PemError::Commented => "remove the # from each line of the block".into(),
        pem::PemError::Other { label, .. } if !is_key && label.ends_with(" CERTIFICATE") => {
            format!("convert it: openssl x509 -in {path}")
        }
        pem::PemError::Damaged { .. } => {
            "copy the file again, whole, with its BEGIN and END lines".into()
        }
        pem::PemError::Empty | pem::PemError::NotPem | pem::PemError::Other { .. } => {
            let label = if is_key {
                "... PRIVATE KEY"
            } else {
                "CERTIFICATE"
            };
            format!("name the file with the -----BEGIN {label}----- block")
        }
    }
}

fn kubeconfig_hint(problem: &kubeconfig::KubeconfigError) -> &'static str {
    use kubeconfig::KubeconfigError as E;
    match problem {
        E::NoCurrentContext { .. }
        | E::Unknown {
            kind: "context", ..
        } => "choose one with --context NAME",
        E::NotAPath { field: "tokenFile" } => {
            "tokenFile takes a path; a token itself goes in token"
        }
        E::NotAPath { .. } => "this field takes a path; add -data to its name for PEM in base64",
        E::NoCa => "add --ca FILE",
        E::Unsupported { .. } => {
            "give the check an identity of its own with --cert and --key, or --token-file"
        }
        E::NotKubeconfig { .. } => "name a kubeconfig, or pass PEM files as --ca, --cert and --key",
        E::Syntax(_) | E::Unknown { .. } | E::NotBase64 { .. } | E::KeyWithoutCertificate => {
            "fix the kubeconfig, or use --ca, --cert and --key instead"
        }
    }
}
