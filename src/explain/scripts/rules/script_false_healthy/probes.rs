//! Probes that get a good answer while the server is out.

use super::{WeakSpot, Weakness};
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::explain::scripts::observe::{CheckAnswer, HttpProbe, Query, Reply, ServerState, Tool};
use crate::explain::scripts::observe::{ScriptFacts, ScriptProbe};
use crate::explain::scripts::rules::script_fixes::{add_options, ask_readyz, use_apicheck};
use crate::explain::scripts::rules::scripts::{asks_apiserver, is_api_port, is_api_request};
use crate::node::balancer::APISERVER_PORTS;

pub(super) enum Judged {
    /// It tests something that fails when the API or its balancer does.
    Sound,
    /// It has nothing to do with the API.
    Unrelated,
    Weak(WeakSpot),
}

pub(super) fn judge_probe(facts: &Facts, script: &ScriptFacts, probe: &ScriptProbe) -> Judged {
    let apicheck = || use_apicheck(facts, script);
    let asked = || Some(answer(facts, script, probe)?.target.host());
    let host = probe.host.as_deref().or_else(asked).unwrap_or_default();
    let asks_vip = Weakness::AsksVip(host.to_owned());
    let mut listeners = facts.scripts.configured.listeners();
    Judged::Weak(match &probe.question {
        Query::Port(port) if is_vip(facts, script, host) && !is_api_port(*port) => {
            asks_vip.spot(ask_this_node(host), true)
        }
        Query::Port(_) | Query::Kubectl(_) if is_vip(facts, script, host) => {
            asks_vip.spot(apicheck(), true)
        }
        Query::Http(request) => {
            return weak_request(facts, script, probe, request).map_or(Judged::Sound, Judged::Weak);
        }
        Query::Nothing(word) => Weakness::OnlyPrints(word.clone()).spot(apicheck(), true),
        Query::ApiserverProcess => Weakness::OnlyProcess.spot(apicheck(), true),
        Query::BalancerProcess | Query::Kubectl(_) => return Judged::Sound,
        Query::Port(port) if listeners.any(|bind| bind.port == *port) => return Judged::Sound,
        Query::Port(port) if is_api_port(*port) => Weakness::OnlyPort.spot(apicheck(), false),
        Query::Port(_) => return Judged::Unrelated,
    })
}

fn weak_request(
    facts: &Facts,
    script: &ScriptFacts,
    probe: &ScriptProbe,
    request: &HttpProbe,
) -> Option<WeakSpot> {
    let (HttpProbe { host, path, .. }, configured) = (request, &facts.scripts.configured);
    let (address, listeners) = (configured.address_of(host), || configured.listeners());
    let is_local = address.is_some_and(|ip| ip.is_loopback());
    let is_balanced = listeners().any(|listener| {
        let is_reached = listener.address.zip(address).is_none_or(|(bound, asked)| {
            bound == asked || bound.is_unspecified() || bound.is_loopback() && is_local
        });
        Some(listener.port) == request.port && is_reached
    });
    let is_api = is_api_request(script, probe) && asks_apiserver(facts, script);
    let correct = || match request.client {
        Tool::Apicheck(_) => correct_url(facts, script, request),
        _ => ask_readyz(facts, script, request),
    };
    if is_vip(facts, script, host) {
        let is_known = is_api && !is_balanced && facts.profile.is_some();
        let fix = is_known.then(correct).unwrap_or(ask_this_node(host));
        return Some(Weakness::AsksVip(host.clone()).spot(fix, true));
    }
    // A balancer on loopback alone, such as kubeasz's, is not what the VIP leads to.
    let is_hidden = listeners().all(|listener| listener.address.is_some_and(|ip| ip.is_loopback()));
    if is_balanced && is_hidden && is_local && request.tls {
        let address = format!("{host}:{}", request.port?);
        let fix = "use the check that `apicheck init --target apiserver` prints";
        return Some(Weakness::AsksBalancer(address).spot(fix, false));
    }
    let blind_spot = script.reading.blind_spot.as_ref();
    let passes_on_error = blind_spot.filter(|spot| spot.outage == ServerState::Erring);
    let is_ignored = request.reply == Reply::Ignored;
    let is_lenient =
        request.client == Tool::LenientCurl && (is_ignored || passes_on_error.is_some());
    let is_certain = is_ignored || passes_on_error.is_some_and(|spot| spot.is_certain);
    let lenient = Weakness::IgnoresHttpError(request.reply);
    let add_f = || add_options(facts, script, &probe.line, "-f");
    // With -f, a path that the server lacks or guards would fail for good.
    let status = answer(facts, script, probe).and_then(|answer| answer.verdict.as_ref()?.status());
    let needs_only_f = matches!(status, Some(200..300)) && request.reply != Reply::Other;
    let is_monitor = listeners().any(|listener| listener.monitor.as_ref() == Some(path));
    let reports_health = path.len() > 1 && request.asks_for_health();
    Some(match request.client {
        _ if is_lenient && is_monitor => lenient.spot(add_f(), is_certain),
        _ if is_balanced => return None,
        _ if is_lenient && reports_health && !is_api => {
            let advice =
                "ask a path that answers 200, and fail on any other status, as `curl -f` does";
            lenient.spot(if needs_only_f { add_f() } else { advice.into() }, false)
        }
        _ if !is_api => return None,
        _ if is_lenient && needs_only_f && request.lists_checks() => {
            let fix = add_f().or("let apicheck do the check:");
            lenient.spot(fix.then(use_apicheck(facts, script)), is_certain)
        }
        _ if is_lenient => lenient.spot(correct(), is_certain),
        Tool::Apicheck(Some(reason)) => {
            let option = format!("--tolerate {}", reason.id());
            let edit = script.edit_command(&format!(" {option}"), "");
            let fix = Fix::from(format!("remove {option}:")).then(edit);
            Weakness::Tolerates(reason).spot(fix.then(fixes::reload(facts)), false)
        }
        _ if path == "/version" || path.ends_with("/ping") => {
            Weakness::ShallowPath(path.clone()).spot(correct(), true)
        }
        _ => return None,
    })
}

fn is_vip(facts: &Facts, script: &ScriptFacts, host: &str) -> bool {
    let address = facts.scripts.configured.address_of(host);
    address.is_some_and(|ip| script.guarded(facts).iter().any(|one| one.has_address(ip)))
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
    (script.answers(facts).iter()).find(|answer| answer.line == probe.line)
}

/// Points an apicheck at this node's `/readyz`, and keeps its other options.
fn correct_url(facts: &Facts, script: &ScriptFacts, request: &HttpProbe) -> Fix {
    let profile = facts.profile.as_ref().filter(|own| own.has_apiserver);
    let known = profile.and_then(|profile| Some(profile.readyz.as_ref()?.url()));
    let port = request.port.unwrap_or(APISERVER_PORTS[0]);
    let url = known.unwrap_or(format!("https://127.0.0.1:{port}/readyz"));
    let operand = script.vetted.operand.to_string_lossy();
    let written = (operand.split([' ', '='])).find(|word| word.contains(&request.host));
    let edit = script.edit_command(written.unwrap_or(&request.url), &url);
    edit.then(fixes::reload(facts))
}
