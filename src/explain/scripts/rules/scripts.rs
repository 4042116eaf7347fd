//! What the rules about scripts share.

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, FindingKind, Fix, Severity, Thing};
use crate::explain::fixes;
use crate::explain::scripts::observe::{
    CheckAnswer, HttpProbe, Query, ScriptFacts, ScriptLine, ScriptProbe, Tool,
};
use crate::keepalived::vet::Vetting;
use crate::node::balancer::APISERVER_PORTS;
use crate::node::root::file_name;

const HEALTH_PATHS: [&str; 3] = ["/readyz", "/healthz", "/livez"];

/// The scripts to judge. When keepalived cannot read the config at all, their faults would only be noise.
pub(crate) fn judged(facts: &Facts) -> impl Iterator<Item = &ScriptFacts> + Clone {
    let is_readable = facts.loadable_config().is_some();
    let scripts = facts.scripts.configured.iter();
    scripts.filter(move |script| is_readable || script.block().is_none())
}

/// Whether a request goes to an apiserver, by its port, its path or the names around it.
pub(crate) fn is_api_request(script: &ScriptFacts, probe: &ScriptProbe) -> bool {
    let Query::Http(request) = &probe.question else {
        return false;
    };
    let is_health = (HEALTH_PATHS.iter()).any(|path| request.path.starts_with(path));
    request.port.is_some_and(is_api_port)
        || request.tls
            && (is_apicheck_at_api(request) || is_health || names_apiserver(script, probe))
}

pub(super) fn is_api_port(port: u16) -> bool {
    APISERVER_PORTS.contains(&port)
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
    let (reading, has_kubernetes) = (
        &script.reading,
        facts.service.control_plane.has_kubernetes(),
    );
    // A URL that is built as the script runs is known only from what was asked in its place.
    let is_api = |CheckAnswer { target, .. }: &CheckAnswer| {
        is_api_port(target.port()) || target.is_tls() && target.lists_checks() && has_kubernetes
    };
    if reading.ports.iter().any(|port| is_api_port(*port))
        || script.answers(facts).iter().any(is_api)
    {
        return true;
    }
    if reading.probes.is_empty() && reading.ports.is_empty() && !reading.asks_another_server() {
        let file = script.vetted.file.as_deref().map_or("", file_name);
        let is_named = |part| script.name().contains(part) || file.contains(part);
        let has_balancer = facts.scripts.configured.balancer.is_some();
        let may_be_for_api = !facts.is_live() || has_kubernetes || has_balancer;
        return may_be_for_api && ["api", "kube", "k8s"].into_iter().any(is_named);
    }
    reading.probes.iter().any(|probe| match &probe.question {
        Query::ApiserverProcess => true,
        Query::Port(port) => is_api_port(*port),
        // Other servers have a /healthz too.
        Query::Http(request) => {
            (is_apicheck_at_api(request) || has_kubernetes || names_apiserver(script, probe))
                && is_api_request(script, probe)
        }
        _ => false,
    })
}

impl ScriptFacts {
    /// What apicheck got when it asked this script's questions.
    pub(super) fn answers<'a>(&self, facts: &'a Facts) -> &'a [CheckAnswer] {
        let examined = facts.scripts.checks.named(self.name());
        examined.map_or(&[], |examined| &examined.answers.asked)
    }

    /// What is broken while the check fails.
    pub(super) fn thing(&self) -> Thing {
        Thing::Check(self.name().to_owned())
    }

    /// What is broken while the check cannot fail.
    pub(super) fn guard_things(&self, facts: &Facts) -> Vec<Thing> {
        let guarded = self.guarded(facts).into_iter();
        (guarded.map(|instance| Thing::Guard(instance.name.clone()))).collect()
    }

    /// A finding at the `script` line. The headline is the script's name and then `predicate`.
    ///
    /// A script that never runs does no harm yet, so it gets no error.
    pub(super) fn finding(
        &self,
        kind: &'static FindingKind,
        severity: Severity,
        predicate: &str,
    ) -> Finding {
        let severity = match self.vetted.outcome {
            Vetting::Untracked => severity.max(Severity::Warning),
            _ => severity,
        };
        let message = format!("{} {predicate}", self.label());
        Finding::new(kind, self.subject(), severity, message).at_if_known(self.line())
    }

    pub(super) fn warning(&self, kind: &'static FindingKind, predicate: &str) -> Finding {
        self.finding(kind, Severity::Warning, predicate)
    }

    /// The steps that make this the whole command.
    pub(crate) fn set_command(&self, command: &str) -> Fix {
        let quoted = format!("\"{command}\"");
        let Some(block) = self.block() else {
            let words = Fix::from("write it in keepalived.conf as:");
            return words.text(format!("script {quoted}"));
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
    pub(super) fn at_origin(self, origin: &ScriptLine) -> Self {
        self.at_if_known(origin.as_ref())
    }

    /// Gives it another headline.
    pub(super) fn headed(self, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { message, ..self }
    }
}
