//! Finding the certificate and the feature behind an error of webpki's, which names neither.

use webpki::Error;

use super::{Cas, issuer_flaw};
use crate::format::x509::{Certificate, Constraints, SignatureKind};
use crate::probe::failure::{Flaw, Namesake, Position, TlsFault};

/// A certificate that is linked to the server's by names, whatever the signatures say.
struct Suspect<'a> {
    certificate: &'a Certificate,
    position: Position,
    /// How many intermediates lie between it and the server's.
    below: usize,
}

/// The fault of `served`, the server's own certificate first, in which webpki found no path.
pub(super) fn blame(error: &Error, served: &[Certificate], cas: &Cas, now: u64) -> TlsFault {
    let suspects = suspects(served, cas);
    if matches!(
        error,
        Error::CertExpired { .. } | Error::CertNotValidYet { .. } | Error::InvalidCertValidity
    ) && let Some(suspect) = suspects
        .iter()
        .find(|suspect| !suspect.certificate.is_valid_at(now))
    {
        return TlsFault::Expired {
            certificate: suspect.certificate.clone(),
            position: suspect.position,
            now,
        };
    }
    let names_reach_a_ca = suspects
        .iter()
        .any(|suspect| suspect.position == Position::Ca);
    let mut namesake = None;
    if names_reach_a_ca && *error == Error::UnknownIssuer {
        namesake = Some(Namesake::OtherBytes);
    } else if names_reach_a_ca {
        for suspect in &suspects {
            if let Some(flaw) = flaw(error, suspect) {
                return TlsFault::flawed(suspect.certificate, suspect.position, flaw);
            }
        }
        let other_key = matches!(
            error,
            Error::InvalidSignatureForPublicKey
                | Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)
        );
        if !other_key {
            return TlsFault::flawed(&served[0], Position::Server, Flaw::Other(error.clone()));
        }
        namesake = Some(Namesake::OtherKey);
    }
    let top = suspects
        .iter()
        .rfind(|suspect| suspect.position != Position::Ca);
    TlsFault::Untrusted {
        certificate: served[0].clone(),
        root: top.map_or(&served[0], |top| top.certificate).issuer.clone(),
        trusted: cas
            .certificates
            .iter()
            .map(|ca| ca.subject.clone())
            .collect(),
        origin: Some(cas.origin.clone()),
        namesake,
    }
}

/// The server's certificate, the served ones that it leads to, and then our CAs that those name.
fn suspects<'a>(served: &'a [Certificate], cas: &'a Cas) -> Vec<Suspect<'a>> {
    let mut found = vec![Suspect {
        certificate: &served[0],
        position: Position::Server,
        below: 0,
    }];
    let mut unused: Vec<&Certificate> = served[1..].iter().collect();
    let mut next = 0;
    while let Some(&Suspect {
        certificate,
        position,
        below,
    }) = found.get(next)
    {
        let below = below + usize::from(position == Position::Intermediate);
        for issuer in unused.extract_if(.., |other| other.subject == certificate.issuer) {
            found.push(Suspect {
                certificate: issuer,
                position: Position::Intermediate,
                below,
            });
        }
        next += 1;
    }
    for ca in &cas.certificates {
        if found[..next]
            .iter()
            .any(|suspect| suspect.certificate.issuer == ca.subject)
        {
            found.push(Suspect {
                certificate: ca,
                position: Position::Ca,
                below: 0,
            });
        }
    }
    found
}

/// The feature of `suspect` that causes `error`, if it has one.
fn flaw(error: &Error, suspect: &Suspect<'_>) -> Option<Flaw> {
    let certificate = suspect.certificate;
    let is_served = suspect.position != Position::Ca;
    let is_intermediate = suspect.position == Position::Intermediate;
    match error {
        Error::UnsupportedCertVersion if is_served && certificate.version < 3 => {
            Some(Flaw::Version)
        }
        Error::UnsupportedCriticalExtension if is_served => {
            certificate.critical.first().cloned().map(Flaw::Critical)
        }
        Error::CaUsedAsEndEntity => Some(Flaw::CaAsServer),
        Error::EndEntityUsedAsCa | Error::PathLenConstraintViolated if is_intermediate => {
            issuer_flaw(certificate, suspect.below)
        }
        Error::RequiredEkuNotFoundContext(_) if !certificate.for_servers => {
            Some(Flaw::NotForServers)
        }
        Error::MaximumPathDepthExceeded => Some(Flaw::TooDeep),
        Error::NameConstraintViolation => match certificate.constraints {
            Constraints::None => None,
            Constraints::Directory if is_intermediate => Some(Flaw::DirectoryConstraint),
            Constraints::Directory | Constraints::Names => Some(Flaw::NameConstraint),
        },
        // A key that is too short is a bad signature to webpki.
        Error::InvalidSignatureForPublicKey
        | Error::UnsupportedSignatureAlgorithmContext(_)
        | Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            let algorithm_is_unknown =
                matches!(error, Error::UnsupportedSignatureAlgorithmContext(_));
            if !certificate.key.is_supported() {
                Some(Flaw::Key)
            } else if algorithm_is_unknown
                && is_served
                && certificate.signature != SignatureKind::Supported
            {
                Some(Flaw::Signature)
            } else {
                None
            }
        }
        _ => None,
    }
}
