//! PEM files as people save them. The only user of `rustls-pemfile`, which is unmaintained.

use std::fmt;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::der;
use super::text::{clip, decode};
use super::x509::Certificate;

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

/// What a file holds instead of what was asked for. No variant quotes its contents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PemError {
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

impl fmt::Display for PemError {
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

/// A certificate as it is sent, and what it says.
type Parsed = (CertificateDer<'static>, Certificate);

/// Every certificate in the file, in order. There is at least one.
pub fn certificates(bytes: &[u8]) -> Result<Vec<Parsed>, PemError> {
    let text = decode(bytes);
    let blocks = blocks(&text).filter(|block| block.label() == "CERTIFICATE");
    let found = blocks.map(|block| block.certificate().ok_or_else(|| block.damaged()));
    let found: Vec<_> = found.collect::<Result<_, _>>()?;
    if found.is_empty() {
        return Err(identify(bytes, &text, "a certificate"));
    }
    Ok(found)
}

/// As [`certificates`], but a damaged block is skipped if another can be read, as kubectl does.
pub(crate) fn intact_certificates(bytes: &[u8]) -> Result<Vec<Parsed>, PemError> {
    let text = decode(bytes);
    let blocks = blocks(&text).filter(|block| block.label() == "CERTIFICATE");
    let found: Vec<_> = blocks.filter_map(|block| block.certificate()).collect();
    if found.is_empty() {
        return certificates(bytes);
    }
    Ok(found)
}

/// The first private key in the file: PKCS#1, PKCS#8 or SEC1.
pub fn private_key(bytes: &[u8]) -> Result<PrivateKeyDer<'static>, PemError> {
    let text = decode(bytes);
    for block in blocks(&text).filter(|block| block.label().ends_with("PRIVATE KEY")) {
        match rustls_pemfile::private_key(&mut block.tidied().as_bytes()) {
            Ok(Some(key)) => return Ok(key),
            _ if block.is_encrypted() => return Err(PemError::EncryptedKey),
            // A kind of key that TLS has no use for.
            Ok(None) => {}
            Err(_) => return Err(block.damaged()),
        }
    }
    let wanted = "a PKCS#1, PKCS#8 or SEC1 private key";
    Err(identify(bytes, &text, wanted))
}

/// The text from one BEGIN marker to the next. Each is read alone, so that a damaged block has a
/// line number, and spoils no other.
struct Block<'a> {
    before: &'a str,
    /// What follows `-----BEGIN `.
    text: &'a str,
}

impl Block<'_> {
    fn label(&self) -> &str {
        let is_label = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == ' ';
        self.text.split(|c| !is_label(c)).next().unwrap_or_default()
    }

    /// With each marker whole and on a line of its own, whatever a paste did to the white space.
    fn tidied(&self) -> String {
        let mut text = self.text.replacen(DASHES, "-----\n", 1);
        // The reader skips ASCII white space by itself. Web pages add other kinds.
        if !text.is_ascii() {
            text.retain(|c| c.is_ascii() || !c.is_whitespace());
        }
        let end = format!("\n{END}{}{DASHES}\n", self.label());
        format!("{BEGIN}{}", text.replacen(END, &end, 1))
    }

    fn certificate(&self) -> Option<Parsed> {
        let der = rustls_pemfile::certs(&mut self.tidied().as_bytes())
            .next()?
            .ok()?;
        let certificate = Certificate::parse(&der)?;
        Some((der, certificate))
    }

    fn is_encrypted(&self) -> bool {
        self.label().starts_with("ENCRYPTED") || self.text.contains("4,ENCRYPTED")
    }

    fn damaged(&self) -> PemError {
        let line = 1 + self.before.matches('\n').count();
        PemError::Damaged { line }
    }
}

/// The blocks wherever they start, be it indented or straight after another. One that is
/// commented out does not count: a retired CA must not come back to life.
fn blocks(file: &str) -> impl Iterator<Item = Block<'_>> {
    let preceding = file.split(BEGIN);
    let blocks = file.match_indices(BEGIN).zip(preceding.clone().skip(1));
    blocks
        .zip(preceding)
        .filter_map(|(((offset, _), text), preceding)| {
            let same_line = preceding.rsplit(['\n', '\r']).next()?;
            let before = &file[..offset];
            (!same_line.trim_start().starts_with('#')).then_some(Block { before, text })
        })
}

fn identify(bytes: &[u8], text: &str, wanted: &'static str) -> PemError {
    if let Some(block) = blocks(text).next() {
        return PemError::Other {
            label: clip(block.label(), 40),
            wanted,
        };
    }
    let is_der = matches!(
        bytes,
        [der::SEQUENCE, 0x80..=0xff, ..] | [der::SEQUENCE, _, der::INTEGER, ..]
    );
    match text.trim() {
        "" => PemError::Empty,
        _ if is_der => PemError::Der,
        text if text.contains(BEGIN) => PemError::Commented,
        text if text.starts_with("LS0tLS1") => PemError::Base64,
        text if text.contains("clusters") && text.contains("contexts") => PemError::Kubeconfig,
        _ => PemError::NotPem,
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
