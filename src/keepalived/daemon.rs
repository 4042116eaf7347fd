//! The running keepalived.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use super::config::limits::MAX_BYTES;
use crate::node::process::Process;
use crate::node::root::Root;
use crate::sys::identity::uid;

/// The bit of CAP_SETGID in a capability mask.
pub(crate) const CAP_SETGID: u32 = 6;
/// The bit of CAP_SETUID.
pub(crate) const CAP_SETUID: u32 = 7;
/// The bit of CAP_NET_ADMIN.
pub(crate) const CAP_NET_ADMIN: u32 = 12;
/// The anonymous file in which the parent keeps what it last loaded, from 2.2.
const CONFIG_COPY: &str = "/memfd:/keepalived/consolidated_configuration";

/// A running keepalived.
#[derive(Debug, Clone)]
pub(crate) struct Daemon {
    /// The parent process, which takes signals.
    pub(crate) parent: Process,
    /// Its VRRP, checker and BFD processes, the youngest last. Each gives a script the same context.
    pub(crate) children: Vec<Process>,
    unit: Option<String>,
}

/// The daemon's last reading of its configuration.
#[derive(Debug, Clone)]
pub(crate) struct Load {
    /// When it was. Without `text`, this is the daemon's start: a reload leaves no other trace.
    pub(crate) time: SystemTime,
    /// What it read, with the included files in place.
    pub(crate) text: Option<Vec<u8>>,
}

impl Daemon {
    /// Why [`Daemon::all`] might miss one: no descriptor is left, or /proc hides root's processes.
    pub(crate) fn search_error() -> Option<io::Error> {
        let listing = fs::read_dir("/proc");
        listing.and_then(|_open| fs::read("/proc/1/stat")).err()
    }

    /// Every keepalived that runs, those that share this process's network and files first.
    pub(crate) fn all() -> Vec<Self> {
        let mut processes = Process::all();
        processes.retain(is_keepalived);
        let is_parent = |it: &&Process| !processes.iter().any(|other| other.pid == it.parent);
        let daemons = processes.iter().filter(is_parent).map(|parent| {
            let children = processes.iter().filter(|child| child.parent == parent.pid);
            Self {
                parent: parent.clone(),
                children: children.cloned().collect(),
                unit: parent.unit(),
            }
        });
        let mut daemons: Vec<Self> = daemons.filter(Self::is_credible).collect();
        let is_foreign = |it: &Self, kind| it.parent.shares_namespace(kind) == Some(false);
        daemons.sort_by_cached_key(|it| (is_foreign(it, "net"), is_foreign(it, "mnt")));
        daemons
    }

    /// Any user can give a process keepalived's name, and root would replay in its environment.
    fn is_credible(&self) -> bool {
        let owner = self.ids("Uid").first().copied();
        let is_ours = self.parent.shares_namespace("user") != Some(false);
        owner == Some(0) || owner == Some(uid()) || is_ours && self.can(CAP_NET_ADMIN)
    }

    /// The process whose namespaces, root and label scripts inherit.
    pub(crate) fn runner(&self) -> &Process {
        self.children.last().unwrap_or(&self.parent)
    }

    /// The file system that it sees, or the host's if that may not be looked at.
    pub(crate) fn root(&self) -> Root {
        let runner = self.runner();
        if runner.has_own("/") || runner.shares_namespace("mnt") == Some(false) {
            runner.root()
        } else {
            Root::host()
        }
    }

    /// The systemd service of keepalived's own that it runs in, if any.
    pub(crate) fn unit(&self) -> Option<String> {
        let name = self.unit.as_ref()?.strip_suffix(".service")?;
        name.starts_with("keepalived").then(|| name.to_owned())
    }

    /// Its working directory, as seen inside [`Daemon::root`].
    pub(crate) fn cwd(&self) -> Option<PathBuf> {
        let link = |name| fs::read_link(self.runner().entry(name)).ok();
        let (cwd, root) = (link("cwd")?, link("root")?);
        Some(Path::new("/").join(cwd.strip_prefix(root).unwrap_or(&cwd)))
    }

    /// Its umask, on kernels that show it.
    pub(crate) fn umask(&self) -> Option<u32> {
        u32::from_str_radix(&self.status("Umask")?, 8).ok()
    }

    /// The numbers in the `Uid`, `Gid` or `Groups` line of its status.
    pub(crate) fn ids(&self, field: &str) -> Vec<u32> {
        let line = self.status(field).unwrap_or_default();
        line.split_whitespace().flat_map(str::parse).collect()
    }

    /// Whether it has this capability.
    pub(crate) fn can(&self, capability: u32) -> bool {
        let mask = self.status("CapEff").unwrap_or_default();
        u64::from_str_radix(&mask, 16).is_ok_and(|mask| mask >> capability & 1 == 1)
    }

    /// How many raw sockets for VRRP or AH its children have; `None` if that cannot be seen.
    pub(crate) fn vrrp_sockets(&self) -> Option<usize> {
        let mut open = Vec::new();
        for child in &self.children {
            let descriptors = Root::host().list(&child.entry("fd")).ok()?;
            open.extend(descriptors.iter().flat_map(fs::read_link));
        }
        // In a container without SYS_PTRACE the directory can be listed, and no link can be read.
        open.first()?;
        let table = |name| fs::read_to_string(self.runner().entry(name));
        let tables = table("net/raw").ok()? + &table("net/raw6").unwrap_or_default();
        let is_its_own = |row: &&str| {
            // In these tables, the port is the protocol.
            let fields: Vec<&str> = row.split_whitespace().collect();
            matches!(fields[..], [_, local, _, _, _, _, _, _, _, inode, ..]
                if (local.ends_with(":0070") || local.ends_with(":0033"))
                    && open.contains(&format!("socket:[{inode}]").into()))
        };
        Some(tables.lines().filter(is_its_own).count())
    }

    /// Its last reading of the configuration.
    pub(crate) fn last_load(&self) -> Option<Load> {
        let copy = || {
            let descriptors = Root::host().list(&self.parent.entry("fd")).ok()?;
            let is_copy = |to: PathBuf| to.to_string_lossy().starts_with(CONFIG_COPY);
            let copy = descriptors
                .iter()
                .find(|link| fs::read_link(link).is_ok_and(is_copy))?;
            Some(Load {
                time: fs::metadata(copy).ok()?.modified().ok()?,
                text: Some(Root::host().read(copy, MAX_BYTES).ok()?),
            })
        };
        copy().or_else(|| self.parent.started().map(|time| Load { time, text: None }))
    }

    /// The ids under which its processes log: those of its own pid namespace, and of this one.
    pub(crate) fn logged_pids(&self) -> Vec<u32> {
        let mut pids = Vec::new();
        for process in self.children.iter().chain([&self.parent]) {
            let nested = process.status("NSpid").unwrap_or_default();
            pids.extend(nested.split_whitespace().flat_map(str::parse::<u32>));
            pids.push(process.pid);
        }
        pids
    }

    fn status(&self, field: &str) -> Option<String> {
        self.runner().status(field)
    }
}

#[cfg(test)]
impl Daemon {
    /// A daemon whose parent is this process.
    pub(crate) fn for_test() -> Self {
        Self {
            parent: Process::with_pid(std::process::id()).unwrap(),
            children: Vec::new(),
            unit: Some("keepalived.service".to_owned()),
        }
    }
}

/// By its executable where that can be seen, since `process_names` renames the processes.
fn is_keepalived(process: &Process) -> bool {
    let Ok(file) = fs::read_link(process.entry("exe")) else {
        return process.name == "keepalived";
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(" (deleted)").unwrap_or(&name) == "keepalived"
}
