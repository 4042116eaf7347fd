//! keepalived as it is on one node: running, or merely installed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::accounts::Accounts;
use super::config::{Config, Dialect, ReadError};
use super::daemon::Daemon;
use super::version::Version;
use crate::node::root::Root;

/// What the user said about where to look.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// `--root`: read files under this directory, and look at no process.
    pub root: Option<PathBuf>,
    /// `--config`.
    pub config: Option<PathBuf>,
    /// `--keepalived-version`.
    pub version: Option<Version>,
}

/// How the version is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VersionSource {
    /// The user said so.
    Given,
    /// Read from the running daemon's executable.
    Running,
    /// Read from the installed executable or the package database.
    Installed,
    /// Nothing was found, so it is [`Version::NEWEST`].
    Assumed,
}

/// keepalived on one node.
#[derive(Debug, Clone)]
pub struct Installation {
    /// The file system that keepalived sees: the host's, its container's, or `--root`.
    pub root: Root,
    /// Whether this is `--root`, where nothing may be run or probed.
    pub offline: bool,
    /// The running daemon.
    pub daemon: Option<Daemon>,
    /// The version and config id.
    pub dialect: Dialect,
    /// How the version is known.
    pub version_source: VersionSource,
    /// The main configuration file, as seen inside `root`. It may not exist.
    pub config_path: PathBuf,
    /// The users and groups inside `root`.
    pub accounts: Accounts,
}

/// What every script inherits from keepalived.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunContext {
    /// The environment, as `NAME=value` words.
    pub environment: Vec<OsString>,
    /// The working directory, as seen inside [`Installation::root`].
    pub cwd: PathBuf,
    /// The umask.
    pub umask: u32,
    /// The `ip netns` name that keepalived enters. A running daemon is already inside it.
    pub net_namespace: Option<String>,
    /// Whether this was read from the running daemon; else it is what systemd would give.
    pub observed: bool,
}

impl Installation {
    /// Finds the running daemon, or else what is installed.
    pub fn discover(request: &Request) -> Self {
        let root = request.root.clone().map_or_else(Root::host, Root::at);
        let default = || "/etc/keepalived/keepalived.conf".into();
        Self {
            offline: request.root.is_some(),
            daemon: None,
            dialect: Dialect {
                version: request.version.unwrap_or(Version::NEWEST),
                config_id: None,
            },
            version_source: (request.version)
                .map_or(VersionSource::Assumed, |_| VersionSource::Given),
            config_path: request.config.clone().unwrap_or_else(default),
            accounts: Accounts::read(&root),
            root,
        }
    }

    /// The version whose behaviour applies.
    pub fn version(&self) -> Version {
        self.dialect.version
    }

    /// Reads this node's configuration.
    pub fn read_config(&self) -> Result<Config, ReadError> {
        Config::read(&self.root, &self.config_path, &self.dialect)
    }

    /// Reads another node's configuration from a path that the user gave.
    pub fn read_peer(&self, path: &Path) -> Result<Config, ReadError> {
        Config::read(&Root::host(), path, &self.dialect)
    }

    /// What scripts inherit under this configuration.
    pub fn context(&self, config: Option<&Config>) -> RunContext {
        RunContext {
            environment: vec!["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin".into()],
            cwd: "/".into(),
            umask: (config.and_then(|c| c.umask)).unwrap_or(self.version().default_umask()),
            net_namespace: config.and_then(|config| config.net_namespace.clone()),
            observed: false,
        }
    }
}
