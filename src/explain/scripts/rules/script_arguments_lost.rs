//! Commands that lose their arguments or their name.

use super::check_fails::fails_on_its_way;
use super::script_shell_syntax::through_shell;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::ScriptFacts;

pub(crate) const SCRIPT_ARGUMENTS_LOST: &FindingKind = &FindingKind {
    id: "script-arguments-lost",
    harm: Harm::Now,
    meaning: "keepalived takes one word after `script` and ignores the rest, so the program runs \
        without its arguments. Before 2.3 it also starts a link under its target's name, \
        which turns `pidof` into `killall5`.",
    advice: "Put the whole command inside one pair of double quotes, and start such a link \
        through `sh -c`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_ARGUMENTS_LOST],
    judge,
};

fn judge(facts: &Facts, findings: &mut Findings) {
    for script in judged(facts) {
        let found = [lost_words(facts, script), lost_name(facts, script)];
        for found in found.into_iter().flatten() {
            let line = script.line().cloned().map(Thing::Line);
            findings.add(found.breaks(line).breaks(fails_on_its_way(facts, script)));
        }
    }
}

fn lost_words(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let (lost, line) = (script.block()?.lost_words.as_ref()?, script.line()?);
    let operand = script.vetted.operand.to_string_lossy();
    let quoted = format!("{operand} {lost}").replace('"', "\\\"");
    let (whole, code) = (format!("script \"{quoted}\""), line.code().trim());
    let fix = if code.starts_with("script") && !code.ends_with('}') {
        Fix::new().replace(line, &whole)
    } else {
        Fix::new().say(format!("make {line} say:")).text(whole)
    };
    let predicate = "runs without its arguments";
    let found = script.finding(SCRIPT_ARGUMENTS_LOST, Severity::Error, predicate);
    let why = format!("keepalived runs only `{operand}`, and drops the words after it");
    let found = found.at(Span::marked(line, lost)).evidence(why);
    Some(found.fix(fix.then(fixes::reload(facts))))
}

fn lost_name(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let link = script.vetted.lost_name()?.display();
    let target = script.vetted.file.as_ref()?.display();
    let version = facts.installation.version();
    let why = format!("{link} is a link, and keepalived {version} starts it as {target}");
    let found = (script.finding(
        SCRIPT_ARGUMENTS_LOST,
        Severity::Error,
        "starts another program",
    ))
    .evidence(why)
    .evidence("what that program does depends on the name under which it is started");
    Some(found.fix(through_shell(facts, script).then(fixes::reload(facts))))
}
