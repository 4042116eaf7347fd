//! Forbids the system calls that reach the host from inside new namespaces and read-only mounts.

use std::io;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use libc::{c_int, c_long, sock_filter};

/// `AUDIT_ARCH_*`. On another processor no call matches, and so nothing can be run.
const ARCHITECTURE: u32 = if cfg!(target_arch = "aarch64") {
    0xc000_00b7
} else {
    0xc000_003e
};
/// From this number on, the calls are those of x32.
const FOREIGN_CALLS: u32 = 0x4000_0000;
/// Offsets in `seccomp_data`. Of an argument, the lower half is read.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: [u32; 3] = [16, 24, 32];
/// The bits of a socket's type that are not flags.
const TYPE_MASK: u32 = 0xf;

/// Rings make sockets unseen, handles open files on any mount, and keyrings are the whole node's.
const FORBIDDEN: [c_long; 5] = [
    libc::SYS_io_uring_setup,
    libc::SYS_open_by_handle_at,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
];

/// In the host's network, the only socket is the one that lists interfaces and routes.
pub(super) fn install(is_in_host_network: bool) -> io::Result<()> {
    let allow = statement(BPF_RET, libc::SECCOMP_RET_ALLOW);
    let refuse = statement(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
    let load = |offset| statement(BPF_LD | BPF_W | BPF_ABS, offset);
    let allow_if = |value: c_int| when(BPF_JEQ, value as u32, &[allow]);

    // A Unix socket could connect to any path, and so could one of a pair of datagram sockets.
    let mut socket = vec![load(ARGUMENTS[0])];
    if !is_in_host_network {
        socket.extend(
            [libc::AF_INET, libc::AF_INET6]
                .into_iter()
                .flat_map(allow_if),
        );
    }
    let netlink = [vec![load(ARGUMENTS[2])], allow_if(libc::NETLINK_ROUTE)].concat();
    socket.extend(when(BPF_JEQ, libc::AF_NETLINK as u32, &netlink));
    socket.push(refuse);
    let mut pair = vec![load(ARGUMENTS[1]), statement(BPF_ALU | BPF_AND, TYPE_MASK)];
    pair.extend(allow_if(libc::SOCK_STREAM));
    pair.push(refuse);

    let mut native = vec![load(NUMBER)];
    native.extend(when(BPF_JGE, FOREIGN_CALLS, &[refuse]));
    for call in FORBIDDEN {
        native.extend(when(BPF_JEQ, call as u32, &[refuse]));
    }
    native.extend(when(BPF_JEQ, libc::SYS_socket as u32, &socket));
    native.extend(when(BPF_JEQ, libc::SYS_socketpair as u32, &pair));
    native.push(allow);
    let mut filter = [
        vec![load(ARCH)],
        when(BPF_JEQ, ARCHITECTURE, &native),
        vec![refuse],
    ]
    .concat();
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
    // SAFETY: the program outlives the call, and its length is that of its statements.
    match unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    let (code, jt, jf) = (code as u16, 0, 0);
    sock_filter { code, jt, jf, k }
}

/// Runs `body` only if the value that was loaded last passes this test.
fn when(test: u32, operand: u32, body: &[sock_filter]) -> Vec<sock_filter> {
    let jump = sock_filter {
        jf: body.len() as u8,
        ..statement(BPF_JMP | test, operand)
    };
    [&[jump], body].concat()
}
