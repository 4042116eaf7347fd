//! An `--exclude` that does not leave out what it was meant to.

use super::replayed::finding;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::format::suggest::nearest;
use crate::format::text::clip;
use crate::probe::ETCD_CHECKS;

pub(crate) const EXCLUDE_INEFFECTIVE: &Kind = &Kind {
    id: "exclude-ineffective",
    harm: Harm::Later,
    meaning: "The check has an `--exclude` that names none of the apiserver's checks, or that \
        leaves out `etcd` and not `etcd-readiness`. The fault that it was to ignore still fails it.",
    advice: "Use the names that `apicheck explain` lists under `response`, one `--exclude` for each.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[EXCLUDE_INEFFECTIVE],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for examined in facts.scripts.checks.iter() {
        let targets = examined
            .trace()
            .into_iter()
            .flat_map(|trace| &trace.targets);
        let known: Vec<&str> = targets
            .flat_map(|target| &target.checks)
            .map(|check| check.name.as_str())
            .collect();
        if known.is_empty() {
            continue;
        }
        let excluded = excluded(examined);
        for name in &excluded {
            if !known.contains(&name.as_str()) {
                findings.add(unknown(facts, examined, name, &known));
            } else if let Some(twin) = ETCD_CHECKS
                .into_iter()
                .find(|twin| known.contains(twin) && !excluded.iter().any(|name| name == twin))
                && ETCD_CHECKS.contains(&name.as_str())
            {
                let warning = warning(examined, &format!("still checks {twin}"));
                let why = format!("this apiserver asks etcd in {twin} as well as in {name}");
                findings.add(warning.evidence(why).fix(rename(
                    facts,
                    examined,
                    name,
                    &format!("{name} --exclude {twin}"),
                )));
            }
        }
    }
}

fn excluded(examined: &CheckFacts) -> Vec<String> {
    let options = examined.check.apicheck_options().unwrap_or_default();
    let options: Vec<_> = options
        .iter()
        .map(|option| option.to_string_lossy())
        .collect();
    let words: Vec<&str> = options
        .iter()
        .flat_map(|option| option.splitn(2, '='))
        .collect();
    let pairs = words.windows(2).filter(|pair| pair[0] == "--exclude");
    pairs.map(|pair| pair[1].to_owned()).collect()
}

fn unknown(facts: &Facts, examined: &CheckFacts, name: &str, known: &[&str]) -> Finding {
    let warning = warning(
        examined,
        &format!("excludes an unknown `{}`", clip(name, 20)),
    );
    let fix = match nearest(name, &mut known.iter().copied()) {
        Some(meant)
            if ETCD_CHECKS.iter().all(|name| known.contains(name))
                && ETCD_CHECKS.contains(&meant) =>
        {
            rename(facts, examined, name, &ETCD_CHECKS.join(" --exclude "))
        }
        Some(meant) => rename(facts, examined, name, meant),
        None => Fix::from_advice(EXCLUDE_INEFFECTIVE.advice),
    };
    warning
        .evidence("the apiserver has no such check, so nothing is left out")
        .fix(fix)
}

fn warning(examined: &CheckFacts, predicate: &str) -> Finding {
    finding(
        &examined.check,
        EXCLUDE_INEFFECTIVE,
        Severity::Warning,
        predicate,
    )
}

fn rename(facts: &Facts, examined: &CheckFacts, old: &str, new: &str) -> Fix {
    let Some(script) = facts.scripts.configured.named(examined.check.name()) else {
        return Fix::new();
    };
    let joined = format!("--exclude={old}");
    let is_joined = script
        .line()
        .is_some_and(|line| line.find(&joined).is_some());
    let old = if is_joined {
        joined
    } else {
        format!("--exclude {old}")
    };
    script
        .edit_command(&old, &format!("--exclude {new}"))
        .then(fixes::reload(facts))
}
