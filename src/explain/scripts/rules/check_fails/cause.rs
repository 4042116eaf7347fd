//! Why a script fails: the line that the trace shows, and what apicheck got in that line's place.

use std::net::IpAddr;

use super::asks_balancer;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Thing};
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::missing::Missing;
use crate::explain::scripts::observe::{CheckAnswer, CheckFacts, ScriptFacts, ScriptLine, Tool};
use crate::explain::scripts::rules::replayed::said;
use crate::explain::scripts::rules::script_fixes::{add_options, ask_readyz, use_apicheck};
use crate::explain::scripts::rules::scripts::asks_apiserver;
use crate::reason::Reason;
use crate::report::json::RunJson;

/// Gives the finding about a failing script its cause and fix, where one is known.
pub(super) fn with_cause(facts: &Facts, examined: &CheckFacts, found: Finding) -> Finding {
    let (script, answers, label) = (&examined.check, &examined.answers, examined.check.label());
    if let Some(vip) = needed_vip(facts, examined) {
        return needs_vip(at_last_line(examined, found), script, vip);
    }
    if let Some(stop) = stopped_by_notify(facts, examined) {
        return needs_stopped(at_last_line(examined, found), facts, script, stop);
    }
    let failed = examined.failed_question();
    let proxied = answers.asked.iter().find_map(|answer| {
        let request = answer.request.as_ref()?;
        Some((answer, request, request.access.proxy?))
    });
    let found = match (failed, &answers.missing, proxied) {
        (Some((answer, verdict)), ..) if asks_apiserver(facts, script) => {
            let also = proxied.map(|(.., by)| format!("also, `{by}` sends the request to a proxy"));
            at_apiserver(found, facts, script, answer, verdict).evidence_from(also)
        }
        (_, Some((missing, line)), _) => is_missing(found.at_origin(line), script, missing),
        // The check's own words and hints are about an apiserver, so they are left out.
        (Some((answer, verdict)), ..) => {
            let status = verdict.status().map(|code| format!("status {code}"));
            let got = status.unwrap_or(verdict.reason.id().to_owned());
            asked(found, answer, &format!("got {got}"))
                .at_origin(&answer.line)
                .headed(format!("{label} gets no good answer"))
                .fix(advice_on_other_server(verdict))
        }
        (.., Some((answer, request, by))) => {
            let option = match request.client {
                Tool::Wget => "--no-proxy".to_owned(),
                _ => format!("--noproxy {}", request.host),
            };
            asked(found, answer, "reached the server")
                .at_origin(&answer.line)
                .headed(format!("{label} asks a proxy, not the server"))
                .evidence(format!("`{by}` sends the script's request to a proxy"))
                .fix(add_options(facts, script, &answer.line, &option))
        }
        _ => unexplained(found, examined),
    };
    match script.reading.unset.first() {
        Some(name) if failed.is_some() || answers.missing.is_some() => found
            .evidence(format!("nothing sets ${name}, so it is empty"))
            .fix(format!("give {name} its value at the top of the script")),
        _ => found,
    }
}

/// Adds what came of it when apicheck asked in the script's place.
fn asked(found: Finding, answer: &CheckAnswer, result: &str) -> Finding {
    let url = answer.target.to_string();
    let url = url.trim_end_matches('.');
    found.evidence(format!("apicheck asked {url} too, and {result}"))
}

/// No server and no process is at fault, so all that is known is the line.
fn unexplained(mut found: Finding, examined: &CheckFacts) -> Finding {
    let mut answers = examined.answers.asked.iter();
    if let Some((answer, verdict)) = answers.find_map(|one| Some((one, one.verdict.as_ref()?))) {
        found = asked(found, answer, "reached the server");
        if answer.lacks_identity() && matches!(verdict.status(), Some(401 | 403)) {
            return found
                .evidence("the server wants a credential, and apicheck does not send the script's")
                .fix("see whether the script's token or password is valid and may read that path");
        }
    }
    let is_in_script = |line: &ScriptLine| line.is_some() && line.as_ref() != examined.check.line();
    let last = examined.answers.last_line.as_ref();
    let Some(last) = last.filter(|last| is_in_script(&last.line)) else {
        return found;
    };
    let advice = "run this line by hand, without any option that hides its errors, and fix the \
        error that it shows";
    found.fix.get_or_insert(advice.into());
    found.at_origin(&last.line).evidence(if last.is_decisive {
        "this is the line that fails"
    } else {
        "this is the last line that runs before the script gives up"
    })
}

/// The VIP that the last line of a failing script names, if the script guards it and lacks it.
pub(crate) fn needed_vip(facts: &Facts, examined: &CheckFacts) -> Option<IpAddr> {
    let (answers, last) = (&examined.answers, examined.answers.last_line.as_ref()?);
    // Any reply, and a refusal too, comes from a node that has the address.
    let is_other_cause = |answer: &CheckAnswer| match answer.failure().map(|got| got.reason) {
        Some(Reason::Unreachable | Reason::ConnectTimeout) => answer.line != last.line,
        Some(_) => true,
        None => answer.verdict.is_some() && answer.line == last.line,
    };
    let has_other_cause = answers.asked.iter().any(is_other_cause) || answers.missing.is_some();
    if has_other_cause || examined.replay_passed() {
        return None;
    }
    let text = last.text.replace('\\', "");
    let names = |vip: &IpAddr| {
        let is_in_address = |c: char| {
            c.is_ascii_digit() || c == '.' || vip.is_ipv6() && (c == ':' || c.is_ascii_hexdigit())
        };
        (text.split(|c| !is_in_address(c))).any(|word| word.parse() == Ok(*vip))
    };
    examined.check.guarded(facts).iter().find_map(|instance| {
        let mut vips = instance.addresses.iter().map(|address| address.ip);
        vips.find(|vip| names(vip) && facts.network.holds(instance, *vip) == Some(false))
    })
}

fn needs_vip(found: Finding, script: &ScriptFacts, vip: IpAddr) -> Finding {
    found
        .headed(format!("{} needs the VIP that it guards", script.label()))
        .evidence(format!("its last command asks for {vip}, which this node does not hold"))
        .evidence("a node whose check fails is not given the VIP, so the check goes on failing and the node cannot take over")
        .fix("remove this test from the check. Check the server at an address of this node, such as 127.0.0.1")
}

/// The service that the script misses, and the line of a notify script that stops it.
fn stopped_by_notify<'a>(
    facts: &'a Facts,
    examined: &CheckFacts,
) -> Option<&'a (String, ScriptLine)> {
    let answers = &examined.answers;
    let ends_name = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
    let is_missed = |name: &str| match (&answers.missing, &answers.last_line) {
        (Some((Missing::Process(process), _)), _) => name.starts_with(process.as_str()),
        (Some((Missing::Port(_), _)), _) => {
            asks_balancer(facts, &examined.check) && is_balancer(facts, name)
        }
        (None, Some(last)) => {
            answers.asked.is_empty() && last.text.split(ends_name).any(|word| word == name)
        }
        _ => false,
    };
    let mut stops = facts.scripts.configured.stopped_by_notify.iter();
    let stop = stops.find(|(name, _)| !name.contains("keepalived") && is_missed(name));
    // On the holder, something else has stopped it.
    stop.filter(|_| facts.held_vips().is_empty())
}

fn is_balancer(facts: &Facts, name: &str) -> bool {
    matches!(&facts.scripts.configured.balancer, Some(balancer) if balancer.program == name)
}

fn needs_stopped(
    found: Finding,
    facts: &Facts,
    script: &ScriptFacts,
    (name, stop): &(String, ScriptLine),
) -> Finding {
    let place = (stop.as_ref()).map_or("a notify script".to_owned(), ToString::to_string);
    found
        .headed(format!("{} needs `{name}`, which a notify script stops", script.label()))
        .breaks(is_balancer(facts, name).then_some(Thing::Balancer))
        .evidence(format!("{place} stops `{name}` when this node does not hold the VIP"))
        .evidence("the check then fails, so this node cannot take the VIP back")
        .fix(format!("remove the command that stops `{name}` at {place}, then start `{name}` and keep it running on every node"))
}

/// Points at the last line, as the whole cause: no failure of a server explains it.
fn at_last_line(examined: &CheckFacts, mut found: Finding) -> Finding {
    let (missing, last) = (
        &examined.answers.missing,
        examined.answers.last_line.as_ref(),
    );
    if let Some(line) = (missing.as_ref().map(|(_, line)| line)).or(last.map(|last| &last.line)) {
        found = found.at_origin(line);
    }
    if !last.is_some_and(|last| last.is_decisive) {
        found = found.inferred();
    }
    found.follows([examined.check.thing()])
}

fn at_apiserver(
    found: Finding,
    facts: &Facts,
    script: &ScriptFacts,
    answer: &CheckAnswer,
    verdict: &RunJson,
) -> Finding {
    let fix = match &answer.request {
        _ if !is_misdirected(facts, answer, verdict) => advice(verdict),
        Some(request) if !fixes::is_behind_balancer(facts) => ask_readyz(facts, script, request),
        _ => Fix::from("let apicheck do the check:").then(use_apicheck(facts, script)),
    };
    let names_no_ca = matches!(&answer.request, Some(request) if request.access.ca.is_none());
    let result = if verdict.reason == Reason::TlsUntrusted && names_no_ca {
        "none of the system's CAs signed the server's certificate".to_owned()
    } else {
        format!("got {}", said(verdict))
    };
    let message = format!("{} fails with {}", script.label(), verdict.reason.id());
    let found = asked(found, answer, &result).at_origin(&answer.line);
    found.headed(message).fix(fix)
}

/// Whether the apiserver is well enough, and the request is what is wrong.
fn is_misdirected(facts: &Facts, answer: &CheckAnswer, verdict: &RunJson) -> bool {
    use Reason::{Forbidden, Refused, TlsName, TlsUntrusted, Unauthorized};
    let profile = facts.profile.as_ref();
    let direct =
        profile.filter(|profile| profile.has_apiserver && !fixes::is_behind_balancer(facts));
    match (verdict.reason, direct.and_then(|own| own.readyz.as_ref())) {
        (TlsUntrusted | TlsName | Unauthorized | Forbidden, _) => true,
        (Refused, Some(readyz)) => {
            let is_loopback = readyz.ip().is_some_and(|ip| ip.is_loopback());
            readyz.port() != answer.target.port()
                || !is_loopback && readyz.host() != answer.target.host()
        }
        _ => matches!(verdict.status(), Some(400 | 404)),
    }
}

pub(super) fn advice_on_other_server(verdict: &RunJson) -> &'static str {
    use Reason::{TlsExpired, TlsName, TlsUntrusted};
    match (verdict.reason, verdict.status()) {
        (_, Some(401 | 403)) => "send a credential, or ask a path that needs none",
        (_, Some(400..500)) => "correct the URL that the check asks",
        (TlsUntrusted, _) => "give the request the CA that signed the server's certificate",
        (TlsName, _) => "ask by a name that the server's certificate has",
        (TlsExpired, _) => "renew the server's certificate",
        _ => "repair that server; its log may say what is wrong",
    }
}

fn is_missing(mut found: Finding, script: &ScriptFacts, missing: &Missing) -> Finding {
    // A script that cannot be read may have any use for the port.
    if script.reading.is_opaque {
        found = found.inferred();
    }
    let finds = |what| found.headed(format!("{} finds {what}", script.label()));
    match missing {
        Missing::Port(port) => finds(format!("port {port} closed"))
            .evidence(format!("nothing on this node listens on port {port}"))
            .fix("start the server, or correct the port in the script"),
        Missing::Address(address) => finds(format!("port {} closed", address.port()))
            .evidence(format!("the server listens only on {address}"))
            .fix("make the script ask that address"),
        Missing::Process(name) => finds(format!("no `{name}`"))
            .evidence(format!("no process on this node is called {name}"))
            .fix("start the server, or correct its name in the script"),
    }
}

/// What the check advises, short of running `explain`.
pub(super) fn advice(trace: &RunJson) -> Fix {
    let Some(hint) = &trace.hint else {
        return Fix::from_advice(trace.reason.advice());
    };
    let mut clauses: Vec<_> = hint.split("; ").collect();
    for clause in &mut clauses {
        if clause.contains("apicheck explain") {
            *clause = "read the server's log";
        }
    }
    clauses.join("; ").into()
}
