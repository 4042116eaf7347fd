//! The facts of the `scripts` area, and their observers. Nothing here judges or words anything.

pub(crate) mod checks;
pub(crate) mod denials;
pub(crate) mod reading;
pub(crate) mod replay;
pub(crate) mod selinux;

use self::checks::Checks;
use self::reading::Scripts;
use self::selinux::Policy;

#[derive(Debug, Default)]
pub(crate) struct ScriptsFacts {
    pub(crate) configured: Scripts,
    /// The policy, if SELinux confines keepalived.
    pub(crate) selinux: Option<Policy>,
    pub(crate) checks: Checks,
}
