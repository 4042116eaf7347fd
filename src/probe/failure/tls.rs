//! Faults of TLS: codes 30 to 34, and 36.

use std::time::Duration;

use super::{Flaw, Origin, Position, Sent, Words, list, say};
use crate::format::time::{self, millis};
use crate::format::x509::{Certificate, Name, first_usable_name};
use crate::probe::{Phase, Target};
use crate::reason::Reason;

/// Why there is no TLS session. Each `certificate` is the one at fault.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum TlsFault {
    Untrusted {
        certificate: Certificate,
        /// The issuer of the last certificate in the served chain.
        root: Name,
        trusted: Vec<Name>,
        origin: Option<Origin>,
        /// Why there is no path, if the names seem to lead to a trusted CA.
        namesake: Option<Namesake>,
    },
    Name {
        certificate: Certificate,
        expected: String,
    },
    Expired {
        certificate: Certificate,
        position: Position,
        now: u64,
    },
    Flawed {
        certificate: Certificate,
        position: Position,
        flaw: Flaw,
    },
    /// The server sent something that is no certificate.
    Malformed,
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

/// Why a CA with the right name is not the issuer.
#[derive(Debug, Clone, Copy)]
pub enum Namesake {
    /// A signature on the way to it failed.
    OtherKey,
    /// Clients compare names byte by byte. kubeadm writes a name as a PrintableString and openssl
    /// as a UTF8String, so a CA that is made anew with its old key may no longer match.
    OtherBytes,
}

impl TlsFault {
    pub(in crate::probe) fn flawed(
        certificate: &Certificate,
        position: Position,
        flaw: Flaw,
    ) -> Self {
        Self::Flawed {
            certificate: certificate.clone(),
            position,
            flaw,
        }
    }

    pub(super) fn reason(&self) -> Reason {
        match self {
            Self::Untrusted { .. } => Reason::TlsUntrusted,
            Self::Name { .. } => Reason::TlsName,
            Self::Expired { .. } => Reason::TlsExpired,
            Self::Flawed { flaw, .. } => flaw.reason(),
            Self::Malformed
            | Self::KeyNotHeld { .. }
            | Self::NotTls
            | Self::Alert { .. }
            | Self::Protocol { .. } => Reason::TlsProtocol,
            Self::Timeout { .. } => Reason::TlsTimeout,
            Self::ClientRejected { sent, .. } => sent.reason(Reason::ClientCertRejected),
        }
    }

    #[cfg(feature = "diagnose")]
    pub(super) fn is_our_limit(&self) -> bool {
        matches!(self, Self::Flawed { certificate, flaw, .. } if flaw.is_our_limit(certificate))
    }

    pub(super) fn words(&self, target: &Target) -> Words {
        const TLS_VERSIONS: &str = "check what listens on this port; apicheck supports TLS 1.2 \
         and 1.3 with ECDHE and AES-GCM or ChaCha20";
        let peer = target.authority();
        match self {
            Self::Untrusted {
                certificate,
                root,
                trusted,
                origin,
                namesake,
            } => {
                let Certificate {
                    subject, issuer, ..
                } = certificate;
                let mut message = format!("{peer} serves {subject}, issued by {issuer}");
                if root != issuer {
                    message += &format!(" under {root}");
                }
                message += &match origin {
                    Some(origin) => format!(", but {origin} holds {}", list(trusted, 4)),
                    None => ", but the check was given no CA".into(),
                };
                message += match namesake {
                    Some(Namesake::OtherKey) => ", which has the same name but another key",
                    Some(Namesake::OtherBytes) => {
                        "; the names look the same, but differ in their encoding or in a part not shown"
                    }
                    None => "",
                };
                say(
                    message,
                    "--ca must be the CA that clients trust (kubeadm: /etc/kubernetes/pki/ca.crt); if it is, \
                     restart the server with a certificate from that CA, and any intermediates",
                )
            }
            Self::Name {
                certificate,
                expected,
            } => wrong_name(&peer, certificate, expected),
            Self::Expired {
                certificate,
                position,
                now,
            } => say(
                format!(
                    "the certificate {} {position} {peer} {}; this node's clock says {}",
                    certificate.subject,
                    certificate.validity_at(*now),
                    time::timestamp(*now),
                ),
                expiry_hint(certificate, *position, *now),
            ),
            Self::Flawed {
                certificate,
                position,
                flaw,
            } => say(
                format!(
                    "cannot verify the certificate {} {position} {peer}: it {}",
                    certificate.subject,
                    flaw.describe(certificate)
                ),
                &flaw.hint(certificate),
            ),
            Self::Malformed => say(
                format!("{peer} sent a certificate that cannot be read as X.509"),
                "check what listens on this port, and every block in its certificate file",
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
                    "check what listens on this port; only if it is a balancer's plain HTTP monitor, set --url {}",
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
                 is retrying dead backends; if this lasts, run apicheck explain on the server's node",
            ),
            Self::ClientRejected { alert, sent } => sent.rejected(
                Phase::Tls,
                &format!("{peer} rejected the check with the TLS alert {alert}"),
            ),
        }
    }
}

fn wrong_name(peer: &str, certificate: &Certificate, expected: &str) -> Words {
    let Certificate { subject, names, .. } = certificate;
    let has = if names.is_empty() {
        "no subject alternative names, and its common name does not count".into()
    } else {
        format!("the names {}", list(names, 40))
    };
    let usable = names.iter().find(|name| *name == "kubernetes");
    let hint = match usable.or(first_usable_name(names)) {
        Some(name) => format!(
            "reissue the certificate with {expected}; only if no client connects to {expected}, set --server-name {name}"
        ),
        None => format!("reissue the certificate with {expected} as a subject alternative name"),
    };
    say(
        format!("the certificate {subject} on {peer} is not for {expected}: it has {has}"),
        &hint,
    )
}

fn expiry_hint(certificate: &Certificate, position: Position, now: u64) -> &'static str {
    if now < certificate.not_before {
        return "correct this node's clock, or that of the node that issued the certificate";
    }
    match position {
        Position::Server if certificate.subject == certificate.issuer => {
            "if the clock is right, replace the serving certificate, which is self-signed, with \
             one that clients trust, and restart the server"
        }
        Position::Server => {
            "if the clock is right, renew it (kubeadm: kubeadm certs renew apiserver) and restart \
             the server"
        }
        Position::Intermediate => {
            "if the clock is right, put a renewed intermediate in the server's certificate file, and restart the server"
        }
        Position::Ca => {
            "if the clock is right, replace the CA: give the new CA to the clients first, then \
             give the server a certificate from it, and change --ca last; kubeadm certs renew \
             does not renew a CA"
        }
    }
}
