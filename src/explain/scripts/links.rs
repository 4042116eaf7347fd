//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::{Fold, Link};
use crate::explain::findings::Severity;
use crate::explain::scripts::rules::check_fails::CHECK_FAILS;
use crate::explain::scripts::rules::{
    check_fails, script_arguments_lost, script_shell_syntax, selinux_confined,
};

pub(crate) const LINKS: &[Link] = &[];
