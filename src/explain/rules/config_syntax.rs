//! Lines that keepalived would misread.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CONFIG_SYNTAX: &Kind = &Kind {
    id: "config-syntax",
    harm: Harm::Now,
    meaning: "keepalived would misread its configuration: an unknown keyword, a byte-order mark, \
        an open quote or brace, or an include that matches nothing. It mostly carries on \
        without that part.",
    advice: "Correct the line and reload keepalived. `keepalived -t` lets several of these \
        through.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CONFIG_SYNTAX],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
