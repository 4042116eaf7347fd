//! What a rule is: a pure function from facts to findings.

use super::facts::Facts;
use super::findings::{FindingKind, Findings};

/// A rule reads no file, starts no process, opens no socket, and sees no other rule's findings.
pub(crate) struct Rule {
    /// The ids that the rule's file defines.
    pub(crate) kinds: &'static [&'static FindingKind],
    pub(crate) judge: fn(&Facts, &mut Findings),
}
