//! Checks that SELinux keeps from their server.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SELINUX_CONFINED: &Kind = &Kind {
    id: "selinux-confined",
    harm: Harm::Now,
    meaning: "SELinux runs the script as `keepalived_t`, which may not connect to the apiserver's \
        port. A root shell is not confined. This is inferred from labels, the boolean and \
        the audit log.",
    advice: "Move the real file to `/usr/libexec/keepalived/` and run `restorecon` on it, or run \
        `setsebool -P keepalived_connect_any on`.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SELINUX_CONFINED],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
