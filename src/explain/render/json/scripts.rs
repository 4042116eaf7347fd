//! The member `scripts`.

use std::path::Path;

use serde_json::{Value, json};

use super::{check, milliseconds, path};
use crate::explain::facts::Facts;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::keepalived::command::KernelCommand;
use crate::keepalived::installation::RunContext;

pub(super) fn scripts(facts: &Facts) -> Value {
    let inherited = facts.installation.context(facts.config());
    facts
        .scripts
        .configured
        .iter()
        .map(|script| describe(facts, script, &inherited))
        .collect()
}

fn describe(facts: &Facts, script: &ScriptFacts, inherited: &RunContext) -> Value {
    let (command, identity) = (
        script.vetted.command.as_ref(),
        script.vetted.identity.as_ref(),
    );
    let argv = command.map(KernelCommand::argv);
    let argv = argv.map(|argv| {
        argv.iter()
            .map(|word| path(Path::new(word)))
            .collect::<Value>()
    });
    let variables = inherited.environment.iter().map(|word| {
        let word = word.to_string_lossy();
        Value::from(word.split('=').next().unwrap_or_default())
    });
    let examined = facts.scripts.checks.named(script.name());
    let mut description = json!({
        "name": script.block().map(|block| &block.name),
        "program": command.map(|command| path(command.program())),
        "argv": argv,
        "user": identity.map(|identity| &identity.user),
        "uid": identity.map(|identity| identity.uid),
        "gid": identity.map(|identity| identity.gid),
        "groups": identity.map(|identity| &identity.groups),
        "cwd": path(&inherited.cwd),
        "umask": format!("{:04o}", inherited.umask),
        "variables": variables.collect::<Value>(),
        "timeout_ms": milliseconds(script.limit),
        "replay": check::replay(facts, examined),
        "state": check::state(examined),
    });
    if let Some(block) = script.block() {
        description["fate"] = script.vetted.outcome.id().into();
        description["interval_ms"] = milliseconds(block.period());
    }
    description
}
