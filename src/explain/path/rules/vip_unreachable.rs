//! Other hosts do not reach the VIP. The `service` area reports the endpoints that fail when dialled.

use crate::explain::findings::{Harm, Kind};
use crate::explain::rule::Rule;

pub(crate) const VIP_UNREACHABLE: &Kind = &Kind {
    id: "vip-unreachable",
    harm: Harm::Now,
    meaning: "The endpoint that clients use fails for longer than a failover takes: nothing \
        healthy listens behind the VIP on that port, or packets do not get there. It is a warning \
        where no kubeconfig or balancer shows that clients use it.",
    advice: "Run `apicheck explain` on the node that should hold the VIP, and make sure that the \
        apiserver or balancer listens on that address.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[VIP_UNREACHABLE],
    judge: |_, _| {},
};
