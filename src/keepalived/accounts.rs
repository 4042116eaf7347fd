//! Users and groups, from `/etc/passwd` and `/etc/group`.

use std::path::Path;

use crate::node::root::Root;

const MAX_DATABASE: usize = 4 << 20;

/// The account databases of a node. One that cannot be read is `None`: unknown, and not empty.
#[derive(Debug, Clone, Default)]
pub(crate) struct Accounts {
    passwd: Option<String>,
    group: Option<String>,
    /// Whether `/etc/nsswitch.conf` names a directory service, whose accounts cannot be listed.
    pub(crate) has_directory: bool,
}

impl Accounts {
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

    pub(crate) fn users_known(&self) -> bool {
        self.passwd.is_some()
    }

    pub(crate) fn groups_known(&self) -> bool {
        self.group.is_some()
    }

    /// A user's id and primary group.
    pub(crate) fn user(&self, user: &str) -> Option<(u32, u32)> {
        let mut named = entries(&self.passwd).filter(|(name, ..)| *name == user);
        named.find_map(|(_, uid, gid)| Some((uid, gid.parse().ok()?)))
    }

    pub(crate) fn gid(&self, group: &str) -> Option<u32> {
        entries(&self.group).find_map(|(name, gid, _)| (name == group).then_some(gid))
    }

    pub(crate) fn user_name(&self, uid: u32) -> String {
        name_of(&self.passwd, uid)
    }

    pub(crate) fn group_name(&self, gid: u32) -> String {
        name_of(&self.group, gid)
    }

    /// The groups that a login of this user gets, the primary one last.
    pub(crate) fn login_groups(&self, user: &str) -> Vec<u32> {
        let lists = |members: &str| members.split(',').any(|member| member == user);
        let extra = entries(&self.group).filter_map(|(_, gid, all)| lists(all).then_some(gid));
        extra.chain(self.user(user).map(|(_, gid)| gid)).collect()
    }
}

/// Each entry's name, its id, and the next field: a user's primary group, or a group's members.
///
/// `root` exists even where the database is unknown.
fn entries(database: &Option<String>) -> impl Iterator<Item = (&str, u32, &str)> {
    let lines = database.as_deref().unwrap_or("root:x:0:0").lines();
    lines.filter_map(|line| {
        let mut fields = line.split(':');
        let (name, id) = (fields.next()?, fields.nth(1)?.parse().ok()?);
        Some((name, id, fields.next().unwrap_or_default()))
    })
}

/// The first name that has this id, or else the number.
fn name_of(database: &Option<String>, wanted: u32) -> String {
    let found = entries(database).find(|(_, id, _)| *id == wanted);
    match found {
        Some((name, ..)) => name.to_owned(),
        None if wanted == 0 => "root".to_owned(),
        None => wanted.to_string(),
    }
}

fn names_directory(nsswitch: &str) -> bool {
    (nsswitch.lines())
        .filter_map(|line| line.strip_prefix("passwd:")?.split('#').next())
        .flat_map(str::split_whitespace)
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
        assert_eq!(accounts.user("probe"), Some((997, 996)));
        assert_eq!(accounts.gid("kube"), Some(50));
        assert_eq!(accounts.login_groups("probe"), [50, 996]);
        assert_eq!(accounts.user("root"), None);
    }

    #[test]
    fn only_root_is_assumed_without_a_database() {
        assert_eq!(Accounts::default().user("root"), Some((0, 0)));
        assert_eq!(Accounts::default().user("nobody"), None);
    }

    #[test]
    fn directory_services_are_noticed() {
        assert!(names_directory("passwd:  sss files\n"));
        let commented = "passwd: files systemd # sss\nhosts: nis\n";
        assert!(!names_directory(commented));
    }
}
