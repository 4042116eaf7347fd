//! `--retry` rides out what may pass, and does not wait for what is certain.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use apicheck_support::{Authority, Clients, Run, Server, field, hold, reply};

use crate::{Cluster, healthy, refusing, sandbox};

const ETCD: &str = "[+]ping ok\n[-]etcd failed: reason withheld\n";

/// A server whose answer depends on how many requests came before.
fn counting(answer: impl Fn(usize, &mut dyn Write) + Send + Sync + 'static) -> Server {
    let count = AtomicUsize::new(0);
    Server::http(move |_, stream| answer(count.fetch_add(1, Ordering::SeqCst), stream))
}

fn send(stream: &mut dyn Write, status: u16, body: &str) {
    let length = body.len();
    let _ = write!(
        stream,
        "HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n\r\n{body}"
    );
}

fn retry(server: &Server, more: &[&str]) -> Run {
    let url = format!("{}/health", server.url);
    sandbox().check(&[&["--url", &url, "--retry"], more].concat())
}

#[test]
fn a_failure_that_passes_is_not_reported() {
    for (status, body) in [(500, ETCD), (429, "later"), (503, ""), (0, "hang up")] {
        let server = counting(move |count, stream| match (count, status) {
            (2.., _) => send(stream, 200, "ok"),
            (_, 0) => {}
            _ => send(stream, status, body),
        });
        retry(&server, &[]).passes();
        assert_eq!(server.requests().len(), 3, "{status}");
    }
}

#[test]
fn without_the_flag_the_server_is_asked_once() {
    let server = Server::http(reply(500, ETCD));
    let run = sandbox().check(&["--url", &server.url]);
    run.fails(44, "etcd-unavailable", &[]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_certain_failure_ends_the_run_at_once() {
    for (status, body, code, reason) in [
        (500, "[-]shutdown failed: x\n", 43, "shutting-down"),
        (401, "", 40, "unauthorized"),
        (403, "", 41, "forbidden"),
        (404, "", 47, "http-status"),
    ] {
        let server = Server::http(reply(status, body));
        retry(&server, &[]).fails(code, reason, &[]);
        assert_eq!(server.requests().len(), 1, "{reason}");
    }
    let cluster = Cluster::new();
    let stranger = healthy(&Authority::new("other").server());
    let patient = ["--retry", "--timeout", "60s"];
    let refused = cluster.check(&[&["--url", &refusing()], &patient[..]].concat());
    let untrusted = cluster.probe(&stranger, &patient);
    for (run, code, reason) in [(refused, 21, "refused"), (untrusted, 30, "tls-untrusted")] {
        run.fails(code, reason, &[]);
        let elapsed = field(run.logged(), "elapsed").unwrap();
        let millis: u64 = elapsed.trim_end_matches("ms").parse().unwrap();
        assert!(millis < 30_000, "{reason} was retried");
    }
}

#[test]
fn a_certain_failure_after_a_passing_one_decides() {
    let server = counting(|count, stream| match count {
        0 => send(stream, 429, ""),
        _ => send(stream, 500, "[-]shutdown failed: x\n"),
    });
    retry(&server, &[]).fails(43, "shutting-down", &[]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_lasting_failure_keeps_its_reason_though_the_last_request_is_cut_short() {
    let server = counting(|count, stream| match count {
        0 => send(stream, 500, ETCD),
        _ => hold(),
    });
    retry(&server, &["--timeout", "2s"]).fails(44, "etcd-unavailable", &["etcd"]);
}

#[test]
fn a_tolerated_failure_is_not_asked_again() {
    let server = Server::http(reply(429, ""));
    let run = retry(&server, &["--tolerate", "overloaded"]);
    assert!(run.logged().contains("WARN reason=overloaded exit=0"));
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_request_that_hangs_is_followed_by_a_fresh_one() {
    let server = counting(|count, stream| match count {
        0 => hold(),
        _ => send(stream, 200, "ok"),
    });
    retry(&server, &["--timeout", "4s"]).passes();
}

#[test]
fn a_slow_server_still_has_the_whole_deadline() {
    let cluster = Cluster::new();
    let server = Server::https(&cluster.authority.server(), Clients::Any, |_, stream| {
        thread::sleep(Duration::from_millis(4100));
        send(stream, 200, "ok");
    });
    let run = cluster.probe(&server, &["--retry", "--timeout", "6s"]);
    run.passes();
}
