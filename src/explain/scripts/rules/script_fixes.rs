//! Fixes that make a script ask the right question, from what `init` knows of this node.

use std::ffi::OsString;
use std::time::Duration;

use crate::explain::facts::Facts;
use crate::explain::findings::{Fix, Span};
use crate::explain::fixes;
use crate::explain::scripts::observe::{HttpProbe, Query, ScriptFacts, ScriptLine, Tool};
use crate::format::text::shell_word;
use crate::keepalived::config::{Line, Script};
use crate::node::balancer::APISERVER_PORTS;
use crate::node::hosts::bracketed;
use crate::node::profile::{CheckPlan, Route};

/// The check's options that say whom it asks and as whom. Each takes a value.
const ACCESS_OPTIONS: &str =
    "--url --ca --server-name --cert --key --token-file --kubeconfig --context";
/// What the shipped configs give the check: it waits out a short stall, and fails at once on a crash.
const RETRY: &str = "--retry --timeout 3500ms";
const RETRY_DEADLINE: Duration = Duration::from_millis(3500);
const SEE_INIT: &str = "use the check that `apicheck init` prints for this node";

/// Puts apicheck in the script's place.
pub(crate) fn use_apicheck(facts: &Facts, script: &ScriptFacts) -> Fix {
    replacement(facts, script).unwrap_or_else(|| SEE_INIT.into())
}

/// [`use_apicheck`] without the reload, for a rule that adds one to all its fixes.
pub(crate) fn edits_for_apicheck(facts: &Facts, script: &ScriptFacts) -> Fix {
    replacing_edits(facts, script).unwrap_or_else(|| SEE_INIT.into())
}

fn replacement(facts: &Facts, script: &ScriptFacts) -> Option<Fix> {
    Some(replacing_edits(facts, script)?.then(fixes::reload(facts)))
}

fn replacing_edits(facts: &Facts, script: &ScriptFacts) -> Option<Fix> {
    let plan = fixes::working_check(facts).filter(|plan| may_read_files(script, plan))?;
    let mut fix = Fix::new();
    if !plan.preparations.is_empty() {
        fix = fix.say("first prepare what apicheck needs here:");
    }
    fix = fix.then(fixes::run_all(&plan.preparations));
    let command = command_for(script, &plan);
    let set = script.set_command(&command);
    let Some(block) = script.block().filter(|_| own_options(script).is_none()) else {
        return Some(fix.then(set));
    };
    // With `--retry`, one failed run is enough.
    if let Some(line) = block.fall_line.as_ref().filter(|_| block.fall > 1) {
        fix = fix.then(fixes::set_value(line, "fall", "1"));
    }
    if script.limit <= RETRY_DEADLINE {
        fix = fix.then(allow_more_than(block, RETRY_DEADLINE));
    }
    Some(fix.then(set))
}

/// The options of a check that is apicheck already, and asks a server.
fn own_options(script: &ScriptFacts) -> Option<Vec<OsString>> {
    let mut probes = script.reading.probes.iter();
    probes.find(|probe| matches!(probe.question, Query::Http(_)))?;
    script.vetted.command.as_ref()?.apicheck_arguments()
}

/// The plan's command. A check that is apicheck already keeps its other options.
pub(crate) fn command_for(script: &ScriptFacts, plan: &CheckPlan) -> String {
    let mut command = plan.command();
    let Some(arguments) = own_options(script) else {
        return format!("{command} {RETRY}");
    };
    let mut arguments = arguments.iter().map(|argument| argument.to_string_lossy());
    // A monitor port has no checks to leave out, and the check refuses to be told to.
    let asks_monitor = matches!(plan.route, Route::Monitor | Route::MonitorToAdd);
    let is_access = |name: &str| ACCESS_OPTIONS.split(' ').any(|option| option == name);
    let is_dropped = |name: &str| is_access(name) || asks_monitor && name == "--exclude";
    while let Some(argument) = arguments.next() {
        let name = argument.split('=').next().unwrap_or_default();
        if is_dropped(&argument) {
            arguments.next();
        } else if !is_dropped(name) && !["check", "--insecure"].contains(&name) {
            command += &format!(" {}", shell_word(&argument));
        }
    }
    command
}

/// A new key would be root's alone.
fn may_read_files(script: &ScriptFacts, plan: &CheckPlan) -> bool {
    let is_root = matches!(&script.vetted.identity, Some(identity) if identity.uid == 0);
    is_root || !plan.options.iter().any(|option| option == "--key")
}

/// Replaces a script whose request is wrong, or says what the request should be.
pub(crate) fn ask_readyz(facts: &Facts, script: &ScriptFacts, request: &HttpProbe) -> Fix {
    let readyz = facts.profile.as_ref().and_then(|own| own.readyz.as_ref());
    let port = request.port.unwrap_or(APISERVER_PORTS[0]);
    let guessed = || format!("https://{}:{port}/readyz", bracketed(&request.host));
    let url = readyz.map_or_else(guessed, |readyz| readyz.url());
    let change = match request.client {
        Tool::LenientCurl => "add -f to curl's options, and ask",
        _ => "ask",
    };
    let advice =
        format!("{change} {url}, with a credential if the apiserver takes no anonymous request");
    match replacement(facts, script) {
        Some(fix) => fix.or(format!("keep the script: {advice}")),
        None => {
            format!("{advice}; `apicheck init` on the node prints a check that works there").into()
        }
    }
}

/// The name of the only curl or wget on a line.
fn program_on(line: &Line) -> Option<Span> {
    let mut found = (["curl ", "wget "].iter()).flat_map(|name| line.code().match_indices(name));
    let (start, name) = found.next().filter(|_| found.next().is_none())?;
    Some(line.span(start..start + name.trim_end().len()))
}

/// Gives the curl or wget on a line further options.
pub(crate) fn add_options(
    facts: &Facts,
    script: &ScriptFacts,
    origin: &ScriptLine,
    options: &str,
) -> Fix {
    match origin.as_ref().and_then(program_on) {
        Some(span) => edit_line(facts, script, &span, &format!("{} {options}", span.text())),
        None => format!("add the option `{options}` to the request").into(),
    }
}

/// Replaces a part of a line of the config or of a script. Only the config needs a reload.
pub(crate) fn edit_line(facts: &Facts, script: &ScriptFacts, span: &Span, new: &str) -> Fix {
    let edit = Fix::new().substitute(span, new);
    if span.line.code().contains(char::REPLACEMENT_CHARACTER) {
        // The edit would spoil the bytes that are not UTF-8.
        let (line, old) = (&span.line, span.text());
        format!("at {line}, write `{new}` in place of `{old}`").into()
    } else if script.line() == Some(&span.line) {
        edit.then(fixes::reload(facts))
    } else {
        edit
    }
}

/// Lets a run of the script take longer than `time`. `interval` may stay shorter.
pub(crate) fn allow_more_than(block: &Script, time: Duration) -> Fix {
    let line = block.timeout.as_ref().map(|timeout| &timeout.line);
    fixes::set_in_script(block, line, "timeout", &(time.as_secs() + 1).to_string())
}
