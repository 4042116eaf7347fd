//! Reads keepalived's config and the peers' configs.

use std::io::ErrorKind;

use crate::explain::model::Node;
use crate::keepalived::config::{Config, ConfigCopy, ReadError, is_stream};

#[derive(Debug, Default)]
pub(crate) struct ConfigFacts {
    pub(crate) own: Option<Config>,
    /// Whether `own` is the daemon's copy of what it loaded, since the file has been edited.
    pub(crate) is_loaded_copy: bool,
    /// Why there is no config of our own.
    pub(crate) error: Option<ReadError>,
    pub(crate) peers: Vec<Config>,
}

impl Node {
    /// The config, unless the verdict is about the command after `--`.
    pub(crate) fn examined_config(&self) -> Option<&Config> {
        if !self.settings.command.is_empty() {
            return None;
        }
        self.config()
    }

    /// The config that is examined, unless keepalived gives up reading it.
    pub(crate) fn loadable_config(&self) -> Option<&Config> {
        self.examined_config()
            .filter(|config| config.fatal_problem().is_none())
    }

    /// Whether findings about this script are wanted.
    pub(crate) fn covers(&self, script: &str) -> bool {
        self.settings
            .script
            .as_ref()
            .is_none_or(|only| only == script)
    }

    /// Whether the config has `@id` lines, and none is for this node as far as we know.
    pub(crate) fn matches_no_config_id(&self) -> bool {
        let ids = self.config().map_or(&[][..], |config| &config.ids);
        let ours = self.installation.dialect.config_id.as_ref();
        !ids.is_empty() && !ours.is_some_and(|ours| ids.contains(ours))
    }
}

/// A file that the user named must be readable.
pub(crate) fn observe(node: &Node) -> Result<ConfigFacts, String> {
    let (settings, installation) = (&node.settings, &node.installation);
    let is_asked_for = settings.keepalived.config.is_some() || settings.script.is_some();
    let own = match read_own(node) {
        Ok(config) => config,
        Err(error) if is_asked_for && !is_over_limit(&error) => return Err(error.to_string()),
        Err(error) => {
            return Ok(ConfigFacts {
                error: Some(error),
                ..ConfigFacts::default()
            });
        }
    };
    let mut peers = Vec::new();
    for path in &settings.peers {
        let peer = installation.read_peer(path);
        peers.push(peer.map_err(|error| format!("--peer: {error}"))?);
    }
    Ok(ConfigFacts {
        own: Some(own),
        peers,
        ..ConfigFacts::default()
    })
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
