//! Whether the kernel can start a file that keepalived has accepted.

use std::path::{Path, PathBuf};

use super::Vetting;
use super::shebang::{Shebang, head};
use super::tree::{EXECUTE, READ, Tree, TreeEntry};
use crate::keepalived::daemon::{CAP_SETGID, CAP_SETUID};
use crate::keepalived::identity::ScriptIdentity;
use crate::keepalived::mounts;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const PT_INTERP: usize = 3;
/// A bundle that lacks one of these says nothing of the node.
const COMMON_INTERPRETERS: [&str; 7] = ["sh", "bash", "dash", "ash", "env", "python3", "perl"];

/// Why a script cannot be started, or cannot get past its first line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ExecFault {
    /// The `#!` line ends in a carriage return.
    CarriageReturn,
    /// The file does not start with `#!`.
    NoShebang,
    /// A byte order mark stands before `#!`.
    ByteOrderMark,
    /// The `#!` interpreter is missing or not executable.
    NoInterpreter(PathBuf),
    /// The dynamic loader is missing, as for a glibc program in an Alpine container.
    NoLoader(PathBuf),
    /// The program is built for this other processor.
    OtherMachine(&'static str),
    /// The interpreter may not read the script.
    Unreadable(TreeEntry),
    /// The file is on this mount, which is `noexec`.
    NoExecMount(PathBuf),
    /// The daemon lacks this capability, so it cannot take on the script's identity.
    NoCapability(&'static str),
}

pub(crate) enum Start {
    Directly,
    ThroughShell,
    /// The outcome is [`Vetting::Runs`] if an interpreter starts and then fails.
    Fails(ExecFault, Vetting),
}

pub(crate) fn predict(tree: &Tree, who: &ScriptIdentity, file: &TreeEntry) -> Start {
    let cannot = |fault| Start::Fails(fault, Vetting::ExecFails);
    if let Some(fault) = missing_capability(tree, who).or_else(|| no_exec_mount(tree, &file.path)) {
        return cannot(fault);
    }
    // A bundle may hold an empty file in a program's place.
    let head =
        head(&tree.node.root, &file.path).filter(|head| !(tree.is_partial && head.is_empty()));
    let Some(head) = head else {
        return Start::Directly;
    };
    if head.starts_with(ELF_MAGIC) {
        return elf_fault(tree, &head).map_or(Start::Directly, cannot);
    }
    let Some(shebang) = Shebang::parse(&head) else {
        return without_shebang(tree, &head);
    };
    let (interpreter, argument) = (shebang.interpreter, shebang.argument);
    if interpreter.to_string_lossy().ends_with('\r') {
        cannot(ExecFault::CarriageReturn)
    } else if !can_interpret(tree, who, &tree.context.cwd.join(&interpreter)) {
        cannot(ExecFault::NoInterpreter(interpreter))
    } else if argument.ends_with('\r') {
        Start::Fails(ExecFault::CarriageReturn, Vetting::Runs)
    } else if !file.allows(who, READ) {
        Start::Fails(ExecFault::Unreadable(file.clone()), Vetting::Runs)
    } else {
        Start::Directly
    }
}

fn without_shebang(tree: &Tree, head: &[u8]) -> Start {
    let fault = if head.starts_with("\u{feff}#!".as_bytes()) {
        ExecFault::ByteOrderMark
    } else {
        ExecFault::NoShebang
    };
    match tree.node.has_libmagic {
        _ if tree.node.version().uses_shell() => Start::Directly,
        Some(true) => Start::ThroughShell,
        Some(false) => Start::Fails(fault, Vetting::ExecFails),
        None => Start::Fails(fault, Vetting::Unknown),
    }
}

fn can_interpret(tree: &Tree, who: &ScriptIdentity, path: &Path) -> bool {
    match tree.target(path) {
        Ok(file) => file.is(libc::S_IFREG) && file.allows(who, EXECUTE),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => true,
        Err(_) => tree.is_partial && COMMON_INTERPRETERS.iter().any(|name| path.ends_with(name)),
    }
}

fn missing_capability(tree: &Tree, who: &ScriptIdentity) -> Option<ExecFault> {
    let daemon = tree.node.daemon.as_ref()?;
    let sets_groups = who.gid != 0 || !tree.node.version().keeps_root_groups();
    if sets_groups && !daemon.can(CAP_SETGID) {
        return Some(ExecFault::NoCapability("SETGID"));
    }
    let sets_user = daemon.ids("Uid").first() != Some(&who.uid);
    (sets_user && !daemon.can(CAP_SETUID)).then_some(ExecFault::NoCapability("SETUID"))
}

fn no_exec_mount(tree: &Tree, file: &Path) -> Option<ExecFault> {
    if tree.node.offline {
        return None;
    }
    let table = mounts::table(tree.node.daemon.as_ref());
    let mount = mounts::holding(&table, file).filter(|mount| mount.is_noexec)?;
    Some(ExecFault::NoExecMount(mount.point.clone()))
}

fn elf_fault(tree: &Tree, program: &[u8]) -> Option<ExecFault> {
    let own = machine(program)?;
    if own != machine(&head(&tree.node.root, Path::new("/bin/sh"))?)? {
        return Some(ExecFault::OtherMachine(own));
    }
    let loader = loader(program)?;
    (!tree.node.root.exists(loader)).then(|| ExecFault::NoLoader(loader.into()))
}

/// The processor that a program is built for.
fn machine(head: &[u8]) -> Option<&'static str> {
    match (head.starts_with(ELF_MAGIC), field(head, 18, 2)?) {
        (true, 62) => Some("x86-64"),
        (true, 183) => Some("AArch64"),
        _ => None,
    }
}

/// The loader that a 64-bit, little-endian program asks for.
fn loader(head: &[u8]) -> Option<&Path> {
    let (table, size) = (field(head, 32, 8)?, field(head, 54, 2)?);
    let headers = head.get(table..)?.chunks(size.max(1));
    let mut headers = headers.take(field(head, 56, 2)?);
    let header = headers.find(|header| field(header, 0, 4) == Some(PT_INTERP))?;
    let name = std::ffi::CStr::from_bytes_until_nul(head.get(field(header, 8, 8)?..)?);
    Some(Path::new(name.ok()?.to_str().ok()?))
}

fn field(bytes: &[u8], at: usize, length: usize) -> Option<usize> {
    let bytes = bytes.get(at..at + length)?.iter().rev();
    Some(bytes.fold(0, |number, &byte| number << 8 | usize::from(byte)))
}
