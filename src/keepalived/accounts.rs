//! Users and groups, from `/etc/passwd` and `/etc/group`.

use std::path::{Path, PathBuf};

use crate::node::root::Root;

const MAX_DATABASE: usize = 4 << 20;

/// An entry of `/etc/passwd`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct User {
    /// The login name.
    pub(crate) name: String,
    /// The user id.
    pub(crate) uid: u32,
    /// The primary group.
    pub(crate) gid: u32,
    /// The home directory.
    pub(crate) home: PathBuf,
}

/// An entry of `/etc/group`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Group {
    /// The group's name.
    pub(crate) name: String,
    /// The group id.
    pub(crate) gid: u32,
    /// The users that have it as a supplementary group.
    pub(crate) members: Vec<String>,
}

/// The account databases of a node.
#[derive(Debug, Clone, Default)]
pub(crate) struct Accounts {
    passwd: Option<String>,
    group: Option<String>,
    /// Whether `/etc/nsswitch.conf` names a directory service, whose accounts we cannot list.
    pub(crate) has_directory: bool,
}

impl Accounts {
    /// Reads the databases under `root`. One that cannot be read counts as unknown, not as empty.
    pub(crate) fn read(root: &Root) -> Self {
        let text = |path: &str| {
            let bytes = root.read(Path::new(path), MAX_DATABASE).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        Self {
            passwd: text("/etc/passwd"),
            group: text("/etc/group"),
            has_directory: text("/etc/nsswitch.conf").is_some_and(|text| names_directory(&text)),
        }
    }

    /// Whether `/etc/passwd` could be read.
    pub(crate) fn users_known(&self) -> bool {
        self.passwd.is_some()
    }

    /// Whether `/etc/group` could be read.
    pub(crate) fn groups_known(&self) -> bool {
        self.group.is_some()
    }

    /// The user with this name. `root` exists even where the database is unknown.
    pub(crate) fn user(&self, name: &str) -> Option<User> {
        let found = records(&self.passwd, name).find_map(user);
        found.or_else(|| (name == "root" && !self.users_known()).then(root_user))
    }

    /// The first user with this id.
    pub(crate) fn user_with_uid(&self, uid: u32) -> Option<User> {
        lines(&self.passwd)
            .filter_map(user)
            .find(|user| user.uid == uid)
    }

    /// The id of the group with this name. `root` exists even where the database is unknown.
    pub(crate) fn gid(&self, name: &str) -> Option<u32> {
        let found = records(&self.group, name).find_map(group);
        let root = (name == "root" && !self.groups_known()).then_some(0);
        found.map(|group| group.gid).or(root)
    }

    /// The first group with this id.
    pub(crate) fn group_with_gid(&self, gid: u32) -> Option<Group> {
        lines(&self.group)
            .filter_map(group)
            .find(|group| group.gid == gid)
    }

    /// The groups that a login of this user gets beside its primary one, and keepalived drops.
    pub(crate) fn supplementary_groups(&self, user: &str) -> Vec<Group> {
        let groups = lines(&self.group).filter_map(group);
        groups
            .filter(|group| group.members.iter().any(|member| member == user))
            .collect()
    }
}

fn lines(database: &Option<String>) -> std::str::Lines<'_> {
    database.as_deref().unwrap_or_default().lines()
}

fn records<'a>(database: &'a Option<String>, name: &'a str) -> impl Iterator<Item = &'a str> {
    lines(database).filter(move |line| line.split(':').next() == Some(name))
}

fn user(line: &str) -> Option<User> {
    let mut fields = line.split(':');
    Some(User {
        name: fields.next()?.to_owned(),
        uid: fields.nth(1)?.parse().ok()?,
        gid: fields.next()?.parse().ok()?,
        home: fields.nth(1).unwrap_or_default().into(),
    })
}

fn group(line: &str) -> Option<Group> {
    let mut fields = line.split(':');
    Some(Group {
        name: fields.next()?.to_owned(),
        gid: fields.nth(1)?.parse().ok()?,
        members: (fields.next().unwrap_or_default().split_terminator(','))
            .map(str::to_owned)
            .collect(),
    })
}

fn root_user() -> User {
    User {
        name: "root".to_owned(),
        uid: 0,
        gid: 0,
        home: "/root".into(),
    }
}

fn names_directory(nsswitch: &str) -> bool {
    let sources = nsswitch
        .lines()
        .filter_map(|line| line.strip_prefix("passwd:"));
    sources
        .flat_map(|line| line.split('#').next().unwrap_or(line).split_whitespace())
        .any(|source| ["sss", "ldap", "winbind", "nis", "altfiles"].contains(&source))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_found_past_malformed_lines() {
        let accounts = Accounts {
            passwd: Some("+\nprobe:x:oops:1::/:\nprobe:x:997:996::/var/probe:/bin/false\n".into()),
            group: Some("probe:x:996:\nkube:x:50:other,probe\nprobes:x:51:probe2\n".into()),
            has_directory: false,
        };
        let probe = accounts.user("probe").unwrap();
        assert_eq!((probe.uid, probe.gid), (997, 996));
        assert_eq!(probe.home, Path::new("/var/probe"));
        assert_eq!(accounts.gid("kube"), Some(50));
        let extra = accounts.supplementary_groups("probe");
        assert_eq!(
            extra.iter().map(|group| group.gid).collect::<Vec<_>>(),
            [50]
        );
        assert_eq!(accounts.user("root"), None);
    }

    #[test]
    fn only_root_is_assumed_without_a_database() {
        assert_eq!(Accounts::default().user("root").unwrap().uid, 0);
        assert_eq!(Accounts::default().user("nobody"), None);
    }

    #[test]
    fn directory_services_are_noticed() {
        assert!(names_directory("passwd:  sss files\n"));
        assert!(!names_directory(
            "passwd: files systemd # sss\nhosts: nis\n"
        ));
    }
}
