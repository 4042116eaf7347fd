//! What a failing check does to the VIP.

use std::path::PathBuf;
use std::time::Duration;

use super::config::{Config, Instance};
use super::vet::Vetted;

/// What happens to one instance's VIP when one script fails on this node while it holds the VIP.
#[derive(Debug, Clone)]
pub struct Prediction<'a> {
    /// The instance.
    pub instance: &'a Instance,
    /// The script that fails.
    pub script: &'a str,
    /// The priority while every check passes.
    pub healthy_priority: u8,
    /// The priority while this script fails; `None` is the FAULT state.
    pub failing_priority: Option<u8>,
    /// Whether the VIP leaves this node.
    pub moves: bool,
    /// The config of the peer that takes it, if peers were given.
    pub to: Option<PathBuf>,
    /// The longest time from the fault to the move.
    pub after: Option<Duration>,
    /// Whether some node still holds the VIP when the script fails on all of them.
    pub held_when_all_fail: bool,
    /// The priority assumed for the best peer, for want of its config.
    pub assumed_peer_priority: Option<u8>,
}

/// One prediction for each script that each instance tracks.
pub fn predict<'a>(
    _config: &'a Config,
    _scripts: &[Vetted<'a>],
    _peers: &[Config],
) -> Vec<Prediction<'a>> {
    Vec::new()
}
