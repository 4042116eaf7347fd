//! The algorithms of keys and signatures.

use std::fmt;

use crate::format::der::{self, Elements};

const RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
const ED25519: &[u8] = b"\x2b\x65\x70";
const P256: &[u8] = b"\x2a\x86\x48\xce\x3d\x03\x01\x07";
const P384: &[u8] = b"\x2b\x81\x04\x00\x22";
const P521: &[u8] = b"\x2b\x81\x04\x00\x23";

/// A public-key algorithm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum KeyKind {
    Rsa { bits: usize },
    P256,
    P384,
    P521,
    Ed25519,
    Other,
}

/// A signature algorithm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SignatureKind {
    Supported,
    EcdsaSha512,
    Sha1,
    Other,
}

impl KeyKind {
    /// Whether rustls can verify its signatures.
    pub(crate) fn is_supported(self) -> bool {
        matches!(
            self,
            Self::Rsa { bits: 2048..=8192 } | Self::P256 | Self::P384 | Self::Ed25519
        )
    }

    pub(super) fn parse(mut info: Elements<'_>) -> Option<Self> {
        let mut algorithm = info.enter(der::SEQUENCE)?;
        let (id, curve) = (algorithm.read(der::OID)?, algorithm.read(der::OID));
        Some(match (id, curve) {
            (RSA, _) => {
                let mut key = Elements::new(info.read(der::BIT_STRING)?.get(1..)?);
                let modulus = key.enter(der::SEQUENCE)?.read(der::INTEGER)?;
                let bits = modulus.iter().skip_while(|&&byte| byte == 0).count() * 8;
                Self::Rsa { bits }
            }
            (ED25519, _) => Self::Ed25519,
            (_, Some(P256)) => Self::P256,
            (_, Some(P384)) => Self::P384,
            (_, Some(P521)) => Self::P521,
            _ => Self::Other,
        })
    }
}

impl fmt::Display for KeyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Rsa { bits } => return write!(f, "RSA-{bits}"),
            Self::P256 => "P-256",
            Self::P384 => "P-384",
            Self::P521 => "P-521",
            Self::Ed25519 => "Ed25519",
            Self::Other => "an unknown algorithm",
        })
    }
}

impl SignatureKind {
    pub(super) fn of(id: &[u8]) -> Self {
        const WITH_RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01";
        const WITH_ECDSA: &[u8] = b"\x2a\x86\x48\xce\x3d\x04";
        match (id.strip_prefix(WITH_RSA), id.strip_prefix(WITH_ECDSA)) {
            (Some([10..=13]), _) | (_, Some([3, 2 | 3])) => Self::Supported,
            (Some([5]), _) | (_, Some([1])) => Self::Sha1,
            (_, Some([3, 4])) => Self::EcdsaSha512,
            _ if id == ED25519 => Self::Supported,
            _ => Self::Other,
        }
    }
}

impl fmt::Display for SignatureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Supported => "a supported algorithm",
            Self::EcdsaSha512 => "ECDSA with SHA-512",
            Self::Sha1 => "SHA-1",
            Self::Other => "an algorithm such as MD5, SHA-224 or DSA",
        })
    }
}
