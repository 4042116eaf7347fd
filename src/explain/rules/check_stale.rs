//! State files that are no longer written.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CHECK_STALE: &Kind = &Kind {
    id: "check-stale",
    harm: Harm::Now,
    meaning: "The check's state file has not been written for several intervals, so keepalived is \
        not running the check, or the check cannot write the file.",
    advice: "Look in keepalived's log for a dropped script, make sure that the script's user can \
        write the state file's directory, and reload keepalived.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CHECK_STALE],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
