//! The facts of the `daemon` area, and their observers. Nothing here judges or words anything.

pub(crate) mod config_test;
pub(crate) mod files;
pub(crate) mod process;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::config_test::ConfigTest;
use self::process::Processes;

#[derive(Debug, Default)]
pub(crate) struct DaemonFacts {
    pub(crate) process: Processes,
    /// The number in each tracked file that has one, by the name of its block.
    pub(crate) tracked_files: BTreeMap<String, i32>,
    /// For each file that the config names, the name by which a shell on the host reaches it.
    pub(crate) host_paths: BTreeMap<PathBuf, PathBuf>,
    /// What `keepalived -t` said, if it could be asked.
    pub(crate) config_test: Option<ConfigTest>,
}
