//! Why a script fails, from what our own check got in its place. `check-fails` shows it.

use super::replayed::said;
use super::script_fixes::{add_options, ask_readyz, use_apicheck};
use super::scripts::asks_apiserver;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Fix};
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::CheckFacts;
use crate::explain::scripts::observe::checks::missing::Missing;
use crate::explain::scripts::observe::checks::question::{Answer, Proxied};
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::{Client, Question};
use crate::reason::Reason;
use crate::report::json::Verdict;

/// Gives the finding about a failing script its cause and fix, where one is known.
pub(crate) fn with_cause(facts: &Facts, examined: &CheckFacts, mut found: Finding) -> Finding {
    let answers = &examined.answers;
    let Some(script) = facts.scripts.configured.named(examined.check.name()) else {
        return found;
    };
    for name in &answers.empty_variables {
        found = found.evidence(format!("nothing sets ${name}, so it is empty"));
    }
    let mut replies = answers.asked.iter();
    let reached = replies.find(|answer| answer.verdict.is_some());
    let failed = examined.failed_question();
    if let Some((answer, verdict)) = failed
        && asks_apiserver(facts, script)
    {
        let found = at_apiserver(facts, script, found, answer, verdict);
        return match &answers.proxy {
            Some(proxied) => found.evidence(format!("also, {}", sent_away(proxied))),
            None => found,
        };
    }
    if let Some((missing, line)) = &answers.missing {
        let found = is_missing(script, found.at_origin(line), missing);
        return match answers.empty_variables.first() {
            Some(name) => found.fix(format!("give {name} its value at the top of the script")),
            None => found,
        };
    }
    if let Some((answer, verdict)) = failed {
        return at_other_server(script, found, answer, verdict);
    }
    let Some(answer) = reached else {
        let mut probes = script.reading.probes.iter();
        if found.fix.is_none() && probes.any(|probe| matches!(probe.question, Question::Http(_))) {
            return found.fix(
                "send its request by hand, and not silently: only health paths of this node are \
                 asked in a script's place",
            );
        }
        if found.fix.is_none() && !script.reading.files.is_empty() {
            return found.fix("put `set -x` below the script's first line, and run this again");
        }
        return found;
    };
    found = found.evidence(asked(answer, "reached the server"));
    match &answers.proxy {
        Some(proxied) => at_proxy(facts, script, found, proxied),
        None if is_turned_away(answer) => found
            .evidence(
                "the server wants a credential, and the script's own is not sent in its place",
            )
            .fix("see whether the script's token or password is valid and may read that path"),
        None => found.fix("the server answers, so look at what else the script tests"),
    }
}

fn asked(answer: &Answer, result: &str) -> String {
    let url = answer.target.to_string();
    format!(
        "apicheck asked {} too, and {result}",
        url.trim_end_matches('.')
    )
}

/// Whether the server turned our check away, which lacks the credential that the script sends.
fn is_turned_away(answer: &Answer) -> bool {
    let request = answer.request.as_ref();
    request.is_some_and(|request| request.access.has_other_identity)
        && matches!(
            answer.verdict.as_ref().and_then(Verdict::status),
            Some(401 | 403)
        )
}

fn at_apiserver(
    facts: &Facts,
    script: &ScriptFacts,
    mut found: Finding,
    answer: &Answer,
    verdict: &Verdict,
) -> Finding {
    found.message = format!("{} fails with {}", script.name(), verdict.reason.id());
    let has_balancer = fixes::is_behind_balancer(facts);
    let fix = match &answer.request {
        _ if !is_misdirected(facts, answer, verdict) => advice(verdict),
        Some(request) if !has_balancer => ask_readyz(facts, script, request, &answer.line),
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
fn is_misdirected(facts: &Facts, answer: &Answer, verdict: &Verdict) -> bool {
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
    answer: &Answer,
    verdict: &Verdict,
) -> Finding {
    found.message = format!("{} gets no good answer", script.name());
    let got = verdict
        .status()
        .map_or(verdict.reason.id().to_owned(), |code| {
            format!("status {code}")
        });
    let fix = advice_on_other_server(verdict);
    let got = asked(answer, &format!("got {got}"));
    found.at_origin(&answer.line).evidence(got).fix(fix)
}

pub(crate) fn advice_on_other_server(verdict: &Verdict) -> &'static str {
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
            "have the script ask that address",
        ),
        Missing::Process(name) => (
            format!("no {name}"),
            format!("no process on this node is called {name}"),
            "start the server, or correct its name in the script",
        ),
    };
    found.message = format!("{} finds {what}", script.name());
    // A script that we cannot read may have any use for the port.
    if script.reading.is_opaque {
        found = found.inferred();
    }
    found.evidence(why).fix(fix)
}

fn sent_away(proxied: &Proxied) -> String {
    format!("{} sends the request to a proxy", proxied.by)
}

fn at_proxy(facts: &Facts, script: &ScriptFacts, mut found: Finding, proxied: &Proxied) -> Finding {
    found.message = format!("{} asks a proxy, not the server", script.name());
    let option = if proxied.request.client == Client::Wget {
        "--no-proxy".to_owned()
    } else if script.line() == proxied.line.as_ref() {
        // The config has quotes of its own.
        format!("--noproxy {}", proxied.request.host)
    } else {
        "--noproxy '*'".to_owned()
    };
    let fix = add_options(facts, script, &proxied.line, &option);
    found
        .at_origin(&proxied.line)
        .evidence(sent_away(proxied))
        .fix(fix)
}

/// What the check advises, short of running `explain`.
pub(crate) fn advice(trace: &Verdict) -> Fix {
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
