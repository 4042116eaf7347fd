//! This executable, in a form that a container or another user may be given.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use super::{Program, Sandbox};

pub(super) const OWN: &str = "/proc/self/exe";

/// The file to start the launcher from.
///
/// Whoever shares a namespace with a process can open its `/proc/PID/exe`, and overwrite that file
/// once the process has gone (CVE-2019-5736). A script whose `#!` line names `/proc/self/exe` gets
/// there too. So all that enters a sandbox starts from a sealed copy, never from the host's file.
pub(super) fn for_launcher(program: &Program, sandbox: &Sandbox) -> io::Result<PathBuf> {
    let leaves_host = !sandbox.namespaces.is_empty() || sandbox.root.is_some();
    let is_for_everyone = fs::metadata(OWN)?.permissions().mode() & 0o111 == 0o111;
    if leaves_host || program.path.is_none() && !is_for_everyone {
        return Ok(format!("/proc/self/fd/{}", sealed_copy()?.as_raw_fd()).into());
    }
    Ok(OWN.into())
}

fn sealed_copy() -> io::Result<&'static File> {
    static COPY: OnceLock<File> = OnceLock::new();
    if let Some(copy) = COPY.get() {
        return Ok(copy);
    }
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    // Kernels before 6.3 refuse EXEC, and later ones may need it.
    let memory = memfd_create("apicheck", flags | MemfdFlags::EXEC)
        .or_else(|_| memfd_create("apicheck", flags))?;
    let mut copy = File::from(memory);
    io::copy(&mut File::open(OWN)?, &mut copy)?;
    let seals = SealFlags::SEAL | SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE;
    fcntl_add_seals(&copy, seals)?;
    Ok(COPY.get_or_init(|| copy))
}
