//! Checks that hold more rights than they need.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const CREDENTIAL_OVERPRIVILEGED: &Kind = &Kind {
    id: "credential-overprivileged",
    harm: Harm::Later,
    meaning: "The check holds a cluster administrator's credential or a CA's key. Reading \
        `/readyz` takes no privileges.",
    advice: "Probe anonymously, or with a client certificate that has no groups.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[CREDENTIAL_OVERPRIVILEGED],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
