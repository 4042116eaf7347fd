//! Asks a script's question with our own check, to learn what the script's server really answers.
//!
//! Only health paths and ports of this node or of its VIPs are asked. Any other URL may be a webhook.

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::Path;

use super::Check;
use crate::explain::facts::Facts;
use crate::explain::observe::replay::{self, Replay};
use crate::explain::observe::scripts::curl::is_proxy_variable;
use crate::explain::observe::scripts::probes::{Client, HttpProbe, Question};
use crate::explain::observe::scripts::reading::{Origin, Probe};
use crate::explain::watchdog::{READING, Watchdog};
use crate::node::balancer::APISERVER_PORTS;
use crate::probe::kubeconfig::Kubeconfig;
use crate::probe::{Target, files, listeners};
use crate::reason::Reason;
use crate::report::json::Verdict;

const MAX_QUESTIONS: usize = 3;
/// The first segments of the paths that only report.
const HEALTH_PATHS: [&str; 9] = [
    "", "readyz", "livez", "healthz", "health", "ready", "ping", "status", "version",
];
/// What curl and wget trust unless they are told otherwise.
const SYSTEM_CAS: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
];
const CURL_CONFIG: &str = "/root/.curlrc";

#[derive(Debug, Default)]
pub(crate) struct Answers {
    pub(crate) asked: Vec<Answer>,
    /// The ports that the script tries, on which nothing listens.
    pub(crate) closed_ports: Vec<u16>,
    /// What sends the script's request to a proxy, with the line of that request.
    pub(crate) proxy: Option<Proxied>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    /// `None` for kubectl, and for a port.
    pub(crate) request: Option<HttpProbe>,
    pub(crate) line: Origin,
    /// The options of our own check.
    pub(crate) options: Vec<OsString>,
    /// Whether the host or the port is our guess at what a variable holds.
    pub(crate) is_guessed: bool,
    /// Whether it asks for less than the script does, such as only for an open port.
    is_lenient: bool,
    /// `None` where nothing may be run.
    pub(crate) verdict: Option<Verdict>,
}

#[derive(Debug)]
pub(crate) struct Proxied {
    pub(crate) by: String,
    pub(crate) request: HttpProbe,
    pub(crate) line: Origin,
}

impl Answer {
    /// The verdict, if it is a failure that the script's own command would have too.
    pub(crate) fn failure(&self) -> Option<&Verdict> {
        let verdict = self.verdict.as_ref().filter(|verdict| verdict.exit != 0)?;
        let has_reply = verdict
            .targets
            .last()
            .is_some_and(|target| target.status.is_some());
        let is_about_identity = matches!(
            verdict.reason,
            Reason::Unauthorized | Reason::Forbidden | Reason::ClientCertRejected
        );
        let has_other_identity = self
            .request
            .as_ref()
            .is_some_and(|request| request.access.has_other_identity);
        let is_redirect = verdict
            .targets
            .last()
            .and_then(|target| target.status)
            .is_some_and(|status| status < 400);
        (!(self.is_lenient && has_reply || is_about_identity && has_other_identity || is_redirect))
            .then_some(verdict)
    }
}

pub(super) fn observe(
    facts: &Facts,
    check: &Check,
    replay: Option<&Replay>,
    watchdog: &Watchdog,
) -> Answers {
    let mut answers = Answers::default();
    let script = facts.scripts.named(check.name());
    let (Some(script), None) = (script, check.apicheck_options()) else {
        return answers;
    };
    for probe in &script.reading.probes {
        if answers.asked.len() < MAX_QUESTIONS
            && let Some(mut answer) = plan(facts, probe, replay)
            && answers
                .asked
                .iter()
                .all(|earlier| earlier.options != answer.options)
        {
            watchdog.stage(&format!("what {} asks", check.name()), READING);
            answer.verdict = replay::run_own_check(facts, check, &answer.options);
            answers.proxy = answers.proxy.or_else(|| proxied(facts, &answer));
            answers.asked.push(answer);
        } else if let Question::Port(port) = probe.question
            && facts.is_live()
            && facts
                .installation
                .daemon
                .as_ref()
                .is_none_or(|daemon| daemon.runner().shares_network())
            && listeners::on_port(port).is_ok_and(|found| found.is_empty())
        {
            answers.closed_ports.push(port);
        }
    }
    answers
}

fn plan(facts: &Facts, probe: &Probe, replay: Option<&Replay>) -> Option<Answer> {
    let mut answer = Answer {
        request: None,
        line: probe.line.clone(),
        options: Vec::new(),
        is_guessed: false,
        is_lenient: false,
        verdict: None,
    };
    match &probe.question {
        Question::Http(request) if !matches!(request.client, Client::Apicheck(_)) => {
            let target = target(facts, request, replay)?;
            answer.is_guessed = request.port.is_none() || request.host.contains('$');
            answer.is_lenient = request.client == (Client::LenientCurl { is_read: false });
            answer.options = options(facts, request, &target);
            answer.request = Some(request.clone());
        }
        Question::Kubectl(file) => {
            let bytes = facts.installation.root.read(file, files::MAX_FILE).ok()?;
            let server =
                Target::parse(Kubeconfig::parse(&bytes, file, None).ok()?.server()?).ok()?;
            if !is_ours(facts, server.host()) {
                return None;
            }
            answer.options = vec![
                "--kubeconfig".into(),
                file.into(),
                "--url".into(),
                server.url().into(),
            ];
        }
        Question::Port(port)
            if APISERVER_PORTS.contains(port) && facts.scripts.balancer.is_none() =>
        {
            answer.is_lenient = true;
            answer.options = ["--insecure", "--url", &format!("https://127.0.0.1:{port}")]
                .map(Into::into)
                .into();
        }
        _ => return None,
    }
    Some(answer)
}

/// The URL to ask. Where a variable hides the address, the script's own complaint may show it.
fn target(facts: &Facts, request: &HttpProbe, replay: Option<&Replay>) -> Option<Target> {
    let first_segment = request.path.split('/').nth(1).unwrap_or_default();
    let mut listeners = facts
        .scripts
        .balancer
        .iter()
        .flat_map(|balancer| &balancer.listeners);
    let is_monitor = listeners.any(|listener| listener.monitor.as_deref() == Some(&request.path));
    if !HEALTH_PATHS.contains(&first_segment) && !is_monitor
        || request.path.contains(['$', '.'])
        || request.access.is_rerouted
    {
        return None;
    }
    let complained = replay.and_then(|replay| address_in(&replay.first.output));
    let (host, port) = match (request.port, complained) {
        (Some(port), _) if !request.host.contains('$') => (request.host.as_str(), port),
        (_, Some(address)) => address,
        _ => return None,
    };
    let scheme = if request.tls { "https" } else { "http" };
    let bracketed = if host.contains(':') {
        format!("[{host}]")
    } else {
        host.to_owned()
    };
    // To the check, a lone slash in an https URL means /readyz.
    let path = if request.path.len() <= 1 && request.tls {
        "/."
    } else {
        &request.path
    };
    is_ours(facts, host)
        .then(|| Target::parse(&format!("{scheme}://{bracketed}:{port}{path}")).ok())?
}

/// The host and port in curl's `Failed to connect to HOST port N`.
fn address_in(output: &str) -> Option<(&str, u16)> {
    let (_, rest) = output.split_once("connect to ")?;
    let (host, rest) = rest.split_once(" port ")?;
    let port = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    Some((host, port.parse().ok()?))
}

fn is_ours(facts: &Facts, host: &str) -> bool {
    let Ok(ip) = host.parse::<IpAddr>() else {
        return host == "localhost" || facts.host_name.as_deref() == Some(host);
    };
    let interfaces = facts.network.interfaces.as_ref();
    ip.is_loopback()
        || interfaces.is_some_and(|interfaces| interfaces.is_local(ip))
        || facts
            .config()
            .is_some_and(|config| config.vips().contains(&ip))
}

/// The options that give our check the trust and the certificate of the script's request.
fn options(facts: &Facts, request: &HttpProbe, target: &Target) -> Vec<OsString> {
    let mut options = vec!["--url".into(), target.url().into()];
    if !request.tls {
        return options;
    }
    let access = &request.access;
    let is_known = |file: &&String| file.starts_with('/') && !file.contains('$');
    let mut system = SYSTEM_CAS.into_iter();
    let ca = match &access.ca {
        Some(_) => access.ca.as_ref().filter(is_known).map(String::as_str),
        None => system.find(|file| facts.installation.root.exists(Path::new(file))),
    };
    match ca {
        Some(ca) if !access.is_insecure => options.extend(["--ca".into(), ca.into()]),
        _ => options.push("--insecure".into()),
    }
    if let Some(cert) = access.cert.as_ref().filter(is_known) {
        let key = access.key.as_ref().filter(is_known).unwrap_or(cert);
        options.extend(["--cert".into(), cert.into(), "--key".into(), key.into()]);
    }
    options
}

fn proxied(facts: &Facts, answer: &Answer) -> Option<Proxied> {
    let request = answer
        .request
        .as_ref()
        .filter(|request| !request.access.avoids_proxy)?;
    let environment = facts.installation.context(facts.config()).environment;
    let words: Vec<_> = environment
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let mut variables = words.iter().filter_map(|word| word.split_once('='));
    let is_exempt = variables.clone().any(|(name, hosts)| {
        name.eq_ignore_ascii_case("no_proxy")
            && hosts
                .split(',')
                .any(|host| host.trim() == request.host || host == "*")
    });
    let inherited =
        variables.find(|(name, value)| is_proxy_variable(name) && !value.is_empty() && !is_exempt);
    let in_file = || {
        let text = facts
            .installation
            .root
            .read(Path::new(CURL_CONFIG), files::MAX_FILE)
            .ok()?;
        let text = String::from_utf8_lossy(&text);
        let mut options = text.lines().map(|line| line.trim().trim_start_matches('-'));
        (options.any(|line| line.starts_with("proxy") || line.starts_with("x "))
            && request.client != Client::Wget)
            .then(|| CURL_CONFIG.to_owned())
    };
    let by = request
        .access
        .proxy
        .clone()
        .or(inherited.map(|(name, _)| format!("keepalived's {name}")))
        .or_else(in_file)?;
    Some(Proxied {
        by,
        request: request.clone(),
        line: answer.line.clone(),
    })
}
