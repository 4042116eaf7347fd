//! Commands that expect a shell and get none, and scripts that their shell cannot carry out.

mod text;

use super::check_fails::fails_on_its_way;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::ScriptFacts;
use crate::format::text::clip;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::shell;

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
        // `script-exec-fails` has the fix for a file that cannot be started.
        let in_text = text::find(facts, script).filter(|_| !script.vetted.cannot_start());
        for mut found in literal_operator(facts, script).into_iter().chain(in_text) {
            let failing = fails_on_its_way(facts, script);
            if let (Severity::Error, Some(place)) = (found.severity, &found.place) {
                found.broken.push(Thing::Line(place.line.clone()));
                // A mistake that does not fail the check keeps it from noticing anything.
                if failing.is_none() {
                    found.broken.extend(script.guard_things(facts));
                }
            }
            findings.add(found.breaks(failing));
        }
    }
}

/// The first word of a command that only a shell would understand.
pub(crate) fn shell_operator(script: &ScriptFacts) -> Option<String> {
    let Some(KernelCommand::Exec { argv, .. }) = &script.vetted.command else {
        return None;
    };
    if matches!(script.block(), Some(block) if block.lost_words.is_some()) {
        return None;
    }
    let operand = script.vetted.operand.to_string_lossy();
    // A word that was quoted is not found among the arguments as it is written.
    let is_argument = |word: &&str| argv.iter().any(|argument| argument == word);
    let mut bare = operand.split_whitespace().filter(is_argument);
    let mut before_exec = bare.clone().take_while(|word| *word != "-exec");
    let joining = before_exec.find(|word| joins(word));
    Some(joining.or(bare.find(|word| redirects(word)))?.to_owned())
}

fn literal_operator(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let (word, version) = (shell_operator(script)?, facts.installation.version());
    let why = format!(
        "keepalived {version} uses no shell, so every word is an argument of the first program"
    );
    let found = (script.finding(SCRIPT_SHELL_SYNTAX, Severity::error_if(joins(&word)), ""))
        .headed(format!("`{}` is taken literally", clip(&word, 24)))
        .at_if_known(script.line().map(|line| Span::marked(line, &word)))
        .evidence(why);
    Some(found.fix(through_shell(facts, script).then(fixes::reload(facts))))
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
        || ["&&", "||", "$("].iter().any(|mark| word.contains(mark))
}

fn redirects(word: &str) -> bool {
    (word.trim_start_matches(['1', '2', '&'])).starts_with(['>', '<'])
}
