//! The facts of the `standby` area, and their observers. Nothing here judges or words anything.

pub(crate) mod failover;
pub(crate) mod peers;

use self::failover::FailoverFacts;
use self::peers::Rehearsal;

#[derive(Debug, Default)]
pub(crate) struct StandbyFacts {
    pub(crate) failover: FailoverFacts,
    pub(crate) rehearsal: Option<Rehearsal>,
}
