//! Commands that expect a shell and get none.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SCRIPT_SHELL_SYNTAX: &Kind = &Kind {
    id: "script-shell-syntax",
    harm: Harm::Now,
    meaning: "keepalived 2.x starts scripts without a shell. Pipes, `&&` and redirections reach \
        the first program as plain arguments, and only its status counts.",
    advice: "Move the command into a script file, or wrap it in `/bin/sh -c '...'`.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_SHELL_SYNTAX],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
