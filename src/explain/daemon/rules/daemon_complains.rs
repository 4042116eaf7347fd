//! What keepalived itself says that it ignores or cannot do.

use crate::explain::findings::{Harm, Kind};

pub(crate) const DAEMON_COMPLAINS: &Kind = &Kind {
    id: "daemon-complains",
    harm: Harm::Later,
    meaning: "keepalived or the balancer has logged that it ignores something, cannot do something \
        or was not given time to run, and no other finding explains that.",
    advice: "Read the quoted lines. Correct the line of the config that they name, and reload the program.",
};
