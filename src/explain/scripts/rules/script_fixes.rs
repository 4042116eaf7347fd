//! Fixes that make a script ask the right question, from what `init` knows of this node.

use std::time::Duration;

use crate::cli::check::DEFAULT_TIMEOUT;
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::{Client, HttpProbe, Question, Reply};
use crate::explain::scripts::observe::reading::reading::Origin;
use crate::format::text::shell_word;
use crate::keepalived::command::Command;
use crate::keepalived::config::{Line, Script};
use crate::node::hosts::bracketed;
use crate::node::profile::{CheckPlan, Route};

/// The check's options that say whom it asks and as whom. Each takes a value.
const ACCESS_OPTIONS: [&str; 8] = [
    "--url",
    "--ca",
    "--server-name",
    "--cert",
    "--key",
    "--token-file",
    "--kubeconfig",
    "--context",
];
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
    let command = command_for(script, &plan);
    let mut fix = Fix::new();
    if !plan.preparations.is_empty() {
        fix = fix.say("first prepare what apicheck needs here:");
    }
    fix = fix.then(fixes::run_all(&plan.preparations));
    let set = script.set_command(&command);
    let is_hasty = script.limit <= DEFAULT_TIMEOUT && !command.contains(" --timeout");
    Some(match script.block().filter(|_| is_hasty) {
        // A new `script` line goes to the top of the block, and moves the lines below it.
        Some(block) if block.command.is_none() => {
            fix.then(allow_more_than(block, DEFAULT_TIMEOUT)).then(set)
        }
        Some(block) => fix.then(set).then(allow_more_than(block, DEFAULT_TIMEOUT)),
        None => fix.then(set),
    })
}

/// The plan's command. A check that is apicheck already keeps its other options.
pub(crate) fn command_for(script: &ScriptFacts, plan: &CheckPlan) -> String {
    let mut command = plan.command();
    let mut probes = script.reading.probes.iter();
    if !probes.any(|probe| matches!(probe.question, Question::Http(_))) {
        return command;
    }
    let arguments = script.vetted.command.as_ref();
    let arguments = arguments
        .and_then(Command::apicheck_arguments)
        .unwrap_or_default();
    let mut arguments = arguments.iter().map(|argument| argument.to_string_lossy());
    // A monitor port has no checks to leave out, and the check refuses to be told to.
    let asks_monitor = matches!(plan.route, Route::Monitor | Route::MonitorToAdd);
    let is_dropped =
        |name: &str| ACCESS_OPTIONS.contains(&name) || asks_monitor && name == "--exclude";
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
    let is_root = script
        .vetted
        .identity
        .as_ref()
        .is_some_and(|identity| identity.uid == 0);
    is_root || value_of(plan, "--key").is_none()
}

/// Makes a request ask this node's `/readyz` in a way that works here, or else replaces the script.
pub(crate) fn ask_readyz(
    facts: &Facts,
    script: &ScriptFacts,
    request: &HttpProbe,
    origin: &Origin,
) -> Fix {
    let edit = origin
        .as_ref()
        .and_then(|line| edit_curl(facts, script, request, line));
    match (edit, replacement(facts, script)) {
        (Some(edit), Some(replacement)) => edit.or("let apicheck do the check:").then(replacement),
        (Some(fix), None) | (None, Some(fix)) => fix,
        (None, None) => unproven_edit(request),
    }
}

fn edit_curl(facts: &Facts, script: &ScriptFacts, request: &HttpProbe, line: &Line) -> Option<Fix> {
    let profile = facts.profile.as_ref()?;
    let plan = profile
        .apiserver_check()
        .filter(|plan| profile.can_prepare(plan) && plan.route == Route::ApiServer)?;
    let needs_identity = value_of(&plan, "--cert").is_some()
        && request.access.cert.is_none()
        && !request.access.has_other_identity;
    // Each list of checks answers `ok`. What else the script expects of a reply is not known.
    let gets_same_reply = request.reply == Reply::Ignored
        || request.reply == Reply::Body && request.lists_checks() && !request.url.contains('?');
    // The certificate need not have the new host, and curl cannot ask for another name.
    if !request.access.is_insecure
        || !matches!(request.client, Client::Curl | Client::LenientCurl)
        || !gets_same_reply
        || has_other_strict_request(script, line)
        || !may_read_files(script, &plan)
        || needs_identity && fixes::working_check(facts).is_none()
    {
        return None;
    }
    let mut options = Vec::new();
    if request.client == Client::LenientCurl {
        options.push("-f".to_owned());
    }
    let mut fix = Fix::new();
    if needs_identity {
        options.push(format!(
            "--cert {} --key {}",
            value_of(&plan, "--cert")?,
            value_of(&plan, "--key")?
        ));
        if profile.identity.fault.is_some() {
            fix =
                Fix::new().say("the apiserver takes no anonymous request, so make a certificate:");
            fix = fix.then(fixes::run_all(&profile.identity.certificate_commands()));
        }
    }
    let readyz = profile.readyz.as_ref()?.url();
    let text = with_url(line.text.trim(), request, &readyz)?;
    Some(fix.then(edit_line(
        facts,
        script,
        line,
        &with_options(&text, &options.join(" "))?,
    )))
}

/// Whether a request on another line would go on failing.
fn has_other_strict_request(script: &ScriptFacts, line: &Line) -> bool {
    let mut probes = script.reading.probes.iter();
    probes.any(|probe| {
        let is_strict = |request: &HttpProbe| request.client != Client::LenientCurl;
        probe.line.as_ref() != Some(line)
            && matches!(&probe.question, Question::Http(request) if is_strict(request))
    })
}

/// The line with another URL, which may be written with variables.
fn with_url(text: &str, request: &HttpProbe, url: &str) -> Option<String> {
    let mut words = text.split([' ', '\t', '"', '\'', ')', ';', '`', '|', '>']);
    let written =
        words.find(|word| *word == request.url || word.contains("://") && word.contains('$'))?;
    let (before, after) = text.split_once(written)?;
    let next = after.trim_start_matches(['"', '\'']).chars().next();
    let is_whole = !written.contains('(') && next.is_none_or(|c| " \t);|>".contains(c));
    // What follows the command may be a message that repeats the URL.
    let rest_of_command = after.split(['|', '&', ';']).next()?;
    let is_only_request = before.matches("curl ").count() == 1
        && !after.contains("curl ")
        && !rest_of_command.contains("://");
    (is_whole && is_only_request).then(|| format!("{before}{url}{after}"))
}

fn with_options(text: &str, options: &str) -> Option<String> {
    let program = ["curl ", "wget "]
        .into_iter()
        .find(|name| text.contains(name))?;
    Some(if options.is_empty() {
        text.to_owned()
    } else {
        text.replacen(program, &format!("{program}{options} "), 1)
    })
}

/// Gives the curl or wget on a line further options.
pub(crate) fn add_options(
    facts: &Facts,
    script: &ScriptFacts,
    origin: &Origin,
    options: &str,
) -> Fix {
    let edit = |line: &Line| {
        Some(edit_line(
            facts,
            script,
            line,
            &with_options(line.text.trim(), options)?,
        ))
    };
    origin
        .as_ref()
        .and_then(edit)
        .unwrap_or_else(|| format!("add the option `{options}` to the request").into())
}

/// Rewrites a line of the config or of a script. Only the config needs a reload.
pub(crate) fn edit_line(facts: &Facts, script: &ScriptFacts, line: &Line, text: &str) -> Fix {
    if script.line() == Some(line) {
        return Fix::new().replace(line, text).then(fixes::reload(facts));
    }
    Fix::new().replace(line, text)
}

/// Where this node's apiserver is not known, a line to paste could break a check that works.
fn unproven_edit(request: &HttpProbe) -> Fix {
    let port = request
        .port
        .map_or("PORT".to_owned(), |port| port.to_string());
    let host = bracketed(&request.host);
    let change = match request.client {
        Client::LenientCurl => "add -f to curl's options, and ask",
        _ => "ask",
    };
    format!("{change} https://{host}:{port}/readyz, with a credential if the apiserver takes no anonymous request; `apicheck init` on the node prints a check that works there").into()
}

fn value_of<'a>(plan: &'a CheckPlan, option: &str) -> Option<&'a str> {
    let mut from_option = plan.options.iter().skip_while(|word| *word != option);
    from_option.nth(1).map(String::as_str)
}

/// The edits that let a run of the script take longer than `time`.
pub(crate) fn allow_more_than(block: &Script, time: Duration) -> Fix {
    let enough = Duration::from_secs(time.as_secs() + 1);
    let seconds = enough.as_secs().to_string();
    let mut fix = Fix::new();
    if let Some(timeout) = &block.timeout {
        fix = fixes::set_value(&timeout.line, "timeout", &seconds);
    }
    if block.period() < enough {
        let line = block.interval.as_ref().map(|interval| &interval.line);
        fix = fix.then(fixes::set_in_script(block, line, "interval", &seconds));
    }
    fix
}
