//! The names and dates in a certificate, for messages. Nothing here grants trust.

use std::fmt;
use std::net::IpAddr;

use super::der::{self, Reader};
use super::time;

const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
const BMP_STRING: u8 = 0x1e;

const SUBJECT_ALT_NAME: &[u8] = b"\x55\x1d\x11";
const BASIC_CONSTRAINTS: &[u8] = b"\x55\x1d\x13";
const EXTENDED_KEY_USAGE: &[u8] = b"\x55\x1d\x25";
const ANY_USAGE: &[u8] = b"\x55\x1d\x25\x00";
const CLIENT_AUTH: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03\x02";
const RSA: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
const ED25519: &[u8] = b"\x2b\x65\x70";
const P256: &[u8] = b"\x2a\x86\x48\xce\x3d\x03\x01\x07";
const P384: &[u8] = b"\x2b\x81\x04\x00\x22";
const P521: &[u8] = b"\x2b\x81\x04\x00\x23";

/// What a certificate says of itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certificate {
    /// 1 or 3.
    pub version: u8,
    /// Whom it is for.
    pub subject: Name,
    /// Who signed it.
    pub issuer: Name,
    /// The start of its validity, in seconds since 1970.
    pub not_before: u64,
    /// The end of its validity, in seconds since 1970.
    pub not_after: u64,
    /// The DNS names and IP addresses that it is valid for.
    pub names: Vec<String>,
    /// Whether it may sign other certificates.
    pub is_ca: bool,
    /// Whether its extended key usage lets a client present it.
    pub for_clients: bool,
    /// The kind of its key.
    pub key: KeyKind,
    /// Its SubjectPublicKeyInfo in DER.
    pub public_key: Vec<u8>,
}

/// A distinguished name. Kubernetes reads the common name as a user, organisations as groups.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Name(Vec<(&'static str, String)>);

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

impl Certificate {
    /// Reads a certificate in DER; `None` if it is not one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut body = Reader(bytes).enter(der::SEQUENCE)?.enter(der::SEQUENCE)?;
        let version = match body.enter(VERSION) {
            Some(mut version) => version.read(der::INTEGER)?.first()?.saturating_add(1),
            None => 1,
        };
        let _serial = body.read(der::INTEGER)?;
        let _algorithm = body.read(der::SEQUENCE)?;
        let issuer = Name::parse(body.enter(der::SEQUENCE)?)?;
        let mut validity = body.enter(der::SEQUENCE)?;
        let subject = Name::parse(body.enter(der::SEQUENCE)?)?;
        let from_key = body.0;
        let key = KeyKind::parse(body.enter(der::SEQUENCE)?)?;
        let mut certificate = Self {
            version,
            subject,
            issuer,
            not_before: parse_time(validity.next()?)?,
            not_after: parse_time(validity.next()?)?,
            names: Vec::new(),
            is_ca: false,
            for_clients: true,
            key,
            public_key: from_key[..from_key.len() - body.0.len()].to_vec(),
        };
        if let Some((_, extensions)) = body.find(|(tag, _)| *tag == EXTENSIONS) {
            for (_, extension) in Reader(extensions).enter(der::SEQUENCE)? {
                certificate.read_extension(Reader(extension))?;
            }
        }
        Some(certificate)
    }

    /// Whether `now` is inside its validity.
    pub fn is_valid_at(&self, now: u64) -> bool {
        (self.not_before..=self.not_after).contains(&now)
    }

    /// How `now` stands to its dates, as the rest of a sentence: `expired 3d ago (valid ...)`.
    pub fn validity_at(&self, now: u64) -> String {
        let state = if now > self.not_after {
            format!("expired {} ago", time::span(now - self.not_after))
        } else if now < self.not_before {
            format!(
                "is not yet valid, for another {}",
                time::span(self.not_before - now)
            )
        } else {
            format!("expires in {}", time::span(self.not_after - now))
        };
        let (from, to) = (
            time::timestamp(self.not_before),
            time::timestamp(self.not_after),
        );
        format!("{state} (valid {from} to {to})")
    }

    fn read_extension(&mut self, mut extension: Reader<'_>) -> Option<()> {
        let id = extension.read(der::OID)?;
        let _critical = extension.read(der::BOOLEAN);
        let mut value = extension.enter(der::OCTET_STRING)?;
        match id {
            SUBJECT_ALT_NAME => {
                self.names = value
                    .enter(der::SEQUENCE)?
                    .filter_map(alternative_name)
                    .collect();
            }
            BASIC_CONSTRAINTS => {
                let flag = value.enter(der::SEQUENCE)?.read(der::BOOLEAN);
                self.is_ca = flag.is_some_and(|flag| flag != [0]);
            }
            EXTENDED_KEY_USAGE => {
                let mut usages = value.enter(der::SEQUENCE)?;
                self.for_clients =
                    usages.any(|(_, usage)| matches!(usage, CLIENT_AUTH | ANY_USAGE));
            }
            _ => {}
        }
        Some(())
    }
}

impl Name {
    /// The organisations.
    pub fn organisations(&self) -> impl Iterator<Item = &str> {
        let matching = self.0.iter().filter(|(label, _)| *label == "O");
        matching.map(|(_, value)| value.as_str())
    }

    fn parse(sets: Reader<'_>) -> Option<Self> {
        let mut parts = Vec::new();
        for (_, attribute) in sets.flat_map(|(_, set)| Reader(set)) {
            let mut attribute = Reader(attribute);
            let label = match attribute.read(der::OID)? {
                b"\x55\x04\x03" => "CN",
                b"\x55\x04\x06" => "C",
                b"\x55\x04\x07" => "L",
                b"\x55\x04\x08" => "ST",
                b"\x55\x04\x0a" => "O",
                b"\x55\x04\x0b" => "OU",
                _ => continue,
            };
            let value = match attribute.next()? {
                (BMP_STRING, text) => super::text::decode(&[b"\xfe\xff", text].concat()),
                (_, text) => String::from_utf8_lossy(text).into_owned(),
            };
            parts.push((label, value));
        }
        Some(Self(parts))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("(no name)");
        }
        for (index, (label, value)) in self.0.iter().enumerate() {
            write!(f, "{}{label}={value}", if index > 0 { "," } else { "" })?;
        }
        Ok(())
    }
}

impl KeyKind {
    /// Whether our TLS library can verify its signatures.
    pub fn is_supported(self) -> bool {
        matches!(
            self,
            Self::Rsa { bits: 2048..=8192 } | Self::P256 | Self::P384 | Self::Ed25519
        )
    }

    fn parse(mut info: Reader<'_>) -> Option<Self> {
        let mut algorithm = info.enter(der::SEQUENCE)?;
        Some(
            match (algorithm.read(der::OID)?, algorithm.read(der::OID)) {
                (RSA, _) => {
                    let key = info.read(der::BIT_STRING)?.get(1..)?;
                    let modulus = Reader(key).enter(der::SEQUENCE)?.read(der::INTEGER)?;
                    Self::Rsa {
                        bits: modulus.iter().skip_while(|&&byte| byte == 0).count() * 8,
                    }
                }
                (ED25519, _) => Self::Ed25519,
                (_, Some(P256)) => Self::P256,
                (_, Some(P384)) => Self::P384,
                (_, Some(P521)) => Self::P521,
                _ => Self::Other,
            },
        )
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

fn alternative_name((tag, value): (u8, &[u8])) -> Option<String> {
    match (tag, <[u8; 4]>::try_from(value), <[u8; 16]>::try_from(value)) {
        (DNS_NAME, ..) => Some(String::from_utf8_lossy(value).into_owned()),
        (IP_ADDRESS, Ok(v4), _) => Some(IpAddr::from(v4).to_string()),
        (IP_ADDRESS, _, Ok(v6)) => Some(IpAddr::from(v6).to_string()),
        _ => None,
    }
}

fn parse_time((tag, text): (u8, &[u8])) -> Option<u64> {
    let century = match (tag, text.first()?) {
        (der::UTC_TIME, b'5'..) => "19",
        (der::UTC_TIME, _) => "20",
        _ => "",
    };
    let digits = format!("{century}{}", std::str::from_utf8(text).ok()?);
    if digits.len() != 15 || !digits.is_ascii() {
        return None;
    }
    if &digits[..4] < "1970" {
        return Some(0);
    }
    let part = |start: usize| &digits[start..start + 2];
    let date = format!("{}-{}-{}", &digits[..4], part(4), part(6));
    let time = format!("{date}T{}:{}:{}Z", part(8), part(10), part(12));
    humantime::parse_rfc3339(&time).ok().map(time::seconds)
}
