//! Who this process is.

use std::{fs, ptr};

/// The effective user, groups and security label.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Identity {
    /// The user.
    pub uid: u32,
    /// The primary group.
    pub gid: u32,
    /// The supplementary groups.
    pub groups: Vec<u32>,
    /// The SELinux context, where SELinux is the security module.
    pub selinux: Option<String>,
}

impl Identity {
    /// This process's own.
    pub fn current() -> Self {
        // SAFETY: getegid takes nothing and cannot fail.
        let gid = unsafe { libc::getegid() };
        Self {
            uid: uid(),
            gid,
            groups: groups(),
            selinux: selinux(),
        }
    }
}

/// The effective user id.
pub fn uid() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

fn groups() -> Vec<u32> {
    // SAFETY: with a size of zero, getgroups only counts.
    let count = unsafe { libc::getgroups(0, ptr::null_mut()) }.max(0);
    let mut groups = vec![0; count as usize];
    // SAFETY: `groups` has room for `count` ids.
    let filled = unsafe { libc::getgroups(count, groups.as_mut_ptr()) };
    groups.truncate(filled.max(0) as usize);
    groups
}

fn selinux() -> Option<String> {
    let label = fs::read_to_string("/proc/self/attr/current").ok()?;
    let label = label.trim_end_matches(['\0', '\n']);
    // AppArmor and Smack answer here too, but only SELinux with user:role:type.
    (label.matches(':').count() >= 2).then(|| label.to_owned())
}
