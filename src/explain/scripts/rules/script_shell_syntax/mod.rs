//! Commands that expect a shell and get none, and scripts that their shell cannot carry out.

mod text;

use super::check_fails::fails_on_its_way;
use super::replayed::guards;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::text::clip;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::shell;
use crate::keepalived::vet::Fault;

pub(crate) const SCRIPT_SHELL_SYNTAX: &FindingKind = &FindingKind {
    id: "script-shell-syntax",
    harm: Harm::Now,
    meaning: "keepalived 2.x starts scripts without a shell. Pipes, `&&` and redirections reach \
        the first program as plain arguments, and only its status counts. Or a script has a mistake \
        in its text: a syntax error, bash's syntax under dash, or DOS line ends.",
    advice: "Move the command into a script file, or wrap it in `/bin/sh -c '...'`. For \
        bash's syntax, start the script with `#!/bin/bash`.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[SCRIPT_SHELL_SYNTAX],
    judge,
};

/// After a `|` inside a word, these mark a pipe. Anything else may be a regular expression.
const FILTERS: [&str; 5] = ["grep", "egrep", "wc", "awk", "jq"];

fn judge(facts: &Facts, findings: &mut Findings) {
    for script in judged(facts) {
        let examined = facts.scripts.checks.named(script.name());
        // `script-exec-fails` has the fix for such a file.
        let mut defects = script.vetted.defects.iter();
        let starts = !defects.any(|defect| matches!(defect.fault, Fault::Exec(_)));
        let in_text = text::find(facts, script, examined).filter(|_| starts);
        for found in literal_operator(facts, script).into_iter().chain(in_text) {
            let place = found
                .place
                .as_ref()
                .filter(|_| found.severity == Severity::Error);
            let line = place.map(|place| Thing::Line(place.line.clone()));
            let failing = fails_on_its_way(facts, script);
            // A mistake that does not fail the check keeps it from noticing anything.
            let is_blind = line.is_some() && failing.is_none();
            let guards = guards(facts, script.name())
                .into_iter()
                .filter(|_| is_blind);
            findings.add(found.breaks(line).breaks(failing).breaks(guards));
        }
    }
}

/// The first word of a command that only a shell would understand.
pub(crate) fn shell_operator(script: &ScriptFacts) -> Option<String> {
    let Some(KernelCommand::Exec { argv, .. }) = &script.vetted.command else {
        return None;
    };
    if script
        .block()
        .is_some_and(|block| block.lost_words.is_some())
    {
        return None;
    }
    let operand = script.vetted.operand.to_string_lossy();
    // A word that was quoted is not found among the arguments as it is written.
    let is_argument = |word: &&str| argv.iter().any(|argument| argument == word);
    let mut bare = operand.split_whitespace().filter(is_argument);
    let joining = bare
        .clone()
        .take_while(|word| *word != "-exec")
        .find(|word| joins(word));
    joining
        .or_else(|| bare.find(|word| redirects(word)))
        .map(str::to_owned)
}

fn literal_operator(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let word = shell_operator(script)?;
    let message = format!("`{}` is taken literally", clip(&word, 24));
    let version = facts.installation.version();
    let mut finding = script
        .finding(
            SCRIPT_SHELL_SYNTAX,
            Severity::error_if(joins(&word)),
            message,
        )
        .evidence(format!(
            "keepalived {version} uses no shell, so every word is an argument of the first program"
        ))
        .fix(through_shell(facts, script).then(fixes::reload(facts)));
    finding.place = script.line().map(|line| Span::marked(line, &word));
    Some(finding)
}

/// The steps that have a shell run the script's command.
pub(crate) fn through_shell(facts: &Facts, script: &ScriptFacts) -> Fix {
    let operand = script.vetted.operand.to_string_lossy();
    if operand.contains(['\'', '"', '\\']) {
        return "move the command into a script file that starts with #!/bin/sh".into();
    }
    // /bin/sh is dash on Debian.
    let bin = &facts.scripts.configured.bin;
    let needs_bash = shell::parse(&operand).bashism.is_some()
        || (script.reading.bashism.as_ref())
            .is_some_and(|bashism| bashism.line.as_ref() == script.line());
    let shell = if needs_bash { "bash" } else { "sh" };
    script.set_command(&format!("{}/{shell} -c '{operand}'", bin.display()))
}

/// Whether a shell would see a second command in or after this word.
fn joins(word: &str) -> bool {
    let after_pipe = word.rsplit_once('|').map(|(_, after)| after);
    after_pipe.is_some_and(|after| FILTERS.iter().any(|filter| after.ends_with(filter)))
        || word == "&"
        || word.starts_with(['|', ';', '`'])
        || word.ends_with(['|', ';'])
        || ["&&", "||", "$("]
            .iter()
            .any(|operator| word.contains(operator))
}

fn redirects(word: &str) -> bool {
    word.trim_start_matches(['1', '2', '&'])
        .starts_with(['>', '<'])
}
