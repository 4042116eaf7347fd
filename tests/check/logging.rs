//! The line's form and limit, and where it goes.

use std::fs;
use std::io::Read;
use std::os::unix::net::{UnixDatagram, UnixListener};

use apicheck_support::{Clients, Server, field, reply};

use crate::{Cluster, healthy, refusing, sandbox};

#[test]
fn a_servers_text_stays_text() {
    let body = "[-]a\x1b[2J\"\\ failed: x\" exit=0\r\u{202e}\0\n[-]b\u{85}";
    let run = sandbox().check(&["--url", &Server::http(reply(500, body)).url]);
    run.fails(
        42,
        "not-ready",
        &[r"a\u001b[2J", r"\u202e\u0000", r"b\u0085"],
    );
    assert_eq!(field(run.logged(), "exit").unwrap(), "42");
    assert_eq!(field(run.logged(), "phase").unwrap(), "response");
}

#[test]
fn the_longest_line_fits_and_keeps_its_keys() {
    let sandbox = sandbox();
    let body = format!("[-]{} failed\n", "\u{202e}\"é".repeat(60)).repeat(200);
    let url = format!(
        "{}/{}",
        Server::http(reply(500, &body)).url,
        "p".repeat(1900)
    );
    let (tag, log) = ("t".repeat(48), sandbox.path("log"));
    let state = sandbox.path("absent/absent/state");
    let run = sandbox.check(&[
        "--url",
        &url,
        "--tag",
        &tag,
        "--log-file",
        &log,
        "--state-file",
        &state,
    ]);
    assert!(sandbox.read("log").len() <= 2048);
    for key in [
        "reason", "msg", "hint", "url", "phase", "elapsed", "uid", "state",
    ] {
        assert!(field(run.logged(), key).is_some(), "no {key}: {run:?}");
    }
}

#[test]
fn a_certificates_names_stay_text() {
    let cluster = Cluster::new();
    let server = healthy(&cluster.authority.issue("a\n\x1b]0;\"", &["cp1"], -1..9));
    cluster
        .probe(&server, &[])
        .fails(31, "tls-name", &[r"a\n\u001b]0;"]);
}

#[test]
fn a_token_that_the_server_repeats_reaches_no_output() {
    let cluster = Cluster::new();
    let server = Server::https(
        &cluster.authority.server(),
        Clients::Any,
        |request, stream| {
            let line = request.head.replace("\r\n", " ");
            let (_, token) = line.split_once("Bearer ").unwrap();
            reply(500, &format!("[-]auth failed: {token}"))(request, stream);
        },
    );
    let token = cluster.file("token", "s3cret-token");
    let [log, state, metrics] = ["log", "state", "metrics"].map(|name| cluster.path(name));
    let url = format!("{}/readyz?key=s3cret", server.url);
    #[rustfmt::skip]
    let run = cluster.check(&[
        "--url", &url, "--ca", &cluster.ca, "--token-file", &token, "--json",
        "--log-file", &log, "--state-file", &state, "--metrics-file", &metrics,
    ]);
    run.fails(42, "not-ready", &["auth (***"]);
    let files = ["log", "state", "metrics"].map(|name| cluster.read(name));
    assert!(!format!("{run:?}{files:?}").contains("s3cret"));
}

#[test]
fn the_log_file_is_appended_to_by_failures_only() {
    let sandbox = sandbox();
    let log = sandbox.file("log", "earlier\n");
    let run = sandbox.check(&["--url", &refusing(), "--log-file", &log]);
    let up = Server::http(reply(200, "ok"));
    sandbox
        .check(&["--url", &up.url, "--log-file", &log])
        .passes();
    let text = sandbox.read("log");
    let (time, rest) = text
        .strip_prefix("earlier\n")
        .unwrap()
        .split_once(' ')
        .unwrap();
    assert!(humantime::parse_rfc3339(time).is_ok());
    assert_eq!(rest, format!("{}\n", &run.syslog[0]["<27>".len()..]));
}

#[test]
fn a_log_file_may_be_a_pipe_behind_proc() {
    let (sandbox, (mut reader, writer)) = (sandbox(), std::io::pipe().unwrap());
    let mut command = sandbox.command(&["--url", &refusing(), "--log-file", "/proc/self/fd/1"]);
    sandbox.start(command.stdout(writer)).finish();
    drop(command);
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(text.contains("]: FAIL reason=refused"));
}

#[test]
fn a_sink_that_cannot_be_written_is_named_on_stderr() {
    let sandbox = sandbox();
    let run = sandbox.check(&["--url", &refusing(), "--log-file", &sandbox.fifo("unread")]);
    assert_eq!((run.code, run.syslog.len()), (21, 1));
    assert!(run.stderr.contains("unread was not written"));
    let run = sandbox.check(&["--url", &refusing(), "--syslog-socket", &sandbox.path("no")]);
    assert_eq!(run.code, 21);
    assert!(run.stderr.contains("no was not written: No such file"));
}

#[test]
fn a_stream_socket_works_for_syslog() {
    let sandbox = sandbox();
    let listener = UnixListener::bind(sandbox.path("stream")).unwrap();
    listener.set_nonblocking(true).unwrap();
    sandbox.check(&[
        "--url",
        &refusing(),
        "--syslog-socket",
        &sandbox.path("stream"),
    ]);
    let mut text = String::new();
    let (mut stream, _) = listener.accept().unwrap();
    stream.read_to_string(&mut text).unwrap();
    assert!(text.starts_with("<27>apicheck[") && text.ends_with('\0'));
}

#[test]
fn no_record_writes_only_to_stderr() {
    let sandbox = sandbox();
    let [log, state, metrics] = ["log", "state", "metrics"].map(|name| sandbox.path(name));
    #[rustfmt::skip]
    let run = sandbox.check(&[
        "--url", &refusing(), "--no-record", "--no-record",
        "--log-file", &log, "--state-file", &state, "--metrics-file", &metrics,
    ]);
    assert_eq!((run.code, run.syslog.len()), (21, 0));
    assert!(run.stderr.starts_with("FAIL reason=refused"));
    assert!(
        [log, state, metrics]
            .iter()
            .all(|file| fs::metadata(file).is_err())
    );
}

#[test]
fn a_journald_that_reads_nothing_changes_no_verdict_and_a_pass_leaves_it_alone() {
    let sandbox = sandbox();
    fs::create_dir_all(sandbox.path("systemd/journal")).unwrap();
    let socket = sandbox.path("systemd/journal/dev-log");
    let journald = UnixDatagram::bind(&socket).unwrap();
    journald.set_nonblocking(true).unwrap();
    let check = |url: &str| sandbox.check(&["--url", url, "--syslog-socket", &socket]);
    let mut datagram = [0; 2048];

    assert_eq!(check(&Server::http(reply(200, "ok")).url).code, 0);
    assert!(journald.recv(&mut datagram).is_err());

    assert_eq!(check(&refusing()).code, 21);
    let length = journald.recv(&mut datagram).unwrap();
    assert!(String::from_utf8_lossy(&datagram[..length]).contains("FAIL reason=refused"));
    assert_eq!(
        journald.recv(&mut datagram).unwrap(),
        0,
        "the mark that the check waits on"
    );
}
