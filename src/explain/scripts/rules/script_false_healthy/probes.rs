//! Probes that get a good answer while the server is out.

use super::{Weakness, guarded};
use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::explain::scripts::observe::checks::missing::address_of;
use crate::explain::scripts::observe::checks::question::Answer;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::{
    Client, HttpProbe, Outage, Question, Reply,
};
use crate::explain::scripts::observe::reading::reading::Probe;
use crate::explain::scripts::rules::script_fixes::{add_options, ask_readyz, use_apicheck};
use crate::explain::scripts::rules::scripts::{asks_apiserver, is_api_request};
use crate::node::balancer::{APISERVER_PORTS, Listener};

pub(super) enum Verdict {
    /// It tests something that fails when the API or its balancer does.
    Sound,
    /// It has nothing to do with the API.
    Unrelated,
    Weak(Weakness),
}

pub(super) fn judge_probe(facts: &Facts, script: &ScriptFacts, probe: &Probe) -> Verdict {
    let replace = |why: &str, is_grave| weak(probe, why, use_apicheck(facts, script), is_grave);
    let asked = || Some(answer(facts, script, probe)?.target.host());
    let host = probe.host.as_deref().or_else(asked).unwrap_or_default();
    match &probe.question {
        Question::Port(port) if is_vip(facts, script, host) && !APISERVER_PORTS.contains(port) => {
            weak(probe, answered_by_holder(host), ask_this_node(host), true)
        }
        Question::Port(_) | Question::Kubectl(_) if is_vip(facts, script, host) => {
            replace(&answered_by_holder(host), true)
        }
        Question::Http(request) => judge_request(facts, script, probe, request),
        Question::Nothing(word) => replace(&format!("with `{word}`, apicheck only prints"), true),
        Question::ApiserverProcess => replace(
            "a process is there even when it hangs or has lost etcd",
            true,
        ),
        Question::BalancerProcess | Question::Kubectl(_) => Verdict::Sound,
        Question::Port(port) if listeners(facts).any(|listener| listener.port == *port) => {
            Verdict::Sound
        }
        Question::Port(port) if APISERVER_PORTS.contains(port) => replace(
            "the port is open even when the server hangs or has lost etcd",
            false,
        ),
        Question::Port(_) => Verdict::Unrelated,
    }
}

fn judge_request(
    facts: &Facts,
    script: &ScriptFacts,
    probe: &Probe,
    request: &HttpProbe,
) -> Verdict {
    let HttpProbe { host, path, .. } = request;
    let address = address_of(facts, host);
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
        Client::Apicheck(_) => correct_url(facts, script, request),
        _ => ask_readyz(facts, script, request, &probe.line),
    };
    if is_vip(facts, script, host) {
        let fix = if is_api && !is_balanced && facts.profile.is_some() {
            correct()
        } else {
            ask_this_node(host)
        };
        return weak(probe, answered_by_holder(host), fix, true);
    }
    // A balancer on loopback alone, such as kubeasz's, is not what the VIP leads to.
    let is_hidden =
        listeners(facts).all(|listener| listener.address.is_some_and(|ip| ip.is_loopback()));
    let is_local = address.is_some_and(|ip| ip.is_loopback());
    if is_balanced && is_hidden && is_local && request.tls {
        let why = format!(
            "{host}:{} is a balancer, and any node's apiserver answers",
            request.port.unwrap_or_default()
        );
        return weak(
            probe,
            why,
            "use the check that `apicheck init --target apiserver` prints",
            false,
        );
    }
    let ignores_errors = script
        .reading
        .blind_spot
        .as_ref()
        .is_some_and(|spot| spot.outage == Outage::Erring);
    let is_lenient = request.client == Client::LenientCurl
        && (request.reply == Reply::Ignored || ignores_errors);
    let blind = match request.reply {
        Reply::Ignored => "without -f, curl exits 0 on any reply, 403 and 500 included",
        Reply::Body if request.lists_checks() => {
            "without -f, curl prints a failing reply too, which has lines such as `[+]ping ok`"
        }
        Reply::Body | Reply::Other => "without -f, curl exits 0 on a 500, and so does the script",
    };
    let is_monitor = listeners(facts).any(|listener| listener.monitor.as_ref() == Some(path));
    if is_lenient && is_monitor {
        return weak(
            probe,
            blind,
            add_options(facts, script, &probe.line, "-f"),
            true,
        );
    }
    // With -f, a path that the server lacks or guards would fail for good.
    let verdict = answer(facts, script, probe).and_then(|answer| answer.verdict.as_ref());
    let status = verdict.and_then(|verdict| verdict.status());
    let reports_health = request.path.len() > 1 && request.asks_for_health();
    if is_lenient && reports_health && !is_api && !is_balanced {
        let fix = match (status, request.reply) {
            (Some(200..300), Reply::Ignored | Reply::Body) => {
                add_options(facts, script, &probe.line, "-f")
            }
            _ => "ask a path that answers 200, and fail on any other status, as `curl -f` does"
                .into(),
        };
        return weak(probe, blind, fix, false);
    }
    if is_balanced || !is_api {
        return Verdict::Sound;
    }
    match request.client {
        _ if is_lenient => weak(probe, blind, correct(), true),
        Client::Apicheck(Some(reason)) => {
            let option = format!("--tolerate {}", reason.id());
            let edit = script
                .edit_command(&format!(" {option}"), "")
                .then(fixes::reload(facts));
            let fix = Fix::new().say(format!("remove {option}:")).then(edit);
            weak(probe, format!("{option} hides it"), fix, false)
        }
        _ if path == "/version" || path.ends_with("/ping") => weak(
            probe,
            format!("{path} answers 200 even without etcd"),
            correct(),
            true,
        ),
        Client::LenientCurl
            if matches!(status, Some(401 | 403)) && accepts_refusal(facts, script, request) =>
        {
            let why =
                "it passes on a refusal of its request, which the server sends even without etcd";
            weak(probe, why, use_apicheck(facts, script), false)
        }
        _ => Verdict::Sound,
    }
}

/// Whether a script passes, although it sends no more of a credential than our own check did.
fn accepts_refusal(facts: &Facts, script: &ScriptFacts, request: &HttpProbe) -> bool {
    let examined = facts.scripts.checks.named(script.name());
    let passes = examined.is_some_and(|examined| {
        examined.replay_passed() || examined.passes_under_keepalived() == Some(true)
    });
    let cert = request.access.cert.as_ref();
    passes && !request.access.has_other_identity && cert.is_none()
}

fn is_vip(facts: &Facts, script: &ScriptFacts, host: &str) -> bool {
    let mut instances = guarded(facts, script);
    address_of(facts, host).is_some_and(|ip| instances.any(|instance| instance.has_address(ip)))
}

fn answered_by_holder(host: &str) -> String {
    format!("{host} is the VIP, and whichever node holds it answers")
}

fn ask_this_node(vip: &str) -> Fix {
    format!("replace {vip} with an address of this node, such as 127.0.0.1").into()
}

/// What our own check got in this probe's place.
fn answer<'a>(facts: &'a Facts, script: &ScriptFacts, probe: &Probe) -> Option<&'a Answer> {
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

fn weak(probe: &Probe, why: impl Into<String>, fix: impl Into<Fix>, is_grave: bool) -> Verdict {
    Verdict::Weak(Weakness {
        line: probe.line.clone(),
        why: why.into(),
        fix: fix.into(),
        is_grave,
    })
}

fn listeners(facts: &Facts) -> impl Iterator<Item = &Listener> {
    facts
        .scripts
        .configured
        .balancer
        .iter()
        .flat_map(|balancer| &balancer.listeners)
}
