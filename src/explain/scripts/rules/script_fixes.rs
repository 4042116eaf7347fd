//! Fixes that make a script ask the right question, from what `init` knows of this node.

use std::ffi::OsString;
use std::time::Duration;

use crate::explain::facts::Facts;
use crate::explain::findings::{Fix, Span};
use crate::explain::fixes;
use crate::explain::scripts::observe::reading::Origin;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::{Client, HttpProbe, Question, Reply};
use crate::format::text::shell_word;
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
    probes.find(|probe| matches!(probe.question, Question::Http(_)))?;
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
    let url = written_url(line, request)?;
    let edited = Line::new(
        line.file.clone(),
        line.number,
        &url.replaced(&profile.readyz.as_ref()?.url()),
    );
    let text = program_on(&edited)?.replaced(format!("curl {}", options.join(" ")).trim_end());
    Some(fix.then(edit_line(
        facts,
        script,
        &line.span(0..line.text.len()),
        &text,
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

/// The URL of the only request on a line, which may be written with variables.
fn written_url(line: &Line, request: &HttpProbe) -> Option<Span> {
    let text = line.code();
    let mut words = text.split([' ', '\t', '"', '\'', ')', ';', '`', '|', '>']);
    let written =
        words.find(|word| *word == request.url || word.contains("://") && word.contains('$'))?;
    let (before, after) = text.split_once(written)?;
    let next = after.trim_start_matches(['"', '\'']).chars().next();
    let is_whole = !written.contains('(') && next.is_none_or(|c| " \t);|>".contains(c));
    // What follows the command may be a message that repeats the URL.
    let rest_of_command = after.split(['|', '&', ';']).next()?;
    let is_only_url = before.contains("curl ") && !rest_of_command.contains("://");
    (is_whole && is_only_url).then(|| line.span(before.len()..before.len() + written.len()))
}

/// The name of the only curl or wget on a line.
fn program_on(line: &Line) -> Option<Span> {
    let mut found = ["curl ", "wget "]
        .into_iter()
        .flat_map(|name| line.code().match_indices(name));
    let (start, name) = found.next().filter(|_| found.next().is_none())?;
    Some(line.span(start..start + name.trim_end().len()))
}

/// Gives the curl or wget on a line further options.
pub(crate) fn add_options(
    facts: &Facts,
    script: &ScriptFacts,
    origin: &Origin,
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
        format!(
            "at {}, write `{new}` in place of `{}`",
            span.line,
            span.text()
        )
        .into()
    } else if script.line() == Some(&span.line) {
        edit.then(fixes::reload(facts))
    } else {
        edit
    }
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

/// Lets a run of the script take longer than `time`. `interval` may stay shorter.
pub(crate) fn allow_more_than(block: &Script, time: Duration) -> Fix {
    let line = block.timeout.as_ref().map(|timeout| &timeout.line);
    fixes::set_in_script(block, line, "timeout", &(time.as_secs() + 1).to_string())
}
