//! Reads keepalived's config and the peers' configs.

use std::io::ErrorKind;

use super::Node;
use crate::keepalived::config::{Config, ConfigCopy, ReadError, is_stream};

#[derive(Debug, Default)]
pub(crate) struct ConfigFacts {
    pub(crate) own: Option<Config>,
    /// Whether `own` is the daemon's copy of what it loaded, since the file has been edited.
    pub(crate) is_loaded_copy: bool,
    /// Why there is no `own` config.
    pub(crate) error: Option<ReadError>,
    pub(crate) peers: Vec<Config>,
}

impl Node {
    /// The config, unless the verdict is about the command after `--`.
    pub(crate) fn examined_config(&self) -> Option<&Config> {
        self.config().filter(|_| self.settings.command.is_empty())
    }

    /// The config that is examined, unless keepalived gives up reading it.
    pub(crate) fn loadable_config(&self) -> Option<&Config> {
        self.examined_config()
            .filter(|config| config.fatal_problem().is_none())
    }

    /// Whether findings about this script are wanted.
    pub(crate) fn covers(&self, script: &str) -> bool {
        let only = self.settings.script.as_ref();
        only.is_none_or(|only| only == script)
    }

    /// Whether the config has `@id` lines, and none is for this node as far as can be seen.
    pub(crate) fn matches_no_config_id(&self) -> bool {
        let ids = self.config().map_or(&[][..], |config| &config.ids);
        let own = self.installation.dialect.config_id.as_ref();
        !ids.is_empty() && !own.is_some_and(|own| ids.contains(own))
    }
}

/// A file that the user named must be readable.
pub(crate) fn observe(node: &Node) -> Result<ConfigFacts, String> {
    let (settings, installation) = (&node.settings, &node.installation);
    let is_asked_for = settings.keepalived.config.is_some() || settings.script.is_some();
    let mut facts = ConfigFacts::default();
    match read_own(node) {
        Ok(own) => facts.own = Some(own),
        Err(error) if is_asked_for && !is_over_limit(&error) => return Err(error.to_string()),
        Err(error) => facts.error = Some(error),
    }
    if facts.own.is_some() {
        let peers = settings.peers.iter().map(|it| installation.read_peer(it));
        let peers: Result<_, _> = peers.collect();
        facts.peers = peers.map_err(|error| format!("--peer: {error}"))?;
    }
    Ok(facts)
}

fn read_own(node: &Node) -> Result<Config, ReadError> {
    let installation = &node.installation;
    match &node.settings.keepalived.config {
        Some(path) if is_stream(path) => ConfigCopy::read(&installation.host, path)?
            .parse(&installation.dialect, Some(&installation.root)),
        _ => installation.read_config(),
    }
}

pub(crate) fn is_over_limit(error: &ReadError) -> bool {
    match error {
        ReadError::Unreadable(_, cause) => cause.kind() == ErrorKind::FileTooLarge,
        ReadError::Refused(..) => true,
    }
}
