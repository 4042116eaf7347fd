//! What the rules about scripts share.

use super::fixes;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Kind, Place, Severity};
use crate::explain::observe::scripts::ScriptFacts;
use crate::explain::observe::scripts::reading::Origin;
use crate::keepalived::vet::Outcome;

/// The scripts to judge. When keepalived cannot read the config at all, their faults would only be noise.
pub(super) fn judged(facts: &Facts) -> impl Iterator<Item = &ScriptFacts> + Clone {
    let is_readable = facts.loadable_config().is_some();
    facts
        .scripts
        .iter()
        .filter(move |script| is_readable || script.block().is_none())
}

impl ScriptFacts {
    /// A finding at the `script` line. A script that never runs does no harm yet, so it gets no error.
    pub(crate) fn finding(
        &self,
        kind: &'static Kind,
        severity: Severity,
        message: impl Into<String>,
    ) -> Finding {
        let severity = match self.vetted.outcome {
            Outcome::Untracked => severity.max(Severity::Warning),
            _ => severity,
        };
        let mut finding = Finding::new(kind, self.subject(), severity, message);
        finding.place = self.line().map(Place::from);
        finding
    }

    /// The steps that make this the whole command.
    pub(crate) fn set_command(&self, command: &str) -> Fix {
        let quoted = format!("\"{command}\"");
        let Some(block) = self.block() else {
            return Fix::new()
                .say("write it in keepalived.conf as:")
                .text(format!("script {quoted}"));
        };
        let line = block.command.as_ref().map(|command| &command.line);
        fixes::set_in_script(block, line, "script", &quoted)
    }

    /// The steps that replace a part of the command.
    pub(crate) fn edit_command(&self, old: &str, new: &str) -> Fix {
        match self.line() {
            Some(line) => fixes::substitute(line, old, new),
            None => Fix::new().say(format!("write {new} in place of `{old}`")),
        }
    }
}

impl Finding {
    /// Points at a line of a script, if there is one.
    pub(super) fn at_origin(mut self, origin: &Origin) -> Self {
        self.place = origin.as_ref().map(Place::from);
        self
    }
}
