//! The TLS handshake, and what its errors mean.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Error, InvalidMessage,
};

use super::failure::{Failure, TlsFault};
use super::trace::{Trace, Tracer};
use super::verify::Verifier;
use super::wire::Socket;
use super::{Credentials, Target};
use crate::format::time;
use crate::format::x509::Certificate;

/// kubeadm's certificate lacks 127.0.0.1 and localhost, but like every apiserver's it has this.
const LOOPBACK_NAME: &str = "kubernetes";

/// ring is a fraction of aws-lc's size. What it lacks, post-quantum key exchange, protects recorded
/// traffic, and ours is a health reply on loopback.
#[allow(deprecated)]
pub fn provider() -> CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};
    CryptoProvider {
        // We make a key for the first. The default puts P-384 there, at half of a run's CPU time.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..default_provider()
    }
}

pub fn handshake(
    socket: &mut Socket,
    target: &Target,
    address: SocketAddr,
    credentials: &Arc<Credentials>,
    tracer: &Tracer,
) -> io::Result<Box<ClientConnection>> {
    let provider = provider();
    let on_loopback =
        credentials.server_name.is_none() && address.ip().to_canonical().is_loopback();
    let verifier = Arc::new(Verifier {
        credentials: credentials.clone(),
        other_name: ServerName::try_from(LOOPBACK_NAME)
            .ok()
            .filter(|_| on_loopback),
        algorithms: provider.signature_verification_algorithms,
        tracer: tracer.clone(),
    });
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone())
        .with_client_cert_resolver(verifier);
    config.resumption = Resumption::disabled();
    let name =
        ServerName::try_from(name_to_verify(target, credentials)).map_err(io::Error::other)?;
    let mut session =
        Box::new(ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?);
    while session.is_handshaking() {
        session.complete_io(socket)?;
    }
    Ok(session)
}

fn name_to_verify(target: &Target, credentials: &Credentials) -> String {
    credentials
        .server_name
        .as_deref()
        .unwrap_or(target.host())
        .to_owned()
}

/// Turns rustls's error into the cause. Its own names mislead: a short RSA key is "bad signature".
pub fn classify(
    error: &Error,
    target: &Target,
    credentials: &Credentials,
    trace: &Trace,
) -> Failure {
    let fault = match (error, trace.chain.first()) {
        (Error::AlertReceived(alert), _) if rejects_client(*alert, trace) => {
            TlsFault::ClientRejected {
                alert: alert_name(*alert),
                sent: credentials.sent(target),
            }
        }
        (Error::AlertReceived(alert), _) => TlsFault::Alert {
            alert: alert_name(*alert),
        },
        (Error::InvalidMessage(InvalidMessage::InvalidContentType), None) => TlsFault::NotTls,
        (Error::InvalidCertificate(CertificateError::BadSignature), Some(leaf))
            if trace.chain_verified && leaf.key.is_supported() =>
        {
            TlsFault::KeyNotHeld {
                certificate: leaf.clone(),
            }
        }
        (Error::InvalidCertificate(error), Some(leaf)) => certificate_fault(
            error,
            leaf,
            &trace.chain,
            name_to_verify(target, credentials),
            credentials,
        ),
        (_, Some(leaf)) if !leaf.key.is_supported() => TlsFault::UnsupportedKey {
            certificate: leaf.clone(),
        },
        _ => TlsFault::Protocol {
            error: error.to_string(),
        },
    };
    Failure::tls(target, fault)
}

fn certificate_fault(
    error: &CertificateError,
    leaf: &Certificate,
    chain: &[Certificate],
    name: String,
    credentials: &Credentials,
) -> TlsFault {
    use CertificateError as E;
    let now = time::now();
    let issuers = || credentials.issuers(chain);
    let untrusted = || TlsFault::Untrusted {
        certificate: leaf.clone(),
        trusted: credentials
            .cas()
            .iter()
            .map(|ca| ca.subject.clone())
            .collect(),
        origin: credentials.trust_origin(),
    };
    match error {
        E::Expired | E::ExpiredContext { .. } | E::NotValidYet | E::NotValidYetContext { .. } => {
            let certificate = chain
                .iter()
                .chain(issuers())
                .find(|certificate| !certificate.is_valid_at(now))
                .unwrap_or(leaf);
            TlsFault::Expired {
                certificate: certificate.clone(),
                now,
            }
        }
        E::NotValidForName | E::NotValidForNameContext { .. } => TlsFault::Name {
            certificate: leaf.clone(),
            expected: name,
        },
        E::UnknownIssuer => untrusted(),
        _ if issuers().next().is_none() => untrusted(),
        _ => match chain
            .iter()
            .chain(issuers())
            .find(|certificate| !certificate.key.is_supported())
        {
            Some(certificate) => TlsFault::UnsupportedKey {
                certificate: certificate.clone(),
            },
            None => match error {
                E::BadSignature | E::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
                    untrusted()
                }
                _ => TlsFault::Unverifiable {
                    certificate: leaf.clone(),
                    error: error.clone(),
                },
            },
        },
    }
}

fn rejects_client(alert: AlertDescription, trace: &Trace) -> bool {
    use AlertDescription as A;
    match alert {
        A::BadCertificate
        | A::UnsupportedCertificate
        | A::CertificateRevoked
        | A::CertificateExpired
        | A::CertificateUnknown
        | A::CertificateRequired
        | A::UnknownCA => true,
        // How TLS 1.2 servers refuse a missing certificate, and OpenSSL a wrongly signed one.
        A::HandshakeFailure | A::AccessDenied | A::DecryptError => trace.certificate_requested,
        _ => false,
    }
}

fn alert_name(alert: AlertDescription) -> String {
    format!(
        "{} ({})",
        alert.as_str().unwrap_or("unknown"),
        u8::from(alert)
    )
}
