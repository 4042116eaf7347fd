//! Run a program as another user, in other namespaces, for a limited time.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use libc::c_int;

/// How much output is kept: the end, where a script says why it gave up.
const MAX_OUTPUT: usize = 256 << 10;
/// keepalived's pause between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long past its limit a run may take to end: the pause, and as long again for SIGKILL.
pub const OVERRUN: Duration = GRACE.saturating_mul(2);
/// Added to an errno to tell the parent that the exec itself failed, not a step before it.
const EXEC_FAILED: i32 = 1 << 16;

/// The ids that a process runs with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ids {
    /// The user.
    pub uid: u32,
    /// The primary group.
    pub gid: u32,
    /// The supplementary groups.
    pub groups: Vec<u32>,
}

/// Everything that a process inherits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Context {
    /// Who it runs as; `None` keeps our own ids and needs no privilege.
    pub ids: Option<Ids>,
    /// Its `NAME=value` words.
    pub environment: Vec<OsString>,
    /// Its working directory, inside `root`.
    pub cwd: PathBuf,
    /// Its umask.
    pub umask: u32,
    /// Whether it gets a terminal. That is always a new one, so it cannot type into ours.
    pub terminal: bool,
    /// The file of a network namespace to join.
    pub network: Option<PathBuf>,
    /// What else confines it.
    pub sandbox: Sandbox,
}

/// A container, or a unit's sandbox. The default confines nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sandbox {
    /// Namespace files to join, in order.
    pub namespaces: Vec<PathBuf>,
    /// The directory that becomes `/`.
    pub root: Option<PathBuf>,
    /// The capabilities that not even root gets, a bit each.
    pub withheld: u64,
}

/// What to run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    /// The file, never searched for; `None` is this executable, wherever the process ends up.
    pub path: Option<PathBuf>,
    /// Its arguments, the name first.
    pub argv: Vec<OsString>,
}

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// It exited with this status.
    Exit(i32),
    /// This signal killed it.
    Signal(i32),
    /// `execve` failed with this errno.
    NotStarted(i32),
}

/// A finished run.
#[derive(Debug, Clone)]
pub struct Run {
    /// How it ended.
    pub end: End,
    /// Whether it was still running at the limit, and was signalled.
    pub timed_out: bool,
    /// The time until it ended.
    pub elapsed: Duration,
    /// The end of what it wrote to stdout and stderr.
    pub output: Vec<u8>,
}

/// Runs `program` in a session of its own, and leaves nothing of its process group behind.
///
/// An error means that the context could not be set up, which says nothing about the program.
pub fn run(program: &Program, context: &Context, limit: Duration) -> io::Result<Run> {
    // Joining a pid namespace changes the calling thread for good, so a spare one does it.
    thread::scope(|scope| {
        let runner = || run_on_this_thread(program, context, limit);
        let runner = thread::Builder::new().spawn_scoped(scope, runner)?;
        runner.join().unwrap_or(Err(io::ErrorKind::Other.into()))
    })
}

fn run_on_this_thread(program: &Program, context: &Context, limit: Duration) -> io::Result<Run> {
    let (reader, writer) = if context.terminal { pty()? } else { pipe()? };
    // Another user must be able to reopen it as /dev/stderr, as it could keepalived's /dev/null.
    writer.set_permissions(Permissions::from_mode(0o666))?;
    let stdin = match context.terminal {
        true => writer.try_clone()?.into(),
        false => Stdio::null(),
    };
    let plan = Plan::new(program, context)?;
    for namespace in &plan.namespaces {
        // SAFETY: takes no pointer. Other kinds are refused here and joined by the child.
        unsafe { libc::setns(namespace.as_raw_fd(), libc::CLONE_NEWPID) };
    }
    let mut command = Command::new("/");
    command.stdin(stdin).stdout(writer.try_clone()?);
    // SAFETY: `become_program` only makes system calls, on data prepared before the fork.
    unsafe {
        command
            .stderr(writer)
            .pre_exec(move || plan.become_program())
    };
    let started = Instant::now();
    match command.spawn() {
        Ok(child) => supervise(child, reader, started, limit),
        Err(error) => match error.raw_os_error() {
            Some(errno @ EXEC_FAILED..) => Ok(Run {
                end: End::NotStarted(errno - EXEC_FAILED),
                timed_out: false,
                elapsed: started.elapsed(),
                output: Vec::new(),
            }),
            _ => Err(error),
        },
    }
}

fn supervise(
    mut child: Child,
    mut reader: File,
    started: Instant,
    limit: Duration,
) -> io::Result<Run> {
    let group = -(child.id() as c_int);
    // SAFETY: takes no pointer. The leader is not reaped yet, so the id is still its group's.
    let signal = |signal| unsafe { libc::kill(group, signal) };
    let mut output = Vec::new();
    let mut timed_out = false;
    while !has_ended(&child) && started.elapsed() < limit + GRACE {
        if !timed_out && started.elapsed() >= limit {
            timed_out = true;
            signal(libc::SIGTERM);
        }
        if !read_some(&mut reader, &mut output) {
            thread::sleep(Duration::from_millis(2));
        }
    }
    let elapsed = started.elapsed();
    signal(libc::SIGKILL);
    // A process that left the group may write for ever.
    (0..16).all(|_| read_some(&mut reader, &mut output));
    // A process stuck in the kernel outlives even SIGKILL, so the wait has an end.
    while !has_ended(&child) && started.elapsed() < elapsed + GRACE {
        thread::sleep(Duration::from_millis(2));
    }
    let end = match child.try_wait()? {
        Some(status) => match status.code() {
            Some(code) => End::Exit(code),
            None => End::Signal(status.signal().unwrap_or_default()),
        },
        None => End::Signal(libc::SIGKILL),
    };
    Ok(Run {
        end,
        timed_out,
        elapsed,
        output,
    })
}

fn has_ended(child: &Child) -> bool {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeroes are a valid siginfo_t, and waitid fills in the pid or leaves it 0.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, child.id(), &mut info, flags) != 0 || info.si_pid() != 0
    }
}

fn read_some(reader: &mut File, output: &mut Vec<u8>) -> bool {
    let mut chunk = [0; 16 << 10];
    let count = reader.read(&mut chunk).unwrap_or(0);
    output.extend_from_slice(&chunk[..count]);
    output.drain(..output.len().saturating_sub(MAX_OUTPUT));
    count > 0
}

/// What the child needs, made ready beforehand since it may not allocate.
struct Plan {
    context: Context,
    namespaces: Vec<File>,
    root: Option<File>,
    cwd: CString,
    /// This executable, when `path` is empty.
    image: Option<File>,
    path: CString,
    argv: Words,
    environment: Words,
}

impl Plan {
    fn new(program: &Program, context: &Context) -> io::Result<Self> {
        let sandbox = &context.sandbox;
        let namespaces = context
            .network
            .iter()
            .chain(&sandbox.namespaces)
            .map(File::open);
        let path = program.path.clone().unwrap_or_default();
        Ok(Self {
            context: context.clone(),
            namespaces: namespaces.collect::<io::Result<_>>()?,
            root: sandbox.root.as_ref().map(File::open).transpose()?,
            cwd: c_string(context.cwd.as_os_str())?,
            image: program.path.is_none().then(own_image).transpose()?,
            path: c_string(path.as_os_str())?,
            argv: Words::new(&program.argv)?,
            environment: Words::new(&context.environment)?,
        })
    }

    fn become_program(&self) -> io::Result<()> {
        // SAFETY: every pointer is to a terminated string or array that `self` keeps alive.
        unsafe {
            checked(libc::setsid())?;
            if self.context.terminal {
                checked(libc::ioctl(0, libc::TIOCSCTTY, 0))?;
            }
            for namespace in &self.namespaces {
                checked(libc::setns(namespace.as_raw_fd(), 0))?;
            }
            if let Some(root) = &self.root {
                checked(libc::fchdir(root.as_raw_fd()))?;
                checked(libc::chroot(c".".as_ptr()))?;
            }
            checked(libc::chdir(self.cwd.as_ptr()))?;
            for capability in 0..u64::from(u64::BITS) {
                if self.context.sandbox.withheld >> capability & 1 == 1 {
                    checked(libc::prctl(libc::PR_CAPBSET_DROP, capability))?;
                }
            }
            libc::umask(self.context.umask);
            if let Some(ids) = &self.context.ids {
                checked(libc::setgroups(ids.groups.len(), ids.groups.as_ptr()))?;
                checked(libc::setgid(ids.gid))?;
                checked(libc::setuid(ids.uid))?;
            }
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            // What our caller left open is not for another user's script.
            for fd in 3..1024 {
                libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            let argv = self.argv.pointers.as_ptr().cast();
            let environment = self.environment.pointers.as_ptr().cast();
            match &self.image {
                Some(image) => libc::fexecve(image.as_raw_fd(), argv, environment),
                None => libc::execve(self.path.as_ptr(), argv, environment),
            };
        }
        let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
        Err(io::Error::from_raw_os_error(errno + EXEC_FAILED))
    }
}

/// A null-terminated array of C strings.
struct Words {
    /// Addresses, as integers so that the array may cross threads.
    pointers: Vec<usize>,
    _strings: Vec<CString>,
}

impl Words {
    fn new(words: &[OsString]) -> io::Result<Self> {
        let strings = words.iter().map(|word| c_string(word));
        let strings = strings.collect::<io::Result<Vec<_>>>()?;
        let pointers = strings.iter().map(|word| word.as_ptr() as usize);
        Ok(Self {
            pointers: pointers.chain([0]).collect(),
            _strings: strings,
        })
    }
}

/// This executable, copied to memory if its mode keeps other users from running it.
fn own_image() -> io::Result<File> {
    let mut file = File::open("/proc/self/exe")?;
    if file.metadata()?.permissions().mode() & 0o111 == 0o111 {
        return Ok(file);
    }
    // SAFETY: the name is a terminated string, and the new descriptor is ours alone.
    let mut copy = unsafe { owned(libc::memfd_create(c"apicheck".as_ptr(), libc::MFD_CLOEXEC))? };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    copy.write_all(&bytes)?;
    Ok(copy)
}

/// A pipe whose reading end never blocks.
fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: takes no pointer.
    checked(unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// A new terminal: our end, which never blocks, and the program's.
fn pty() -> io::Result<(File, File)> {
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    let mut name = [0; 64];
    // SAFETY: `name` has the stated length and ptsname_r terminates it; both descriptors are new.
    let (mut ours, theirs) = unsafe {
        let ours = owned(libc::posix_openpt(flags | libc::O_NONBLOCK))?;
        checked(libc::unlockpt(ours.as_raw_fd()))?;
        libc::ptsname_r(ours.as_raw_fd(), name.as_mut_ptr(), name.len());
        (ours, owned(libc::open(name.as_ptr(), flags))?)
    };
    // Ctrl-D, so that a prompt gets an end of file instead of waiting for the limit.
    ours.write_all(b"\x04")?;
    Ok((ours, theirs))
}

/// # Safety
/// `fd` is -1, or an open descriptor that nothing else owns.
unsafe fn owned(fd: c_int) -> io::Result<File> {
    // SAFETY: the caller's promise.
    Ok(unsafe { File::from_raw_fd(checked(fd)?) })
}

fn checked(result: c_int) -> io::Result<c_int> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    CString::new(text.as_bytes()).map_err(|_| io::ErrorKind::InvalidInput.into())
}
