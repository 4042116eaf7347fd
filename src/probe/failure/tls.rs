//! Faults of TLS: codes 30 to 34, and 36.

use std::time::Duration;

use rustls::CertificateError;

use super::{Origin, Sent, Words, list, say};
use crate::format::time::{self, millis};
use crate::format::x509::{Certificate, Name};
use crate::probe::{Phase, Target};
use crate::reason::Reason;

/// Why there is no TLS session. Each `certificate` is the one at fault.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum TlsFault {
    Untrusted {
        certificate: Certificate,
        trusted: Vec<Name>,
        origin: Option<Origin>,
    },
    Name {
        certificate: Certificate,
        expected: String,
    },
    Expired {
        certificate: Certificate,
        now: u64,
    },
    UnsupportedKey {
        certificate: Certificate,
    },
    Unverifiable {
        certificate: Certificate,
        error: CertificateError,
    },
    KeyNotHeld {
        certificate: Certificate,
    },
    NotTls,
    Alert {
        alert: String,
    },
    Protocol {
        error: String,
    },
    Timeout {
        waited: Duration,
    },
    ClientRejected {
        alert: String,
        sent: Sent,
    },
}

impl TlsFault {
    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Untrusted { .. } => Reason::TlsUntrusted,
            Self::Name { .. } => Reason::TlsName,
            Self::Expired { .. } => Reason::TlsExpired,
            Self::UnsupportedKey { .. }
            | Self::Unverifiable { .. }
            | Self::KeyNotHeld { .. }
            | Self::NotTls
            | Self::Alert { .. }
            | Self::Protocol { .. } => Reason::TlsProtocol,
            Self::Timeout { .. } => Reason::TlsTimeout,
            Self::ClientRejected { sent, .. } => sent.reason(Reason::ClientCertRejected),
        }
    }

    pub(super) fn is_our_limit(&self) -> bool {
        matches!(
            self,
            Self::UnsupportedKey { .. } | Self::Unverifiable { .. }
        )
    }

    pub(super) fn words(&self, target: &Target) -> Words {
        const REISSUE: &str = "reissue it as an X.509 v3 server certificate with SHA-256 and RSA-2048 or P-256; \
                               until then only --insecure works";
        const TLS_VERSIONS: &str = "check what listens on this port; we speak TLS 1.2 and 1.3 with ECDHE and AES-GCM or ChaCha20";
        let peer = target.authority();
        match self {
            Self::Untrusted {
                certificate: Certificate {
                    subject, issuer, ..
                },
                trusted,
                origin,
            } => {
                let ours = match origin {
                    Some(origin) => format!("{origin} holds {}", list(trusted, 4)),
                    None => "we have no CA".into(),
                };
                let twin = if trusted.contains(issuer) {
                    ", which has the same name but another key"
                } else {
                    ""
                };
                say(
                    format!("{peer} serves {subject}, issued by {issuer}, but {ours}{twin}"),
                    "set --ca to the CA that signed the server's certificate (kubeadm: /etc/kubernetes/pki/ca.crt); \
                     if that file was replaced, restart the apiserver",
                )
            }
            Self::Name {
                certificate: Certificate { subject, names, .. },
                expected,
            } => {
                let usable = names.iter().find(|name| *name == "kubernetes");
                let usable = usable.or(names.iter().find(|name| !name.contains('*')));
                let has = match names.is_empty() {
                    true => {
                        "no subject alternative names, and its common name does not count".into()
                    }
                    false => format!("the names {}", list(names, 40)),
                };
                say(
                    format!(
                        "the certificate {subject} on {peer} is not for {expected}: it has {has}"
                    ),
                    &match usable {
                        Some(name) => format!(
                            "set --server-name {name}, or reissue the certificate with {expected}"
                        ),
                        None => format!(
                            "reissue the certificate with {expected} as a subject alternative name"
                        ),
                    },
                )
            }
            Self::Expired { certificate, now } => say(
                format!(
                    "the certificate {} {place} {peer} {}; this node's clock says {}",
                    certificate.subject,
                    certificate.validity_at(*now),
                    time::timestamp(*now),
                    place = if certificate.is_ca {
                        "of the CA for"
                    } else {
                        "on"
                    }
                ),
                match *now < certificate.not_before {
                    true => {
                        "correct this node's clock, or that of the node that issued the certificate"
                    }
                    false if certificate.is_ca => {
                        "if the clock is right, give the check the renewed CA, or rotate it; kubeadm certs renew does not"
                    }
                    false => {
                        "if the clock is right, renew it (kubeadm certs renew apiserver) and restart the apiserver"
                    }
                },
            ),
            Self::UnsupportedKey {
                certificate: Certificate { subject, key, .. },
            } => say(
                format!("cannot verify {peer}: the certificate {subject} has a key of {key}"),
                REISSUE,
            ),
            Self::Unverifiable { certificate, error } => say(
                format!(
                    "cannot verify {peer}: the certificate {} {}",
                    certificate.subject,
                    flaw(certificate, error)
                ),
                REISSUE,
            ),
            Self::KeyNotHeld { certificate } => say(
                format!(
                    "{peer} serves the trusted certificate {} but does not hold its key",
                    certificate.subject
                ),
                "check what listens on this port, and that its certificate and key are a pair",
            ),
            Self::NotTls => say(
                format!("{peer} answered with something that is not TLS"),
                &format!(
                    "check the port; if it serves plain HTTP, set --url {}",
                    target.with_tls(false)
                ),
            ),
            Self::Alert { alert } => {
                say(format!("{peer} sent the TLS alert {alert}"), TLS_VERSIONS)
            }
            Self::Protocol { error } => {
                say(format!("TLS with {peer} failed: {error}"), TLS_VERSIONS)
            }
            Self::Timeout { waited } => say(
                format!(
                    "{peer} accepted the connection but did not finish the TLS handshake in {}",
                    millis(*waited)
                ),
                "the apiserver is starting, is frozen, or cannot reach etcd as it starts, or a balancer \
                 is retrying dead backends; if this lasts, run apicheck explain",
            ),
            Self::ClientRejected { alert, sent } => sent.rejected(
                Phase::Tls,
                &format!("{peer} rejected us with the TLS alert {alert}"),
            ),
        }
    }
}

fn flaw(certificate: &Certificate, error: &CertificateError) -> String {
    match error {
        _ if certificate.version < 3 => format!("is X.509 v{}", certificate.version),
        _ if certificate.is_ca => "is a CA certificate (CA:TRUE) used as a server's".into(),
        CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. } => {
            "lacks serverAuth in its extended key usage".into()
        }
        CertificateError::UnsupportedSignatureAlgorithmContext { .. } => {
            "is signed with an algorithm that we do not accept, such as SHA-1".into()
        }
        other => format!("is refused: {other}"),
    }
}
