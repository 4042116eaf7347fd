//! PEM files as people save them. The only user of `rustls-pemfile`, which is unmaintained.

use std::fmt;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls_pemfile::Item;

use super::der;
use super::text::{clip, decode};
use super::x509::Certificate;

const BEGIN: &str = "-----BEGIN ";
const DASHES: &str = "-----";

/// What a file holds instead of what was asked for. No variant quotes its contents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    /// Nothing but white space.
    Empty,
    /// Binary DER or PKCS#12.
    Der,
    /// PEM encoded in base64 once more, as in a kubeconfig or a Secret.
    Base64,
    /// A kubeconfig.
    Kubeconfig,
    /// Only blocks that are commented out.
    Commented,
    /// Something with no PEM block in it.
    NotPem,
    /// A key that needs a passphrase.
    EncryptedKey,
    /// Only blocks of another kind.
    Other {
        /// The label of the first block.
        label: String,
        /// What was asked for.
        wanted: &'static str,
    },
    /// A block that is cut short or is not what its label says.
    Damaged {
        /// The line that it starts on.
        line: usize,
    },
}

impl fmt::Display for Problem {
    /// The rest of a sentence that starts with the file's name.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "is empty",
            Self::Der => "holds binary DER or PKCS#12, not PEM",
            Self::Base64 => "holds PEM that is still base64-encoded",
            Self::Kubeconfig => "is a kubeconfig, not PEM",
            Self::Commented => "has a # before every -----BEGIN line",
            Self::NotPem => "is not PEM: it has no -----BEGIN line",
            Self::EncryptedKey => "holds an encrypted private key",
            Self::Other { label, wanted } => {
                return write!(f, "holds {}, not {wanted}", describe_label(label));
            }
            Self::Damaged { line } => {
                return write!(f, "has a damaged or truncated PEM block at line {line}");
            }
        })
    }
}

/// Every certificate in the file, in order, with what it says. There is at least one.
pub fn certificates(bytes: &[u8]) -> Result<Vec<(CertificateDer<'static>, Certificate)>, Problem> {
    let text = decode(bytes);
    let mut found = Vec::new();
    for block in blocks(&text).filter(|block| block.label == "CERTIFICATE") {
        let Some(Item::X509Certificate(der)) = block.item() else {
            return Err(block.damaged(&text));
        };
        let certificate = Certificate::parse(&der).ok_or_else(|| block.damaged(&text))?;
        found.push((der, certificate));
    }
    if found.is_empty() {
        return Err(identify(bytes, &text, "a certificate"));
    }
    Ok(found)
}

/// The first private key in the file: PKCS#1, PKCS#8 or SEC1.
pub fn private_key(bytes: &[u8]) -> Result<PrivateKeyDer<'static>, Problem> {
    let text = decode(bytes);
    let is_key = |block: &Block<'_>| {
        let kind = block.label.strip_suffix("PRIVATE KEY");
        matches!(kind, Some("" | "RSA " | "EC " | "ENCRYPTED "))
    };
    let Some(block) = blocks(&text).find(is_key) else {
        return Err(identify(
            bytes,
            &text,
            "a PKCS#1, PKCS#8 or SEC1 private key",
        ));
    };
    if block.label.starts_with("ENCRYPTED") || block.body.is_some_and(|b| b.contains("4,ENCRYPTED"))
    {
        return Err(Problem::EncryptedKey);
    }
    match block.item() {
        Some(Item::Pkcs1Key(key)) => Ok(key.into()),
        Some(Item::Pkcs8Key(key)) => Ok(key.into()),
        Some(Item::Sec1Key(key)) => Ok(key.into()),
        _ => Err(block.damaged(&text)),
    }
}

struct Block<'a> {
    offset: usize,
    label: &'a str,
    /// `None` if the END line is missing.
    body: Option<&'a str>,
}

impl Block<'_> {
    fn item(&self) -> Option<Item> {
        let label = self.label;
        let body: String = self.body?.split_whitespace().collect();
        let clean = format!("{BEGIN}{label}{DASHES}\n{body}\n-----END {label}{DASHES}\n");
        Some(
            rustls_pemfile::read_one_from_slice(clean.as_bytes())
                .ok()??
                .0,
        )
    }

    fn damaged(&self, text: &str) -> Problem {
        Problem::Damaged {
            line: 1 + text[..self.offset].matches('\n').count(),
        }
    }
}

/// The blocks wherever they start, be it indented or straight after another. One that is
/// commented out does not count: a retired CA must not come back to life.
fn blocks(text: &str) -> impl Iterator<Item = Block<'_>> {
    let mut searched = 0;
    text.match_indices(BEGIN).filter_map(move |(offset, _)| {
        let before = text[searched..offset].rsplit(['\n', '\r']).next()?;
        searched = offset;
        if before.trim_start().starts_with('#') {
            return None;
        }
        let rest = &text[offset + BEGIN.len()..];
        let is_label = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == ' ';
        let (label, rest) = rest.split_at(rest.find(|c| !is_label(c)).unwrap_or(rest.len()));
        let body = rest
            .strip_prefix(DASHES)
            .and_then(|rest| rest.split_once(DASHES));
        let body = body
            .filter(|(_, after)| after.starts_with("END "))
            .map(|(body, _)| body);
        Some(Block {
            offset,
            label,
            body,
        })
    })
}

fn identify(bytes: &[u8], text: &str, wanted: &'static str) -> Problem {
    if let Some(block) = blocks(text).next() {
        return Problem::Other {
            label: clip(block.label, 40),
            wanted,
        };
    }
    match text.trim() {
        "" => Problem::Empty,
        _ if matches!(
            bytes,
            [der::SEQUENCE, 0x80..=0xff, ..] | [der::SEQUENCE, _, der::INTEGER, ..]
        ) =>
        {
            Problem::Der
        }
        text if text.contains(BEGIN) => Problem::Commented,
        text if text.starts_with("LS0tLS1") => Problem::Base64,
        text if text.contains("clusters") && text.contains("contexts") => Problem::Kubeconfig,
        _ => Problem::NotPem,
    }
}

fn describe_label(label: &str) -> String {
    match label {
        "CERTIFICATE" => "a certificate".into(),
        "OPENSSH PRIVATE KEY" => "an SSH key".into(),
        _ if label.ends_with("PRIVATE KEY") => "a private key".into(),
        _ if label.ends_with("PUBLIC KEY") => "a public key".into(),
        _ if label.ends_with("CERTIFICATE REQUEST") => "a certificate request".into(),
        _ => format!("a PEM block labelled {label}"),
    }
}
