//! Our answers to rustls's two questions: is the server trusted, and who are we?

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    ResolvesClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use super::Credentials;
use super::credentials::Trust;
use super::trace::Tracer;
use crate::format::x509::Certificate;

/// Verifies with rustls's own routines, and records what it was shown.
#[derive(Debug)]
pub struct Verifier {
    pub credentials: Arc<Credentials>,
    /// A second name that the certificate may have instead of the one we asked for.
    pub other_name: Option<ServerName<'static>>,
    pub algorithms: WebPkiSupportedAlgorithms,
    pub tracer: Tracer,
}

impl Verifier {
    fn is_insecure(&self) -> bool {
        matches!(self.credentials.trust, Trust::Anyone)
    }

    /// rustls ignores a CA's own dates, but kubectl, the kubelet and curl all refuse it past them.
    fn issuers_are_out_of_date(&self, now: UnixTime) -> bool {
        let trace = self.tracer.edit();
        let mut issuers = self.credentials.issuers(&trace.chain).peekable();
        issuers.peek().is_some() && !issuers.any(|ca| ca.is_valid_at(now.as_secs()))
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
        let served = [leaf].into_iter().chain(intermediates);
        self.tracer.edit().chain = served.map_while(|der| Certificate::parse(der)).collect();
        let roots = match &self.credentials.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::Nobody => return Err(CertificateError::UnknownIssuer.into()),
            Trust::Cas { roots, .. } => roots,
        };
        let leaf = ParsedCertificate::try_from(leaf)?;
        verify_server_cert_signed_by_trust_anchor(
            &leaf,
            roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.issuers_are_out_of_date(now) {
            return Err(CertificateError::Expired.into());
        }
        let other_name = self.other_name.as_ref();
        if other_name.is_none_or(|other| verify_server_name(&leaf, other).is_err()) {
            verify_server_name(&leaf, name)?;
        }
        self.tracer.edit().chain_verified = true;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.is_insecure() {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => verify_tls12_signature(message, leaf, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.is_insecure() {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => verify_tls13_signature(message, leaf, signature, &self.algorithms),
        }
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
