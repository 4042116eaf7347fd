//! The facts of the `scripts` area, and their observers. Nothing here judges or words anything.

pub(crate) mod checks;
pub(crate) mod denials;
pub(crate) mod reading;
pub(crate) mod replay;
pub(crate) mod selinux;

pub(crate) use self::checks::question::CheckAnswer;
pub(crate) use self::checks::{CheckFacts, Checks};
pub(crate) use self::reading::probes::{HttpProbe, Query, Reply, ServerState, Tool};
pub(crate) use self::reading::{ScriptFacts, ScriptLine, ScriptProbe, Scripts};
pub(crate) use self::replay::{Attempt, Conclusion, Gap, NotReplayed, NotRun, Replay};
pub(crate) use self::selinux::{Access, Policy, Refused, Start};

#[derive(Debug, Default)]
pub(crate) struct ScriptsFacts {
    pub(crate) configured: Scripts,
    /// The policy, if SELinux confines keepalived.
    pub(crate) selinux: Option<Policy>,
    pub(crate) checks: Checks,
}
