//! `script-arguments-lost` and `script-shell-syntax`: commands that are not run as they read.

use std::path::Path;

use super::{error_if, marked};
use crate::explain::finding::{Finding, FindingId, Severity};
use crate::keepalived::command::Command;
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::Vetted;

/// After a `|` inside a word, these mark a pipe. Anything else may be a regular expression.
const FILTERS: [&str; 5] = ["grep", "egrep", "wc", "awk", "jq"];

pub fn examine(vetted: &Vetted, node: &Installation) -> Option<Finding> {
    let script = &vetted.script;
    let command = script.command.as_ref()?;
    let operand = command.value.to_string_lossy();
    if let Some(lost) = &script.lost_words {
        let message = format!("keepalived runs only `{operand}`, and drops the words after it");
        let whole = format!("{operand} {lost}").replace('"', "\\\"");
        let finding = Finding::new(FindingId::ScriptArgumentsLost, Severity::Error, message);
        return Some(
            finding
                .at(marked(&command.line, lost))
                .fix(format!("script \"{whole}\"")),
        );
    }
    let Some(Command::Exec { argv, .. }) = &vetted.command else {
        return None;
    };
    // A word that was quoted is not found among the arguments as it is written.
    let is_argument = |word: &&str| argv.iter().any(|argument| argument == word);
    let mut bare = operand.split_whitespace().filter(is_argument);
    let joining = bare
        .clone()
        .take_while(|word| *word != "-exec")
        .find(|word| joins(word));
    let word = joining.or_else(|| bare.find(|word| redirects(word)))?;
    let (program, version) = (operand.split_whitespace().next()?, node.version());
    let message = format!("keepalived {version} uses no shell: `{word}` is taken literally");
    let fix = through_shell(&operand, node);
    let finding = Finding::new(
        FindingId::ScriptShellSyntax,
        error_if(joining.is_some()),
        message,
    );
    let finding = finding.at(marked(&command.line, word)).fix(fix);
    Some(match joining {
        Some(_) => finding.evidence(format!("only the exit status of {program} counts")),
        None => finding,
    })
}

/// The fix that has a shell run this operand of `script`.
pub fn through_shell(operand: &str, node: &Installation) -> String {
    if operand.contains(['\'', '"', '\\']) {
        return "move the command into a script file that starts with #!/bin/sh".to_owned();
    }
    // From 2.3, keepalived refuses /bin where that is a link.
    let bin = node.root.resolve(Path::new("/bin"));
    let bin = bin.unwrap_or("/bin".into());
    format!("script \"{}/sh -c '{operand}'\"", bin.display())
}

/// Whether a shell would see a second command in or after this word.
fn joins(word: &str) -> bool {
    let pipes = (word.rsplit_once('|')).is_some_and(|it| FILTERS.iter().any(|f| it.1.ends_with(f)));
    pipes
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
