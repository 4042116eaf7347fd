//! The `auth_hmac` block, with which an instance signs its adverts.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::line::Line;
use super::problem::Problems;
use super::statement::Statement;
use super::words::UNKNOWN;

const KEY_BYTES: std::ops::RangeInclusive<usize> = 32..=64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Hmac {
    /// The line that opens the block.
    pub(crate) line: Line,
    pub(crate) keys: Vec<HmacKey>,
    /// `active_key`: the id of the key that signs.
    active_key: Option<u8>,
    /// False with `mode receive-only`.
    pub(crate) signs: bool,
    /// True with `mode permissive` or `mode receive-only`.
    pub(crate) accepts_unsigned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct HmacKey {
    pub(crate) id: u8,
    /// Equal for equal secrets. `None` for a secret that is not in the config.
    pub(crate) fingerprint: Option<u64>,
}

impl Hmac {
    pub(super) fn new(line: Line) -> Self {
        Self {
            line,
            keys: Vec::new(),
            active_key: None,
            signs: true,
            accepts_unsigned: false,
        }
    }

    /// The key that signs. Without it, keepalived turns the whole block off.
    pub(crate) fn signing_key(&self) -> Option<HmacKey> {
        let mut keys = self.keys.iter().copied();
        keys.find(|key| Some(key.id) == self.active_key)
    }

    pub(super) fn apply(&mut self, statement: &Statement, problems: &mut Problems) {
        let word = statement.operand(0);
        match (statement.keyword, word.parse()) {
            ("key", Ok(id)) => {
                let secret = statement.operand(1);
                let is_elsewhere = secret.starts_with("file:") || secret.contains(UNKNOWN);
                let bytes = decoded(secret);
                if is_elsewhere || KEY_BYTES.contains(&bytes.len()) {
                    let mut hasher = DefaultHasher::new();
                    bytes.hash(&mut hasher);
                    let fingerprint = (!is_elsewhere).then(|| hasher.finish());
                    self.keys.push(HmacKey { id, fingerprint });
                } else {
                    problems.report(statement.bad_value(0, "a key of 32 to 64 bytes", None));
                }
            }
            ("active_key", Ok(id)) => self.active_key = Some(id),
            ("mode", _) => {
                self.signs = word != "receive-only";
                self.accepts_unsigned = matches!(word, "receive-only" | "permissive");
            }
            _ => {}
        }
    }
}

fn decoded(secret: &str) -> Vec<u8> {
    let Some(digits) = secret.strip_prefix("hex:") else {
        return secret.into();
    };
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    digits.as_bytes().chunks(2).map_while(byte).collect()
}
