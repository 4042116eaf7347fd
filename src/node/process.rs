//! Running processes, as `/proc` describes them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use super::root::Root;
use crate::format::text::read_capped;

/// Twice the usual limit on a process's arguments and environment.
const MAX_PROC_FILE: usize = 4 << 20;
/// `/proc` counts in hundredths of a second on x86-64 and AArch64.
const TICK: Duration = Duration::from_millis(10);

/// A process at the moment that it was listed.
#[derive(Debug, Clone)]
pub(crate) struct Process {
    pub(crate) pid: u32,
    pub(crate) parent: u32,
    /// The kernel's name for it, cut to 15 bytes.
    pub(crate) name: String,
    /// The state letter: `T` is stopped, `Z` a zombie.
    pub(crate) state: char,
    started_ticks: u64,
}

impl Process {
    /// Every live process that this program may see, by rising id.
    pub(crate) fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| Self::with_pid(entry.file_name().to_str()?.parse().ok()?))
            .filter(|process| process.state != 'Z')
            .collect()
    }

    /// The process with this id, if there is one.
    pub(crate) fn with_pid(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (_, named) = stat.split_once('(')?;
        let (name, rest) = named.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            name: name.to_owned(),
            state: rest.chars().next()?,
            started_ticks: fields.get(19)?.parse().ok()?,
        })
    }

    /// Whether a signal has stopped it.
    pub(crate) fn is_frozen(&self) -> bool {
        self.state == 'T'
    }

    /// The path of one of its entries in `/proc`, such as `cwd` or `ns/net`.
    pub(crate) fn entry(&self, name: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/{name}", self.pid))
    }

    /// Its arguments, the program first.
    pub(crate) fn argv(&self) -> io::Result<Vec<OsString>> {
        self.words("cmdline")
    }

    /// The `NAME=value` words that it started with. Only its owner and root may read them.
    pub(crate) fn environment(&self) -> io::Result<Vec<OsString>> {
        self.words("environ")
    }

    /// The file system as it sees it. Only its owner and root may look inside.
    pub(crate) fn root(&self) -> Root {
        Root::at(self.entry("root"))
    }

    /// Whether it is in this program's namespace of a kind, such as `mnt`; `None` if that is hidden.
    pub(crate) fn shares_namespace(&self, kind: &str) -> Option<bool> {
        let entry = format!("ns/{kind}");
        let own = fs::read_link(Path::new("/proc/self").join(&entry)).ok()?;
        Some(fs::read_link(self.entry(&entry)).ok()? == own)
    }

    /// Whether it uses this program's network. Unlike [`Self::shares_namespace`], anyone may ask.
    pub(crate) fn shares_network(&self) -> bool {
        // Each network namespace has entries of its own under `net`.
        let inode = |path: &Path| fs::metadata(path).map(|entry| entry.ino()).ok();
        inode(&self.entry("net/dev")) == inode(Path::new("/proc/self/net/dev"))
    }

    /// Whether it sees another directory at this path than this program. False if that is hidden.
    pub(crate) fn has_own(&self, directory: &str) -> bool {
        let identity = |path: &Path| fs::metadata(path).map(|dir| (dir.dev(), dir.ino())).ok();
        identity(&self.entry(&format!("root{directory}")))
            .is_some_and(|theirs| Some(theirs) != identity(Path::new(directory)))
    }

    /// A unit's sandbox has a mount namespace too, but the node's own `/etc`.
    pub(crate) fn is_in_container(&self) -> bool {
        self.has_own("/etc")
    }

    /// The systemd service whose control group the process is in.
    pub(crate) fn unit(&self) -> Option<String> {
        let groups = fs::read_to_string(self.entry("cgroup")).ok()?;
        let is_systemds = |line: &&str| line.starts_with("0::") || line.contains(":name=systemd:");
        let mut names = groups
            .lines()
            .filter(is_systemds)
            .filter_map(|line| line.rsplit('/').next());
        names
            .find(|name| name.ends_with(".service"))
            .map(str::to_owned)
    }

    pub(crate) fn status(&self, field: &str) -> Option<String> {
        status_field(&self.entry("status"), field)
    }

    /// When it started, to a hundredth of a second.
    pub(crate) fn started(&self) -> Option<SystemTime> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?;
        let now_ticks: u64 = uptime.split(' ').next()?.replace('.', "").parse().ok()?;
        let ticks = now_ticks.saturating_sub(self.started_ticks);
        SystemTime::now().checked_sub(Duration::from_millis(ticks * TICK.as_millis() as u64))
    }

    fn words(&self, name: &str) -> io::Result<Vec<OsString>> {
        let bytes = read_capped(fs::File::open(self.entry(name))?, MAX_PROC_FILE)?;
        let words = bytes.split_inclusive(|&byte| byte == 0);
        let word =
            |word: &[u8]| OsString::from_vec(word.strip_suffix(&[0]).unwrap_or(word).to_vec());
        Ok(words.map(word).collect())
    }
}

/// A value in a process's `status` file.
pub(crate) fn status_field(file: &Path, field: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_process_is_listed_with_its_arguments() {
        let all = Process::all();
        let this = all
            .iter()
            .find(|process| process.pid == std::process::id())
            .unwrap();
        assert_eq!(this.parent, std::os::unix::process::parent_id());
        assert_eq!(
            this.argv().unwrap(),
            std::env::args_os().collect::<Vec<_>>()
        );
        assert_eq!(this.shares_namespace("net"), Some(true));
        assert!(this.started().unwrap() <= SystemTime::now());
    }
}
