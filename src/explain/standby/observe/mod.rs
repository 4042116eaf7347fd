//! The facts of the `standby` area, and their observers. Nothing here judges or words anything.

pub(crate) mod failover;

use self::failover::FailoverFacts;

#[derive(Debug, Default)]
pub(crate) struct StandbyFacts {
    pub(crate) failover: FailoverFacts,
}
