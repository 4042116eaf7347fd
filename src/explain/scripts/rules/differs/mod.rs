//! Scripts that pass in a shell and fail in keepalived's context.

mod blame;

use self::blame::Blame;
use super::replayed::Cured;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind};
use crate::explain::rule::Rule;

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

pub(crate) const RULE: Rule = Rule {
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

fn judge(facts: &Facts, findings: &mut Findings) {
    for cured in facts.scripts.checks.iter().filter_map(Cured::of) {
        let needs = cured.cure.needs.iter();
        let blames: Vec<_> = needs
            .filter_map(|need| Blame::of(facts, cured, need))
            .collect();
        for kind in RULE.kinds {
            let same: Vec<_> = blames.iter().filter(|blame| blame.kind == *kind).collect();
            findings.extend(finding(cured, &same));
        }
    }
}

/// One finding for the differences of one kind.
fn finding(cured: Cured, blames: &[&Blame]) -> Option<Finding> {
    let first = blames.first()?;
    let joined = |part: fn(&Blame) -> &str| {
        let parts: Vec<_> = blames.iter().map(|blame| part(blame)).collect();
        parts.join(" and ")
    };
    let remedy = format!("with {}", joined(|blame| &blame.remedy));
    // Where the search was cut short, most of the suspects are innocent.
    if !cured.cure.is_proven && cured.cure.needs.len() > 1 {
        let suspicion = cured.finding(first.kind, "only under keepalived", &remedy, blames.len());
        return Some(suspicion.fix(Fix::from_advice(first.kind.advice)));
    }
    let manner = format!("under keepalived {}", first.manner);
    let mut error = cured.finding(first.kind, &manner, &remedy, blames.len());
    let clauses = format!("under keepalived, {}", joined(|blame| &blame.clause));
    error.evidence.insert(0, clauses);
    let mut fix = Fix::new();
    for blame in blames {
        error.evidence.extend(blame.note.clone());
        fix = fix.then(blame.fix.clone());
    }
    Some(error.fix(fix))
}
