//! Where apicheck is on this node.

use std::path::{Path, PathBuf};

use crate::format::text::shell_path;
use crate::node::root::Root;

/// Where SELinux lets keepalived run a program unconfined, and where the packages put it.
pub(crate) const PROGRAM_HOME: &str = "/usr/libexec/keepalived/apicheck";
const ELSEWHERE: [&str; 2] = ["/usr/bin/apicheck", "/usr/local/bin/apicheck"];

#[derive(Debug, Clone)]
pub(crate) struct ApicheckProgram {
    pub(crate) is_at_home: bool,
    /// Its other copies.
    pub(crate) others: Vec<PathBuf>,
    /// The running program, if this is the node that it runs on.
    running: Option<PathBuf>,
}

impl ApicheckProgram {
    pub(super) fn find(root: &Root) -> Self {
        let running = std::env::current_exe().ok().filter(|_| root.is_host());
        let usual = ELSEWHERE.map(PathBuf::from);
        let others = usual.into_iter().chain(running.clone());
        Self {
            is_at_home: root.exists(Path::new(PROGRAM_HOME)),
            others: others.filter(|path| root.exists(path)).collect(),
            running,
        }
    }

    /// The command that puts it in [`PROGRAM_HOME`].
    pub(crate) fn install_command(&self) -> String {
        let source = match self.running.as_ref().or(self.others.first()) {
            Some(path) => shell_path(path),
            None => "apicheck".to_owned(),
        };
        format!("install -D -m 0755 {source} {PROGRAM_HOME}")
    }
}
