//! The check's state file, as far as tests watch it.

use std::fs;
use std::path::Path;

use serde::Deserialize;

/// Part of a state file.
#[derive(Debug, Default, Deserialize)]
pub struct State {
    /// When the check last ran, in seconds since 1970.
    pub last_run: u64,
    /// How many runs in a row have failed.
    pub failures: u64,
    /// The latest changes of verdict.
    pub transitions: Vec<serde_json::Value>,
}

impl State {
    /// The state in this file, or a blank one before the check's first run has ended.
    pub fn read(path: &Path) -> Self {
        match fs::read(path) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap(),
            Err(_) => Self::default(),
        }
    }
}
