//! etcd endpoints that cannot serve the apiserver.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const ETCD_UNHEALTHY: &Kind = &Kind {
    id: "etcd-unhealthy",
    harm: Harm::Now,
    meaning: "An etcd endpoint of the apiserver does not answer, has no quorum, refuses the \
        apiserver's credentials or has a full database.",
    advice: "Start the missing members, correct the certificates, or compact, defragment and \
        disarm the alarm, as the finding says.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[ETCD_UNHEALTHY],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
