//! Our answers to rustls's two questions: is the server trusted, and who are we?

use std::iter;
use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use super::chain::Served;
use super::credentials::{Credentials, Trust};
use super::failure::{Flaw, Position, TlsFault};
use super::trace::Tracer;
use crate::format::x509::Certificate;

/// kubeadm's certificate lacks 127.0.0.1 and localhost, but like every apiserver's it has this.
const LOOPBACK_NAME: &str = "kubernetes";

/// Verifies a server, and records what it was shown.
#[derive(Debug)]
pub(super) struct Verifier {
    pub(crate) credentials: Arc<Credentials>,
    /// Whether the certificate may have [`LOOPBACK_NAME`] instead of the name that we asked for.
    pub(crate) on_loopback: bool,
    pub(crate) algorithms: WebPkiSupportedAlgorithms,
    pub(crate) tracer: Tracer,
    /// Why we turned the server down, which rustls's errors have no room for.
    pub(crate) rejection: OnceLock<TlsFault>,
}

impl Verifier {
    fn is_insecure(&self) -> bool {
        matches!(self.credentials.trust, Trust::Anyone)
    }

    fn fault(&self, served: &Served<'_>, name: &ServerName<'_>, now: UnixTime) -> Option<TlsFault> {
        let cas = match (&self.credentials.trust, served.parsed) {
            (Trust::Anyone, _) => return None,
            (_, parsed) if parsed.len() <= served.intermediates.len() => {
                return Some(TlsFault::Malformed);
            }
            (Trust::Nobody, parsed) => {
                return Some(TlsFault::Untrusted {
                    certificate: parsed[0].clone(),
                    root: parsed[0].issuer.clone(),
                    trusted: Vec::new(),
                    origin: None,
                    namesake: None,
                });
            }
            (Trust::Cas(cas), _) => cas,
        };
        let verification = cas.verify(served, now, self.algorithms.all);
        self.tracer.edit().path = verification.path;
        verification.fault.or_else(|| self.name_fault(served, name))
    }

    fn name_fault(&self, served: &Served<'_>, name: &ServerName<'_>) -> Option<TlsFault> {
        let Ok(leaf) = ParsedCertificate::try_from(served.leaf) else {
            return Some(TlsFault::Malformed);
        };
        let has = |name: &ServerName<'_>| verify_server_name(&leaf, name).is_ok();
        // A miss makes webpki format every name in the certificate, so the likelier goes first.
        if (self.on_loopback && ServerName::try_from(LOOPBACK_NAME).is_ok_and(|other| has(&other)))
            || has(name)
        {
            return None;
        }
        let (certificate, expected) = (&served.parsed[0], name.to_str().into_owned());
        if let Some((_, domain)) = expected.split_once('.')
            && !domain.contains('.')
            && let wildcard = format!("*.{domain}")
            && certificate.names.contains(&wildcard)
        {
            return Some(TlsFault::flawed(
                certificate,
                Position::Server,
                Flaw::ShortWildcard(wildcard),
            ));
        }
        Some(TlsFault::Name {
            certificate: certificate.clone(),
            expected,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let ders = iter::once(leaf).chain(intermediates);
        let parsed: Vec<_> = ders.map_while(|der| Certificate::parse(der)).collect();
        let fault = self.fault(
            &Served {
                leaf,
                intermediates,
                parsed: &parsed,
            },
            name,
            now,
        );
        self.tracer.edit().chain = parsed;
        let Some(fault) = fault else {
            return Ok(ServerCertVerified::assertion());
        };
        // This picks the alert that the server gets, and so the line in its log.
        let error = match self.rejection.get_or_init(|| fault) {
            TlsFault::Untrusted { .. } => CertificateError::UnknownIssuer,
            TlsFault::Expired { .. } => CertificateError::Expired,
            TlsFault::Name { .. } => CertificateError::NotValidForName,
            _ => CertificateError::UnhandledCriticalExtension,
        };
        Err(error.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.is_insecure() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.is_insecure() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        // We cannot verify P-521. Offering it last gets us the certificate, so that the message
        // can name its key and `--insecure` can work.
        schemes.push(SignatureScheme::ECDSA_NISTP521_SHA512);
        schemes
    }
}

impl ResolvesClientCert for Verifier {
    fn resolve(
        &self,
        _issuers: &[&[u8]],
        _schemes: &[SignatureScheme],
    ) -> Option<Arc<CertifiedKey>> {
        self.tracer.edit().certificate_requested = true;
        self.credentials
            .client
            .as_ref()
            .map(|client| client.key.clone())
    }

    fn has_certs(&self) -> bool {
        self.credentials.client.is_some()
    }
}
