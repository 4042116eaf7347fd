//! Checks that pass while what they guard is down.

use std::net::IpAddr;

use super::replayed::said;
use super::script_fixes::{add_options, ask_readyz, edit_line, use_apicheck};
use super::scripts::judged;
use super::{Rule, fixes};
use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Findings, Fix, Harm, Kind, Severity};
use crate::explain::observe::scripts::ScriptFacts;
use crate::explain::observe::scripts::probes::{Client, HttpProbe, Outage, Question};
use crate::explain::observe::scripts::reading::{BlindSpot, Origin, Probe};
use crate::keepalived::config::Instance;
use crate::keepalived::vet::Outcome;
use crate::node::balancer::{APISERVER_PORTS, Listener};
use crate::node::root::file_name;
use crate::reason::Reason;

pub(crate) const SCRIPT_FALSE_HEALTHY: &Kind = &Kind {
    id: "script-false-healthy",
    harm: Harm::Later,
    meaning: "The check passes while what it guards is down: curl without `-f`, an exit status that \
        does not depend on the probe, a test that the apiserver's process exists, or a probe of the \
        VIP, which another node may answer.",
    advice: "Ask the local apiserver for `/readyz` and fail on any status but 2xx. `apicheck \
        init` prints such a check.",
};

pub(super) const RULE: Rule = Rule {
    kinds: &[SCRIPT_FALSE_HEALTHY],
    judge,
};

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
        let seen = passes_while_down(facts, script);
        let weakness =
            weakness(facts, script).or_else(|| unexplained(facts, script, seen.is_some()));
        if let Some(weakness) = weakness {
            let is_alone = !guarded(facts, script).all(has_sound_check);
            let is_grave = weakness.is_grave || seen.is_some();
            let what = if asks_apiserver(facts, script) {
                "the API"
            } else {
                "its server"
            };
            let message = format!("{} passes while {what} is down", script.name());
            let mut finding = script
                .finding(
                    SCRIPT_FALSE_HEALTHY,
                    Severity::error_if(is_grave && is_alone),
                    message,
                )
                .at_origin(&weakness.line)
                .evidence(weakness.why)
                .fix(weakness.fix);
            if let Some(seen) = seen {
                finding = finding.harm(Harm::Now).evidence(seen);
            }
            findings.add(finding);
        }
    }
    findings.extend(unchecked_supervisor(facts));
}

/// What shows that the script has just passed while every server that it asks was down.
fn passes_while_down(facts: &Facts, script: &ScriptFacts) -> Option<String> {
    use Reason::{ConnectTimeout, EtcdUnavailable, NotReady, Refused, ShuttingDown};
    let examined = facts.checks.named(script.name())?;
    let is_down = |reason| {
        matches!(
            reason,
            Refused | ConnectTimeout | NotReady | ShuttingDown | EtcdUnavailable
        )
    };
    let mut verdicts = examined
        .answers
        .asked
        .iter()
        .map(|answer| answer.verdict.as_ref());
    let first = verdicts.clone().next()??;
    let all_down = verdicts.all(|verdict| verdict.is_some_and(|verdict| is_down(verdict.reason)));
    // A script that has other checks may pass by design, and so may one that stops keepalived.
    let is_plain = !script.reading.is_opaque
        && !script.reading.stops_keepalived
        && examined.answers.asked.len() == script.reading.probes.len();
    let got = if asks_apiserver(facts, script) {
        said(first)
    } else {
        first.reason.id().to_owned()
    };
    (examined.replay_passed() && all_down && is_plain)
        .then(|| format!("it passed just now, while apicheck asked the same and got {got}"))
}

fn unexplained(facts: &Facts, script: &ScriptFacts, was_seen: bool) -> Option<Weakness> {
    was_seen.then(|| Weakness {
        line: script.line().cloned(),
        why: "its exit status does not follow its probe".to_owned(),
        fix: fail_with_probe(facts, script, &None),
        is_grave: true,
    })
}

/// RKE2's agents join through a second port of the VIP.
fn unchecked_supervisor(facts: &Facts) -> Option<Finding> {
    let port = facts.profile.as_ref()?.supervisor.as_ref()?.port();
    let mut scripts = facts.scripts.all.iter();
    if scripts.any(|script| script.reading.ports.contains(&port) || script.reading.is_opaque) {
        return None;
    }
    let script = judged(facts).find(|script| asks_apiserver(facts, script))?;
    let message = format!("RKE2's port {port} is unchecked");
    let finding = script.finding(SCRIPT_FALSE_HEALTHY, Severity::Warning, message);
    let why = "nodes join through that port, and the VIP stays here when it is closed";
    Some(finding.evidence(why).fix(use_apicheck(facts, script)))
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

/// Why a check cannot fail, or else the first weak probe of one that has no sound one.
fn weakness(facts: &Facts, script: &ScriptFacts) -> Option<Weakness> {
    let reading = &script.reading;
    let (mut first, mut has_sound_probe) = (None, reading.is_opaque);
    for probe in &reading.probes {
        match judge_probe(facts, script, probe) {
            Verdict::Sound => has_sound_probe = true,
            Verdict::Unrelated => {}
            Verdict::Weak(weakness) => first = first.or(Some(weakness)),
        }
    }
    // Such a script has another way to move the VIP than its status.
    let has_tracked_file = facts
        .config()
        .is_some_and(|config| !config.tracked_files.is_empty());
    match &reading.blind_spot {
        Some(BlindSpot {
            outage: Outage::Dead,
            line,
        }) if !reading.stops_keepalived && !has_tracked_file => Some(Weakness {
            line: line.clone(),
            why: "when its probe fails it ends with this line, and its status is 0".to_owned(),
            fix: fail_with_probe(facts, script, line),
            is_grave: !reading.is_opaque
                || reading
                    .ports
                    .iter()
                    .any(|port| APISERVER_PORTS.contains(port)),
        }),
        _ if has_sound_probe => None,
        _ => first,
    }
}

/// Makes a script that has found its server down say so.
fn fail_with_probe(facts: &Facts, script: &ScriptFacts, last: &Origin) -> Fix {
    let edit = last.as_ref().and_then(|line| {
        let text = line.text.trim();
        let corrections = [
            ("echo 1", "exit 1"),
            (" || true", ""),
            (" || :", ""),
            ("|| exit 0", "|| exit 1"),
        ];
        let (old, new) = corrections.into_iter().find(|(old, _)| {
            let after = text.split_once(old).map(|(_, after)| after);
            after.is_some_and(|after| after.is_empty() || after.starts_with(['\'', '"', ';']))
        })?;
        // A bare `|| true` is the whole fault only where the line is the whole script.
        let is_enough = !new.is_empty() || script.line() == Some(line);
        is_enough.then(|| edit_line(facts, script, line, &text.replacen(old, new, 1)))
    });
    edit.unwrap_or_else(|| {
        if asks_apiserver(facts, script) && fixes::working_check(facts).is_some() {
            return Fix::new()
                .say("make it `exit 1` when the probe fails, or let apicheck do the check:")
                .then(use_apicheck(facts, script));
        }
        "make it `exit 1` when the probe fails".into()
    })
}

fn judge_probe(facts: &Facts, script: &ScriptFacts, probe: &Probe) -> Verdict {
    let replace = |why: &str, is_grave| weak(probe, why, use_apicheck(facts, script), is_grave);
    match &probe.question {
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
    let address = host.parse::<IpAddr>().ok();
    let is_balanced = listeners(facts).any(|listener| Some(listener.port) == request.port);
    let is_api = is_api_request(script, probe);
    let correct = || match request.client {
        Client::Apicheck(_) => correct_url(facts, script, request),
        _ => ask_readyz(facts, script, request, &probe.line),
    };
    if address
        .is_some_and(|address| guarded(facts, script).any(|instance| instance.has_address(address)))
    {
        let why = format!("{host} is the VIP, and whichever node holds it answers");
        let fix = if is_api && !is_balanced && facts.profile.is_some() {
            correct()
        } else {
            format!("replace {host} with an address of this node, such as 127.0.0.1").into()
        };
        return weak(probe, why, fix, true);
    }
    // A balancer on loopback alone, such as kubeasz's, is not what the VIP leads to.
    let is_hidden =
        listeners(facts).all(|listener| listener.address.is_some_and(|ip| ip.is_loopback()));
    let is_local = host == "localhost" || address.is_some_and(|ip| ip.is_loopback());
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
    let is_lenient =
        matches!(request.client, Client::LenientCurl { is_read } if !is_read || ignores_errors);
    let blind = "without -f, curl exits 0 on any reply, 403 and 500 included";
    let is_monitor = listeners(facts).any(|listener| listener.monitor.as_ref() == Some(path));
    if is_lenient && is_monitor {
        return weak(
            probe,
            blind,
            add_options(facts, script, &probe.line, "-f"),
            true,
        );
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
        _ => Verdict::Sound,
    }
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
    if reading.probes.is_empty() && reading.ports.is_empty() && !reading.asks_another_server() {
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
