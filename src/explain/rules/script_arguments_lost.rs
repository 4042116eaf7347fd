//! Commands that lose their arguments or their name.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SCRIPT_ARGUMENTS_LOST: &Kind = &Kind {
    id: "script-arguments-lost",
    harm: Harm::Now,
    meaning: "keepalived takes one word after `script` and ignores the rest, so the program runs \
        without its arguments. Before 2.3 it also starts a link under its target's name, \
        which turns `pidof` into `killall5`.",
    advice: "Put the whole command inside one pair of double quotes, and start such a link \
        through `sh -c`.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_ARGUMENTS_LOST],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
