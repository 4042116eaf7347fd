//! Certificates made on the spot.

use std::ops::Range;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use time::{Duration, OffsetDateTime};

/// A certificate authority.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
}

/// A certificate and its key, as PEM.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    /// A new CA with this common name, valid for ten years.
    pub fn new(name: &str) -> Self {
        Self::valid(name, -1..3650)
    }

    /// A new CA that is valid over these days from now.
    pub fn valid(name: &str, days: Range<i64>) -> Self {
        let params = ca_params(name, days);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap());
        Self {
            issuer: issuer.unwrap(),
        }
    }

    /// A CA under this one, valid over these days from now.
    pub fn intermediate(&self, name: &str, days: Range<i64>) -> Self {
        let params = ca_params(name, days);
        let issuer = CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), &self.issuer);
        Self {
            issuer: issuer.unwrap(),
        }
    }

    /// Another self-signed certificate for this CA's key, valid over these days from now.
    pub fn renewed(&self, name: &str, days: Range<i64>) -> String {
        let params = ca_params(name, days);
        params.self_signed(self.issuer.key()).unwrap().pem()
    }

    /// Its certificate.
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// An apiserver's certificate. Like kubeadm's, it lacks 127.0.0.1.
    pub fn server(&self) -> Pair {
        self.issue("kube-apiserver", &["kubernetes", "192.0.2.1"], -1..365)
    }

    /// A client's certificate.
    pub fn client(&self, name: &str) -> Pair {
        self.issue(name, &[], -1..365)
    }

    /// A certificate for these names, valid over these days from now.
    pub fn issue(&self, subject: &str, names: &[&str], days: Range<i64>) -> Pair {
        let key = KeyPair::generate().unwrap();
        let certificate = params(subject, names, days).signed_by(&key, &self.issuer);
        Pair {
            certificate: certificate.unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}

fn ca_params(name: &str, days: Range<i64>) -> CertificateParams {
    let mut params = params(name, &[], days);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn params(subject: &str, names: &[&str], days: Range<i64>) -> CertificateParams {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(names).unwrap();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = OffsetDateTime::now_utc() + Duration::days(days.start);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(days.end);
    params
}
