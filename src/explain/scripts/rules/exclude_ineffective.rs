//! An `--exclude` that does not leave out what it was meant to.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::ScriptFacts;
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
        let targets = examined.trace().map_or(&[][..], |trace| &trace.targets);
        let listed = targets.iter().flat_map(|target| &target.checks);
        let known: Vec<&str> = listed.map(|check| &*check.name).collect();
        let options = (examined.options.iter().flatten()).filter_map(|option| option.to_str());
        let words: Vec<&str> = options.flat_map(|option| option.splitn(2, '=')).collect();
        let pairs = words.windows(2).filter(|pair| pair[0] == "--exclude");
        let excluded: Vec<&str> = pairs.map(|pair| pair[1]).collect();
        for name in &excluded {
            let miss = miss(name, &excluded, &known);
            findings.extend(miss.map(|miss| finding(facts, &examined.check, name, miss)));
        }
    }
}

/// `known` are the checks that the apiserver has listed, if it has.
fn miss<'a>(name: &str, excluded: &[&str], known: &[&'a str]) -> Option<Miss<'a>> {
    let mut of_etcd = (known.iter().copied()).filter(|check| ETCD_CHECKS.contains(check));
    if known.is_empty() || known.contains(&name) {
        let twin = of_etcd.find(|twin| !excluded.contains(twin))?;
        return ETCD_CHECKS.contains(&name).then_some(Miss::HasTwin(twin));
    }
    Some(Miss::Unknown(match nearest(name, known.iter().copied()) {
        Some(meant) if ETCD_CHECKS.contains(&meant) => of_etcd.collect(),
        meant => Vec::from_iter(meant),
    }))
}

fn finding(facts: &Facts, script: &ScriptFacts, name: &str, miss: Miss) -> Finding {
    let warning = |predicate: String| script.warning(EXCLUDE_INEFFECTIVE, &predicate);
    let (found, names) = match miss {
        Miss::Unknown(meant) => {
            let found = warning(format!("excludes an unknown `{}`", clip(name, 20)));
            let why = "the apiserver has no such check, so nothing is left out";
            (found.evidence(why), meant)
        }
        Miss::HasTwin(twin) => {
            let found = warning(format!("still checks {twin}"));
            let why = format!("this apiserver asks etcd in {twin} as well as in {name}");
            (found.evidence(why), vec![name, twin])
        }
    };
    if names.is_empty() {
        return found.fix(Fix::from_advice(EXCLUDE_INEFFECTIVE.advice));
    }
    let joined = (script.line()).and_then(|line| line.find(&format!("--exclude={name}")));
    let old = joined.map_or(format!("--exclude {name}"), |span| span.text().to_owned());
    let new = format!("--exclude {}", names.join(" --exclude "));
    found.fix(script.edit_command(&old, &new).then(fixes::reload(facts)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn etcd_has_two_checks_and_a_misspelt_name_leaves_out_none() {
        let known = ["log", "etcd", "etcd-readiness"];
        let both = &known[1..];
        let alone = |name| miss(name, &[name], &known);
        assert_eq!(alone("etcd"), Some(Miss::HasTwin(both[1])));
        assert_eq!(alone("ectd"), Some(Miss::Unknown(both.to_vec())));
        assert_eq!(miss("etcd", both, &known), None);
        assert_eq!(miss("ectd", &["ectd"], &[]), None);
    }
}
