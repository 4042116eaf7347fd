//! Runs a program as another user, in other namespaces and security domains, for a limited time.
//!
//! The child is first a second copy of apicheck, the launcher, which takes on the context step by
//! step and then becomes the program.

mod domain;
mod guard;
mod image;
mod isolation;
mod launcher;
pub(crate) mod mounts;
mod seccomp;
mod supervise;

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde::{Deserialize, Serialize};

use self::guard::Guard;
pub use self::launcher::launch_if_asked;
pub(crate) use self::supervise::OVERRUN;

/// The ids that a process runs with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ids {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// The supplementary groups.
    pub(crate) groups: Vec<u32>,
}

/// Everything that a process inherits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Context {
    /// `None` keeps our own ids and needs no privilege.
    pub(crate) ids: Option<Ids>,
    /// `NAME=value` words.
    pub(crate) environment: Vec<OsString>,
    /// The working directory, inside the sandbox's root.
    #[serde(with = "any_path")]
    pub(crate) cwd: PathBuf,
    pub(crate) umask: u32,
    /// Whether it gets a terminal. That is always a new one, so it cannot type into ours.
    pub(crate) terminal: bool,
    /// The file of a network namespace to join.
    pub(crate) network: Option<PathBuf>,
    pub(crate) sandbox: Sandbox,
    pub(crate) isolation: Isolation,
}

/// What a program is kept from. Where the kernel cannot enforce it, the program is not run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Isolation {
    None,
    /// It can send nothing: its network has no interface that is up.
    NoNetwork,
    /// It can read every file that we can, and change nothing. It reaches no process, socket, device
    /// or host, and so no name service either.
    Full,
    /// The same, but it can list the interfaces, addresses and routes of its network.
    FullWithInterfaces,
}

impl Context {
    /// For a tool of the system: our own ids, and nothing else of ours.
    pub(crate) fn bare() -> Self {
        Self {
            ids: None,
            environment: Vec::new(),
            cwd: "/".into(),
            umask: 0o077,
            terminal: false,
            network: None,
            sandbox: Sandbox::default(),
            isolation: Isolation::None,
        }
    }

    /// For a program that is to judge a file, and might act on what that file says.
    pub(crate) fn isolated(isolation: Isolation) -> Self {
        Self {
            isolation,
            ..Self::bare()
        }
    }
}

/// What a container, a unit or a security module takes away. The default takes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sandbox {
    /// Namespace files to join, in order.
    pub(crate) namespaces: Vec<PathBuf>,
    /// The directory that becomes `/`.
    pub(crate) root: Option<PathBuf>,
    /// The capabilities that not even root gets, a bit each.
    pub(crate) withheld: u64,
    pub(crate) no_new_privileges: bool,
    /// The directory of a control group to join, for the filters that are attached to it.
    pub(crate) cgroup: Option<PathBuf>,
    /// The name of an AppArmor profile.
    pub(crate) apparmor: Option<String>,
    pub(crate) selinux: Option<Domain>,
}

/// An SELinux domain, and the way into it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Domain {
    /// The context of a process in it.
    pub(crate) context: String,
    /// The label of a file that the policy accepts as its entry point.
    pub(crate) entry_label: String,
}

/// What to run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Program {
    /// The file, never searched for; `None` is this executable, wherever the process ends up.
    pub(crate) path: Option<PathBuf>,
    /// The arguments, the name first.
    pub(crate) argv: Vec<OsString>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Exit(i32),
    Signal(i32),
    /// `execve` failed with this errno.
    NotStarted(i32),
}

/// A finished run.
#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub(crate) end: End,
    /// Whether it was still running at the limit, and was signalled.
    pub(crate) timed_out: bool,
    pub(crate) elapsed: Duration,
    /// The end of what it wrote to stdout and stderr.
    pub(crate) output: Vec<u8>,
}

/// Why a context could not be set up, which says nothing about the program.
#[derive(Debug)]
pub(crate) enum Error {
    /// The kernel refused the SELinux domain or the AppArmor profile.
    SecurityModule(io::Error),
    Other(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Other(error)
    }
}

/// What the launcher reads on its standard input.
#[derive(Serialize, Deserialize)]
struct Plan {
    path: Option<OsString>,
    argv: Vec<OsString>,
    context: Context,
}

/// A launcher that has been started.
struct Started {
    child: Child,
    /// The program's stdout and stderr. Reading never blocks.
    output: File,
    /// Holds the launcher's failure, or ends once the program has started. Reading never blocks.
    status: File,
    _guard: Guard,
}

/// Runs `program` in a session of its own, and leaves nothing of that session behind.
pub(crate) fn run(program: &Program, context: &Context, limit: Duration) -> Result<Run, Error> {
    let run_here = || supervise::supervise(start(program, context)?, limit);
    // Joining a pid namespace changes the calling thread for good, so a spare one does it.
    super::thread::on_spare("apicheck-run", run_here)?
}

fn start(program: &Program, context: &Context) -> io::Result<Started> {
    if !launcher::is_built_in() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    keep_descriptors_from_children()?;
    let (output, writer) = if context.terminal {
        terminal()?
    } else {
        pipe()?
    };
    // Another user must be able to reopen it as /dev/stderr, as it could keepalived's /dev/null.
    writer.set_permissions(Permissions::from_mode(0o666))?;
    let (status, status_writer) = pipe()?;
    let mut guard = Guard::start()?;
    let copy = image::for_launcher(program, &context.sandbox)?;
    let mut command = Command::new(copy.as_ref().map_or(image::OWN.to_owned(), image::path_of));
    command.arg0(launcher::NAME).env_clear();
    command.stdin(Stdio::piped());
    command.stdout(writer).stderr(status_writer);
    // SAFETY: setsid is one system call, which may be made between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    // A pid namespace takes in only the children of whoever joins it.
    for namespace in &context.sandbox.namespaces {
        if namespace.ends_with("pid") {
            let kind = Some(LinkNameSpaceType::ProcessID);
            move_into_link_name_space(File::open(namespace)?.as_fd(), kind)?;
        }
    }
    // The plan holds the environment, so it goes neither in arguments nor in the launcher's own.
    let plan = serde_json::to_vec(&Plan {
        path: program.path.clone().map(OsString::from),
        argv: program.argv.clone(),
        context: context.clone(),
    })?;
    let mut child = command.spawn()?;
    // The launcher waits for its plan, so nothing runs unguarded. Without one, it fails and says so.
    if let Some(mut pipe) = child.stdin.take() {
        let _ = guard.watch(&child).and_then(|()| pipe.write_all(&plan));
    }
    Ok(Started {
        child,
        output,
        status,
        _guard: guard,
    })
}

/// What our caller left open is not for another user's script, whatever its number.
fn keep_descriptors_from_children() -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Ok(descriptor @ 3..) = entry?.file_name().to_string_lossy().parse() {
            // SAFETY: takes no pointer. Our own descriptors have the flag already.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

/// A pipe: the reading end, which never blocks, and the writing end.
fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    rustix::fs::fcntl_setfl(&reader, OFlags::NONBLOCK)?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// A new terminal: our end, which never blocks, and the program's.
fn terminal() -> io::Result<(File, File)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    rustix::fs::fcntl_setfl(&ours, OFlags::NONBLOCK)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    let mut ours = File::from(ours);
    // Ctrl-D, so that a prompt gets an end of file instead of waiting for the limit.
    ours.write_all(b"\x04")?;
    Ok((ours, theirs.into()))
}

/// serde takes a path only if it is UTF-8, and an `OsString` whatever it holds.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}
