//! Whether the kernel can start a file that keepalived has accepted.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Outcome;
use super::tree::{EXECUTE, Entry, READ, Tree};
use crate::keepalived::daemon::{CAP_SETGID, CAP_SETUID};
use crate::keepalived::identity::Identity;

/// Enough for a `#!` line, or for an ELF file's program headers and the name of its loader.
const HEAD: u64 = 4096;
const ELF_MAGIC: &[u8] = b"\x7fELF";
const PT_INTERP: usize = 3;
const MACHINES: [(usize, &str); 2] = [(62, "x86-64"), (183, "AArch64")];
/// A bundle that lacks one of these says nothing of the node.
const COMMON_INTERPRETERS: [&str; 7] = ["sh", "bash", "dash", "ash", "env", "python3", "perl"];

/// Why a script cannot be started, or cannot get past its first line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ExecFault {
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
    Unreadable(Entry),
    /// The file is on this mount, which is `noexec`.
    NoExecMount(PathBuf),
    /// The daemon lacks this capability, so it cannot take on the script's identity.
    NoCapability(&'static str),
}

pub enum Start {
    Directly,
    ThroughShell,
    /// The outcome is [`Outcome::Runs`] if an interpreter starts and then fails.
    Fails(ExecFault, Outcome),
}

pub fn predict(tree: &Tree, who: &Identity, file: &Entry) -> Start {
    let cannot = |fault| Start::Fails(fault, Outcome::ExecFails);
    if let Some(fault) = missing_capability(tree, who).or_else(|| no_exec_mount(tree, &file.path)) {
        return cannot(fault);
    }
    // A bundle may hold an empty file in a program's place.
    let head = head(tree, &file.path).filter(|head| !(tree.is_partial && head.is_empty()));
    let Some(head) = head else {
        return Start::Directly;
    };
    if head.starts_with(ELF_MAGIC) {
        return elf_fault(tree, &head).map_or(Start::Directly, cannot);
    }
    let text = String::from_utf8_lossy(&head);
    let first = text.split('\n').next().unwrap_or_default();
    let line = first.strip_prefix("#!").unwrap_or_default();
    let interpreter = line.split([' ', '\t']).find(|word| !word.is_empty());
    match (interpreter, tree.node.has_libmagic) {
        (Some(path), _) if path.ends_with('\r') => cannot(ExecFault::CarriageReturn),
        (Some(path), _) if !can_interpret(tree, who, &tree.context.cwd.join(path)) => {
            cannot(ExecFault::NoInterpreter(path.into()))
        }
        (Some(_), _) if line.ends_with('\r') => {
            Start::Fails(ExecFault::CarriageReturn, Outcome::Runs)
        }
        (Some(_), _) if !file.allows(who, READ) => {
            Start::Fails(ExecFault::Unreadable(file.clone()), Outcome::Runs)
        }
        (Some(_), _) => Start::Directly,
        (None, _) if tree.node.version().uses_shell() => Start::Directly,
        (None, Some(true)) => Start::ThroughShell,
        (None, known) => {
            let fault = match first.starts_with("\u{feff}#!") {
                true => ExecFault::ByteOrderMark,
                false => ExecFault::NoShebang,
            };
            Start::Fails(
                fault,
                known.map_or(Outcome::Unknown, |_| Outcome::ExecFails),
            )
        }
    }
}

fn head(tree: &Tree, path: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    let file = tree.node.root.open(path).ok()?;
    file.take(HEAD).read_to_end(&mut head).ok()?;
    Some(head)
}

fn can_interpret(tree: &Tree, who: &Identity, path: &Path) -> bool {
    match tree.target(path) {
        Ok(file) => file.is(libc::S_IFREG) && file.allows(who, EXECUTE),
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => true,
        Err(_) => tree.is_partial && COMMON_INTERPRETERS.iter().any(|name| path.ends_with(name)),
    }
}

fn missing_capability(tree: &Tree, who: &Identity) -> Option<ExecFault> {
    let daemon = tree.node.daemon.as_ref()?;
    let sets_groups = who.gid != 0 || !tree.node.version().keeps_root_groups();
    if sets_groups && !daemon.can(CAP_SETGID) {
        return Some(ExecFault::NoCapability("SETGID"));
    }
    let sets_user = daemon.ids("Uid").first() != Some(&who.uid);
    (sets_user && !daemon.can(CAP_SETUID)).then_some(ExecFault::NoCapability("SETUID"))
}

fn no_exec_mount(tree: &Tree, file: &Path) -> Option<ExecFault> {
    let table = match &tree.node.daemon {
        Some(daemon) => daemon.runner().entry("mountinfo"),
        None if tree.node.offline => return None,
        None => "/proc/self/mountinfo".into(),
    };
    let table = fs::read_to_string(table).ok()?;
    let mounts = table.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(4);
        Some((fields.next()?, fields.next()?))
    });
    let above = mounts.filter(|mount| file.starts_with(mount.0));
    let (point, options) = above.max_by_key(|mount| mount.0.len())?;
    let forbids = options.split(',').any(|option| option == "noexec");
    forbids.then(|| ExecFault::NoExecMount(point.into()))
}

fn elf_fault(tree: &Tree, program: &[u8]) -> Option<ExecFault> {
    let machine = |head: &[u8]| {
        let number = field(head, 18, 2).filter(|_| head.starts_with(ELF_MAGIC))?;
        Some(MACHINES.iter().find(|known| known.0 == number)?.1)
    };
    let ours = machine(program)?;
    let native = head(tree, Path::new("/bin/sh")).and_then(|shell| machine(&shell));
    if native.is_some_and(|native| native != ours) {
        return Some(ExecFault::OtherMachine(ours));
    }
    let loader = loader(program).filter(|_| native.is_some())?;
    (!tree.node.root.exists(loader)).then(|| ExecFault::NoLoader(loader.into()))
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
