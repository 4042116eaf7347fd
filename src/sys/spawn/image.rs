//! This executable, in a form that a container, another user or a security module may be given.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags, StatVfsMountFlags};

use super::{Program, Sandbox};

pub(super) const OWN: &str = "/proc/self/exe";
/// Where a nameless file may be made. A sandbox can leave any of them read-only.
const DIRECTORIES: [&str; 6] = ["/usr/sbin", "/var/tmp", "/etc", "/tmp", "/run", "/dev/shm"];

/// The copy to start the launcher from, if it must not be the installed file.
///
/// Whoever shares a namespace with a process can open its `/proc/PID/exe`, and overwrite that file
/// once the process has gone (CVE-2019-5736). A script whose `#!` line names `/proc/self/exe` gets
/// there too. So all that enters a sandbox starts from a copy that serves for one run.
pub(super) fn for_launcher(program: &Program, sandbox: &Sandbox) -> io::Result<Option<File>> {
    let leaves_host = !sandbox.namespaces.is_empty() || sandbox.root.is_some();
    let is_for_everyone = fs::metadata(OWN)?.permissions().mode() & 0o111 == 0o111;
    if !leaves_host && (program.path.is_some() || is_for_everyone) {
        return Ok(None);
    }
    let copy = copy_in_memory().or_else(|_| {
        // A file that is open for writing cannot be executed.
        File::open(path_of(&copy_on_disk(&File::open(OWN)?)?))
    });
    copy.map(Some)
}

/// The name by which this process, and a child that has not executed anything yet, opens a file.
pub(super) fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn copy_in_memory() -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    // Kernels before 6.3 refuse EXEC, later ones may need it, and 3.10 has no such call.
    let memory = rustix::fs::memfd_create("apicheck", flags | MemfdFlags::EXEC)
        .or_else(|_| rustix::fs::memfd_create("apicheck", flags))?;
    let mut copy = File::from(memory);
    io::copy(&mut File::open(OWN)?, &mut copy)?;
    let seals = SealFlags::SEAL | SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE;
    rustix::fs::fcntl_add_seals(&copy, seals)?;
    Ok(copy)
}

/// An executable copy that has no name, and so ends with its last user. It is open for writing.
pub(super) fn copy_on_disk(mut image: &File) -> io::Result<File> {
    let unfit = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NOEXEC;
    let is_fit = |directory: &&str| {
        rustix::fs::statvfs(*directory).is_ok_and(|mount| !mount.f_flag.intersects(unfit))
    };
    let mut directories = DIRECTORIES.into_iter().filter(is_fit);
    let copy = directories.find_map(|directory| nameless_file(directory).ok());
    let mut copy = copy.ok_or(rustix::io::Errno::ROFS)?;
    io::copy(&mut image, &mut copy)?;
    copy.set_permissions(Permissions::from_mode(0o555))?;
    Ok(copy)
}

fn nameless_file(directory: &str) -> io::Result<File> {
    // With EXCL, nobody can give the file a name later.
    let flags = OFlags::TMPFILE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
    if let Ok(file) = rustix::fs::open(directory, flags, Mode::RWXU) {
        return Ok(file.into());
    }
    // Kernels before 3.11, and some file systems, make only files that have a name.
    let path = format!("{directory}/.apicheck-{}", std::process::id());
    let mut options = File::options();
    let file = options
        .write(true)
        .create_new(true)
        .mode(0o700)
        .open(&path)?;
    fs::remove_file(path)?;
    Ok(file)
}
