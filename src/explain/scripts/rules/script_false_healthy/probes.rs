//! Probes that get a good answer while the server is out.

use super::{WeakSpot, Weakness, guarded};
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::question::CheckAnswer;
use crate::explain::scripts::observe::reading::probes::{
    HttpProbe, Query, Reply, ServerState, Tool,
};
use crate::explain::scripts::observe::reading::{ScriptFacts, ScriptProbe};
use crate::explain::scripts::rules::script_fixes::{add_options, ask_readyz, use_apicheck};
use crate::explain::scripts::rules::scripts::{asks_apiserver, is_api_request};
use crate::node::balancer::{APISERVER_PORTS, Bind};

pub(super) enum Judged {
    /// It tests something that fails when the API or its balancer does.
    Sound,
    /// It has nothing to do with the API.
    Unrelated,
    Weak(WeakSpot),
}

pub(super) fn judge_probe(facts: &Facts, script: &ScriptFacts, probe: &ScriptProbe) -> Judged {
    let replace = |weakness, is_grave| weak(probe, weakness, use_apicheck(facts, script), is_grave);
    let asked = || Some(answer(facts, script, probe)?.target.host());
    let host = probe.host.as_deref().or_else(asked).unwrap_or_default();
    let asks_vip = || Weakness::AsksVip(host.to_owned());
    match &probe.question {
        Query::Port(port) if is_vip(facts, script, host) && !APISERVER_PORTS.contains(port) => {
            weak(probe, asks_vip(), ask_this_node(host), true)
        }
        Query::Port(_) | Query::Kubectl(_) if is_vip(facts, script, host) => {
            replace(asks_vip(), true)
        }
        Query::Http(request) => judge_request(facts, script, probe, request),
        Query::Nothing(word) => replace(Weakness::OnlyPrints(word.clone()), true),
        Query::ApiserverProcess => replace(Weakness::OnlyProcess, true),
        Query::BalancerProcess | Query::Kubectl(_) => Judged::Sound,
        Query::Port(port) if listeners(facts).any(|listener| listener.port == *port) => {
            Judged::Sound
        }
        Query::Port(port) if APISERVER_PORTS.contains(port) => replace(Weakness::OnlyPort, false),
        Query::Port(_) => Judged::Unrelated,
    }
}

fn judge_request(
    facts: &Facts,
    script: &ScriptFacts,
    probe: &ScriptProbe,
    request: &HttpProbe,
) -> Judged {
    let HttpProbe { host, path, .. } = request;
    let address = facts.scripts.configured.address_of(host);
    let is_balanced = listeners(facts).any(|listener| {
        let is_elsewhere = listener.address.zip(address).is_some_and(|(bound, asked)| {
            bound != asked
                && !bound.is_unspecified()
                && !(bound.is_loopback() && asked.is_loopback())
        });
        Some(listener.port) == request.port && !is_elsewhere
    });
    let is_api = is_api_request(script, probe) && asks_apiserver(facts, script);
    let correct = || match request.client {
        Tool::Apicheck(_) => correct_url(facts, script, request),
        _ => ask_readyz(facts, script, request),
    };
    if is_vip(facts, script, host) {
        let fix = if is_api && !is_balanced && facts.profile.is_some() {
            correct()
        } else {
            ask_this_node(host)
        };
        return weak(probe, Weakness::AsksVip(host.clone()), fix, true);
    }
    // A balancer on loopback alone, such as kubeasz's, is not what the VIP leads to.
    let is_hidden =
        listeners(facts).all(|listener| listener.address.is_some_and(|ip| ip.is_loopback()));
    let is_local = address.is_some_and(|ip| ip.is_loopback());
    if is_balanced && is_hidden && is_local && request.tls {
        let address = format!("{host}:{}", request.port.unwrap_or_default());
        let fix = "use the check that `apicheck init --target apiserver` prints";
        return weak(probe, Weakness::AsksBalancer(address), fix, false);
    }
    let blind_spot = script.reading.blind_spot.as_ref();
    let passes_on_error = blind_spot.filter(|spot| spot.outage == ServerState::Erring);
    let is_lenient = request.client == Tool::LenientCurl
        && (request.reply == Reply::Ignored || passes_on_error.is_some());
    let lenient = Weakness::IgnoresHttpError(request.reply);
    let is_certain =
        request.reply == Reply::Ignored || passes_on_error.is_some_and(|spot| spot.is_certain);
    let add_f = || add_options(facts, script, &probe.line, "-f");
    if is_lenient && listeners(facts).any(|listener| listener.monitor.as_ref() == Some(path)) {
        return weak(probe, lenient, add_f(), is_certain);
    }
    // With -f, a path that the server lacks or guards would fail for good.
    let verdict = answer(facts, script, probe).and_then(|answer| answer.verdict.as_ref());
    let status = verdict.and_then(|verdict| verdict.status());
    let needs_only_f = matches!(status, Some(200..300)) && request.reply != Reply::Other;
    let reports_health = request.path.len() > 1 && request.asks_for_health();
    if is_lenient && reports_health && !is_api && !is_balanced {
        let advice = "ask a path that answers 200, and fail on any other status, as `curl -f` does";
        let fix = if needs_only_f { add_f() } else { advice.into() };
        return weak(probe, lenient, fix, false);
    }
    if is_balanced || !is_api {
        return Judged::Sound;
    }
    match request.client {
        _ if is_lenient && needs_only_f && request.lists_checks() => {
            let fix = add_f().or("let apicheck do the check:");
            weak(
                probe,
                lenient,
                fix.then(use_apicheck(facts, script)),
                is_certain,
            )
        }
        _ if is_lenient => weak(probe, lenient, correct(), is_certain),
        Tool::Apicheck(Some(reason)) => {
            let option = format!("--tolerate {}", reason.id());
            let edit = script.edit_command(&format!(" {option}"), "");
            let fix = Fix::new().say(format!("remove {option}:")).then(edit);
            weak(
                probe,
                Weakness::Tolerates(reason),
                fix.then(fixes::reload(facts)),
                false,
            )
        }
        _ if path == "/version" || path.ends_with("/ping") => {
            weak(probe, Weakness::ShallowPath(path.clone()), correct(), true)
        }
        _ => Judged::Sound,
    }
}

fn is_vip(facts: &Facts, script: &ScriptFacts, host: &str) -> bool {
    let mut instances = guarded(facts, script);
    facts
        .scripts
        .configured
        .address_of(host)
        .is_some_and(|ip| instances.any(|instance| instance.has_address(ip)))
}

fn ask_this_node(vip: &str) -> Fix {
    format!("replace {vip} with an address of this node, such as 127.0.0.1").into()
}

/// What apicheck got in this probe's place.
fn answer<'a>(
    facts: &'a Facts,
    script: &ScriptFacts,
    probe: &ScriptProbe,
) -> Option<&'a CheckAnswer> {
    let mut answers = facts
        .scripts
        .checks
        .named(script.name())?
        .answers
        .asked
        .iter();
    answers.find(|answer| answer.line == probe.line)
}

/// Points an apicheck at this node's `/readyz`, and keeps its other options.
fn correct_url(facts: &Facts, script: &ScriptFacts, request: &HttpProbe) -> Fix {
    let profile = facts
        .profile
        .as_ref()
        .filter(|profile| profile.has_apiserver);
    let known = profile
        .and_then(|profile| profile.readyz.as_ref())
        .map(|readyz| readyz.url());
    let url = known.unwrap_or_else(|| {
        format!(
            "https://127.0.0.1:{}/readyz",
            request.port.unwrap_or(APISERVER_PORTS[0])
        )
    });
    let operand = script.vetted.operand.to_string_lossy();
    let written = operand
        .split([' ', '='])
        .find(|word| word.contains(&request.host));
    script
        .edit_command(written.unwrap_or(&request.url), &url)
        .then(fixes::reload(facts))
}

fn weak(probe: &ScriptProbe, weakness: Weakness, fix: impl Into<Fix>, is_grave: bool) -> Judged {
    Judged::Weak(WeakSpot {
        line: probe.line.clone(),
        weakness,
        fix: fix.into(),
        is_grave,
    })
}

fn listeners(facts: &Facts) -> impl Iterator<Item = &Bind> {
    facts
        .scripts
        .configured
        .balancer
        .iter()
        .flat_map(|balancer| &balancer.listeners)
}
