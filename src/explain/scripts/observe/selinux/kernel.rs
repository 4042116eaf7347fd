//! Asks the kernel what its SELinux policy allows. `None` is no answer: it refuses the question, or has none.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::sys::thread;

const SELINUXFS: &str = "/sys/fs/selinux";
/// The flag in an answer which says that the domain is permissive.
const PERMISSIVE: u32 = 1;
/// The name of the thread that asks about a port, under which the audit log shows its denial.
pub(super) const ASKER: &str = "apicheck-asks";

/// Whether a process of context `source` has a permission on an object of context `target`.
pub(super) fn allows(source: &str, target: &str, class: &str, permission: &str) -> Option<bool> {
    let Some(position) = number(&format!("class/{class}/perms/{permission}")) else {
        // What a policy does not define, it does not check.
        return number("class/process/index").and(Some(true));
    };
    let index = class_index(class)?;
    let bit = 1u32.checked_shl(position.checked_sub(1)?)?;
    let answer = ask("access", &format!("{source} {target} {index} {bit:x}"))?;
    let field = |at| u32::from_str_radix(answer.split_whitespace().nth(at)?, 16).ok();
    Some(field(0)? & bit != 0 || field(5).is_some_and(|flags| flags & PERMISSIVE != 0))
}

/// The context that a process of context `source` gets by executing a file with this label.
pub(super) fn context_after_exec(source: &str, label: &str) -> Option<String> {
    let class = class_index("process")?;
    ask("create", &format!("{source} {label} {class}"))
}

/// Whether a process of this context may connect to a TCP port.
///
/// A port's label cannot be read, so a socket is given the context and tries. The policy is
/// consulted first, and then TCP refuses a broadcast address, so no packet is sent.
pub(super) fn may_connect(context: &str, port: u16) -> Option<bool> {
    let is_denied = || {
        let result = TcpStream::connect((Ipv4Addr::BROADCAST, port));
        result.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
    };
    let try_as_context = || {
        if is_denied() {
            return None;
        }
        let thread = rustix::thread::gettid().as_raw_pid();
        fs::write(format!("/proc/self/task/{thread}/attr/sockcreate"), context).ok()?;
        Some(!is_denied())
    };
    // The setting stays with the thread, so a spare one takes it.
    thread::on_spare(ASKER, try_as_context).ok()?
}

fn ask(node: &str, question: &str) -> Option<String> {
    let path = format!("{SELINUXFS}/{node}");
    let mut file = OpenOptions::new().read(true).write(true).open(path).ok()?;
    file.write_all(question.as_bytes()).ok()?;
    let mut answer = String::new();
    file.read_to_string(&mut answer).ok()?;
    Some(answer.trim_end_matches(['\0', '\n']).to_owned())
}

fn class_index(class: &str) -> Option<u32> {
    number(&format!("class/{class}/index"))
}

fn number(name: &str) -> Option<u32> {
    let text = fs::read_to_string(format!("{SELINUXFS}/{name}")).ok()?;
    text.trim_end_matches(['\0', '\n']).parse().ok()
}
