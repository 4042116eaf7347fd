//! What the rules about scripts share.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Fix, Severity, Span};
use crate::explain::fixes;
use crate::explain::scripts::observe::reading::ScriptFacts;
use crate::explain::scripts::observe::reading::probes::{HttpProbe, Query, Tool};
use crate::explain::scripts::observe::reading::{ScriptLine, ScriptProbe};
use crate::keepalived::vet::Vetting;
use crate::node::balancer::APISERVER_PORTS;
use crate::node::root::file_name;

const HEALTH_PATHS: [&str; 3] = ["/readyz", "/healthz", "/livez"];

/// The scripts to judge. When keepalived cannot read the config at all, their faults would only be noise.
pub(crate) fn judged(facts: &Facts) -> impl Iterator<Item = &ScriptFacts> + Clone {
    let is_readable = facts.loadable_config().is_some();
    facts
        .scripts
        .configured
        .iter()
        .filter(move |script| is_readable || script.block().is_none())
}

/// Whether a request goes to an apiserver, by its port, its path or the names around it.
pub(crate) fn is_api_request(script: &ScriptFacts, probe: &ScriptProbe) -> bool {
    let Query::Http(request) = &probe.question else {
        return false;
    };
    request
        .port
        .is_some_and(|port| APISERVER_PORTS.contains(&port))
        || request.tls
            && (is_apicheck_at_api(request)
                || HEALTH_PATHS
                    .iter()
                    .any(|path| request.path.starts_with(path))
                || names_apiserver(script, probe))
}

/// apicheck asks an apiserver, unless it is sent to a web server's port.
fn is_apicheck_at_api(request: &HttpProbe) -> bool {
    matches!(request.client, Tool::Apicheck(_)) && request.port != Some(443)
}

fn names_apiserver(script: &ScriptFacts, probe: &ScriptProbe) -> bool {
    let file = probe.line.as_ref().map_or("", |line| file_name(&line.file));
    file.contains("apiserver") || script.name().contains("apiserver")
}

/// Whether a script's result follows an apiserver's health, by what it asks or else by its name.
pub(crate) fn asks_apiserver(facts: &Facts, script: &ScriptFacts) -> bool {
    let reading = &script.reading;
    if reading
        .ports
        .iter()
        .any(|port| APISERVER_PORTS.contains(port))
    {
        return true;
    }
    // A URL that is built as the script runs is known only from what was asked in its place.
    let examined = facts.scripts.checks.named(script.name());
    let mut answers = examined.iter().flat_map(|examined| &examined.answers.asked);
    if answers.any(|answer| {
        let target = &answer.target;
        APISERVER_PORTS.contains(&target.port())
            || target.is_tls()
                && target.lists_checks()
                && facts.service.control_plane.has_kubernetes()
    }) {
        return true;
    }
    if reading.probes.is_empty() && reading.ports.is_empty() && !reading.asks_another_server() {
        let file = script.vetted.file.as_deref().map_or("", file_name);
        let is_telling = |name: &str| {
            ["api", "kube", "k8s"]
                .iter()
                .any(|part| name.contains(part))
        };
        let may_be_for_api = !facts.is_live()
            || facts.service.control_plane.has_kubernetes()
            || facts.scripts.configured.balancer.is_some();
        return may_be_for_api && (is_telling(script.name()) || is_telling(file));
    }
    reading.probes.iter().any(|probe| match &probe.question {
        Query::ApiserverProcess => true,
        Query::Port(port) => APISERVER_PORTS.contains(port),
        // Other servers have a /healthz too.
        Query::Http(request) => {
            let is_ours = is_apicheck_at_api(request)
                || facts.service.control_plane.has_kubernetes()
                || names_apiserver(script, probe);
            is_ours && is_api_request(script, probe)
        }
        _ => false,
    })
}

impl ScriptFacts {
    /// A finding at the `script` line. A script that never runs does no harm yet, so it gets no error.
    pub(crate) fn finding(
        &self,
        kind: &'static FindingKind,
        severity: Severity,
        message: impl Into<String>,
    ) -> Finding {
        let severity = match self.vetted.outcome {
            Vetting::Untracked => severity.max(Severity::Warning),
            _ => severity,
        };
        let mut finding = Finding::new(kind, self.subject(), severity, message);
        finding.place = self.line().map(Span::from);
        finding
    }

    /// The steps that make this the whole command.
    pub(crate) fn set_command(&self, command: &str) -> Fix {
        let quoted = format!("\"{command}\"");
        let Some(block) = self.block() else {
            return Fix::new()
                .say("write it in keepalived.conf as:")
                .text(format!("script {quoted}"));
        };
        let line = block.command.as_ref().map(|command| &command.line);
        fixes::set_in_script(block, line, "script", &quoted)
    }

    /// The steps that replace a part of the command.
    pub(crate) fn edit_command(&self, old: &str, new: &str) -> Fix {
        match self.line() {
            Some(line) => fixes::substitute(line, old, new),
            None => Fix::new().say(format!("write {new} in place of `{old}`")),
        }
    }
}

impl Finding {
    /// Points at a line of a script, if there is one.
    pub(crate) fn at_origin(mut self, origin: &ScriptLine) -> Self {
        self.place = origin.as_ref().map(Span::from);
        self
    }
}
