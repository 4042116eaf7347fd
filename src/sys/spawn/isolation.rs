//! Takes from a process every way to change the node, whatever the program and its input ask for.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;

use rustix::io::Errno;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{self, Resource, Rlimit, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, UnshareFlags};

use super::{Isolation, mounts, seccomp};

/// The only devices that can be opened.
const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];

/// Leaves the network, for one that has no interface that is up.
pub(super) fn leave_network() -> io::Result<()> {
    unshare(UnshareFlags::NEWNET)
}

/// Returns in the first process of new namespaces. The calling process only waits for that one.
pub(super) fn enter(isolation: Isolation, status: &File) -> io::Result<()> {
    let sees_interfaces = isolation == Isolation::FullWithInterfaces;
    let mut namespaces =
        UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS;
    namespaces.set(UnshareFlags::NEWNET, !sees_interfaces);
    namespaces.set(UnshareFlags::NEWUSER, !process::geteuid().is_root());
    unshare(namespaces)?;
    fork_and_wait(status)?;
    make_read_only()?;
    // With a limit of one byte, the kernel does not even start the program that collects cores.
    let (current, maximum) = (Some(1), Some(1));
    let _ = process::setrlimit(Resource::Core, Rlimit { current, maximum });
    thread::set_no_new_privs(true)?;
    close_named_pipes()?;
    drop_capabilities()?;
    seccomp::install(sees_interfaces)
}

fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is never among what is unshared.
    Ok(unsafe { thread::unshare_unsafe(namespaces) }?)
}

/// A new pid namespace takes in only children. When its first process ends, so do all others.
fn fork_and_wait(status: &File) -> io::Result<()> {
    // SAFETY: the launcher has one thread.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => return Ok(()),
        _ => {}
    }
    // SAFETY: this process never returns to the owner of the descriptor.
    unsafe { libc::close(status.as_raw_fd()) };
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    let ended = process::wait(WaitOptions::empty()).ok().flatten();
    let code = ended.and_then(|(_, end)| {
        (end.exit_status()).or(end.terminating_signal().map(|signal| 128 + signal))
    });
    std::process::exit(code.unwrap_or(128))
}

fn make_read_only() -> io::Result<()> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change("/", private)?;
    // The host's /proc has links to the files of other processes, which are not read-only.
    let plain = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("proc", "/proc", "proc", plain, None)?;
    for device in DEVICES.iter().filter(|device| Path::new(device).exists()) {
        mount::mount_bind(*device, *device)?;
    }
    let table = mounts::parse(&fs::read("/proc/self/mountinfo")?);
    // The root of a chroot is in no table, and cannot be made read-only.
    if !table.iter().any(|mount| mount.point == Path::new("/")) {
        return Err(Errno::INVAL.into());
    }
    for mount in &table {
        let is_device = DEVICES
            .iter()
            .any(|device| mount.point == Path::new(device));
        // Of the mounts at one point, the last is the one that can be reached.
        let top = table.iter().rfind(|other| other.point == mount.point);
        let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID;
        flags.set(MountFlags::NODEV, !is_device);
        flags.set(MountFlags::NOEXEC, top.is_some_and(|top| top.is_noexec));
        match mount::mount_remount(&mount.point, flags, "") {
            // Another mount covers it, or it is closed to this user: the program cannot reach it.
            Ok(()) | Err(Errno::NOENT | Errno::NOTDIR | Errno::INVAL | Errno::ACCESS) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// A named pipe can be written on a read-only mount. Landlock forbids that, on kernels that have it.
fn close_named_pipes() -> io::Result<()> {
    const WRITE_FILE: u64 = 1 << 1;
    const PATH_BENEATH: libc::c_int = 1;
    #[repr(C, packed)]
    struct Rule {
        allowed: u64,
        file: i32,
    }

    let handled = WRITE_FILE;
    // SAFETY: the oldest form of a ruleset is one u64, which outlives the call.
    let ruleset = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, &handled, 8_usize, 0) };
    let Ok(ruleset @ 0..) = i32::try_from(ruleset) else {
        return Ok(());
    };
    // SAFETY: the kernel has just made this descriptor.
    let (_owner, null) = (
        unsafe { OwnedFd::from_raw_fd(ruleset) },
        File::open("/dev/null")?,
    );
    let rule = Rule {
        allowed: WRITE_FILE,
        file: null.as_raw_fd(),
    };
    // SAFETY: the rule has the kernel's layout, and outlives the call.
    let has_failed = unsafe {
        libc::syscall(libc::SYS_landlock_add_rule, ruleset, PATH_BENEATH, &rule, 0) != 0
            || libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) != 0
    };
    if has_failed {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Root keeps the right to read every file, as the program has when it really starts.
fn drop_capabilities() -> io::Result<()> {
    let all = (0..u64::BITS).map(|number| CapabilitySet::from_bits_retain(1 << number));
    for capability in all.filter(|capability| *capability != CapabilitySet::DAC_READ_SEARCH) {
        match thread::remove_capability_from_bounding_set(capability) {
            Ok(()) => {}
            // This kernel has no more.
            Err(Errno::INVAL) => break,
            Err(error) => return Err(error.into()),
        }
    }
    let mut sets = thread::capabilities(None)?;
    sets.inheritable = CapabilitySet::empty();
    Ok(thread::set_capabilities(None, sets)?)
}
