//! The TLS handshake, and what its errors mean.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Error, InvalidMessage,
};

use super::failure::{Failure, Flaw, Position, TlsFault};
use super::trace::{Trace, Tracer};
use super::verify::Verifier;
use super::wire::TimedStream;
use super::{Credentials, Target, crypto};

pub(super) enum HandshakeError {
    /// We turned the server's certificate down.
    Rejected(Failure),
    /// The connection or the protocol failed.
    Io(io::Error),
}

pub(super) fn handshake(
    socket: &mut TimedStream,
    target: &Target,
    address: SocketAddr,
    credentials: &Arc<Credentials>,
    tracer: &Tracer,
) -> Result<Box<ClientConnection>, HandshakeError> {
    let provider = Arc::new(crypto::provider());
    let stated_name = credentials.server_name.as_deref();
    let verifier = Arc::new(Verifier {
        credentials: credentials.clone(),
        on_loopback: stated_name.is_none() && address.ip().to_canonical().is_loopback(),
        algorithms: provider.signature_verification_algorithms,
        tracer: tracer.clone(),
        rejection: OnceLock::new(),
    });
    let name = stated_name.unwrap_or(target.host());
    negotiate(socket, name, provider, &verifier).map_err(|error| match verifier.rejection.get() {
        Some(fault) => HandshakeError::Rejected(Failure::tls(target, fault.clone())),
        None => HandshakeError::Io(error),
    })
}

fn negotiate(
    socket: &mut TimedStream,
    name: &str,
    provider: Arc<CryptoProvider>,
    verifier: &Arc<Verifier>,
) -> io::Result<Box<ClientConnection>> {
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone())
        .with_client_cert_resolver(verifier.clone());
    config.resumption = Resumption::disabled();
    let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
    let mut session =
        Box::new(ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?);
    handshake_but_for_last_write(&mut session, socket)?;
    Ok(session)
}

/// Leaves TLS 1.3's last message queued, to go out in one write with the request. A write of its
/// own, which `complete_io` would make, wakes the server once more.
fn handshake_but_for_last_write(
    session: &mut ClientConnection,
    socket: &mut TimedStream,
) -> io::Result<()> {
    while session.is_handshaking() {
        while session.wants_write() {
            session.write_tls(socket)?;
        }
        if session.read_tls(socket)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Err(error) = session.process_new_packets() {
            // The alert that tells the server why.
            let _ = session.write_tls(socket);
            return Err(io::Error::new(io::ErrorKind::InvalidData, error));
        }
    }
    Ok(())
}

/// Turns rustls's error into the cause. Its own names mislead: a short RSA key is "bad signature".
pub(super) fn classify(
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
        (_, Some(leaf)) if !leaf.key.is_supported() => {
            TlsFault::flawed(leaf, Position::Server, Flaw::Key)
        }
        (Error::InvalidCertificate(CertificateError::BadSignature), Some(leaf)) => {
            TlsFault::KeyNotHeld {
                certificate: leaf.clone(),
            }
        }
        _ => TlsFault::Protocol {
            error: error.to_string(),
        },
    };
    Failure::tls(target, fault)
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
