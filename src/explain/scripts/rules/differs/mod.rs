//! Scripts that pass in a shell and fail in keepalived's context.

mod context;
mod sandbox;
mod unknown;

use super::replayed::{denied, first_run};
use super::selinux_confined;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm};
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::replay::{Cure, Goal};
use crate::explain::scripts::observe::{CheckFacts, Conclusion, Replay};

pub(crate) const DIFFERS_ENV: &FindingKind = &FindingKind {
    id: "differs-env",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of an \
        environment variable. Scripts inherit keepalived's environment, which has no `HOME` \
        and a short `PATH`.",
    advice: "Set the variable inside the script, or use absolute paths and explicit options.",
};

pub(crate) const DIFFERS_USER: &FindingKind = &FindingKind {
    id: "differs-user",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of who runs it. \
        keepalived may pick another user, and it drops all supplementary groups.",
    advice: "Let that user read what the script needs, or set `user NAME GROUP` in the \
        `vrrp_script` block. `usermod -aG` has no effect.",
};

pub(crate) const DIFFERS_CWD: &FindingKind = &FindingKind {
    id: "differs-cwd",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because it depends on \
        the working directory, which is `/` under keepalived.",
    advice: "Use absolute paths, or `cd` at the top of the script.",
};

pub(crate) const DIFFERS_TTY: &FindingKind = &FindingKind {
    id: "differs-tty",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because it needs a \
        terminal.",
    advice: "Remove what needs one: `sudo` with `requiretty`, `stty`, `tput`, or `-t` on \
        `docker`, `kubectl` and `ssh`.",
};

pub(crate) const DIFFERS_UMASK: &FindingKind = &FindingKind {
    id: "differs-umask",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of the umask. \
        Under keepalived 2.x it is 0177, so a new directory cannot be entered.",
    advice: "Put `umask 022` at the top of the script.",
};

pub(crate) const DIFFERS_NAMESPACE: &FindingKind = &FindingKind {
    id: "differs-namespace",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because keepalived sees \
        other files or another network: it runs in a container, a sandbox or a network \
        namespace.",
    advice: "Mount what the script needs into the container, and give the container the host's \
        network.",
};

pub(crate) const DIFFERS_SELINUX: &FindingKind = &FindingKind {
    id: "differs-selinux",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails in keepalived's SELinux domain. The \
        finding shows what the replay was denied there. Where the kernel does not let `explain` enter the domain, \
        it is inferred.",
    advice: "Allow the denied access with `semanage port` or a local policy module. Or put the \
        real file in `/usr/libexec/keepalived/` and run `restorecon` on it, so that it runs \
        unconfined.",
};

pub(crate) const DIFFERS_SANDBOX: &FindingKind = &FindingKind {
    id: "differs-sandbox",
    harm: Harm::Now,
    meaning: "The script passes in your shell and fails under keepalived, because of an \
        option of keepalived's unit, such as `NoNewPrivileges=`, `ProtectHome=` or \
        `IPAddressDeny=`, or because of its AppArmor profile.",
    advice: "Loosen the named option in a drop-in and restart keepalived, or allow what is \
        denied in the profile and load it with `apparmor_parser -r`.",
};

pub(crate) const DIFFERS_UNKNOWN: &FindingKind = &FindingKind {
    id: "differs-unknown",
    harm: Harm::Now,
    meaning: "keepalived's log or the state file says that the check fails, while it passes \
        when replayed, and no known difference explains that.",
    advice: "Find out what the real runs see: put `exec >>/run/check.log 2>&1` at the top \
        of the script, or read apicheck's own line with `journalctl -t apicheck`. \
        Resource limits and the parent process are not replayed.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[
        DIFFERS_ENV,
        DIFFERS_USER,
        DIFFERS_CWD,
        DIFFERS_TTY,
        DIFFERS_UMASK,
        DIFFERS_NAMESPACE,
        DIFFERS_SELINUX,
        DIFFERS_SANDBOX,
        DIFFERS_UNKNOWN,
    ],
    judge,
};

/// How many of one run's denials are shown.
const DENIALS: usize = 4;

/// A check that passed with something from the caller's context.
#[derive(Clone, Copy)]
struct Cured<'a> {
    facts: &'a Facts,
    examined: &'a CheckFacts,
    replay: &'a Replay,
    cure: &'a Cure,
}

/// What to say of one difference that the check needs.
struct Blame {
    kind: &'static FindingKind,
    /// Follows "fails under keepalived" in the headline.
    manner: String,
    /// Follows "it passes".
    remedy: String,
    evidence: Vec<String>,
    fix: Fix,
}

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        if let Ok(replay) = &examined.replay
            && let Conclusion::Differs(cure) = &replay.conclusion
        {
            let cured = Cured {
                facts,
                examined,
                replay,
                cure,
            };
            let blames = Vec::from_iter(cure.needs.iter().filter_map(|need| cured.blame(need)));
            for kind in RULE.kinds {
                let same: Vec<_> = blames.iter().filter(|blame| blame.kind == *kind).collect();
                findings.extend(cured.finding(&same));
            }
        }
        let is_outside_domain = examined.is_confined() && !examined.was_replayed_confined();
        if let Some(access) = examined.selinux.as_ref().filter(|_| is_outside_domain)
            && examined.replay_passed()
        {
            selinux_confined::judge_untried(facts, examined, access, findings);
        }
        unknown::judge(facts, examined, is_outside_domain, findings);
    }
}

impl Blame {
    fn new(kind: &'static FindingKind, manner: &str, remedy: &str) -> Self {
        Self {
            kind,
            manner: manner.to_owned(),
            remedy: remedy.to_owned(),
            evidence: Vec::new(),
            fix: Fix::from_advice(kind.advice),
        }
    }

    fn because(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    fn fix(self, fix: impl Into<Fix>) -> Self {
        let fix = fix.into();
        Self { fix, ..self }
    }
}

impl Cured<'_> {
    /// One finding for the differences of one kind.
    fn finding(self, blames: &[&Blame]) -> Option<Finding> {
        let (first, cure) = (blames.first()?, self.cure);
        // Where the search was cut short, most of the suspects are innocent.
        let is_vague = !cure.is_proven && cure.needs.len() > 1;
        let failure = |predicate: &str| self.examined.failure(self.replay, first.kind, predicate);
        let error = if is_vague {
            failure("fails only under keepalived").fix(Fix::from_advice(first.kind.advice))
        } else {
            let fixes = blames.iter().map(|blame| blame.fix.clone());
            failure(&format!("fails under keepalived {}", first.manner))
                .evidence_from(blames.iter().flat_map(|blame| &blame.evidence))
                .fix(fixes.fold(Fix::new(), Fix::then))
        };
        let error = error.evidence_from([first_run(self.replay), self.proof(blames)]);
        match cure.is_proven {
            true => Some(error),
            false => Some(error.inferred()),
        }
    }

    fn proof(self, blames: &[&Blame]) -> String {
        let remedies: Vec<_> = blames.iter().map(|blame| blame.remedy.as_str()).collect();
        let (remedy, runs, cure) = (remedies.join(" and "), self.replay.runs, self.cure);
        if !cure.is_proven {
            format!("it passed {remedy}, but {runs} runs did not confirm which difference matters")
        } else if cure.goal == Goal::ReadFiles {
            format!("it can read its files {remedy} ({runs} runs, which sent nothing)")
        } else if cure.only_as_root {
            format!(
                "it passes {remedy} ({runs} runs). It was tried as root on the host, because no other user is given your secrets"
            )
        } else if blames.len() == cure.needs.len() {
            format!("it passes {remedy}, with nothing else changed ({runs} runs)")
        } else {
            format!("it passes only {remedy}, among other changes ({runs} runs)")
        }
    }

    /// What SELinux or AppArmor refused the first run, in this domain or profile.
    fn denials(self, domain: &str) -> Vec<String> {
        let own = (self.replay.denials.iter()).filter(|denial| denial.domain == domain);
        let words = |denial| format!("this run had {}", denied(denial));
        own.take(DENIALS).map(words).collect()
    }
}
