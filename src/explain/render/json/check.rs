//! The members `replay` and `state` of a script.

use serde_json::{Value, json};

use super::milliseconds;
use crate::explain::facts::Facts;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::selinux::type_of;
use crate::sys::spawn::End;

pub(super) fn replay(facts: &Facts, examined: Option<&CheckFacts>) -> Value {
    let Some((examined, Ok(replay))) = examined.map(|examined| (examined, &examined.replay)) else {
        return Value::Null;
    };
    let (first, sandbox) = (&replay.first, &replay.contexts.keepalived.sandbox);
    let exit = match first.run.end {
        End::Exit(code) => Some(code),
        End::Signal(_) | End::NotStarted(_) => None,
    };
    json!({
        "passed": first.passed(),
        "faithful": replay.contexts.is_faithful(),
        "exit": exit,
        "timed_out": first.run.timed_out,
        "elapsed_ms": milliseconds(first.run.elapsed),
        "output": replay.trace.is_none().then_some(&first.output),
        "runs": replay.runs,
        "trace": replay.trace,
        "through_vip": super::endpoint::through_vip(facts, examined),
        "selinux_domain": sandbox.selinux.as_ref().and_then(|domain| type_of(&domain.context)),
        "apparmor_profile": sandbox.apparmor,
    })
}

pub(super) fn state(examined: Option<&CheckFacts>) -> Value {
    let file = examined.and_then(|examined| examined.state_file.as_ref());
    let Some(Ok(state)) = file.map(|file| &file.state) else {
        return Value::Null;
    };
    json!({
        "last_run": state.last_run,
        "transitions": state.transitions,
        "context": state.context,
    })
}
