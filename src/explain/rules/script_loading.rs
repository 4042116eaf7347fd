//! Scripts that keepalived drops when it loads them, or cannot start afterwards.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const SCRIPT_MISSING: &Kind = &Kind {
    id: "script-missing",
    harm: Harm::Now,
    meaning: "keepalived cannot reach the script's file, so it drops the script at load and \
        nothing guards the VIP.",
    advice: "Use an absolute path that the script's user can reach, inside the container if \
        keepalived runs in one, and reload keepalived.",
};

pub(crate) const SCRIPT_NOT_EXECUTABLE: &Kind = &Kind {
    id: "script-not-executable",
    harm: Harm::Now,
    meaning: "The file's mode does not let the script's user execute it, so keepalived drops the \
        script at load. ACLs and supplementary groups do not count.",
    advice: "Run `chmod 755` on the file and reload keepalived.",
};

pub(crate) const SCRIPT_INSECURE: &Kind = &Kind {
    id: "script-insecure",
    harm: Harm::Now,
    meaning: "The script runs as root, and another user can change it or a directory above it. \
        With `enable_script_security`, keepalived drops the script at load.",
    advice: "Make root the only owner and writer of every part of the path, or set `user` to an \
        account without privileges.",
};

pub(crate) const SCRIPT_USER: &Kind = &Kind {
    id: "script-user",
    harm: Harm::Now,
    meaning: "The script's user or group does not exist, or script security is on and no user is \
        set. keepalived drops the script or runs it as someone else.",
    advice: "Name an existing account with `user`, on a line after `script`.",
};

pub(crate) const SCRIPT_EXEC_FAILS: &Kind = &Kind {
    id: "script-exec-fails",
    harm: Harm::Now,
    meaning: "The script cannot be started: its `#!` line is absent, ends in a carriage return or \
        names no interpreter that exists. keepalived 2.x counts that as success.",
    advice: "Start the file with a `#!` line that names an installed interpreter, and save it \
        with Unix line ends.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[
        SCRIPT_MISSING,
        SCRIPT_NOT_EXECUTABLE,
        SCRIPT_INSECURE,
        SCRIPT_USER,
        SCRIPT_EXEC_FAILS,
    ],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
