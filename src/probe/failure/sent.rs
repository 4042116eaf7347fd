//! The identity that a server turned down, and what that says about the cause.

use std::fmt;

use super::{Origin, Words, say};
use crate::format::time;
use crate::format::x509::Certificate;
use crate::probe::Phase;
use crate::reason::Reason;

/// What we showed a server.
#[derive(Debug, Clone)]
pub struct Sent {
    /// Our certificate, and where it came from.
    pub(crate) certificate: Option<(Origin, Certificate)>,
    /// Where our token came from.
    pub(crate) token: Option<Origin>,
    /// This node's clock at the time.
    pub(crate) now: u64,
}

impl Sent {
    /// The reason for a rejection of this identity: `usual`, unless our certificate is out of date.
    pub(super) fn reason(&self, usual: Reason) -> Reason {
        match &self.certificate {
            Some((_, certificate)) if !certificate.is_valid_at(self.now) => {
                Reason::ClientCertExpired
            }
            _ => usual,
        }
    }

    /// Describes a `rejection` of this identity, which came in `phase`.
    pub(super) fn rejected(&self, phase: Phase, rejection: &str) -> Words {
        let hint = match (&self.certificate, &self.token) {
            (Some((origin, certificate)), _) if !certificate.is_valid_at(self.now) => {
                return say(
                    format!(
                        "{rejection}: the check's certificate {} from {origin} {}; this node's \
                         clock says {}",
                        certificate.subject,
                        certificate.validity_at(self.now),
                        time::timestamp(self.now)
                    ),
                    "renew the check's certificate, or correct the clock; the server itself may be healthy",
                );
            }
            (Some((_, certificate)), _) if !certificate.for_clients => {
                "this certificate's extended key usage lacks clientAuth; use a client certificate"
            }
            (Some(_), _) => {
                "use a certificate signed by the CA that the server trusts for clients (--client-ca-file)"
            }
            (None, _) if phase == Phase::Tls => {
                "the server demands a client certificate; pass --cert and --key"
            }
            (None, Some(_)) => {
                "the token is wrong, expired or revoked; replace it, or use --cert and --key"
            }
            (None, None) => {
                "anonymous access is off; pass --cert and --key (apicheck init prints how to make \
                 a pair with no privileges)"
            }
        };
        say(format!("{rejection}; the check sent {self}"), hint)
    }
}

impl fmt::Display for Sent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((
            origin,
            Certificate {
                subject, issuer, ..
            },
        )) = &self.certificate
        {
            write!(
                f,
                "the certificate {subject}, issued by {issuer}, from {origin}"
            )?;
        }
        match (&self.certificate, &self.token) {
            (Some(_), Some(origin)) => write!(f, " and the token from {origin}"),
            (None, Some(origin)) => write!(f, "the token from {origin}"),
            (Some(_), None) => Ok(()),
            (None, None) => f.write_str("no certificate and no token (anonymous)"),
        }
    }
}
