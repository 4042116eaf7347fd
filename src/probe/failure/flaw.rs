//! Features of a certificate that keep a chain from being verified.

use std::fmt;

use crate::format::x509::{Certificate, Extension, KeyKind, SignatureKind};
use crate::reason::Reason;

/// Where in a chain a certificate stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// The server's own.
    Server,
    /// Another that the server sent.
    Intermediate,
    /// One that we trust.
    Ca,
}

/// What is wrong with one certificate.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Flaw {
    NotCa,
    NoCertSign,
    PathLength {
        most: usize,
    },
    NameConstraint,
    NotForServers,
    Version,
    Critical(Extension),
    Key,
    Signature,
    CaAsServer,
    DirectoryConstraint,
    TooDeep,
    /// A name such as `*.local`, which would match but has only one label after the star.
    ShortWildcard(String),
    Other(webpki::Error),
}

impl Flaw {
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::NotCa | Self::NoCertSign | Self::PathLength { .. } | Self::NameConstraint => {
                Reason::TlsUntrusted
            }
            _ => Reason::TlsProtocol,
        }
    }

    /// Whether it is ring or webpki that refuses `certificate`, where some release of Go does not.
    pub(super) fn is_our_limit(&self, certificate: &Certificate) -> bool {
        match self {
            Self::NotCa
            | Self::NoCertSign
            | Self::PathLength { .. }
            | Self::NameConstraint
            | Self::NotForServers
            | Self::Version => false,
            Self::Critical(extension) => matches!(extension, Extension::Policy(_)),
            Self::Key => certificate.key != KeyKind::Other,
            Self::Signature => certificate.signature != SignatureKind::Other,
            Self::CaAsServer
            | Self::DirectoryConstraint
            | Self::TooDeep
            | Self::ShortWildcard(_)
            | Self::Other(_) => true,
        }
    }

    /// The rest of a sentence that starts with `certificate`.
    pub(super) fn describe(&self, certificate: &Certificate) -> String {
        match self {
            Self::NotCa => "is not a CA: it lacks CA:TRUE in its basic constraints".into(),
            Self::NoCertSign => "lacks keyCertSign in its key usage".into(),
            Self::PathLength { most } => {
                format!("has a path length of {most}, and more intermediates than that under it")
            }
            Self::NameConstraint => {
                "has name constraints that the server's names do not meet".into()
            }
            Self::NotForServers => "lacks serverAuth in its extended key usage".into(),
            Self::Version => format!("is X.509 v{}", certificate.version),
            Self::Critical(extension) => format!("has {extension}, marked critical"),
            Self::Key => format!("has a key of {}", certificate.key),
            Self::Signature => format!("is signed with {}", certificate.signature),
            Self::CaAsServer => "is a CA certificate (CA:TRUE) used as a server's".into(),
            Self::DirectoryConstraint => format!("has {}", Extension::DirectoryConstraint),
            Self::TooDeep => "is under more than 6 intermediates".into(),
            Self::ShortWildcard(name) => {
                format!("has the wildcard {name}, with only one label after the star")
            }
            Self::Other(error) => format!("or its chain is refused by webpki as {error}"),
        }
    }

    pub(super) fn hint(&self, certificate: &Certificate) -> String {
        let cure = match self {
            Self::NotCa | Self::NoCertSign | Self::PathLength { .. } | Self::NameConstraint => {
                "have the server's certificate issued by a CA that may sign it"
            }
            Self::NotForServers => "reissue it with serverAuth",
            Self::Version | Self::Other(_) => "reissue it as a plain X.509 v3 certificate",
            Self::Critical(_) | Self::DirectoryConstraint => "reissue it without that extension",
            Self::Key => "reissue it with a key of RSA-2048, P-256 or P-384",
            Self::Signature => "reissue it signed with SHA-256",
            Self::CaAsServer => "reissue it with CA:FALSE",
            Self::TooDeep => "shorten the chain",
            Self::ShortWildcard(_) => "reissue it with the name in full",
        };
        if matches!(self, Self::Signature) && certificate.signature == SignatureKind::Sha1 {
            return format!("current releases of kubectl refuse this too; {cure}");
        }
        if self.is_our_limit(certificate) {
            return format!(
                "apicheck's TLS library cannot verify this, though other clients may; \
             {cure}"
            );
        }
        format!("kubectl refuses this too; {cure}")
    }
}

impl fmt::Display for Position {
    /// The words between a certificate's name and the server's address.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Server => "on",
            Self::Intermediate => "of an intermediate CA on",
            Self::Ca => "of the CA for",
        })
    }
}
