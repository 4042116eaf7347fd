//! Nodes that disagree on what VRRP needs them to share.

use super::Rule;
use crate::explain::findings::{Harm, Kind};

pub(crate) const PEER_MISMATCH: &Kind = &Kind {
    id: "peer-mismatch",
    harm: Harm::Now,
    meaning: "The nodes disagree on the router id, the version, authentication, `advert_int`, the \
        addresses or the unicast lists. Each ignores the other's adverts and becomes master.",
    advice: "Make the odd node agree with the rest. `--peer` with the other nodes' files shows \
        which it is.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[PEER_MISMATCH],
    judge: |_, _| {},
};
