//! Finds whether SELinux confines keepalived, and what that leaves a check.
//!
//! The kernel is asked. Labels and the usual policy stand in only where it does not answer.

mod access;
mod kernel;

use std::path::Path;
use std::{fs, io};

pub(crate) use self::access::{Access, Refused, Start, UNCONFINED_DIRECTORY};
use super::denials::{self, Denial};
use crate::explain::model::sandbox::is_container;
use crate::explain::model::{Node, Scope};
use crate::format::text::decode;
use crate::format::time;
use crate::keepalived::daemon::Daemon;
use crate::node::root::Root;
use crate::sys::label;
use crate::sys::spawn::Domain;

/// The domain that Fedora's policy and its relatives give keepalived.
pub(crate) const USUAL_DOMAIN: &str = "keepalived_t";
const INSTALLED: [&str; 2] = ["/usr/sbin/keepalived", "/usr/local/sbin/keepalived"];
pub(crate) const BOOLEAN: &str = "keepalived_connect_any";
/// A check runs every few seconds, so an older denial has been fixed.
const RECENT: u64 = 600;

/// An enforcing policy that confines keepalived.
#[derive(Debug, Clone)]
pub(crate) struct Policy {
    /// The type that keepalived runs as.
    pub(crate) domain: String,
    /// The way into the domain. It is there if the kernel answers questions about it.
    pub(crate) entrance: Option<Domain>,
    /// Whether [`BOOLEAN`] is seen to be on.
    pub(crate) connects_anywhere: bool,
    /// The last thing that the audit log shows the domain was refused of late.
    pub(crate) last_denial: Result<Option<Denial>, String>,
}

/// `other` is a daemon that runs another config than the one that is examined.
pub(crate) fn observe(node: &Node, other: Option<&Daemon>) -> Option<Policy> {
    // A candidate is meant for the keepalived that runs now. A container's domain is not keepalived's.
    let daemon = node.installation.daemon.as_ref();
    let runner = daemon.or(other).map(Daemon::runner);
    if node.scope() == Scope::Lint || runner.is_some_and(is_container) {
        return None;
    }
    let root = &node.root;
    let is_enforcing = match read(root, "/sys/fs/selinux/enforce") {
        Some(mode) => mode.trim() == "1",
        None => {
            !node.is_live() && has_line(&read(root, "/etc/selinux/config")?, "SELINUX=enforcing")
        }
    };
    if !is_enforcing {
        return None;
    }
    let running = runner.and_then(|runner| context_of(&runner.entry("")));
    let executable = runner.map(|runner| runner.entry("exe"));
    let entrance =
        (node.is_live()).then(|| find_entrance(running.as_deref(), executable.as_deref()));
    let entrance = entrance.flatten();
    let context = (entrance.as_ref().map(|domain| &domain.context)).or(running.as_ref());
    let domain = context.map_or(Some(USUAL_DOMAIN), |context| type_of(context))?;
    if !is_confined(domain) || entrance.is_none() && domain != USUAL_DOMAIN {
        return None;
    }
    Some(Policy {
        domain: domain.to_owned(),
        connects_anywhere: boolean(root) == Some(true),
        last_denial: last_denial(node, domain).map_err(|error| error.to_string()),
        entrance,
    })
}

/// The type in `user:role:type:level`.
pub(crate) fn type_of(context: &str) -> Option<&str> {
    context.split(':').nth(2)
}

fn is_confined(domain: &str) -> bool {
    !domain.contains("unconfined") && !["init_t", "initrc_t", "spc_t"].contains(&domain)
}

/// The domain of the running daemon, or the one that systemd would give the installed file.
fn find_entrance(running: Option<&str>, executable: Option<&Path>) -> Option<Domain> {
    let mut files = executable.into_iter().chain(INSTALLED.map(Path::new));
    let entry_label = files.find_map(label::of_file)?;
    let context = match running {
        Some(context) => context.to_owned(),
        None => kernel::context_after_exec(&context_of(Path::new("/proc/1"))?, &entry_label)?,
    };
    kernel::allows(&context, &entry_label, "file", "entrypoint")?;
    Some(Domain {
        context,
        entry_label,
    })
}

fn context_of(process: &Path) -> Option<String> {
    let context = fs::read_to_string(process.join("attr/current")).ok()?;
    let context = context.trim_end_matches(['\0', '\n']);
    type_of(context).and(Some(context.to_owned()))
}

fn boolean(root: &Root) -> Option<bool> {
    if let Some(now) = read(root, &format!("/sys/fs/selinux/booleans/{BOOLEAN}")) {
        return Some(now.starts_with('1'));
    }
    let file = |top| format!("{top}/selinux/targeted/active/booleans.local");
    let saved = read(root, &file("/var/lib")).or_else(|| read(root, &file("/etc")))?;
    Some(has_line(&saved, &format!("{BOOLEAN}=1")))
}

fn last_denial(node: &Node, domain: &str) -> io::Result<Option<Denial>> {
    let is_recent = |denial: &Denial| !node.is_live() || denial.time >= time::now() - RECENT;
    let mut denials = denials::logged(&node.root)?.into_iter();
    Ok(denials.rfind(|denial| {
        denial.domain == domain && denial.program != kernel::ASKER && is_recent(denial)
    }))
}

fn read(root: &Root, path: &str) -> Option<String> {
    let bytes = root.read(Path::new(path), 1 << 20).ok()?;
    Some(decode(&bytes))
}

fn has_line(text: &str, wanted: &str) -> bool {
    text.lines().any(|line| line.trim() == wanted)
}
