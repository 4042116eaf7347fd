//! keepalived as it is on one node: running, or merely installed.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::accounts::Accounts;
use super::config::{Config, ConfigCopy, Dialect, ReadError};
use super::daemon::Daemon;
use super::executable::{self, Executable};
use super::options::DaemonOptions;
use super::version::Version;
use crate::format::text::decode;
use crate::node::root::Root;

/// What systemd gives a service.
const SERVICE_PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What the user said about where to look.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// `--root`: read files under this directory, and look at no process.
    pub root: Option<PathBuf>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) version: Option<Version>,
}

/// How the version is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum VersionSource {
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
pub(crate) struct Installation {
    /// The file system that keepalived sees: the host's, its container's, or `--root`.
    pub(crate) root: Root,
    /// The file system of this machine, where the files are that the user names.
    pub(crate) host: Root,
    /// Whether this is `--root`, where nothing may be run or probed.
    pub(crate) offline: bool,
    pub(crate) daemon: Option<Daemon>,
    pub(crate) dialect: Dialect,
    pub(crate) version_source: VersionSource,
    /// The main configuration file, as seen inside `root`. It may not exist.
    pub(crate) config_path: PathBuf,
    /// The users and groups inside `root`.
    pub(crate) accounts: Accounts,
    /// Whether this build hands a script without `#!` to the shell; `None` if it was not seen.
    pub(crate) has_libmagic: Option<bool>,
    /// The ids of further keepalived daemons, when `--config` did not choose among them.
    pub(crate) other_daemons: Vec<u32>,
    /// Why processes cannot be seen. Only the files are examined then, as with `--root`.
    pub(crate) process_error: Option<String>,
    options: DaemonOptions,
}

/// What every script inherits from keepalived.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RunContext {
    /// The environment, as `NAME=value` words.
    pub(crate) environment: Vec<OsString>,
    /// The working directory, as seen inside [`Installation::root`].
    pub(crate) cwd: PathBuf,
    pub(crate) umask: u32,
    /// The `ip netns` name that keepalived enters. A running daemon is already inside it.
    pub(crate) net_namespace: Option<String>,
}

impl Installation {
    /// Finds the running daemon, or else what is installed.
    ///
    /// With `--config`, a daemon counts only if it reads that very file.
    pub(crate) fn discover(request: &Request) -> Self {
        if let Some(dir) = &request.root {
            let mut found = Self::new(Root::at(dir), None, true, request);
            if let Some(path) = &request.config {
                let inside = path.strip_prefix(dir).unwrap_or(path);
                found.config_path = Path::new("/").join(inside);
            }
            return found;
        }
        let daemons = Daemon::all();
        let pids: Vec<u32> = daemons.iter().map(|daemon| daemon.parent.pid).collect();
        let mut running = (daemons.into_iter())
            .map(|daemon| Self::new(daemon.root(), Some(daemon), false, request));
        let idle = || {
            let process_error = Daemon::search_error().map(|error| error.to_string());
            Self {
                offline: process_error.is_some(),
                process_error,
                ..Self::new(Root::host(), None, false, request)
            }
        };
        let Some(path) = &request.config else {
            let mut found = running.next().unwrap_or_else(idle);
            found.other_daemons = pids.into_iter().skip(1).collect();
            return found;
        };
        running
            .find(|found| found.reads(path))
            .unwrap_or_else(|| Self {
                config_path: std::path::absolute(path).unwrap_or_else(|_| path.clone()),
                ..idle()
            })
    }

    /// keepalived as `--lint` assumes it: nothing of this machine, and of a node only what `--root` has.
    pub(crate) fn for_lint(request: &Request) -> Self {
        let root = request.root.as_ref().map_or_else(Root::empty, Root::at);
        let mut assumed = Self::new(root, None, true, request);
        assumed.config_path = request.config.clone().unwrap_or_default();
        assumed
    }

    fn new(root: Root, daemon: Option<Daemon>, offline: bool, request: &Request) -> Self {
        let running = daemon.as_ref().and_then(Executable::running);
        let is_running = running.is_some();
        let executable = running.or_else(|| Executable::installed(&root));
        let seen = executable.as_ref().map(|executable| executable.version);
        let found = seen.or_else(|| executable::packaged_version(&root));
        let (version, version_source) = match (request.version, found) {
            (Some(version), _) => (version, VersionSource::Given),
            (None, Some(version)) if is_running => (version, VersionSource::Running),
            (None, Some(version)) => (version, VersionSource::Installed),
            (None, None) => (Version::NEWEST, VersionSource::Assumed),
        };
        let options = match &daemon {
            Some(daemon) => DaemonOptions::of(daemon),
            None => DaemonOptions::of_service(&root),
        };
        let has_own_name = |daemon: &Daemon| daemon.parent.shares_namespace("uts") == Some(false);
        let by_default = || {
            let from_file = offline || daemon.as_ref().is_some_and(has_own_name);
            if version < Version(1, 3, 7) {
                return None;
            }
            host_name(&root, from_file)
        };
        let config_path = match &options.config {
            Some(path) => (daemon.as_ref().and_then(Daemon::cwd))
                .unwrap_or_else(|| "/".into())
                .join(path),
            None => executable::default_config(executable.as_ref(), &root).into(),
        };
        Self {
            host: Root::host(),
            offline,
            dialect: Dialect {
                version,
                config_id: options.config_id.clone().or_else(by_default),
            },
            version_source,
            config_path,
            accounts: Accounts::read(&root),
            has_libmagic: executable
                .filter(|found| found.version == version)
                .map(|found| found.has_libmagic),
            other_daemons: Vec::new(),
            process_error: None,
            options,
            daemon,
            root,
        }
    }

    /// Whether `path` names the main configuration file, on the host or inside the container.
    fn reads(&self, path: &Path) -> bool {
        match (fs::metadata(path), self.root.metadata(&self.config_path)) {
            (Ok(given), Ok(own)) => (given.dev(), given.ino()) == (own.dev(), own.ino()),
            _ => path == self.config_path && !path.exists(),
        }
    }

    /// The version whose behaviour applies.
    pub(crate) fn version(&self) -> Version {
        self.dialect.version
    }

    /// What follows `Keepalived` and `Keepalived_vrrp` in the tag of its log lines.
    pub(crate) fn log_suffix(&self, config: Option<&Config>) -> String {
        let name = config.and_then(|config| config.daemon_name.clone());
        let parts = self.context(config).net_namespace.into_iter().chain(name);
        parts.map(|part| format!("_{part}")).collect()
    }

    /// Whether its command line lets it speak VRRP.
    pub(crate) fn runs_vrrp(&self) -> bool {
        self.options.only_vrrp || !self.options.only_checker
    }

    /// Reads this node's configuration.
    pub(crate) fn read_config(&self) -> Result<Config, ReadError> {
        let daemon = self.daemon.as_ref();
        let environment = daemon.and_then(|daemon| daemon.parent.environment().ok());
        Config::read(
            &self.root,
            &self.config_path,
            &self.dialect,
            environment.as_deref(),
        )
    }

    /// Reads another node's configuration from a path that the user gave.
    ///
    /// `@id` lines are read for the id that the path names, or else for the first but this node's.
    pub(crate) fn read_peer(&self, path: &Path) -> Result<Config, ReadError> {
        let copy = ConfigCopy::read(&self.host, &self.find_copy(path))?;
        let mut dialect = self.dialect.clone();
        let ours = dialect.config_id.take();
        let config = copy.parse(&dialect, None)?;
        let other = config.ids.iter().find(|id| ours.as_ref() != Some(id));
        let Some(id) = copy.named_id(&config.ids).or(other) else {
            return Ok(config);
        };
        dialect.config_id = Some(id.clone());
        copy.parse(&dialect, None)
    }

    /// A file that the user named: on this machine, or else under `--root`.
    pub(crate) fn find_copy(&self, path: &Path) -> PathBuf {
        match self.root.locate(path) {
            Ok(bundled) if self.offline && !path.exists() => bundled,
            _ => path.to_owned(),
        }
    }

    /// The installed keepalived of this machine, if it is the version whose behaviour applies.
    pub(crate) fn program(&self) -> Option<PathBuf> {
        let installed = Executable::installed(&Root::host())?;
        (installed.version == self.version()).then_some(installed.path?.to_owned())
    }

    /// What scripts inherit under this configuration.
    pub(crate) fn context(&self, config: Option<&Config>) -> RunContext {
        let daemon = self.daemon.as_ref();
        let mut environment = daemon.and_then(|daemon| daemon.runner().environment().ok());
        if let Some(words) = &mut environment
            && self.version() >= Version(2, 4, 0)
        {
            for name in ["IFS=", "LD_PRELOAD=", "LD_LIBRARY_PATH="] {
                words.retain(|word| !word.as_encoded_bytes().starts_with(name.as_bytes()));
            }
        }
        let umask = daemon.and_then(Daemon::umask).or(self.options.umask);
        let umask = umask.or(config.and_then(|config| config.umask));
        let namespace = config.and_then(|config| config.net_namespace.clone());
        RunContext {
            environment: environment.unwrap_or_else(|| vec![SERVICE_PATH.into()]),
            cwd: daemon.and_then(Daemon::cwd).unwrap_or_else(|| "/".into()),
            umask: umask.unwrap_or(self.version().default_umask()),
            net_namespace: self.options.namespace.clone().or(namespace),
        }
    }
}

impl RunContext {
    /// Where keepalived looks for a script that is named without a directory.
    pub(crate) fn search_path(&self) -> String {
        let mut words = self.environment.iter().filter_map(|word| word.to_str());
        let path = words.find_map(|word| word.strip_prefix("PATH="));
        path.unwrap_or("/bin:/usr/bin").to_owned()
    }
}

/// The host name up to its first dot.
pub(crate) fn host_name(root: &Root, from_file: bool) -> Option<String> {
    let bytes = if from_file {
        root.read(Path::new("/etc/hostname"), 4096)
    } else {
        fs::read("/proc/sys/kernel/hostname")
    };
    let text = decode(&bytes.ok()?);
    text.split(['.', '\r', '\n']).next().map(str::to_owned)
}
