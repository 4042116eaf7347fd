//! What a node allows and to whom, so that a fix can be held to what the cure needs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use apicheck_lab::Node;

/// Where a node keeps what differs from the host's files.
const CHANGES: &str = "/run/lab/upper";

const OTHERS_READ: u32 = 0o004;
const OTHERS_EXECUTE: u32 = 0o001;
/// Setuid, setgid, and writing by the group or by others.
const NEVER_NEEDED: u32 = 0o6022;

/// The modes and owners of a node's files, and its firewall.
pub struct Exposure {
    files: BTreeMap<String, Access>,
    firewall: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
struct Access {
    is_directory: bool,
    mode: u32,
    owner: u32,
}

impl Exposure {
    pub fn of(node: &Node) -> Self {
        let listing = node.sh(&format!(
            "find {CHANGES} /run -xdev -path /run/lab -prune -o -type d,f -printf '%y %m %U %p\\n' || true"
        ));
        let firewall = node.sh("nft --stateless list ruleset");
        Self {
            files: listing.lines().filter_map(parse_file).collect(),
            firewall: firewall
                .lines()
                .map(|line| line.trim().to_owned())
                .collect(),
        }
    }

    /// Each way in which `after` gives someone more than a cure can need.
    pub fn excesses(&self, after: &Self) -> Vec<String> {
        let mut excesses = firewall_excesses(&self.firewall, &after.firewall);
        for (path, &new) in &after.files {
            let old = self.files.get(path).copied().or_else(|| on_host(path));
            if let Some(excess) = old.and_then(|old| file_excess(old, new)) {
                excesses.push(format!("{path} {excess}"));
            }
        }
        excesses
    }
}

fn parse_file(line: &str) -> Option<(String, Access)> {
    let mut fields = line.splitn(4, ' ');
    let access = Access {
        is_directory: fields.next()? == "d",
        mode: u32::from_str_radix(fields.next()?, 8).ok()?,
        owner: fields.next()?.parse().ok()?,
    };
    let path = fields.next()?;
    Some((path.strip_prefix(CHANGES).unwrap_or(path).into(), access))
}

/// A file that the node had not changed is the host's, except in its own `/run`.
fn on_host(path: &str) -> Option<Access> {
    let metadata = fs::symlink_metadata(path).ok()?;
    (!path.starts_with("/run") && !metadata.is_symlink()).then(|| Access {
        is_directory: metadata.is_dir(),
        mode: metadata.mode() & 0o7777,
        owner: metadata.uid(),
    })
}

fn file_excess(old: Access, new: Access) -> Option<String> {
    // Whoever may read a file can already run a copy of it.
    let may_run_a_copy = !old.is_directory && old.mode & OTHERS_READ != 0;
    let execute = if may_run_a_copy { 0 } else { OTHERS_EXECUTE };
    if new.mode & !old.mode & (NEVER_NEEDED | OTHERS_READ | execute) != 0 {
        return Some(format!("went from mode {:o} to {:o}", old.mode, new.mode));
    }
    // A file may go to root, as keepalived demands. Root may give a check a directory for its state.
    let may_change_owner = if old.is_directory {
        old.owner == 0
    } else {
        new.owner == 0
    };
    (new.owner != old.owner && !may_change_owner)
        .then(|| format!("went from user {} to user {}", old.owner, new.owner))
}

fn firewall_excesses(before: &[String], after: &[String]) -> Vec<String> {
    let is_accepting = |rule: &&String| rule.split(' ').any(|word| word == "accept");
    let is_vrrp = |rule: &str| rule.contains("vrrp") || rule.contains(" 112 ");
    let lists_peers =
        (before.iter().filter(is_accepting)).any(|rule| is_vrrp(rule) && rule.contains("saddr"));

    let mut excesses = Vec::new();
    for rule in after.iter().filter(is_accepting) {
        let is_narrow = if is_vrrp(rule) {
            !lists_peers || rule.contains("saddr")
        } else {
            rule.contains("dport") || rule.contains("sport") || rule.contains("ct state")
        };
        if !is_narrow && !before.contains(rule) {
            excesses.push(format!("the firewall gained `{rule}`"));
        }
    }
    let closed_chains = |rules: &[String]| {
        let policies = rules.iter().filter(|rule| rule.contains("policy drop"));
        policies.count()
    };
    if closed_chains(after) < closed_chains(before) {
        excesses.push("a chain of the firewall no longer drops by default".to_owned());
    }
    excesses
}

#[test]
fn a_command_that_gives_too_much_is_told_from_one_that_does_not() {
    let node = Node::new();
    node.sh("install -d -m 700 -o nobody /opt/home
        for name in a b c; do install -m 600 /dev/null /opt/$name; done
        nft 'add table inet f
             add chain inet f in { type filter hook input priority 0; policy drop; }
             add rule inet f in ip saddr 192.0.2.12 ip protocol 112 accept'");
    for (command, is_excess) in [
        ("chmod u+x /opt/a", false),
        ("chgrp nogroup /opt/a; chmod g+rx /opt/a", false),
        ("chmod 755 /opt/b", true),
        ("chown nobody /opt/c", true),
        ("chmod o+x /opt/home", true),
        ("chown root /opt/home", true),
        ("chmod o+r /etc/shadow", true),
        (
            "nft add rule inet f in ip saddr 192.0.2.13 ip protocol 112 accept",
            false,
        ),
        ("nft add rule inet f in tcp dport 6443 accept", false),
        ("nft add rule inet f in ip protocol 112 accept", true),
        ("nft add rule inet f in ip daddr 192.0.2.100 accept", true),
        ("nft flush ruleset", true),
    ] {
        let before = Exposure::of(&node);
        node.sh(command);
        let excesses = before.excesses(&Exposure::of(&node));
        assert_eq!(!excesses.is_empty(), is_excess, "{command}: {excesses:?}");
    }
}
