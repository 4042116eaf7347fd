//! Whether a server's certificates lead to one of our CAs, by the rules of kubectl and the kubelet.
//!
//! webpki builds the path and verifies its signatures. It takes a CA for a name and a key alone,
//! while Go also holds a CA to its own dates and extensions, so we add those rules.

mod blame;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::{iter, ptr};

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeId, KeyPurposeIdIter};
use webpki::{KeyUsage, RequiredEkuNotFoundContext, VerifiedPath};

use super::failure::{Flaw, Origin, Position, TlsFault};
use super::trace::Path;
use crate::format::x509::{self, Certificate, Constraints, Extension};

/// The CAs that we trust. The three lists run side by side, the last to expire first.
pub(super) struct Cas {
    origin: Origin,
    pub(crate) certificates: Vec<Certificate>,
    ders: Vec<CertificateDer<'static>>,
    anchors: Vec<TrustAnchor<'static>>,
}

/// What a server sent. `parsed` is its own certificate, then the `intermediates`.
pub(super) struct Served<'a> {
    pub(crate) leaf: &'a CertificateDer<'a>,
    pub(crate) intermediates: &'a [CertificateDer<'a>],
    pub(crate) parsed: &'a [Certificate],
}

/// The best path, if the signatures make any, and why the server is not trusted, if it is not.
pub(super) struct Verification {
    pub(crate) path: Option<Path>,
    pub(crate) fault: Option<TlsFault>,
}

impl Cas {
    /// `None` if no certificate can serve as a CA.
    pub(super) fn new(
        origin: Origin,
        mut found: Vec<(CertificateDer<'static>, Certificate)>,
    ) -> Option<Self> {
        found.sort_by_key(|(_, certificate)| Reverse(certificate.not_after));
        let mut cas = Self {
            origin,
            certificates: Vec::new(),
            ders: Vec::new(),
            anchors: Vec::new(),
        };
        for (der, certificate) in found {
            let Ok(anchor) = webpki::anchor_from_trusted_cert(&der) else {
                continue;
            };
            let mut anchor = anchor.to_owned();
            // webpki refuses every chain under a constraint that it cannot apply. Go ignores one,
            // unless it is critical, which `certificate_fault` sees to.
            if certificate.constraints == Constraints::Directory {
                anchor.name_constraints = anchor
                    .name_constraints
                    .map(|all| x509::without_directory_constraints(&all).into());
            }
            cas.anchors.push(anchor);
            cas.ders.push(der);
            cas.certificates.push(certificate);
        }
        (!cas.anchors.is_empty()).then_some(cas)
    }

    /// Verifies everything but the server's name.
    pub(super) fn verify(
        &self,
        served: &Served<'_>,
        now: UnixTime,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Verification {
        let without_path = |error| Verification {
            path: None,
            fault: Some(blame::blame(&error, served.parsed, self, now.as_secs())),
        };
        let leaf = match EndEntityCert::try_from(served.leaf) {
            Ok(leaf) => leaf,
            Err(error) => return without_path(error),
        };
        if let Some(index) = self.ders.iter().position(|der| der == served.leaf) {
            let ca = self.certificates[index].clone();
            return Verification {
                fault: certificate_fault(&ca, Position::Server, now.as_secs()),
                path: Some(Path {
                    served: vec![ca.clone()],
                    ca,
                }),
            };
        }

        let best: RefCell<Option<Verification>> = RefCell::default();
        let consider = |signed: &VerifiedPath<'_>| {
            let path = self.path(signed, served).ok_or(webpki::Error::BadDer)?;
            let fault = path.fault(now.as_secs());
            let none_can_be_better = fault.is_none() && path.end() == path.served[0].not_after;
            let found = Verification {
                path: Some(path),
                fault,
            };
            let mut best = best.borrow_mut();
            if best
                .as_ref()
                .is_none_or(|best| found.merit() > best.merit())
            {
                *best = Some(found);
            }
            // An error makes webpki go on to the next path.
            if none_can_be_better {
                Ok(())
            } else {
                Err(webpki::Error::UnknownIssuer)
            }
        };
        let search = leaf.verify_for_usage(
            algorithms,
            &self.anchors,
            served.intermediates,
            now,
            ServerOrAnyUsage,
            None,
            Some(&consider),
        );
        best.take()
            .unwrap_or_else(|| without_path(search.err().unwrap_or(webpki::Error::UnknownIssuer)))
    }

    fn path(&self, signed: &VerifiedPath<'_>, served: &Served<'_>) -> Option<Path> {
        let mut certificates = vec![served.parsed.first()?.clone()];
        for intermediate in signed.intermediate_certificates() {
            let index = served
                .intermediates
                .iter()
                .position(|der| *der == intermediate.der())?;
            certificates.push(served.parsed.get(index + 1)?.clone());
        }
        let index = self
            .anchors
            .iter()
            .position(|anchor| ptr::eq(anchor, signed.anchor()))?;
        Some(Path {
            served: certificates,
            ca: self.certificates[index].clone(),
        })
    }
}

impl Verification {
    /// A client takes any valid path, so the one that counts is the valid one that lasts longest.
    fn merit(&self) -> (bool, Option<u64>) {
        (self.fault.is_none(), self.path.as_ref().map(Path::end))
    }
}

impl Path {
    /// When the first of its certificates expires.
    fn end(&self) -> u64 {
        let ends = self.served.iter().map(|certificate| certificate.not_after);
        ends.fold(self.ca.not_after, u64::min)
    }

    /// The first rule that one of its issuers breaks.
    fn fault(&self, now: u64) -> Option<TlsFault> {
        let intermediates = self.served[1..]
            .iter()
            .map(|issuer| (issuer, Position::Intermediate));
        let issuers = intermediates.chain(iter::once((&self.ca, Position::Ca)));
        issuers.enumerate().find_map(|(below, (issuer, position))| {
            certificate_fault(issuer, position, now).or_else(|| {
                Some(TlsFault::flawed(
                    issuer,
                    position,
                    issuer_flaw(issuer, below)?,
                ))
            })
        })
    }
}

/// Go's rules for a certificate anywhere in a path.
fn certificate_fault(certificate: &Certificate, position: Position, now: u64) -> Option<TlsFault> {
    if !certificate.is_valid_at(now) {
        return Some(TlsFault::Expired {
            certificate: certificate.clone(),
            position,
            now,
        });
    }
    let unknown = certificate
        .critical
        .iter()
        .find(|extension| !matches!(extension, Extension::Policy(_)));
    let flaw = match unknown {
        Some(extension) => Flaw::Critical(extension.clone()),
        None if !certificate.for_servers => Flaw::NotForServers,
        None => return None,
    };
    Some(TlsFault::flawed(certificate, position, flaw))
}

/// Go's rules for a certificate that signs another, with `below` intermediates under it.
fn issuer_flaw(issuer: &Certificate, below: usize) -> Option<Flaw> {
    // X.509 v1 has no extensions in which to say that it is a CA.
    if issuer.version >= 3 && !issuer.is_ca {
        return Some(Flaw::NotCa);
    }
    if !issuer.signs_certificates {
        return Some(Flaw::NoCertSign);
    }
    let most = issuer.path_length?;
    (below > most).then_some(Flaw::PathLength { most })
}

/// webpki's own rule for servers does not know anyExtendedKeyUsage.
struct ServerOrAnyUsage;

impl ExtendedKeyUsageValidator for ServerOrAnyUsage {
    fn validate(&self, usages: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        let usages = usages.collect::<Result<Vec<_>, _>>()?;
        let wanted = [x509::SERVER_AUTH, x509::ANY_USAGE].map(KeyPurposeId::new);
        if usages.is_empty() || usages.iter().any(|usage| wanted.contains(usage)) {
            return Ok(());
        }
        Err(webpki::Error::RequiredEkuNotFoundContext(
            RequiredEkuNotFoundContext {
                required: KeyUsage::server_auth(),
                present: Vec::new(),
            },
        ))
    }
}
