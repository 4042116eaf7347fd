//! Findings that come from reading keepalived's configuration, without running anything.

mod command_line;
mod failover;
mod health;
mod layer;
mod loading;
mod probes;
mod reading;
mod reload;
mod syntax;
mod timeout;
mod tracking;

use self::reading::Reading;
use super::finding::{Finding, Findings, Place, Severity};
use crate::keepalived::config::{Config, Instance, Line, Script};
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::{Outcome, Vetted};
use crate::node::balancer::Balancer;
use crate::node::root::Root;

/// The line that we offer in place of a check that cannot be mended.
const SOUND_CHECK: &str =
    "script \"/usr/libexec/keepalived/apicheck --ca /etc/kubernetes/pki/ca.crt\"";

/// What is examined.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    /// keepalived on this node.
    pub installation: &'a Installation,
    /// Its configuration.
    pub config: &'a Config,
    /// Every script, vetted.
    pub scripts: &'a [Vetted],
    /// The other nodes' configurations.
    pub peers: &'a [Config],
    /// `--script`: report on this script alone.
    pub only: Option<&'a str>,
}

/// A script, with what its text shows.
struct Examined<'a> {
    vetted: &'a Vetted,
    reading: Reading,
}

/// Everything that can be said from files alone.
pub fn examine(subject: &Subject) -> Findings {
    let mut findings = Findings::default();
    syntax::examine(subject, &mut findings);
    reload::examine(subject, &mut findings);
    if subject.config.fatal_problem().is_some() {
        return findings;
    }
    let node = subject.installation;
    // A balancer is on the host even when keepalived is in a container.
    let host = (!node.offline).then(Root::host);
    let balancer = Balancer::find(&node.root).or_else(|| Balancer::find(&host?));
    let read = |vetted| Examined {
        vetted,
        reading: Reading::of(vetted, &node.root),
    };
    let scripts: Vec<_> = subject.scripts.iter().map(read).collect();
    let is_sound = |it: &&Examined| health::is_sound(subject, it, balancer.as_ref());
    let sound: Vec<_> = scripts.iter().filter(is_sound).collect();
    tracking::examine(subject, &mut findings);
    for it in (scripts.iter()).filter(|it| subject.covers(&it.vetted.script.name)) {
        let mut own = Findings::default();
        loading::examine(subject, it.vetted, &mut own);
        if let Some(mut cause) = command_line::examine(it.vetted, node) {
            cause.effects.append(&mut own.found);
            own.add(cause);
        }
        own.found
            .extend(health::examine(subject, it, &sound, balancer.as_ref()));
        own.found.extend(timeout::examine(it));
        if it.vetted.outcome == Outcome::Untracked {
            own.found.iter_mut().for_each(soften);
        }
        findings.extend(own);
    }
    failover::examine(subject, &scripts, &mut findings);
    if let Some(balancer) = &balancer {
        layer::examine(subject, &scripts, balancer, &mut findings);
    }
    findings
}

impl Subject<'_> {
    /// Whether the config has `@id` lines, and none is for this node as far as we know.
    fn matches_no_id(&self) -> bool {
        let (ids, ours) = (&self.config.ids, &self.installation.dialect.config_id);
        !ids.is_empty() && !ours.as_ref().is_some_and(|ours| ids.contains(ours))
    }

    /// Whether findings about this script are wanted.
    fn covers(&self, script: &str) -> bool {
        self.only.is_none_or(|only| only == script)
    }
}

impl Examined<'_> {
    /// Whether keepalived lets this script decide for that instance.
    fn guards(&self, instance: &Instance) -> bool {
        instance
            .active_scripts()
            .any(|track| *track.name == self.vetted.script.name)
    }
}

/// Makes warnings of errors that do no harm yet.
fn soften(finding: &mut Finding) {
    finding.severity = finding.severity.max(Severity::Warning);
    finding.effects.iter_mut().for_each(soften);
}

fn error_if(is_harmful: bool) -> Severity {
    match is_harmful {
        true => Severity::Error,
        false => Severity::Warning,
    }
}

/// The `script` line of a block, or else its first.
fn command_place(script: &Script) -> Place {
    (script.command.as_ref().map_or(&script.line, |it| &it.line)).into()
}

/// A line with one word underlined.
fn marked(line: &Line, word: &str) -> Place {
    Place {
        mark: line.text.contains(word).then(|| word.to_owned()),
        ..line.into()
    }
}

impl From<&Line> for Place {
    fn from(line: &Line) -> Self {
        Self {
            file: line.file.to_path_buf(),
            line: Some(line.number),
            source: Some(line.text.to_string()),
            mark: None,
        }
    }
}
