//! Scripts that fail only in keepalived's SELinux domain.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const DIFFERS_SELINUX: &Kind = &Kind {
    id: "differs-selinux",
    harm: Harm::Now,
    meaning: "The script passes when replayed, yet fails under keepalived, where it runs in a \
        confined SELinux domain. A domain cannot be replayed, so this is inferred.",
    advice: "Read the denials with `ausearch -m avc -ts recent`. Files in \
        `/usr/libexec/keepalived/` run unconfined once `restorecon` has labelled them.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[DIFFERS_SELINUX],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
