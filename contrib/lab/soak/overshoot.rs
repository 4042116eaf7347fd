//! Whatever hangs, the process is gone soon after its deadline.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::net::TcpListener;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use apicheck::reason::Reason;
use apicheck_lab::{APICHECK, Node};

use crate::measure::{median, milliseconds};
use crate::table;

const TIMEOUT_MS: f64 = 300.0;
const MOST_MS: f64 = 100.0;
const RUNS: usize = 15;

/// What hangs, the arguments that meet it, and the verdict.
const CASES: &[(&str, &str, Reason)] = &[
    (
        "A dripping handshake",
        "--insecure --url https://127.0.0.1:1001",
        Reason::TlsTimeout,
    ),
    (
        "A dripping body",
        "--url http://127.0.0.1:1002/readyz",
        Reason::ResponseTimeout,
    ),
    (
        "A silent resolver",
        "--url http://api.example/readyz",
        Reason::Dns,
    ),
    ("A FIFO as `--ca`", "--ca /run/fifo", Reason::Deadline),
    (
        "`--ca` on a hung mount",
        "--ca /run/hung/ca.crt",
        Reason::Deadline,
    ),
    (
        "`--state-file` on a hung mount",
        "--insecure --state-file /run/hung/state",
        Reason::Refused,
    ),
    (
        "A full syslog socket",
        "--insecure --syslog-socket /run/socket",
        Reason::Refused,
    ),
    (
        "A full stdout and stderr",
        "--insecure --json >/run/full 2>&1",
        Reason::Refused,
    ),
];

/// Prints a table. Returns whether the target was met.
pub fn run() -> bool {
    let node = Node::new();
    drip(&node, 1001, b"\x16\x03\x03\x40\x00");
    drip(
        &node,
        1002,
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n",
    );
    node.sh("mkfifo /run/fifo /run/full");
    let _stalls = (
        node.stall_resolver(),
        node.hang_mount("/run/hung"),
        full_socket(&node, "/run/socket"),
        full_pipe(&node, "/run/full"),
    );

    let row = |&(name, arguments, reason): &(&str, &str, Reason)| {
        let line = format!("exec {APICHECK} --timeout {TIMEOUT_MS}ms {arguments}");
        let run = |_| {
            let start = Instant::now();
            let output = node.run(Command::new("sh").args(["-c", &line]));
            (start.elapsed(), output.code)
        };
        let (walls, codes): (Vec<Duration>, Vec<i32>) = (0..RUNS).map(run).unzip();
        let right = codes.iter().filter(|&&code| code == reason as i32).count();
        let past = |wall| milliseconds(wall) - TIMEOUT_MS;
        let worst = past(walls.iter().copied().max().unwrap_or_default());
        let cells = vec![
            name.to_owned(),
            format!("{}, in {right} of {RUNS}", reason as u8),
            format!("{:+.0}", past(median(walls))),
            format!("{worst:+.0}"),
        ];
        (cells, right == RUNS && worst <= MOST_MS)
    };
    let title = format!("With `--timeout {TIMEOUT_MS}ms`");
    let target = format!("At most +{MOST_MS}");
    let header = [&title, "Exit", "Past the deadline, ms", "Worst", &target];
    table::judge(&header, CASES.iter().map(row))
}

/// Sends each client `start`, and then a byte at a time.
fn drip(node: &Node, port: u16, start: &'static [u8]) {
    let listener = node.in_network(|| TcpListener::bind(("127.0.0.1", port)).expect("a port"));
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            thread::spawn(move || {
                let mut sent = client.write_all(start);
                while sent.is_ok() {
                    thread::sleep(Duration::from_millis(10));
                    sent = client.write_all(b"x");
                }
            });
        }
    });
}

fn full_socket(node: &Node, path: &str) -> UnixDatagram {
    let path = node.path(path);
    let socket = UnixDatagram::bind(&path).expect("a socket");
    // One sender would fill its own buffer before the receiver's queue.
    loop {
        let sender = UnixDatagram::unbound().expect("a socket");
        sender.set_nonblocking(true).expect("O_NONBLOCK");
        if let Err(error) = sender.send_to(b"x", &path) {
            assert_eq!(error.kind(), ErrorKind::WouldBlock);
            return socket;
        }
    }
}

fn full_pipe(node: &Node, path: &str) -> File {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .custom_flags(nix::libc::O_NONBLOCK);
    let mut pipe = options.open(node.path(path)).expect("the FIFO");
    while pipe.write(&[0; 4096]).is_ok() {}
    pipe
}
