//! Asks a script's question with apicheck, to learn what the script's server really answers.
//!
//! Only health paths and ports of this node or of its VIPs are asked. Any other URL may be a webhook.

use std::ffi::OsString;
use std::path::Path;

use super::CheckFacts;
use super::missing::{self, Missing};
use crate::explain::model::Node;
use crate::explain::scripts::observe::reading::trace::{LastLine, ShellTrace};
use crate::explain::scripts::observe::reading::traced_probes;
use crate::explain::scripts::observe::replay::run_own_check;
use crate::explain::scripts::observe::{
    HttpProbe, Query, Reply, ScriptLine, ScriptProbe, Scripts, Tool,
};
use crate::explain::watchdog::{READING, Watchdog};
use crate::node::balancer::APISERVER_PORTS;
use crate::node::hosts::bracketed;
use crate::probe::kubeconfig::Kubeconfig;
use crate::probe::{Target, UrlParts, files, listeners};
use crate::reason::Reason;
use crate::report::json::RunJson;

const MAX_QUESTIONS: usize = 3;
/// What curl and wget trust unless they are told otherwise.
const SYSTEM_CAS: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
];

#[derive(Debug, Default)]
pub(crate) struct Answers {
    pub(crate) asked: Vec<CheckAnswer>,
    /// The first thing that the script looks for on this node and that is not there.
    pub(crate) missing: Option<(Missing, ScriptLine)>,
    /// Where the script ends if it fails.
    pub(crate) last_line: Option<LastLine>,
}

#[derive(Debug)]
pub(crate) struct CheckAnswer {
    pub(crate) target: Target,
    /// `None` for kubectl, and for a port.
    pub(crate) request: Option<HttpProbe>,
    pub(crate) line: ScriptLine,
    /// The options of apicheck.
    pub(crate) options: Vec<OsString>,
    /// Whether it asks for less than the script does, such as only for an open port.
    is_lenient: bool,
    /// `None` where nothing may be run.
    pub(crate) verdict: Option<RunJson>,
}

impl CheckAnswer {
    /// The verdict, if it is a failure that the script's own command would have too.
    pub(crate) fn failure(&self) -> Option<&RunJson> {
        use Reason::{ClientCertRejected, Forbidden, Unauthorized};
        let verdict = self.verdict.as_ref().filter(|verdict| verdict.exit != 0)?;
        let is_good_enough = (verdict.status()).is_some_and(|code| self.is_lenient || code < 400);
        let is_refusal = matches!(
            verdict.reason,
            Unauthorized | Forbidden | ClientCertRejected
        );
        (!(is_good_enough || is_refusal && self.lacks_identity())).then_some(verdict)
    }

    /// Whether the script sends a token or a password, which apicheck has left out.
    pub(crate) fn lacks_identity(&self) -> bool {
        matches!(&self.request, Some(request) if request.access.has_other_identity)
    }
}

pub(super) fn observe(
    node: &Node,
    configured: &Scripts,
    examined: &CheckFacts,
    watchdog: &Watchdog,
) -> Answers {
    let (mut answers, reading) = (Answers::default(), &examined.check.reading);
    if examined.options.is_some() {
        return answers;
    }
    let (mut probes, mut processes) = (reading.probes.clone(), reading.processes.clone());
    if let Some(output) = examined.incurable().and_then(|run| run.traced.as_ref()) {
        let trace = ShellTrace::new(reading, output);
        // The trace has the URLs that are built as the script runs.
        for (line, text) in &trace.ran {
            let is_read = |probe: &ScriptProbe| probe.line == *line && is_known(probe);
            if line.is_none() || !reading.probes.iter().any(is_read) {
                probes.extend(traced_probes(node, text, line));
            }
        }
        probes.retain(|probe| trace.may_blame(&probe.line));
        processes.retain(|(_, line)| trace.may_blame(line));
        answers.last_line = trace.last;
    } else {
        answers.last_line = LastLine::if_only_one(reading);
    }
    for mut answer in (probes.iter()).filter_map(|probe| plan(node, configured, probe)) {
        let is_repeat = |earlier: &CheckAnswer| earlier.options == answer.options;
        if answers.asked.len() < MAX_QUESTIONS && !answers.asked.iter().any(is_repeat) {
            watchdog.stage(&format!("what {} asks", examined.check.name()), READING);
            answer.verdict = run_own_check(node, examined, &answer.options);
            answers.asked.push(answer);
        }
    }
    if node.is_live() && !reading.is_inverted {
        answers.missing = missing::observe(node, configured, &probes, &processes);
    }
    answers
}

fn is_known(probe: &ScriptProbe) -> bool {
    match &probe.question {
        Query::Http(request) => request.is_known(),
        _ => !probe.host.as_ref().is_some_and(|host| host.contains('$')),
    }
}

fn plan(node: &Node, configured: &Scripts, probe: &ScriptProbe) -> Option<CheckAnswer> {
    let (mut request, mut is_lenient) = (None, false);
    let (target, access) = match &probe.question {
        Query::Http(http) if !matches!(http.client, Tool::Apicheck(_)) => {
            is_lenient = http.client == Tool::LenientCurl && http.reply == Reply::Ignored;
            request = Some(http.clone());
            (target(configured, http)?, access_options(node, http))
        }
        Query::Kubectl(file) => {
            let bytes = node.installation.root.read(file, files::MAX_FILE).ok()?;
            let config = Kubeconfig::parse(&bytes, file, None).ok()?;
            let server = Target::parse(config.server()?).ok()?;
            (server, vec!["--kubeconfig".into(), file.into()])
        }
        Query::Port(port) if APISERVER_PORTS.contains(port) && configured.balancer.is_none() => {
            is_lenient = true;
            let mut target = Target::parse(&format!("https://127.0.0.1:{port}")).ok()?;
            if let Some(host) = &probe.host {
                target = Target::parse(&format!("https://{}:{port}", bracketed(host))).ok()?;
            } else if let Ok([listener, ..]) = listeners::on_port(*port).as_deref()
                && !listener.address.ip().is_unspecified()
            {
                target = target.at(listener.address.ip());
            }
            (target, vec!["--insecure".into()])
        }
        _ => return None,
    };
    let options = [vec!["--url".into(), target.url().into()], access].concat();
    is_own_address(node, configured, target.host()).then(|| CheckAnswer {
        target,
        request,
        line: probe.line.clone(),
        options,
        is_lenient,
        verdict: None,
    })
}

/// The URL to ask. Of its query, only the checks that it leaves out are kept.
fn target(configured: &Scripts, request: &HttpProbe) -> Option<Target> {
    let mut listeners = configured.listeners();
    let is_monitor = listeners.any(|listener| listener.monitor.as_deref() == Some(&request.path));
    if !request.asks_for_health() && !is_monitor || request.access.is_rerouted {
        return None;
    }
    let scheme = if request.tls { "https" } else { "http" };
    // To the check, a lone slash in an https URL means /readyz.
    let is_root = request.path.len() <= 1 && request.tls;
    let path = if is_root { "/." } else { &request.path };
    let (host, port) = (bracketed(&request.host), request.port?);
    let mut target = Target::parse(&format!("{scheme}://{host}:{port}{path}")).ok()?;
    let query = UrlParts::split(&request.url).query.unwrap_or_default();
    for check in (query.split('&')).filter_map(|pair| pair.strip_prefix("exclude=")) {
        target.exclude(check);
    }
    Some(target)
}

fn is_own_address(node: &Node, configured: &Scripts, host: &str) -> bool {
    let Some(ip) = configured.address_of(host) else {
        return node.host_name.as_deref() == Some(host);
    };
    node.network.is_local(ip) || node.vips().contains(&ip)
}

/// The options that give apicheck the trust and the certificate of the script's request.
fn access_options(node: &Node, request: &HttpProbe) -> Vec<OsString> {
    let mut options = Vec::new();
    if !request.tls {
        return options;
    }
    let access = &request.access;
    let is_known = |file: &&String| file.starts_with('/') && !file.contains('$');
    let mut system = SYSTEM_CAS.into_iter();
    let ca = match &access.ca {
        Some(_) => access.ca.as_ref().filter(is_known).map(String::as_str),
        None => system.find(|file| node.installation.root.exists(Path::new(file))),
    };
    match ca {
        Some(ca) if !access.is_insecure => {
            // Left to itself, the check would take the name `kubernetes` for this node's.
            options.extend(["--ca", ca, "--server-name", &request.host].map(OsString::from));
        }
        _ => options.push("--insecure".into()),
    }
    if let Some(cert) = access.cert.as_ref().filter(is_known) {
        let key = access.key.as_ref().filter(is_known).unwrap_or(cert);
        options.extend(["--cert".into(), cert.into(), "--key".into(), key.into()]);
    }
    options
}
