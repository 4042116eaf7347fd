//! What the policy lets one check do, found without running it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Policy, kernel, type_of};
use crate::explain::scripts::observe::CheckFacts;
use crate::keepalived::command::is_apicheck;
use crate::keepalived::vet::free_name;
use crate::node::root::Root;
use crate::sys::label;

/// Where the usual policy lets a program leave the domain, and the type that it goes by.
pub(crate) const UNCONFINED_DIRECTORY: &str = "/usr/libexec/keepalived";
const PACKAGED: &str = "/usr/libexec/keepalived/apicheck";
const UNCONFINED_TYPE: &str = "keepalived_unconfined_script_exec_t";
/// The ports that the usual policy always opens to the domain: `http_port_t`.
const OPEN_PORTS: [u16; 8] = [80, 81, 443, 488, 8008, 8009, 8443, 9000];
/// To free a shell, curl or the like from confinement would serve any intruder.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

#[derive(Debug)]
pub(crate) struct Access {
    pub(crate) policy: Policy,
    /// The file that keepalived starts, without links.
    pub(crate) file: PathBuf,
    /// The type in that file's label.
    pub(crate) file_type: Option<String>,
    pub(crate) start: Start,
    /// The ports that the check uses and may not.
    pub(crate) closed_ports: Vec<u16>,
    /// The first file that the check uses and may not.
    pub(crate) closed_file: Option<Refused>,
    /// Whether that file is the check's own, and not a program of the system.
    pub(crate) is_own: bool,
    /// Where the file, or else the script that it is given, can run unconfined, and whether it is there.
    pub(crate) unconfined_copy: Option<(PathBuf, bool)>,
}

/// What happens when keepalived starts the check's file.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// It stays in keepalived's domain.
    Confined,
    /// It gets another domain.
    Leaves,
    Refused(Refused),
}

/// A permission that the domain lacks on a file or directory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Refused {
    pub(crate) path: PathBuf,
    pub(crate) file_type: String,
    pub(crate) permission: &'static str,
}

impl Access {
    pub(crate) fn of(policy: &Policy, root: &Root, check: &CheckFacts) -> Self {
        let (file, uses) = (check.command.file(), &check.uses);
        let file = root.resolve(&file).unwrap_or(file);
        let is_system = SYSTEM_DIRECTORIES.iter().any(|top| file.starts_with(top));
        let is_own = is_apicheck(&file) || !is_system;
        let movable = is_own.then_some(&file).or(uses.shell_script.as_ref());
        let label = label_of(root, &file);
        let mut access = Self {
            policy: policy.clone(),
            file_type: label.as_deref().and_then(type_of).map(str::to_owned),
            unconfined_copy: movable.and_then(|source| unconfined_copy(root, source)),
            file,
            is_own,
            start: Start::Confined,
            closed_ports: Vec::new(),
            closed_file: None,
        };
        access.start = access.start_of(root, &access.file);
        // What a wrapper hands to a program that leaves the domain is not the domain's affair.
        let hands_over = (uses.paths.iter())
            .filter(|path| is_program(root, path) && !check.is_own_file(path))
            .any(|path| access.start_of(root, path) == Start::Leaves);
        if access.start == Start::Confined && !hands_over {
            let ports = uses.ports.iter().copied();
            access.closed_ports = ports.filter(|port| !access.may_connect(*port)).collect();
            access.closed_file = (uses.paths.iter()).find_map(|path| access.unreadable(root, path));
        }
        access
    }

    /// The domain's context, if the kernel answers. Otherwise all of this is inferred.
    pub(crate) fn context(&self) -> Option<&str> {
        Some(&self.policy.entrance.as_ref()?.context)
    }

    /// The first of these permissions that a check which stays in the domain lacks on `path`.
    pub(crate) fn refusal(
        &self,
        root: &Root,
        path: &Path,
        permissions: &[&'static str],
    ) -> Option<Refused> {
        if self.start != Start::Confined {
            return None;
        }
        let context = self.context()?;
        let path = root.resolve(path).ok()?;
        let lacks = |path: &Path, permission: &'static str| {
            let is_directory = root.metadata(path).ok()?.is_dir();
            let class = if is_directory { "dir" } else { "file" };
            let label = label_of(root, path)?;
            let refused = Refused {
                path: path.to_owned(),
                file_type: type_of(&label)?.to_owned(),
                permission,
            };
            (!kernel::allows(context, &label, class, permission)?).then_some(refused)
        };
        let directories: Vec<_> = path.ancestors().skip(1).collect();
        let closed = (directories.iter().rev()).find_map(|directory| lacks(directory, "search"));
        closed.or_else(|| (permissions.iter()).find_map(|permission| lacks(&path, permission)))
    }

    fn start_of(&self, root: &Root, file: &Path) -> Start {
        let file = root.resolve(file).unwrap_or_else(|_| file.to_owned());
        let label = label_of(root, &file);
        let after = (self.context().zip(label.as_ref()))
            .and_then(|(context, label)| kernel::context_after_exec(context, label));
        let leaves = match (after.as_deref(), &label) {
            (Some(after), _) => Some(after) != self.context(),
            (None, Some(label)) => type_of(label) == Some(UNCONFINED_TYPE),
            (None, None) => file.starts_with(UNCONFINED_DIRECTORY),
        };
        let needed = ["getattr", "execute", "read", "open", "execute_no_trans"];
        let needed = if leaves { &needed[..2] } else { &needed };
        match self.refusal(root, &file, needed) {
            Some(refused) => Start::Refused(refused),
            None if leaves => Start::Leaves,
            None => Start::Confined,
        }
    }

    fn may_connect(&self, port: u16) -> bool {
        let answer = (self.context()).and_then(|context| kernel::may_connect(context, port));
        answer.unwrap_or(self.policy.connects_anywhere || OPEN_PORTS.contains(&port))
    }

    /// Only for a file that is there and is no program: anything else may never be opened.
    fn unreadable(&self, root: &Root, path: &Path) -> Option<Refused> {
        if !root.metadata(path).ok()?.is_file() || is_program(root, path) {
            return None;
        }
        self.refusal(root, path, &["read", "open"])
    }
}

fn unconfined_copy(root: &Root, source: &Path) -> Option<(PathBuf, bool)> {
    if is_apicheck(source) && root.exists(Path::new(PACKAGED)) {
        Some((PACKAGED.into(), true))
    } else if source.starts_with(UNCONFINED_DIRECTORY) && is_program(root, source) {
        Some((source.to_owned(), true))
    } else {
        Some((free_name(root, UNCONFINED_DIRECTORY, source)?, false))
    }
}

fn is_program(root: &Root, path: &Path) -> bool {
    (root.metadata(path)).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

fn label_of(root: &Root, path: &Path) -> Option<String> {
    label::of_file(&root.locate(path).ok()?)
}
