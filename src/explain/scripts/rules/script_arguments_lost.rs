//! Commands that lose their arguments or their name.

use super::check_fails::fails_on_its_way;
use super::script_shell_syntax::through_shell;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::keepalived::vet::Fault;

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
        for found in lost_words(facts, script)
            .into_iter()
            .chain(lost_name(facts, script))
        {
            let line = script.line().cloned().map(Thing::Line);
            findings.add(found.breaks(line).breaks(fails_on_its_way(facts, script)));
        }
    }
}

fn lost_words(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let (lost, line) = (script.block()?.lost_words.as_ref()?, script.line()?);
    let operand = script.vetted.operand.to_string_lossy();
    let whole = format!(
        "script \"{}\"",
        format!("{operand} {lost}").replace('"', "\\\"")
    );
    let fix = if line.code().trim_start().starts_with("script")
        && !line.code().trim_end().ends_with('}')
    {
        Fix::new().replace(line, &whole)
    } else {
        Fix::new().say(format!("make {line} say:")).text(whole)
    };
    let message = format!("{} runs without its arguments", script.label());
    let finding = script
        .finding(SCRIPT_ARGUMENTS_LOST, Severity::Error, message)
        .at(Span::marked(line, lost))
        .evidence(format!(
            "keepalived runs only `{operand}`, and drops the words after it"
        ));
    Some(finding.fix(fix.then(fixes::reload(facts))))
}

fn lost_name(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let link = script
        .vetted
        .defects
        .iter()
        .find_map(|defect| match &defect.fault {
            Fault::NameLost(link) => Some(link.display()),
            _ => None,
        })?;
    let (target, version) = (
        script.vetted.file.as_ref()?.display(),
        facts.installation.version(),
    );
    let message = format!("{} starts another program", script.label());
    let finding = script
        .finding(SCRIPT_ARGUMENTS_LOST, Severity::Error, message)
        .evidence(format!(
            "{link} is a link, and keepalived {version} starts it as {target}"
        ))
        .evidence("what that program does depends on the name under which it is started");
    Some(finding.fix(through_shell(facts, script).then(fixes::reload(facts))))
}
