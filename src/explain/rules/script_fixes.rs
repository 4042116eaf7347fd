//! Fixes that make a script ask the right question, from what `init` knows of this node.

use std::time::Duration;

use super::fixes;
use super::script_timeout::allow_more_than;
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::observe::scripts::ScriptFacts;
use crate::explain::observe::scripts::probes::{Client, HttpProbe};
use crate::explain::observe::scripts::reading::Origin;
use crate::keepalived::config::Line;
use crate::node::profile::{CheckPlan, Route};

/// The deadline of the check that `init` prints.
const DEADLINE: Duration = Duration::from_secs(2);
const SEE_INIT: &str = "use the check that `apicheck init` prints for this node";

/// Puts apicheck in the script's place.
pub(super) fn use_apicheck(facts: &Facts, script: &ScriptFacts) -> Fix {
    replacement(facts, script).unwrap_or_else(|| SEE_INIT.into())
}

fn replacement(facts: &Facts, script: &ScriptFacts) -> Option<Fix> {
    let plan = fixes::working_check(facts).filter(|plan| may_read_files(script, plan))?;
    let mut fix = fixes::run_all(&plan.preparations).then(script.set_command(&plan.command()));
    if let Some(block) = script.block()
        && script.limit <= DEADLINE
    {
        fix = fix.then(allow_more_than(block, DEADLINE));
    }
    Some(fix.then(fixes::reload(facts)))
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
pub(super) fn ask_readyz(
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
    let needs_files = needs_identity || !request.access.is_insecure;
    if request.client == Client::Wget
        || !may_read_files(script, &plan)
        || needs_files && fixes::working_check(facts).is_none()
    {
        return None;
    }
    let mut options = Vec::new();
    if matches!(request.client, Client::LenientCurl { .. }) {
        options.push("-f".to_owned());
    }
    if !request.access.is_insecure {
        // curl cannot ask for another name than its URL's.
        if value_of(&plan, "--server-name").is_some()
            || request
                .access
                .ca
                .as_deref()
                .is_some_and(|ca| Some(ca) != value_of(&plan, "--ca"))
        {
            return None;
        }
        if request.access.ca.is_none() {
            options.push(format!("--cacert {}", value_of(&plan, "--ca")?));
        }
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

/// The line with another URL, which may be written with variables.
fn with_url(text: &str, request: &HttpProbe, url: &str) -> Option<String> {
    let mut words = text.split([' ', '\t', '"', '\'', ')', ';', '`']);
    let written =
        words.find(|word| *word == request.url || word.contains("://") && word.contains('$'))?;
    Some(text.replacen(written, url, 1))
}

fn with_options(text: &str, options: &str) -> Option<String> {
    let (before, after) = text.split_once("curl ")?;
    Some(if options.is_empty() {
        text.to_owned()
    } else {
        format!("{before}curl {options} {after}")
    })
}

/// Gives the curl on a line further options.
pub(super) fn add_options(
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
        .unwrap_or_else(|| format!("give curl the option `{options}`").into())
}

/// Rewrites a line of the config or of a script. Only the config needs a reload.
pub(super) fn edit_line(facts: &Facts, script: &ScriptFacts, line: &Line, text: &str) -> Fix {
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
    let host = if request.host.contains(':') {
        format!("[{}]", request.host)
    } else {
        request.host.clone()
    };
    let change = match request.client {
        Client::LenientCurl { .. } => "add -f to curl's options, and ask",
        _ => "ask",
    };
    format!("{change} https://{host}:{port}/readyz, with a credential if the apiserver takes no anonymous request; `apicheck init` on the node prints a check that works there").into()
}

fn value_of<'a>(plan: &'a CheckPlan, option: &str) -> Option<&'a str> {
    let mut from_option = plan.options.iter().skip_while(|word| *word != option);
    from_option.nth(1).map(String::as_str)
}
