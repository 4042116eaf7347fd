//! Findings that come from reading keepalived's configuration, without running anything.

use super::finding::{Findings, Place};
use crate::keepalived::config::{Config, Line};
use crate::keepalived::installation::Installation;
use crate::keepalived::vet::Vetted;

/// What is examined.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    /// keepalived on this node.
    pub installation: &'a Installation,
    /// Its configuration.
    pub config: &'a Config,
    /// Every script, vetted.
    pub scripts: &'a [Vetted<'a>],
    /// The other nodes' configurations.
    pub peers: &'a [Config],
    /// `--script`: report on this script alone.
    pub only: Option<&'a str>,
}

/// Everything that can be said from files alone.
pub fn examine(_subject: &Subject) -> Findings {
    Findings::default()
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
