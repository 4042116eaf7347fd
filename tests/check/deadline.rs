//! Whatever blocks, the process ends by itself with its verdict. `make soak` measures how promptly.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use apicheck_support::{Server, hold, reply};
use rustix::fs::{FlockOperation, flock};

use crate::{Cluster, refusing, sandbox};

const SHORT: [&str; 2] = ["--timeout", "2s"];

fn drip(stream: &mut dyn Write, opening: &[u8]) {
    let _ = stream.write_all(opening);
    while stream.write_all(b"x").is_ok() {
        thread::sleep(Duration::from_millis(50));
    }
}

/// A stream that takes no more, and the other end, which must be kept.
fn full_stream() -> (std::os::fd::OwnedFd, UnixStream) {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    while ours.write(&[0; 4096]).is_ok() {}
    ours.set_nonblocking(false).unwrap();
    (ours.into(), theirs)
}

#[test]
fn a_dripping_handshake_times_out() {
    let server = Server::raw("https", |mut stream| drip(&mut stream, &[22, 3, 3, 60, 0]));
    let run = Cluster::new().probe(&server, &SHORT);
    run.fails(34, "tls-timeout", &["starting, is frozen", "phase=tls"]);
}

#[test]
fn a_dripping_healthy_reply_times_out() {
    for opening in ["HTTP/1.1 200 OK\r\nx: ", "HTTP/1.1 200 OK\r\n\r\n"] {
        let server = Server::http(|_, stream| drip(stream, opening.as_bytes()));
        let run = sandbox().check(&["--url", &server.url, "--timeout", "1"]);
        run.fails(46, "response-timeout", &["unfinished after"]);
    }
}

#[test]
fn a_file_that_blocks_is_named() {
    let sandbox = sandbox();
    let ca = sandbox.fifo("ca.crt");
    let run = sandbox.check(&["--url", &refusing(), "--ca", &ca, "--timeout", "1"]);
    run.fails(51, "deadline", &[&format!("while reading {ca}")]);
}

#[test]
fn a_stop_signal_gives_50_and_a_line() {
    let (reached, waiting) = mpsc::channel();
    let server = Server::http(move |_, _| {
        reached.send(()).unwrap();
        hold()
    });
    for signal in ["TERM", "INT", "HUP"] {
        let sandbox = sandbox();
        let started = sandbox.start(&mut sandbox.command(&["--url", &server.url]));
        waiting.recv().unwrap();
        started.signal("USR1");
        started.signal(signal);
        let arrived = format!("SIG{signal} arrived in phase response after");
        let evidence = [&arrived, "timeout is shorter than that", "set 'timeout 31'"];
        started.finish().fails(50, "killed", &evidence);
    }
}

#[test]
fn a_check_that_was_stopped_past_its_deadline_blames_this_node() {
    let (reached, waiting) = mpsc::channel();
    let server = Server::http(move |_, _| {
        reached.send(()).unwrap();
        hold()
    });
    let sandbox = sandbox();
    // Past its deadline the check gives its line only a moment, which a starved machine can miss.
    let said_so = (0..5).any(|_| {
        let started =
            sandbox.start(&mut sandbox.command(&["--url", &server.url, "--timeout", "3"]));
        waiting.recv().unwrap();
        started.signal("STOP");
        thread::sleep(Duration::from_millis(3500));
        started.signal("CONT");
        let run = started.finish();
        assert_eq!(run.code, 51, "{run:?}");
        run.stderr
            .contains("this node did not run the check in time")
    });
    assert!(said_so);
}

#[test]
fn a_stop_signal_keeps_its_line_when_the_state_file_is_stuck() {
    let (reached, waiting) = mpsc::channel();
    let server = Server::http(move |_, _| {
        reached.send(()).unwrap();
        hold()
    });
    let sandbox = sandbox();
    let lock = File::create(sandbox.path(".a.state.tmp")).unwrap();
    flock(&lock, FlockOperation::NonBlockingLockExclusive).unwrap();
    let arguments = [
        "--url",
        &server.url,
        "--state-file",
        &sandbox.path("a.state"),
    ];
    let started = sandbox.start(&mut sandbox.command(&arguments));
    waiting.recv().unwrap();
    started.signal("TERM");
    let run = started.finish();
    assert!(run.code == 50 && run.logged().starts_with("FAIL reason=killed"));
}

#[test]
fn a_panic_gives_70_and_a_line() {
    let run = sandbox().check(&["--url", &refusing(), "--test-panic"]);
    run.fails(
        70,
        "internal",
        &["panicked at src/check.rs", "a test asked"],
    );
}

#[test]
fn a_full_syslog_socket_changes_no_verdict_and_no_other_sink() {
    let sandbox = sandbox();
    let filler = UnixDatagram::unbound().unwrap();
    filler.set_nonblocking(true).unwrap();
    while filler.send_to(b"x", sandbox.path("syslog")).is_ok() {}
    let run = sandbox.check(&["--url", &refusing(), "--log-file", &sandbox.path("log")]);
    assert_eq!(run.code, 21);
    assert!(run.stderr.contains("FAIL reason=refused"));
    assert!(sandbox.read("log").contains("FAIL reason=refused"));
}

#[test]
fn broken_streams_change_no_verdict_and_lose_no_line() {
    let sandbox = sandbox();
    let (full, _unread) = full_stream();
    let (_, closed) = io::pipe().unwrap();
    let no_space = File::options().write(true).open("/dev/full").unwrap();
    for stream in [full, closed.into(), no_space.into()] {
        for (url, code, lines) in [
            (Server::http(reply(200, "")).url, 0, 0),
            (refusing(), 21, 1),
        ] {
            let mut command = sandbox.command(&[&["--url", &url], &SHORT[..]].concat());
            command.stdout(stream.try_clone().unwrap());
            command.stderr(stream.try_clone().unwrap());
            let run = sandbox.start(&mut command).finish();
            assert_eq!((run.code, run.syslog.len()), (code, lines));
        }
    }
}

#[test]
fn closed_descriptors_do_not_send_lines_into_other_files() {
    let mut sandbox = sandbox();
    let binary = std::mem::replace(&mut sandbox.binary, "/bin/sh".into());
    let (url, state) = (refusing(), sandbox.path("a.state"));
    let closing = ["-c", "exec \"$0\" \"$@\" <&- >&- 2>&-", &binary];
    let run = sandbox.check(&[&closing[..], &["--url", &url, "--state-file", &state]].concat());
    assert_eq!((run.code, run.syslog.len()), (21, 1));
    assert!(serde_json::from_str::<serde_json::Value>(&sandbox.read("a.state")).is_ok());
}
