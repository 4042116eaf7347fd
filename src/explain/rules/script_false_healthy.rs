//! Checks that pass while what they guard is down.

use std::net::IpAddr;

use super::Rule;
use super::scripts::judged;
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::observe::scripts::ScriptFacts;
use crate::explain::observe::scripts::probes::{Client, Question, Request};
use crate::explain::observe::scripts::reading::{Origin, Probe};
use crate::keepalived::config::Instance;
use crate::keepalived::vet::Outcome;
use crate::node::balancer::{APISERVER_PORTS, Listener};
use crate::node::root::file_name;

pub(crate) const SCRIPT_FALSE_HEALTHY: &Kind = &Kind {
    id: "script-false-healthy",
    harm: Harm::Later,
    meaning: "The check passes while this node's API is down: curl without `-f`, a test that the \
        process exists, or a probe of the VIP, which another node may answer.",
    advice: "Ask the local apiserver for `/readyz` and fail on any status but 2xx. `apicheck \
        init` prints such a check.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_FALSE_HEALTHY],
    judge,
};

/// The line that we offer in place of a check that cannot be put right.
pub(super) const SOUND_CHECK: &str =
    "script \"/usr/libexec/keepalived/apicheck --ca /etc/kubernetes/pki/ca.crt\"";
const HEALTH_PATHS: [&str; 3] = ["/readyz", "/healthz", "/livez"];

/// How a check misses an outage.
struct Weakness {
    line: Origin,
    why: String,
    fix: Fix,
    /// Whether it notices little enough to be an error.
    is_grave: bool,
}

enum Verdict {
    /// It tests something that fails when the API or its balancer does.
    Sound,
    /// It has nothing to do with the API.
    Unrelated,
    Weak(Weakness),
}

fn judge(facts: &Facts, findings: &mut Findings) {
    let sound: Vec<_> = facts
        .scripts
        .all
        .iter()
        .filter(|script| is_sound(facts, script))
        .collect();
    let has_sound_check = |instance: &Instance| sound.iter().any(|script| script.guards(instance));
    for script in judged(facts) {
        if let Some(weakness) = weakness(facts, script) {
            let is_alone = !guarded(facts, script).all(has_sound_check);
            findings.add(finding(script, weakness, is_alone));
        }
    }
}

fn finding(script: &ScriptFacts, weakness: Weakness, is_alone: bool) -> Finding {
    let message = format!("{} passes while the API is down", script.name());
    script
        .finding(
            SCRIPT_FALSE_HEALTHY,
            Severity::error_if(weakness.is_grave && is_alone),
            message,
        )
        .at_origin(&weakness.line)
        .evidence(weakness.why)
        .fix(weakness.fix)
}

fn guarded<'a>(facts: &'a Facts, script: &'a ScriptFacts) -> impl Iterator<Item = &'a Instance> {
    let instances = facts
        .config()
        .into_iter()
        .flat_map(|config| &config.instances);
    instances.filter(|instance| script.guards(instance))
}

/// Whether a script runs and asks a server a question that an outage would fail.
fn is_sound(facts: &Facts, script: &ScriptFacts) -> bool {
    let mut probes = script.reading.probes.iter();
    let asks_server = probes.any(|probe| matches!(probe.question, Question::Http(_)));
    matches!(script.vetted.outcome, Outcome::Runs | Outcome::Unknown)
        && asks_server
        && weakness(facts, script).is_none()
}

/// The first weak probe of a check that has no sound one.
fn weakness(facts: &Facts, script: &ScriptFacts) -> Option<Weakness> {
    let reading = &script.reading;
    if reading.is_opaque {
        return None;
    }
    let (mut first, mut has_sound_probe) = (None, false);
    for probe in &reading.probes {
        match judge_probe(facts, script, probe) {
            Verdict::Sound => has_sound_probe = true,
            Verdict::Unrelated => {}
            Verdict::Weak(weakness) => first = first.or(Some(weakness)),
        }
    }
    if !has_sound_probe {
        return first;
    }
    let success = reading.always_succeeds.as_ref()?;
    let asks_api = reading
        .probes
        .iter()
        .any(|probe| is_api_request(script, probe));
    (asks_api && !reading.stops_keepalived).then(|| Weakness {
        line: success.line.clone(),
        why: "it ends with this command, so its status is 0 whatever the probe finds".to_owned(),
        fix: "add `|| exit 1` to the probe".into(),
        is_grave: true,
    })
}

fn judge_probe(facts: &Facts, script: &ScriptFacts, probe: &Probe) -> Verdict {
    let replace = |why: &str, is_grave| {
        let fix = Fix::new().say("use this check instead:").text(SOUND_CHECK);
        weak(probe, why, fix, is_grave)
    };
    match &probe.question {
        Question::Http(request) => judge_request(facts, script, probe, request),
        Question::Nothing(word) => replace(&format!("with `{word}`, apicheck only prints"), true),
        Question::ApiserverProcess => replace(
            "a process is there even when it hangs or has lost etcd",
            true,
        ),
        Question::BalancerProcess => Verdict::Sound,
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

fn judge_request(facts: &Facts, script: &ScriptFacts, probe: &Probe, request: &Request) -> Verdict {
    let Request { host, path, .. } = request;
    let address = host.parse::<IpAddr>().ok();
    let port = request
        .port
        .map_or("PORT".to_owned(), |port| port.to_string());
    if address
        .is_some_and(|address| guarded(facts, script).any(|instance| instance.has_address(address)))
    {
        let why = format!("{host} is the VIP, and whichever node holds it answers");
        return weak(probe, why, format!("replace {host} with 127.0.0.1"), true);
    }
    let is_balanced = listeners(facts).any(|listener| Some(listener.port) == request.port);
    // A balancer on loopback alone, such as kubeasz's, is not what the VIP leads to.
    let is_hidden =
        listeners(facts).all(|listener| listener.address.is_some_and(|ip| ip.is_loopback()));
    let is_local = host == "localhost" || address.is_some_and(|ip| ip.is_loopback());
    if is_balanced && is_hidden && is_local && request.tls {
        let why = format!("{host}:{port} is a balancer, and any node's apiserver answers");
        return weak(probe, why, "apicheck init --target apiserver", false);
    }
    if is_balanced || !is_api_request(script, probe) {
        return Verdict::Sound;
    }
    let url = if host.contains(':') {
        format!("https://[{host}]:{port}/readyz")
    } else {
        format!("https://{host}:{port}/readyz")
    };
    let is_shallow = path == "/version" || path.ends_with("/ping");
    let shallow = format!("{path} answers 200 even without etcd");
    let blind = "without -f, curl exits 0 on any reply, 403 and 500 included";
    match request.client {
        Client::BlindCurl if HEALTH_PATHS.contains(&path.as_str()) => {
            weak(probe, blind, "add -f to curl's options", true)
        }
        // With -f, the 403 that other paths give anonymous clients would fail every run.
        Client::BlindCurl => weak(
            probe,
            blind,
            format!("add -f to curl's options, and ask {url}"),
            true,
        ),
        Client::Apicheck(Some(reason)) => {
            let option = format!("--tolerate {}", reason.id());
            weak(
                probe,
                format!("{option} hides it"),
                format!("remove {option}"),
                false,
            )
        }
        Client::Apicheck(None) if is_shallow => weak(probe, shallow, format!("--url {url}"), true),
        Client::Other if is_shallow => weak(probe, shallow, format!("ask {url}"), true),
        Client::Apicheck(None) | Client::Other => Verdict::Sound,
    }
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
        .balancer
        .iter()
        .flat_map(|balancer| &balancer.listeners)
}

/// Whether a request goes to an apiserver, by its port, its path or the names around it.
fn is_api_request(script: &ScriptFacts, probe: &Probe) -> bool {
    let Question::Http(request) = &probe.question else {
        return false;
    };
    let file = probe.line.as_ref().map_or("", |line| file_name(&line.file));
    request
        .port
        .is_some_and(|port| APISERVER_PORTS.contains(&port))
        || request.tls
            && (matches!(request.client, Client::Apicheck(_))
                || HEALTH_PATHS
                    .iter()
                    .any(|path| request.path.starts_with(path))
                || [file, script.name()]
                    .iter()
                    .any(|name| name.contains("apiserver")))
}

/// Whether a script's result follows an apiserver's health, by what it asks or else by its name.
pub(super) fn asks_apiserver(facts: &Facts, script: &ScriptFacts) -> bool {
    let reading = &script.reading;
    if reading
        .ports
        .iter()
        .any(|port| APISERVER_PORTS.contains(port))
    {
        return true;
    }
    if reading.probes.is_empty() && reading.ports.is_empty() {
        let file = script.vetted.file.as_deref().map_or("", file_name);
        let is_telling = |name: &str| {
            ["api", "kube", "k8s"]
                .iter()
                .any(|part| name.contains(part))
        };
        return is_telling(script.name()) || is_telling(file);
    }
    reading.probes.iter().any(|probe| match &probe.question {
        Question::ApiserverProcess => true,
        // Other servers have a /healthz too.
        Question::Http(request) => {
            let is_ours = matches!(request.client, Client::Apicheck(_))
                || facts.control_plane.has_kubernetes();
            is_ours && is_api_request(script, probe)
        }
        _ => false,
    })
}
