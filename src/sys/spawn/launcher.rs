//! The process that takes on a context and then becomes the program.
//!
//! It reads its plan on stdin. Its stdout is the program's output, and its stderr takes a
//! [`Failure`]. It has one thread, so what it sets for the thread holds for the process.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString, c_char};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, ptr};

use rustix::fs::Mode;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{self, DumpableBehavior, Gid, Signal, Uid};
use rustix::stdio;
use rustix::thread::{self, CapabilitySet};
use serde::{Deserialize, Serialize};

use super::{Context, Ids, Isolation, Plan, domain, guard, image, isolation};

/// The `argv[0]` that makes apicheck the launcher.
pub(super) const NAME: &str = "apicheck-launcher";
/// The `argv[0]` of the launcher's second half, which runs inside an SELinux domain.
const RELAY: &str = "apicheck-relay";
/// What a shell exits with when it cannot start a program.
const NOT_STARTED: u8 = 126;

static IS_BUILT_IN: AtomicBool = AtomicBool::new(false);

/// The step that failed, with its errno.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Failure {
    Setup(i32),
    SecurityModule(i32),
    Exec(i32),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Setup(errno(&error))
    }
}

/// If `explain` started this process as its launcher, becomes the program or gives an exit code.
pub fn launch_if_asked(arguments: &[OsString]) -> Option<u8> {
    IS_BUILT_IN.store(true, Ordering::Relaxed);
    let (name, arguments) = arguments.split_first()?;
    let is_helper = [NAME, RELAY, guard::NAME].iter().any(|ours| name == ours);
    is_helper.then(|| act_as(name, arguments))?
}

/// Does the job that `name` stands for. It stays out of the pages that each check maps.
#[inline(never)]
fn act_as(name: &OsStr, arguments: &[OsString]) -> Option<u8> {
    if name == NAME {
        let status = io::stderr().as_fd().try_clone_to_owned().ok()?;
        let mut status = File::from(status);
        let Err(failure) = launch(&status);
        let _ = status.write_all(&serde_json::to_vec(&failure).ok()?);
    } else if name == RELAY {
        relay(arguments);
    } else {
        guard::serve();
    }
    Some(NOT_STARTED)
}

/// Whether this executable can be the launcher. A test or a fuzz target would only start itself again.
pub(super) fn is_built_in() -> bool {
    IS_BUILT_IN.load(Ordering::Relaxed)
}

fn launch(status: &File) -> Result<Infallible, Failure> {
    let Plan {
        path,
        mut argv,
        context,
    } = read_plan()?;
    let sandbox = &context.sandbox;
    let refused = |error| Failure::SecurityModule(errno(&error));
    // Both may be out of reach from inside the sandbox.
    let own_image = File::open(image::OWN)?;
    let own_entry = File::open("/proc/self")?;
    connect_streams(context.terminal)?;
    enter(&context)?;
    if matches!(
        context.isolation,
        Isolation::Full | Isolation::FullWithInterfaces
    ) {
        isolation::enter(context.isolation, status)?;
    }
    let entry_point = (sandbox.selinux.as_ref())
        .map(|domain| domain::prepare(domain, &own_image, &own_entry))
        .transpose()
        .map_err(refused)?;
    let profile = (sandbox.apparmor.as_deref())
        .map(|name| domain::Profile::open(name, &own_entry))
        .transpose()
        .map_err(refused)?;
    // The sandbox chooses the directory and the `#!` line, and could reach the host through this.
    drop(own_entry);
    env::set_current_dir(&context.cwd)?;
    give_up_rights(&context)?;
    if let Some(profile) = profile {
        profile.enter().map_err(refused)?;
    }
    let environment = &context.environment;
    let Some(entry_point) = entry_point else {
        let target = match &path {
            Some(path) => ExecTarget::Path(path),
            None => ExecTarget::File(&own_image),
        };
        limit_program(sandbox.no_new_privileges)?;
        let error = exec(target, &argv, environment);
        return Err(Failure::Exec(errno(&error)));
    };
    if let Some(path) = path {
        fcntl_setfd(status, FdFlags::empty()).map_err(io::Error::from)?;
        let (status, limited) = (status.as_raw_fd(), sandbox.no_new_privileges);
        let head = [RELAY.to_owned(), status.to_string(), limited.to_string()];
        argv.splice(..0, head.map(OsString::from).into_iter().chain([path]));
    }
    Err(refused(exec(
        ExecTarget::File(&entry_point),
        &argv,
        environment,
    )))
}

/// Starts the program from inside the domain, as keepalived does, so that the policy decides the rest.
///
/// The arguments are the status descriptor, whether to set `no_new_privs`, the path and the argv.
fn relay(arguments: &[OsString]) -> Option<()> {
    let [status, limited, path, argv @ ..] = arguments else {
        return None;
    };
    let status @ 3.. = status.to_str()?.parse().ok()? else {
        return None;
    };
    // SAFETY: the launcher left this descriptor for us, and nothing else here has opened one.
    let mut status = unsafe { File::from_raw_fd(status) };
    fcntl_setfd(&status, FdFlags::CLOEXEC).ok()?;
    let word = |(name, value): (OsString, OsString)| [name, value].join(OsStr::new("="));
    let environment: Vec<_> = env::vars_os().map(word).collect();
    let failure = match limit_program(limited == "true") {
        Ok(()) => Failure::Exec(errno(&exec(ExecTarget::Path(path), argv, &environment))),
        Err(error) => error.into(),
    };
    status.write_all(&serde_json::to_vec(&failure).ok()?).ok()
}

fn read_plan() -> io::Result<Plan> {
    Ok(serde_json::from_str(&io::read_to_string(io::stdin())?)?)
}

fn connect_streams(is_terminal: bool) -> io::Result<()> {
    stdio::dup2_stderr(io::stdout())?;
    if is_terminal {
        process::ioctl_tiocsctty(io::stdout())?;
        stdio::dup2_stdin(io::stdout())?;
    } else {
        stdio::dup2_stdin(File::open("/dev/null")?)?;
    }
    Ok(())
}

/// Joins the control group, the namespaces and the root directory.
fn enter(context: &Context) -> io::Result<()> {
    let sandbox = &context.sandbox;
    let has_network = context.isolation != Isolation::NoNetwork;
    if !has_network {
        isolation::leave_network()?;
    }
    let network = context.network.iter().filter(|_| has_network);
    let namespaces = network.chain(&sandbox.namespaces);
    let namespaces = namespaces.map(File::open).collect::<io::Result<Vec<_>>>()?;
    let root = sandbox.root.as_ref().map(File::open).transpose()?;
    if !sandbox.namespaces.is_empty() {
        // We hold descriptors of the host, which the sandbox must not reach through /proc.
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    }
    if let Some(cgroup) = &sandbox.cgroup {
        fs::write(cgroup.join("cgroup.procs"), "0")?;
    }
    for namespace in &namespaces {
        thread::move_into_link_name_space(namespace.as_fd(), None)?;
    }
    if let Some(root) = root {
        process::fchdir(root)?;
        process::chroot(".")?;
    }
    process::umask(Mode::from_raw_mode(context.umask));
    Ok(())
}

fn give_up_rights(context: &Context) -> io::Result<()> {
    for bit in (0..u64::BITS).map(|capability| 1 << capability) {
        if context.sandbox.withheld & bit != 0 {
            thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(bit))?;
        }
    }
    if let Some(Ids { uid, gid, groups }) = &context.ids {
        // The kernel reads this id as "leave it as it is", which would leave root.
        if [uid, gid]
            .into_iter()
            .chain(groups)
            .any(|id| *id == u32::MAX)
        {
            return Err(io::Error::from_raw_os_error(libc::EINVAL));
        }
        let groups: Vec<_> = groups.iter().copied().map(Gid::from_raw).collect();
        thread::set_thread_groups(&groups)?;
        thread::set_thread_gid(Gid::from_raw(*gid))?;
        thread::set_thread_uid(Uid::from_raw(*uid))?;
    }
    Ok(())
}

/// What is set last: entering a domain would undo the one, and be refused under the other.
fn limit_program(no_new_privileges: bool) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if no_new_privileges {
        thread::set_no_new_privs(true)?;
    }
    Ok(())
}

enum ExecTarget<'a> {
    Path(&'a OsStr),
    File(&'a File),
}

/// Unlike the standard library's `exec`, this never hands a file without `#!` to the shell.
fn exec(target: ExecTarget, argv: &[OsString], environment: &[OsString]) -> io::Error {
    let path = match target {
        ExecTarget::Path(path) => c_string(path),
        ExecTarget::File(_) => Some(CString::default()),
    };
    let (Some(path), Some(argv), Some(environment)) =
        (path, c_strings(argv), c_strings(environment))
    else {
        return io::Error::from_raw_os_error(libc::EINVAL);
    };
    let (argv, environment) = (pointers(&argv), pointers(&environment));
    // SAFETY: each array ends in a null pointer, and the strings outlive the call.
    unsafe {
        // Rust's runtime ignores SIGPIPE, and the program would inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        match target {
            ExecTarget::Path(_) => libc::execve(path.as_ptr(), argv.as_ptr(), environment.as_ptr()),
            ExecTarget::File(file) => {
                libc::fexecve(file.as_raw_fd(), argv.as_ptr(), environment.as_ptr())
            }
        };
    }
    io::Error::last_os_error()
}

fn c_string(text: &OsStr) -> Option<CString> {
    CString::new(text.as_bytes()).ok()
}

fn c_strings(words: &[OsString]) -> Option<Vec<CString>> {
    words.iter().map(|word| c_string(word)).collect()
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    let pointers = strings.iter().map(|string| string.as_ptr());
    pointers.chain([ptr::null()]).collect()
}

fn errno(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EINVAL)
}
