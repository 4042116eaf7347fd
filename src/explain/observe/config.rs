//! Reads keepalived's config and the peers' configs.

use std::io::ErrorKind;

use crate::explain::facts::Facts;
use crate::keepalived::config::{Config, ReadError};

#[derive(Debug, Default)]
pub(crate) struct ConfigFacts {
    pub(crate) own: Option<Config>,
    /// Why there is no config of our own.
    pub(crate) error: Option<ReadError>,
    pub(crate) peers: Vec<Config>,
}

/// A file that the user named must be readable.
pub(super) fn observe(facts: &Facts) -> Result<ConfigFacts, String> {
    let (settings, installation) = (&facts.settings, &facts.installation);
    let is_asked_for = settings.keepalived.config.is_some() || settings.script.is_some();
    let own = match installation.read_config() {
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
        error: None,
        peers,
    })
}

fn is_over_limit(error: &ReadError) -> bool {
    match error {
        ReadError::Unreadable(_, cause) => cause.kind() == ErrorKind::FileTooLarge,
        ReadError::Refused(..) => true,
    }
}
