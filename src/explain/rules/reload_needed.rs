//! Configs that the daemon has not loaded.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const RELOAD_NEEDED: &Kind = &Kind {
    id: "reload-needed",
    harm: Harm::Later,
    meaning: "The configuration changed after keepalived last loaded it, so the daemon may be \
        running something else than what was examined.",
    advice: "Run `systemctl reload keepalived`, or send it SIGHUP.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[RELOAD_NEEDED],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
