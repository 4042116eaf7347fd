//! Why a script fails: the line that the trace shows, and what apicheck got in that line's place.

use std::net::IpAddr;

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix, Thing};
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::checks::missing::Missing;
use crate::explain::scripts::observe::checks::question::CheckAnswer;
use crate::explain::scripts::observe::reading::probes::{HttpProbe, Query, Tool};
use crate::explain::scripts::observe::reading::{ScriptFacts, ScriptLine};
use crate::explain::scripts::rules::replayed::said;
use crate::explain::scripts::rules::script_fixes::{add_options, ask_readyz, use_apicheck};
use crate::explain::scripts::rules::scripts::asks_apiserver;
use crate::reason::Reason;
use crate::report::json::RunJson;

/// Gives the finding about a failing script its cause and fix, where one is known.
pub(super) fn with_cause(facts: &Facts, examined: &CheckFacts, mut found: Finding) -> Finding {
    let answers = &examined.answers;
    let Some(script) = facts.scripts.configured.named(examined.check.name()) else {
        return found;
    };
    if let Some(vip) = needed_vip(facts, script) {
        return needs_vip(script, examined, found, vip);
    }
    if let Some((name, stop)) = stopped_by_notify(facts, examined) {
        return needs_stopped(facts, script, examined, found, name, stop);
    }
    let failed = examined.failed_question();
    let reached = answers.asked.iter().find(|answer| answer.verdict.is_some());
    let proxied = answers.asked.iter().find_map(|answer| {
        let request = answer.request.as_ref()?;
        Some((answer, request, request.access.proxy?))
    });
    found = match (failed, &answers.missing, proxied) {
        (Some((answer, verdict)), ..) if asks_apiserver(facts, script) => {
            let also = proxied.map(|(.., by)| format!("also, `{by}` sends the request to a proxy"));
            let mut found = at_apiserver(facts, script, found, answer, verdict);
            found.evidence.extend(also);
            found
        }
        (_, Some((missing, line)), _) => is_missing(script, found.at_origin(line), missing),
        (Some((answer, verdict)), ..) => at_other_server(script, found, answer, verdict),
        (.., Some((answer, request, by))) => at_proxy(facts, script, found, answer, request, by),
        _ => unexplained(script, examined, found, reached),
    };
    match script.reading.unset.first() {
        Some(name) if failed.is_some() || answers.missing.is_some() => found
            .evidence(format!("nothing sets ${name}, so it is empty"))
            .fix(format!("give {name} its value at the top of the script")),
        _ => found,
    }
}

/// No server and no process is at fault, so all that is known is the line.
fn unexplained(
    script: &ScriptFacts,
    examined: &CheckFacts,
    mut found: Finding,
    reached: Option<&CheckAnswer>,
) -> Finding {
    found
        .evidence
        .extend(reached.map(|answer| asked(answer, "reached the server")));
    if reached.is_some_and(is_turned_away) {
        return found
            .evidence("the server wants a credential, and apicheck does not send the script's")
            .fix("see whether the script's token or password is valid and may read that path");
    }
    let last = examined.answers.last_line.as_ref();
    let Some(last) = last.filter(|last| last.line.as_ref() != script.line() && last.line.is_some())
    else {
        return found;
    };
    let why = if last.is_decisive {
        "this is the line that fails"
    } else {
        "this is the last line that runs before the script gives up"
    };
    found = found.at_origin(&last.line).evidence(why);
    if found.fix.is_some() {
        return found;
    }
    found.fix(
        "run this line by hand, without any option that hides its errors, and fix the error that it shows",
    )
}

/// Whether the script may have ended at a request to the apiserver.
pub(super) fn may_end_at_apiserver(
    facts: &Facts,
    script: &ScriptFacts,
    examined: &CheckFacts,
) -> bool {
    !examined.answers.asked.is_empty() && asks_apiserver(facts, script)
}

/// The VIP that the last line of a failing script names, if the script guards it and lacks it.
pub(crate) fn needed_vip(facts: &Facts, script: &ScriptFacts) -> Option<IpAddr> {
    let examined = facts.scripts.checks.named(script.name())?;
    let last = examined.answers.last_line.as_ref()?;
    let answers = &examined.answers;
    let is_elsewhere = |line: &ScriptLine| *line != last.line;
    // Any reply, and a refusal too, comes from a node that has the address.
    let has_other_cause = answers.asked.iter().any(|answer| match answer.failure() {
        Some(verdict) if matches!(verdict.reason, Reason::Unreachable | Reason::ConnectTimeout) => {
            is_elsewhere(&answer.line)
        }
        Some(_) => true,
        None => answer.verdict.is_some() && !is_elsewhere(&answer.line),
    });
    if has_other_cause || answers.missing.is_some() || examined.replay_passed() {
        return None;
    }
    let names = |vip: &IpAddr| {
        let is_in_address = |c: char| {
            c.is_ascii_digit() || c == '.' || vip.is_ipv6() && (c == ':' || c.is_ascii_hexdigit())
        };
        let text = last.text.replace('\\', "");
        let mut words = text.split(|c| !is_in_address(c));
        words.any(|word| word.parse() == Ok(*vip))
    };
    let mut guarded = facts
        .instances()
        .iter()
        .filter(|instance| script.guards(instance));
    guarded.find_map(|instance| {
        let mut vips = instance.addresses.iter().map(|address| address.ip);
        vips.find(|vip| names(vip) && facts.network.holds(instance, *vip) == Some(false))
    })
}

fn needs_vip(
    script: &ScriptFacts,
    examined: &CheckFacts,
    mut found: Finding,
    vip: IpAddr,
) -> Finding {
    found.message = format!("{} needs the VIP that it guards", script.label());
    at_last_line(script, examined, found)
        .evidence(format!("its last command asks for {vip}, which this node does not hold"))
        .evidence("a node whose check fails is not given the VIP, so the check goes on failing and the node cannot take over")
        .fix("remove this test from the check. Check the server at an address of this node, such as 127.0.0.1")
}

/// The service that the script misses, and the line of a notify script that stops it.
fn stopped_by_notify<'a>(
    facts: &'a Facts,
    examined: &CheckFacts,
) -> Option<&'a (String, ScriptLine)> {
    let (answers, configured) = (&examined.answers, &facts.scripts.configured);
    let script = configured.named(examined.check.name())?;
    let is_balancers = |question: &Query| {
        (facts.service.balancer.as_ref()).is_some_and(|balancer| balancer.is_asked_by(question))
    };
    let asks_balancer = script
        .reading
        .probes
        .iter()
        .any(|probe| is_balancers(&probe.question));
    let is_missed = |name: &str| match &answers.missing {
        Some((Missing::Process(process), _)) => name.starts_with(process.as_str()),
        Some((Missing::Port(_), _)) => {
            asks_balancer
                && configured
                    .balancer
                    .as_ref()
                    .is_some_and(|balancer| balancer.program == name)
        }
        Some((Missing::Address(_), _)) => false,
        None => {
            answers.asked.is_empty()
                && answers.last_line.as_ref().is_some_and(|last| {
                    let mut words = last
                        .text
                        .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
                    words.any(|word| word == name)
                })
        }
    };
    // On the holder, something else has stopped it.
    let mut stops = configured
        .stopped_by_notify
        .iter()
        .filter(|_| facts.held_vips().is_empty());
    stops.find(|(name, _)| !name.contains("keepalived") && is_missed(name))
}

fn needs_stopped(
    facts: &Facts,
    script: &ScriptFacts,
    examined: &CheckFacts,
    mut found: Finding,
    name: &str,
    stop: &ScriptLine,
) -> Finding {
    found.message = format!(
        "{} needs `{name}`, which a notify script stops",
        script.label()
    );
    let place = stop
        .as_ref()
        .map_or("a notify script".to_owned(), ToString::to_string);
    let is_balancer = (facts.scripts.configured.balancer.as_ref())
        .is_some_and(|balancer| balancer.program == name);
    at_last_line(script, examined, found)
        .breaks(is_balancer.then_some(Thing::Balancer))
        .evidence(format!("{place} stops `{name}` when this node does not hold the VIP"))
        .evidence("the check then fails, so this node cannot take the VIP back")
        .fix(format!("remove the command that stops `{name}` at {place}, then start `{name}` and keep it running on every node"))
}

/// Points at the last line, as the whole cause: no failure of a server explains it.
fn at_last_line(script: &ScriptFacts, examined: &CheckFacts, mut found: Finding) -> Finding {
    let answers = &examined.answers;
    let missed = answers.missing.as_ref().map(|(_, line)| line);
    if let Some(line) = missed.or(answers.last_line.as_ref().map(|last| &last.line)) {
        found = found.at_origin(line);
    }
    if !answers
        .last_line
        .as_ref()
        .is_some_and(|last| last.is_decisive)
    {
        found = found.inferred();
    }
    found.follows([Thing::Check(script.name().to_owned())])
}

fn asked(answer: &CheckAnswer, result: &str) -> String {
    let url = answer.target.to_string();
    format!(
        "apicheck asked {} too, and {result}",
        url.trim_end_matches('.')
    )
}

/// Whether the server turned apicheck away, which lacks the credential that the script sends.
fn is_turned_away(answer: &CheckAnswer) -> bool {
    let request = answer.request.as_ref();
    request.is_some_and(|request| request.access.has_other_identity)
        && matches!(
            answer.verdict.as_ref().and_then(RunJson::status),
            Some(401 | 403)
        )
}

fn at_apiserver(
    facts: &Facts,
    script: &ScriptFacts,
    mut found: Finding,
    answer: &CheckAnswer,
    verdict: &RunJson,
) -> Finding {
    found.message = format!("{} fails with {}", script.label(), verdict.reason.id());
    let has_balancer = fixes::is_behind_balancer(facts);
    let fix = match &answer.request {
        _ if !is_misdirected(facts, answer, verdict) => advice(verdict),
        Some(request) if !has_balancer => ask_readyz(facts, script, request),
        _ => Fix::new()
            .say("let apicheck do the check:")
            .then(use_apicheck(facts, script)),
    };
    let names_no_ca = (answer.request.as_ref()).is_some_and(|request| request.access.ca.is_none());
    let got = if verdict.reason == Reason::TlsUntrusted && names_no_ca {
        asked(
            answer,
            "none of the system's CAs signed the server's certificate",
        )
    } else {
        asked(answer, &format!("got {}", said(verdict)))
    };
    found.at_origin(&answer.line).evidence(got).fix(fix)
}

/// Whether the apiserver is well enough, and the request is what is wrong.
fn is_misdirected(facts: &Facts, answer: &CheckAnswer, verdict: &RunJson) -> bool {
    use Reason::{Forbidden, Refused, TlsName, TlsUntrusted, Unauthorized};
    let is_wrong = matches!(
        verdict.reason,
        TlsUntrusted | TlsName | Unauthorized | Forbidden
    ) || matches!(verdict.status(), Some(400 | 404));
    let profile = facts.profile.as_ref();
    let direct =
        profile.filter(|profile| profile.has_apiserver && !fixes::is_behind_balancer(facts));
    let readyz = direct.and_then(|profile| profile.readyz.as_ref());
    let is_elsewhere = readyz.is_some_and(|readyz| {
        let is_loopback = readyz.ip().is_some_and(|ip| ip.is_loopback());
        readyz.port() != answer.target.port()
            || !is_loopback && readyz.host() != answer.target.host()
    });
    is_wrong || verdict.reason == Refused && is_elsewhere
}

/// The check's own words and hints are about an apiserver, so they are left out.
fn at_other_server(
    script: &ScriptFacts,
    mut found: Finding,
    answer: &CheckAnswer,
    verdict: &RunJson,
) -> Finding {
    found.message = format!("{} gets no good answer", script.label());
    let got = verdict
        .status()
        .map_or(verdict.reason.id().to_owned(), |code| {
            format!("status {code}")
        });
    let fix = advice_on_other_server(verdict);
    let got = asked(answer, &format!("got {got}"));
    found.at_origin(&answer.line).evidence(got).fix(fix)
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

fn is_missing(script: &ScriptFacts, mut found: Finding, missing: &Missing) -> Finding {
    let (what, why, fix) = match missing {
        Missing::Port(port) => (
            format!("port {port} closed"),
            format!("nothing on this node listens on port {port}"),
            "start the server, or correct the port in the script",
        ),
        Missing::Address(address) => (
            format!("port {} closed", address.port()),
            format!("the server listens only on {address}"),
            "make the script ask that address",
        ),
        Missing::Process(name) => (
            format!("no `{name}`"),
            format!("no process on this node is called {name}"),
            "start the server, or correct its name in the script",
        ),
    };
    found.message = format!("{} finds {what}", script.label());
    // A script that cannot be read may have any use for the port.
    if script.reading.is_opaque {
        found = found.inferred();
    }
    found.evidence(why).fix(fix)
}

fn at_proxy(
    facts: &Facts,
    script: &ScriptFacts,
    mut found: Finding,
    answer: &CheckAnswer,
    request: &HttpProbe,
    by: &str,
) -> Finding {
    found.message = format!("{} asks a proxy, not the server", script.label());
    let option = match request.client {
        Tool::Wget => "--no-proxy".to_owned(),
        _ => format!("--noproxy {}", request.host),
    };
    found
        .at_origin(&answer.line)
        .evidence(asked(answer, "reached the server"))
        .evidence(format!("`{by}` sends the script's request to a proxy"))
        .fix(add_options(facts, script, &answer.line, &option))
}

/// What the check advises, short of running `explain`.
pub(super) fn advice(trace: &RunJson) -> Fix {
    let Some(hint) = &trace.hint else {
        return Fix::from_advice(trace.reason.advice());
    };
    let clauses = hint.split("; ").map(|clause| {
        if clause.contains("apicheck explain") {
            "read the server's log"
        } else {
            clause
        }
    });
    clauses.collect::<Vec<_>>().join("; ").into()
}
