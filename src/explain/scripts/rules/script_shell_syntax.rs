//! Commands that expect a shell and get none.

use std::path::Path;

use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity, Span, Thing};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::format::text::clip;
use crate::keepalived::command::Command;
use crate::keepalived::shell;

pub(crate) const SCRIPT_SHELL_SYNTAX: &Kind = &Kind {
    id: "script-shell-syntax",
    harm: Harm::Now,
    meaning: "keepalived 2.x starts scripts without a shell. Pipes, `&&` and redirections reach \
        the first program as plain arguments, and only its status counts. Or a script has syntax that \
        its shell does not know, such as bash's under dash, or DOS line ends.",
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
    findings.extend(judged(facts).filter_map(|script| literal_operator(facts, script)));
}

pub(crate) fn has_literal_operator(facts: &Facts, script: &ScriptFacts) -> bool {
    literal_operator(facts, script).is_some()
}

fn literal_operator(facts: &Facts, script: &ScriptFacts) -> Option<Finding> {
    let Some(Command::Exec { argv, .. }) = &script.vetted.command else {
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
    let word = joining.or_else(|| bare.find(|word| redirects(word)))?;
    let message = format!("`{}` is taken literally", clip(word, 24));
    let mut finding = script
        .finding(
            SCRIPT_SHELL_SYNTAX,
            Severity::error_if(joining.is_some()),
            message,
        )
        .evidence(format!(
            "keepalived {} uses no shell",
            facts.installation.version()
        ))
        .fix(through_shell(facts, script).then(fixes::reload(facts)));
    finding.place = script.line().map(|line| Span::marked(line, word));
    if joining.is_none() {
        return Some(finding);
    }
    let program = operand.split_whitespace().next()?;
    finding = finding.breaks(script.line().cloned().map(Thing::Line));
    Some(finding.evidence(format!("only the exit status of {program} counts")))
}

/// The steps that have a shell run the script's command.
pub(crate) fn through_shell(facts: &Facts, script: &ScriptFacts) -> Fix {
    let operand = script.vetted.operand.to_string_lossy();
    if operand.contains(['\'', '"', '\\']) {
        return "move the command into a script file that starts with #!/bin/sh".into();
    }
    // From 2.3, keepalived refuses /bin where that is a link.
    let bin = facts
        .installation
        .root
        .resolve(Path::new("/bin"))
        .unwrap_or("/bin".into());
    // /bin/sh is dash on Debian. The walk also knows commands that it lacks, such as `source`.
    let walked = script.reading.bashism.as_ref();
    let needs_bash = shell::parse(&operand).bashism.is_some()
        || walked.is_some_and(|bashism| bashism.line.as_ref() == script.line());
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
