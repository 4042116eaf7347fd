//! What a certificate says of itself. Nothing here verifies a signature.

mod algorithm;

use std::fmt;
use std::net::IpAddr;

use rustls::pki_types::ServerName;

pub(crate) use self::algorithm::{KeyKind, SignatureKind};
use super::der::{self, Elements};
use super::time;

const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
const BMP_STRING: u8 = 0x1e;

/// The kinds of name that Go applies constraints to: mail address, DNS name, URI and IP address.
const CONSTRAINED_NAMES: [u8; 4] = [0x81, DNS_NAME, 0x86, IP_ADDRESS];

const KEY_USAGE: &[u8] = b"\x55\x1d\x0f";
const NAME_CONSTRAINTS: &[u8] = b"\x55\x1d\x1e";
const CRL_DISTRIBUTION_POINTS: &[u8] = b"\x55\x1d\x1f";
const SUBJECT_ALT_NAME: &[u8] = b"\x55\x1d\x11";
const BASIC_CONSTRAINTS: &[u8] = b"\x55\x1d\x13";
const EXTENDED_KEY_USAGE: &[u8] = b"\x55\x1d\x25";
pub(crate) const SERVER_AUTH: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03\x01";
pub(crate) const ANY_USAGE: &[u8] = b"\x55\x1d\x25\x00";
const CLIENT_AUTH: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03\x02";

/// What a certificate says of itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certificate {
    /// 1 or 3.
    pub(crate) version: u8,
    /// Whom it is for.
    pub subject: Name,
    /// Who signed it.
    pub issuer: Name,
    /// The start of its validity, in seconds since 1970.
    pub not_before: u64,
    /// The end of its validity, in seconds since 1970.
    pub not_after: u64,
    /// The DNS names and IP addresses that it is valid for.
    pub(crate) names: Vec<String>,
    /// Whether its basic constraints say CA:TRUE.
    pub(crate) is_ca: bool,
    /// The most intermediates that it allows under it.
    pub(crate) path_length: Option<usize>,
    /// Whether its key usage, if it has one, lets it sign certificates.
    pub(crate) signs_certificates: bool,
    /// Its name constraints.
    pub(crate) constraints: Constraints,
    /// Its critical extensions that webpki cannot apply.
    pub(crate) critical: Vec<Extension>,
    /// The algorithm that its issuer signed it with.
    pub(crate) signature: SignatureKind,
    /// Whether its extended key usage allows a server.
    pub(crate) for_servers: bool,
    /// Whether its extended key usage lets a client present it.
    pub(crate) for_clients: bool,
    /// The kind of its key.
    pub key: KeyKind,
    /// Its SubjectPublicKeyInfo in DER.
    pub(crate) public_key: Vec<u8>,
}

/// A distinguished name. Kubernetes reads the common name as a user, organisations as groups.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Name {
    attributes: Vec<(&'static str, String)>,
}

/// What a CA limits in the certificates under it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Constraints {
    /// Nothing.
    None,
    /// Only kinds of name that Go knows.
    Names,
    /// Directory names too, or another kind that Go ignores.
    Directory,
}

/// An extension that webpki cannot apply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extension {
    /// One about certificate policies, by its name.
    Policy(&'static str),
    /// Name constraints that are [`Constraints::Directory`].
    DirectoryConstraint,
    /// Any other, by its object identifier.
    Unknown(String),
}

impl Certificate {
    /// Reads a certificate in DER; `None` if it is not one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut body = Elements::new(bytes)
            .enter(der::SEQUENCE)?
            .enter(der::SEQUENCE)?;
        let version = match body.enter(VERSION) {
            Some(mut version) => version.read(der::INTEGER)?.first()?.saturating_add(1),
            None => 1,
        };
        let _serial = body.read(der::INTEGER)?;
        let signature = SignatureKind::of(body.enter(der::SEQUENCE)?.read(der::OID)?);
        let issuer = Name::parse(body.enter(der::SEQUENCE)?)?;
        let mut validity = body.enter(der::SEQUENCE)?;
        let subject = Name::parse(body.enter(der::SEQUENCE)?)?;
        let from_key = body.rest;
        let key = KeyKind::parse(body.enter(der::SEQUENCE)?)?;
        let mut certificate = Self {
            version,
            subject,
            issuer,
            not_before: parse_time(validity.next()?)?,
            not_after: parse_time(validity.next()?)?,
            names: Vec::new(),
            is_ca: false,
            path_length: None,
            signs_certificates: true,
            constraints: Constraints::None,
            critical: Vec::new(),
            signature,
            for_servers: true,
            for_clients: true,
            key,
            public_key: from_key[..from_key.len() - body.rest.len()].to_vec(),
        };
        if let Some((_, extensions)) = body.find(|(tag, _)| *tag == EXTENSIONS) {
            for (_, extension) in Elements::new(extensions).enter(der::SEQUENCE)? {
                certificate.read_extension(Elements::new(extension))?;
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
            let wait = time::span(self.not_before - now);
            format!("is not yet valid, for another {wait}")
        } else {
            format!("expires in {}", time::span(self.not_after - now))
        };
        let [from, to] = [self.not_before, self.not_after].map(time::timestamp);
        format!("{state} (valid {from} to {to})")
    }

    fn read_extension(&mut self, mut extension: Elements<'_>) -> Option<()> {
        let id = extension.read(der::OID)?;
        let is_critical = read_flag(&mut extension);
        let mut value = extension.enter(der::OCTET_STRING)?;
        match id {
            SUBJECT_ALT_NAME => {
                let names = value.enter(der::SEQUENCE)?;
                self.names = names.filter_map(alternative_name).collect();
            }
            BASIC_CONSTRAINTS => {
                let mut fields = value.enter(der::SEQUENCE)?;
                self.is_ca = read_flag(&mut fields);
                if let Some(&[length]) = fields.read(der::INTEGER) {
                    self.path_length = Some(length.into());
                }
            }
            KEY_USAGE => {
                const KEY_CERT_SIGN: u8 = 0x04;
                let bits = value.read(der::BIT_STRING)?.get(1..)?;
                // Go takes a usage with no bit set for an absent one.
                self.signs_certificates =
                    bits.iter().all(|&byte| byte == 0) || bits[0] & KEY_CERT_SIGN != 0;
            }
            EXTENDED_KEY_USAGE => {
                let usages = value.enter(der::SEQUENCE)?;
                let ids: Vec<_> = usages.map(|(_, id)| id).collect();
                let allows = |wanted| ids.contains(&wanted) || ids.contains(&ANY_USAGE);
                self.for_clients = allows(CLIENT_AUTH);
                self.for_servers = allows(SERVER_AUTH) || usages.rest.is_empty();
            }
            NAME_CONSTRAINTS => {
                let lists = value.enter(der::SEQUENCE)?;
                let mut subtrees = lists.flat_map(|(_, list)| Elements::new(list));
                self.constraints = Constraints::Names;
                if !subtrees.all(|(_, subtree)| go_applies(subtree)) {
                    self.constraints = Constraints::Directory;
                    if is_critical {
                        self.critical.push(Extension::DirectoryConstraint);
                    }
                }
            }
            CRL_DISTRIBUTION_POINTS => {}
            _ if is_critical => self.critical.push(Extension::of(id)),
            _ => {}
        }
        Some(())
    }
}

impl Name {
    /// The organisations.
    #[cfg(feature = "diagnose")]
    pub(crate) fn organisations(&self) -> impl Iterator<Item = &str> {
        let matching = self.attributes.iter().filter(|(label, _)| *label == "O");
        matching.map(|(_, value)| value.as_str())
    }

    fn parse(sets: Elements<'_>) -> Option<Self> {
        let mut parts = Vec::new();
        for (_, attribute) in sets.flat_map(|(_, set)| Elements::new(set)) {
            let mut attribute = Elements::new(attribute);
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
        Some(Self { attributes: parts })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.attributes.is_empty() {
            return f.write_str("(no name)");
        }
        for (index, (label, value)) in self.attributes.iter().enumerate() {
            write!(f, "{}{label}={value}", if index > 0 { "," } else { "" })?;
        }
        Ok(())
    }
}

impl Extension {
    fn of(id: &[u8]) -> Self {
        match id {
            b"\x55\x1d\x20" => Self::Policy("certificatePolicies"),
            b"\x55\x1d\x21" => Self::Policy("policyMappings"),
            b"\x55\x1d\x24" => Self::Policy("policyConstraints"),
            b"\x55\x1d\x36" => Self::Policy("inhibitAnyPolicy"),
            _ => Self::Unknown(der::dotted(id)),
        }
    }
}

impl fmt::Display for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Policy(name) => write!(f, "the extension {name}"),
            Self::DirectoryConstraint => {
                f.write_str("a name constraint on dirName or another rare kind of name")
            }
            Self::Unknown(id) => write!(f, "the unknown extension {id}"),
        }
    }
}

/// The contents of a name constraints extension, less the kinds of name that Go ignores.
pub(crate) fn without_directory_constraints(lists: &[u8]) -> Vec<u8> {
    let mut kept_lists = Vec::new();
    for (tag, list) in Elements::new(lists) {
        let subtrees = Elements::new(list).filter(|(_, subtree)| go_applies(subtree));
        let kept: Vec<u8> = subtrees
            .flat_map(|(tag, subtree)| der::encode(tag, subtree))
            .collect();
        if !kept.is_empty() {
            kept_lists.extend(der::encode(tag, &kept));
        }
    }
    kept_lists
}

fn go_applies(subtree: &[u8]) -> bool {
    matches!(subtree, [kind, ..] if CONSTRAINED_NAMES.contains(kind))
}

/// Reads a boolean that is false when it is left out.
fn read_flag(fields: &mut Elements<'_>) -> bool {
    fields.read(der::BOOLEAN).is_some_and(|flag| flag != [0])
}

/// The first of a certificate's names that a client can ask for, which a wildcard is not.
pub(crate) fn first_usable_name(names: &[String]) -> Option<&String> {
    names
        .iter()
        .find(|name| ServerName::try_from(name.as_str()).is_ok())
}

fn alternative_name((tag, value): (u8, &[u8])) -> Option<String> {
    match (tag, <[u8; 4]>::try_from(value), <[u8; 16]>::try_from(value)) {
        (DNS_NAME, ..) => {
            let name = String::from_utf8_lossy(value);
            // No client matches an address against a DNS name, so it must not read as one.
            let is_address = name.parse::<IpAddr>().is_ok();
            let kind = if is_address { "DNS:" } else { "" };
            Some(format!("{kind}{name}"))
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_wildcard_nor_an_address_written_as_a_dns_name_can_be_asked_for() {
        let names = ["*.example", "10.0.0.1", "api.example"]
            .map(|name| alternative_name((DNS_NAME, name.as_bytes())).unwrap());
        assert_eq!(first_usable_name(&names).unwrap(), "api.example");
    }
}
