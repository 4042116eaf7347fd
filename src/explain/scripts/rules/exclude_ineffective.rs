//! An `--exclude` that does not leave out what it was meant to.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::suggest::nearest;
use crate::format::text::clip;
use crate::probe::ETCD_CHECKS;

pub(crate) const EXCLUDE_INEFFECTIVE: &FindingKind = &FindingKind {
    id: "exclude-ineffective",
    harm: Harm::Later,
    meaning: "The check has an `--exclude` that names none of the apiserver's checks, or that \
        leaves out `etcd` and not `etcd-readiness`. The check still fails on the fault that it should ignore.",
    advice: "Use the names that `apicheck explain` lists under `response`, one `--exclude` for each.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[EXCLUDE_INEFFECTIVE],
    judge,
};

/// Why an `--exclude` misses.
#[derive(Debug, PartialEq, Eq)]
enum Miss<'a> {
    /// The apiserver has no check of that name. These are likely to be meant.
    Unknown(Vec<&'a str>),
    /// This other check asks etcd too.
    HasTwin(&'a str),
}

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        let Some(script) = facts.scripts.configured.named(examined.check.name()) else {
            continue;
        };
        let targets = examined
            .trace()
            .into_iter()
            .flat_map(|trace| &trace.targets);
        let known: Vec<&str> = targets
            .flat_map(|target| &target.checks)
            .map(|check| &*check.name)
            .collect();
        let options = examined.check.apicheck_options().unwrap_or_default();
        let options = options.iter().filter_map(|option| option.to_str());
        let words: Vec<&str> = options.flat_map(|option| option.splitn(2, '=')).collect();
        let pairs = words.windows(2).filter(|pair| pair[0] == "--exclude");
        let excluded: Vec<&str> = pairs.map(|pair| pair[1]).collect();
        for name in &excluded {
            findings.extend(
                miss(name, &excluded, &known).map(|miss| finding(facts, script, name, miss)),
            );
        }
    }
}

/// `known` are the checks that the apiserver has listed, if it has.
fn miss<'a>(name: &str, excluded: &[&str], known: &[&'a str]) -> Option<Miss<'a>> {
    let of_etcd = || {
        known
            .iter()
            .copied()
            .filter(|check| ETCD_CHECKS.contains(check))
    };
    if known.is_empty() || known.contains(&name) {
        let twin = of_etcd().find(|twin| !excluded.contains(twin));
        return twin
            .filter(|_| ETCD_CHECKS.contains(&name))
            .map(Miss::HasTwin);
    }
    Some(Miss::Unknown(
        match nearest(name, &mut known.iter().copied()) {
            Some(meant) if ETCD_CHECKS.contains(&meant) => of_etcd().collect(),
            meant => Vec::from_iter(meant),
        },
    ))
}

fn finding(facts: &Facts, script: &ScriptFacts, name: &str, miss: Miss) -> Finding {
    let (predicate, why, names) = match miss {
        Miss::Unknown(meant) => (
            format!("excludes an unknown `{}`", clip(name, 20)),
            "the apiserver has no such check, so nothing is left out".to_owned(),
            meant,
        ),
        Miss::HasTwin(twin) => (
            format!("still checks {twin}"),
            format!("this apiserver asks etcd in {twin} as well as in {name}"),
            vec![name, twin],
        ),
    };
    let joined = format!("--exclude={name}");
    let is_joined = script
        .line()
        .is_some_and(|line| line.find(&joined).is_some());
    let old = if is_joined {
        joined
    } else {
        format!("--exclude {name}")
    };
    let fix = if names.is_empty() {
        Fix::from_advice(EXCLUDE_INEFFECTIVE.advice)
    } else {
        let new = format!("--exclude {}", names.join(" --exclude "));
        script.edit_command(&old, &new).then(fixes::reload(facts))
    };
    let message = format!("{} {predicate}", script.label());
    script
        .finding(EXCLUDE_INEFFECTIVE, Severity::Warning, message)
        .evidence(why)
        .fix(fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn etcd_has_two_checks_and_a_misspelt_name_leaves_out_none() {
        let (known, both) = (
            ["log", "etcd", "etcd-readiness"],
            ["etcd", "etcd-readiness"],
        );
        assert_eq!(
            miss("etcd", &["etcd"], &known),
            Some(Miss::HasTwin(both[1]))
        );
        assert_eq!(
            miss("ectd", &["ectd"], &known),
            Some(Miss::Unknown(both.to_vec()))
        );
        assert_eq!(miss("etcd", &both, &known), None);
        assert_eq!(miss("ectd", &["ectd"], &[]), None);
    }
}
