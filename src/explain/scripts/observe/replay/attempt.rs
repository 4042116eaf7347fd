//! One run of a check in one context.

use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::difference::search_path;
use super::safety;
use crate::node::root::Root;
use crate::report::json::RunJson;
use crate::sys::identity;
use crate::sys::spawn::{self, Context, End, Program};

#[derive(Debug, Clone)]
pub(crate) struct Attempt {
    pub(crate) run: spawn::Run,
    /// The environment that it had, whose values are secret.
    pub(crate) environment: Vec<OsString>,
}

/// Why a run did not take place.
#[derive(Debug)]
pub(crate) enum NotRun {
    /// It would run as root, and another user can change this path.
    Writable(PathBuf),
    /// The kernel refused the SELinux domain or the AppArmor profile.
    SecurityModule(io::Error),
    /// The user, directory or namespaces could not be taken on, or no process could be started.
    Context(io::Error),
}

impl Attempt {
    /// Whether it exited 0 in time, which keepalived counts as a pass.
    pub(crate) fn passed(&self) -> bool {
        self.run.end == End::Exit(0) && !self.run.timed_out
    }

    /// What it printed, if it is a run of apicheck.
    pub(super) fn verdict(&self) -> Option<RunJson> {
        let output = String::from_utf8_lossy(&self.run.output);
        (output.lines()).find_map(|line| serde_json::from_str(line).ok())
    }
}

/// Runs `program` once. A bare name is looked up in the context's own `PATH`.
pub(super) fn run(
    program: &Program,
    context: &Context,
    limit: Duration,
) -> Result<Attempt, NotRun> {
    let root = root_of(context);
    let mut program = program.clone();
    if let Some(path) = &mut program.path {
        if !path.as_os_str().as_encoded_bytes().contains(&b'/') {
            // The empty path, which never exists, keeps a miss from meaning the current directory.
            *path = search(&root, context, path).unwrap_or_default();
        }
        let uid = (context.ids.as_ref()).map_or_else(identity::uid, |ids| ids.uid);
        if uid == 0
            && !path.as_os_str().is_empty()
            && let Some(part) = safety::writable_part(&root, &context.cwd, path, &program.argv)
        {
            return Err(NotRun::Writable(part));
        }
    }
    let run = spawn::run(&program, context, limit).map_err(|error| match error {
        spawn::Error::SecurityModule(error) => NotRun::SecurityModule(error),
        spawn::Error::Other(error) => NotRun::Context(error),
    })?;
    let environment = context.environment.clone();
    Ok(Attempt { run, environment })
}

/// The file system that a context sees.
pub(super) fn root_of(context: &Context) -> Root {
    (context.sandbox.root.clone()).map_or_else(Root::host, Root::at)
}

fn search(root: &Root, context: &Context, name: &Path) -> Option<PathBuf> {
    let directories = search_path(context).into_iter();
    let mut files = directories.map(|directory| context.cwd.join(directory).join(name));
    files.find(|file| {
        let metadata = root.metadata(file);
        metadata.is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
    })
}
