//! Vets each script as keepalived does, and reads what it does. No command of a script is run.

mod calls;
mod command;
mod curl;
mod expand;
mod files;
pub(crate) mod probes;
mod searches;
mod shells;
mod summary;
pub(crate) mod syntax;
pub(crate) mod trace;
mod utilities;
mod walk;

use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::files::Files;
pub(crate) use self::summary::{Reading, ScriptLine, ScriptProbe, Wait, WaitKind, traced_probes};
use crate::explain::findings::Subject;
use crate::explain::model::Node;
use crate::keepalived::config::{Instance, Line, Script, Track};
use crate::keepalived::vet::{self, Vetted};
use crate::node::balancer::{Balancer, Bind};
use crate::node::hosts::look_up;
use crate::probe::files::MAX_FILE;

/// Words in a script that asks which role a database has.
const ROLE_WORDS: &str = "primary replica slave standby read_only recovery";

#[derive(Debug, Default)]
pub(crate) struct Scripts {
    /// Every `vrrp_script`, or else the command after `--` alone.
    pub(crate) all: Vec<ScriptFacts>,
    /// The notify scripts, unless the report is about one check. They are never run.
    pub(crate) hooks: Vec<vet::VettedHook>,
    /// The balancer in front of the apiservers, which a script may be meant to check.
    pub(crate) balancer: Option<Balancer>,
    /// The services that notify scripts may stop, each with the line that does it.
    pub(crate) stopped_by_notify: Vec<(String, ScriptLine)>,
    /// Where the shells are. From 2.3, keepalived refuses `/bin` where that is a link.
    pub(crate) bin: PathBuf,
    /// The text of /etc/hosts, as the scripts see it.
    hosts: String,
}

/// A `vrrp_script`, or the command after `--`.
#[derive(Debug, Clone)]
pub(crate) struct ScriptFacts {
    pub(crate) vetted: Vetted,
    /// The time after which keepalived stops it.
    pub(crate) limit: Duration,
    pub(crate) reading: Reading,
    is_chosen: bool,
}

pub(crate) fn observe(node: &Node) -> Result<Scripts, String> {
    let (installation, settings) = (&node.installation, &node.settings);
    let (root, config) = (&installation.root, node.config());
    let configured = config.map_or(Vec::new(), |config| vet::vet(installation, config));
    let mut files = Files::new(node);
    let mut read = |vetted: Vetted, limit| ScriptFacts {
        reading: Reading::of(&vetted, limit, &mut files),
        is_chosen: (vetted.script.as_ref()).is_none_or(|script| node.covers(&script.name)),
        limit,
        vetted,
    };
    let mut all = Vec::new();
    if settings.command.is_empty() {
        for vetted in configured {
            let limit = vetted.script.as_ref().map(Script::time_limit);
            all.push(read(vetted, limit.unwrap_or_default()));
        }
    } else {
        let (vetted, limit) = command::vet(node, &configured)?;
        all.push(read(vetted, limit));
    }
    if let (Some(name), Some(_)) = (&settings.script, config)
        && !all.iter().any(|script| script.is_chosen)
    {
        let names = Vec::from_iter(all.iter().map(ScriptFacts::name)).join(", ");
        let has = if all.is_empty() { "none" } else { &names };
        return Err(format!(
            "--script {name}: no such vrrp_script; the config has {has}"
        ));
    }
    // A balancer is on the host even when keepalived is in a container.
    let has_other_files = settings.lint || *root != node.root;
    let balancer = node.inventory.balancer.clone();
    let hooks = config.into_iter().flat_map(|config| &config.hooks);
    let stopped = hooks.flat_map(|hook| summary::stopped_by(&hook.script, &mut files));
    let whole = config.filter(|_| settings.command.is_empty() && settings.script.is_none());
    let hosts = root.read(Path::new("/etc/hosts"), MAX_FILE);
    Ok(Scripts {
        all,
        hooks: whole.map_or(Vec::new(), |config| vet::vet_hooks(installation, config)),
        balancer: balancer.or_else(|| has_other_files.then(|| Balancer::find(root))?),
        stopped_by_notify: stopped.collect(),
        bin: root.resolve(Path::new("/bin")).unwrap_or("/bin".into()),
        hosts: String::from_utf8_lossy(&hosts.unwrap_or_default()).into_owned(),
    })
}

impl Scripts {
    /// The scripts that the report is about: all, or the one that `--script` names.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &ScriptFacts> + Clone {
        self.all.iter().filter(|script| script.is_chosen)
    }

    /// The address of a host that a script names, as far as it can be told without asking DNS.
    pub(crate) fn address_of(&self, host: &str) -> Option<IpAddr> {
        if host == "localhost" {
            return Some(Ipv4Addr::LOCALHOST.into());
        }
        host.parse().ok().or_else(|| look_up(&self.hosts, host))
    }

    /// The ports on which the balancer listens.
    pub(crate) fn listeners(&self) -> impl Iterator<Item = &Bind> {
        (self.balancer.iter()).flat_map(|balancer| &balancer.listeners)
    }

    pub(crate) fn named(&self, name: &str) -> Option<&ScriptFacts> {
        self.all.iter().find(|script| script.name() == name)
    }
}

impl ScriptFacts {
    pub(crate) fn name(&self) -> &str {
        self.vetted.name()
    }

    /// Its name as a message shows it.
    pub(crate) fn label(&self) -> String {
        self.vetted.label()
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Script(self.name().to_owned())
    }

    /// The `vrrp_script` block; `None` for the command after `--`.
    pub(crate) fn block(&self) -> Option<&Script> {
        self.vetted.script.as_ref()
    }

    /// The `script` line.
    pub(crate) fn line(&self) -> Option<&Line> {
        self.block().map(Script::command_line)
    }

    /// Whether keepalived lets this script decide for that instance.
    pub(crate) fn guards(&self, instance: &Instance) -> bool {
        self.block().is_some() && instance.is_guarded_by(self.name())
    }

    /// The instances for which it does.
    pub(crate) fn guarded<'a>(&self, node: &'a Node) -> Vec<&'a Instance> {
        let instances = node.instances().iter();
        instances.filter(|instance| self.guards(instance)).collect()
    }

    /// Whether it only picks the preferred node, and so need not move the VIP.
    ///
    /// That is so with `reverse`, and with a positive weight beside another check, unless the script
    /// visibly asks after a server's health.
    pub(crate) fn is_bonus(&self, node: &Node) -> bool {
        self.only_prefers(node, false)
    }

    /// Whether a healthy node may fail it by design: it is a bonus, or has a positive weight and
    /// looks at a file or at the server's role.
    pub(crate) fn may_fail(&self, node: &Node) -> bool {
        let text = format!("{} {}", self.name(), self.reading.code).to_ascii_lowercase();
        let names_role = ROLE_WORDS.split(' ').any(|word| text.contains(word));
        let names_process = text.contains(".pid") || text.contains("/proc/");
        let asks_file = self.reading.asks_nothing() && !names_process;
        self.only_prefers(node, names_role || asks_file)
    }

    fn only_prefers(&self, node: &Node, may_be_alone: bool) -> bool {
        let is_own = |track: &Track| *track.name == *self.name();
        let only_prefers = |instance: &Instance| {
            let has_other = instance.has_other_checks() || !instance.active_scripts().all(is_own);
            let may_prefer = (has_other || may_be_alone) && !self.reading.asks_for_health();
            let mut tracks = instance.active_scripts().filter(|track| is_own(track));
            tracks.all(|track| {
                let weight = track.weight.value;
                weight.reverse || weight.amount > 0 && may_prefer
            })
        };
        let guarded = self.guarded(node);
        !guarded.is_empty() && guarded.into_iter().all(only_prefers)
    }
}
