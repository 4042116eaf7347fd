//! Checks that have nowhere to log.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const LOG_UNREACHABLE: &Kind = &Kind {
    id: "log-unreachable",
    harm: Harm::Later,
    meaning: "The check has nowhere to log. keepalived discards its output, and there is no syslog \
        socket or log file that it can write, so only its exit code is left.",
    advice: "Mount `/dev/log` into the container, or add `--log-file`. In a container, \
        `/proc/1/fd/2` reaches the container's log if the check runs as root.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[LOG_UNREACHABLE],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
