//! Scripts that pass in a shell and fail in keepalived's context.

use super::Rule;
use crate::explain::facts::Facts;
use crate::explain::findings::{Findings, Harm, Kind};

pub(crate) const DIFFERS_ENV: &Kind = &Kind {
    id: "differs-env",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of an \
        environment variable. Scripts inherit keepalived's environment, which has no `HOME` \
        and a short `PATH`.",
    advice: "Set the variable inside the script, or use absolute paths and explicit options.",
};

pub(crate) const DIFFERS_USER: &Kind = &Kind {
    id: "differs-user",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of who runs it. \
        keepalived may pick another user, and it drops all supplementary groups.",
    advice: "Set `user NAME GROUP` in the `vrrp_script` block, or let that user read what the \
        script needs. `usermod -aG` has no effect.",
};

pub(crate) const DIFFERS_CWD: &Kind = &Kind {
    id: "differs-cwd",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because it depends on \
        the working directory, which is `/` under keepalived.",
    advice: "Use absolute paths, or `cd` at the top of the script.",
};

pub(crate) const DIFFERS_TTY: &Kind = &Kind {
    id: "differs-tty",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because it needs a \
        terminal.",
    advice: "Remove what needs one: `sudo` with `requiretty`, `stty`, `tput`, or `-t` on \
        `docker`, `kubectl` and `ssh`.",
};

pub(crate) const DIFFERS_UMASK: &Kind = &Kind {
    id: "differs-umask",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of the umask. \
        Under keepalived 2.x it is 0177, so a new directory cannot be entered.",
    advice: "Put `umask 022` at the top of the script.",
};

pub(crate) const DIFFERS_NAMESPACE: &Kind = &Kind {
    id: "differs-namespace",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because keepalived sees \
        other files or another network: it runs in a container, a sandbox or a network \
        namespace.",
    advice: "Mount what the script needs into the container, and give the container the host's \
        network.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[
        DIFFERS_ENV,
        DIFFERS_USER,
        DIFFERS_CWD,
        DIFFERS_TTY,
        DIFFERS_UMASK,
        DIFFERS_NAMESPACE,
    ],
    judge,
};

fn judge(_facts: &Facts, _findings: &mut Findings) {}
