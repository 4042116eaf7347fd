//! What the check really ran as, for `explain` to hold against what it predicts.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::parent_id;

use crate::sys::identity::Identity;

/// The namespaces that change what a path or an address means.
const NAMESPACES: [&str; 2] = ["mnt", "net"];

/// A run's surroundings.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Context {
    /// Its user, groups and label.
    pub identity: Identity,
    /// Its namespaces, as /proc shows them: `net:[4026531840]`.
    pub namespaces: Vec<String>,
    /// The process that started it.
    pub parent_pid: u32,
    /// That process's name; empty if /proc does not say.
    pub parent_name: String,
}

impl Context {
    /// This process's own.
    pub fn current() -> Self {
        let namespace = |kind| {
            let link = fs::read_link(format!("/proc/self/ns/{kind}")).ok()?;
            link.into_os_string().into_string().ok()
        };
        let parent_pid = parent_id();
        let mut name = [0; 64];
        let length = File::open(format!("/proc/{parent_pid}/comm"))
            .and_then(|mut file| file.read(&mut name))
            .unwrap_or(0);
        let mut identity = Identity::current();
        // A user may be in 65,536 groups, and the state file has a limit.
        identity.groups.truncate(256);
        Self {
            identity,
            namespaces: NAMESPACES.into_iter().filter_map(namespace).collect(),
            parent_pid,
            parent_name: String::from_utf8_lossy(&name[..length]).trim_end().into(),
        }
    }
}
