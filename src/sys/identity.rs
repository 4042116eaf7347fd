//! Who this process is.

use std::fs;

use rustix::process::{getegid, geteuid, getgroups};

/// The effective user, groups and security label.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Identity {
    /// The user.
    pub uid: u32,
    /// The primary group.
    pub(crate) gid: u32,
    /// The supplementary groups.
    pub(crate) groups: Vec<u32>,
    /// The SELinux context, where SELinux is the security module.
    pub(crate) selinux: Option<String>,
}

impl Identity {
    /// The identity of this process.
    pub fn current() -> Self {
        let groups = getgroups().unwrap_or_default();
        Self {
            uid: uid(),
            gid: getegid().as_raw(),
            groups: groups.iter().map(|group| group.as_raw()).collect(),
            selinux: selinux(),
        }
    }
}

/// The effective user id.
pub fn uid() -> u32 {
    geteuid().as_raw()
}

fn selinux() -> Option<String> {
    let label = fs::read_to_string("/proc/self/attr/current").ok()?;
    let label = label.trim_end_matches(['\0', '\n']);
    // AppArmor and Smack answer here too, but only SELinux with user:role:type.
    (label.matches(':').count() >= 2).then(|| label.to_owned())
}
