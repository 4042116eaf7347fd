//! `script-false-healthy`: checks that pass while this node's API is down.

use std::net::IpAddr;

use super::probes::{Client, Question, Request};
use super::{Examined, SOUND_CHECK, Subject, error_if};
use crate::explain::finding::{Finding, FindingId, Place};
use crate::keepalived::config::Instance;
use crate::keepalived::vet::Outcome;
use crate::node::balancer::{APISERVER_PORTS, Balancer, Listener};

const HEALTH_PATHS: [&str; 3] = ["/readyz", "/healthz", "/livez"];

/// How a check misses an outage.
struct Weakness<'a> {
    place: &'a Place,
    why: String,
    fix: String,
    /// Whether it notices little enough to be an error.
    is_grave: bool,
}

enum Verdict {
    /// It tests something that fails when the API or its balancer does.
    Sound,
    /// It has nothing to do with the API.
    Unrelated,
    /// Why it misses an outage, the fix, and whether that is grave.
    Weak(String, String, bool),
}

/// Whether a script runs and asks a server a question that an outage would fail.
pub fn is_sound(subject: &Subject, script: &Examined, balancer: Option<&Balancer>) -> bool {
    let mut probes = script.reading.probes.iter();
    let asks_server = probes.any(|it| matches!(it.0, Question::Http(_)));
    script.vetted.outcome == Outcome::Runs
        && asks_server
        && weakness(subject, script, balancer).is_none()
}

/// `sound` are the scripts for which [`is_sound`] holds.
pub fn examine(
    subject: &Subject,
    script: &Examined,
    sound: &[&Examined],
    balancer: Option<&Balancer>,
) -> Option<Finding> {
    let Weakness {
        place,
        why,
        fix,
        is_grave,
    } = weakness(subject, script, balancer)?;
    let has_sound_check = |instance: &Instance| sound.iter().any(|it| it.guards(instance));
    let mut guarded = subject
        .config
        .instances
        .iter()
        .filter(|it| script.guards(it));
    let is_alone = guarded.any(|instance| !has_sound_check(instance));
    let message = format!(
        "{} passes while the API is down: {why}",
        script.vetted.script.name
    );
    let finding = Finding::new(
        FindingId::ScriptFalseHealthy,
        error_if(is_grave && is_alone),
        message,
    );
    Some(finding.at(place.clone()).fix(fix))
}

/// The first weak probe of a check that has no sound one.
fn weakness<'a>(
    subject: &Subject,
    script: &'a Examined,
    balancer: Option<&Balancer>,
) -> Option<Weakness<'a>> {
    let reading = &script.reading;
    if reading.is_opaque {
        return None;
    }
    let (mut first, mut is_sound) = (None, false);
    for (question, place) in &reading.probes {
        match judge(subject, script, question, place, balancer) {
            Verdict::Sound => is_sound = true,
            Verdict::Unrelated => {}
            Verdict::Weak(why, fix, is_grave) => {
                first.get_or_insert(Weakness {
                    place,
                    why,
                    fix,
                    is_grave,
                });
            }
        }
    }
    let asks_api = reading.probes.iter().any(|it| match &it.0 {
        Question::Http(request) => is_api(request, script, &it.1),
        _ => false,
    });
    match &reading.always_succeeds {
        Some(place) if is_sound && asks_api && !reading.stops_keepalived => Some(Weakness {
            place,
            why: "it ends with this command, so its status is 0 whatever the probe finds"
                .to_owned(),
            fix: "add `|| exit 1` to the probe".to_owned(),
            is_grave: true,
        }),
        _ => first.filter(|_| !is_sound),
    }
}

fn judge(
    subject: &Subject,
    script: &Examined,
    question: &Question,
    place: &Place,
    balancer: Option<&Balancer>,
) -> Verdict {
    let is_balanced =
        |port| balancer.is_some_and(|it| it.listeners.iter().any(|it| Some(it.port) == port));
    let weak =
        |why: &str, is_grave| Verdict::Weak(why.to_owned(), SOUND_CHECK.to_owned(), is_grave);
    let request = match question {
        Question::Http(request) => request,
        Question::Nothing(word) => {
            return weak(&format!("with `{word}`, apicheck only prints"), true);
        }
        Question::ApiserverProcess => {
            return weak(
                "a process is there even when it hangs or has lost etcd",
                true,
            );
        }
        Question::BalancerProcess => return Verdict::Sound,
        Question::Port(port) if is_balanced(Some(*port)) => return Verdict::Sound,
        Question::Port(port) if APISERVER_PORTS.contains(port) => {
            return weak(
                "the port is open even when the server hangs or has lost etcd",
                false,
            );
        }
        Question::Port(_) => return Verdict::Unrelated,
    };
    let Request { host, path, .. } = request;
    let port = request
        .port
        .map_or("PORT".to_owned(), |port| port.to_string());
    let guarded = subject
        .config
        .instances
        .iter()
        .filter(|it| script.guards(it));
    let mut vips = guarded.flat_map(|it| &it.addresses);
    if host
        .parse()
        .is_ok_and(|host: IpAddr| vips.any(|vip| vip.ip == host))
    {
        let why = format!("{host} is the VIP, and whichever node holds it answers");
        return Verdict::Weak(why, format!("replace {host} with 127.0.0.1"), true);
    }
    // A balancer on loopback alone, such as kubeasz's, is not what the VIP leads to.
    let is_private = |it: &Listener| it.address.is_some_and(|ip| ip.is_loopback());
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let is_hidden = balancer.is_some_and(|it| it.listeners.iter().all(is_private));
    if is_hidden && is_local && request.tls && is_balanced(request.port) {
        let why = format!("{host}:{port} is a balancer, and any node's apiserver answers");
        return Verdict::Weak(why, "apicheck init --target apiserver".to_owned(), false);
    }
    if is_balanced(request.port) || !is_api(request, script, place) {
        return Verdict::Sound;
    }
    let url = match host.contains(':') {
        true => format!("https://[{host}]:{port}/readyz"),
        false => format!("https://{host}:{port}/readyz"),
    };
    let is_shallow = path == "/version" || path.ends_with("/ping");
    let shallow = || format!("{path} answers 200 even without etcd");
    let (why, fix) = match request.client {
        Client::BlindCurl => (
            "without -f, curl exits 0 on any reply, 403 and 500 included".to_owned(),
            match HEALTH_PATHS.contains(&path.as_str()) {
                true => "add -f to curl's options".to_owned(),
                // With -f, the 403 that other paths give anonymous clients would fail every run.
                false => format!("add -f to curl's options, and ask {url}"),
            },
        ),
        Client::Apicheck(Some(reason)) => {
            let option = format!("--tolerate {}", reason.id());
            return Verdict::Weak(
                format!("{option} hides it"),
                format!("remove {option}"),
                false,
            );
        }
        Client::Apicheck(_) if is_shallow => (shallow(), format!("--url {url}")),
        Client::Other if is_shallow => (shallow(), format!("ask {url}")),
        _ => return Verdict::Sound,
    };
    Verdict::Weak(why, fix, true)
}

/// Whether a request goes to an apiserver, by its port, its path or the names around it.
fn is_api(request: &Request, script: &Examined, place: &Place) -> bool {
    let file = place.file.file_name().unwrap_or_default().to_string_lossy();
    let names = [&*file, &script.vetted.script.name];
    request
        .port
        .is_some_and(|port| APISERVER_PORTS.contains(&port))
        || request.tls
            && (matches!(request.client, Client::Apicheck(_))
                || HEALTH_PATHS.iter().any(|it| request.path.starts_with(it))
                || names.iter().any(|name| name.contains("apiserver")))
}
