//! Codes 40 to 48. The files in replies/ are real apiservers' answers.

use std::io::Write;

use apicheck_support::{Clients, Request, Server, hold, reply};

use crate::{Cluster, fixture_text, refusing, sandbox};

fn recorded(name: &str) -> String {
    fixture_text(&format!("replies/{name}.txt"))
}

fn verbatim(bytes: impl Into<Vec<u8>>) -> Server {
    let bytes = bytes.into();
    Server::http(move |_, stream| drop(stream.write_all(&bytes)))
}

#[test]
fn real_answers_get_their_reason() {
    let cluster = Cluster::new();
    let rbac = "failing checks: poststarthook/rbac/bootstrap-roles";
    #[rustfmt::skip]
    let cases = [
        ("1.34.3-anonoff", 401, 40, "unauthorized", "the check sent no certificate and no token"),
        ("1.34.3-starting-403", 403, 41, "forbidden", "User \"system:anonymous\""),
        ("1.34.3-starting-500", 500, 42, "not-ready", rbac),
        ("1.18.8-starting-500", 500, 42, "not-ready", rbac),
        ("1.34.3-shutdown-500", 500, 43, "shutting-down", "failing checks: shutdown"),
        ("1.18.8-shutdown-500", 500, 43, "shutting-down", "failing checks: shutdown"),
        ("1.34.3-etcdstop-500", 500, 44, "etcd-unavailable", "checks: etcd, etcd-readiness"),
        ("1.18.8-etcdstop-500", 500, 44, "etcd-unavailable", "failing checks: etcd"),
        ("1.18.8-overload", 429, 45, "overloaded", "Too many requests"),
    ];
    for (name, status, code, reason, evidence) in cases {
        let run = cluster.probe(&cluster.serve(status, &recorded(name)), &[]);
        run.fails(code, reason, &[evidence, "phase=response"]);
    }
}

#[test]
fn any_2xx_passes_and_asks_readyz_once() {
    let cluster = Cluster::new();
    for (status, body) in [(200, "ok"), (204, ""), (299, "[-]etcd failed")] {
        let server = cluster.serve(status, body);
        cluster.probe(&server, &[]).passes();
        assert!(
            server.requests()[0]
                .head
                .starts_with("GET /readyz HTTP/1.1")
        );
    }
}

#[test]
fn shutdown_wins_and_etcd_needs_to_fail_alone() {
    let cluster = Cluster::new();
    let check = |body| cluster.probe(&cluster.serve(500, body), &[]);
    check("[-]etcd failed\n[-]shutdown failed\n").fails(43, "shutting-down", &["etcd, shutdown"]);
    check("[-]etcd failed\n[-]log failed\n").fails(42, "not-ready", &["etcd, log"]);
    check("<h1>No server</h1>").fails(42, "not-ready", &["HTTP 500: <h1>No server</h1>"]);
}

#[test]
fn a_redirect_is_named_and_not_followed() {
    let elsewhere = Server::http(reply(200, "ok"));
    let server = verbatim(format!(
        "HTTP/1.1 302 Found\r\nlocation: {}/login?secret\r\ncontent-length: 0\r\n\r\n",
        elsewhere.url.replace("//", "//admin:secret@")
    ));
    let run = sandbox().check(&["--url", &server.url]);
    run.fails(47, "http-status", &["HTTP 302", "/login"]);
    assert!(elsewhere.requests().is_empty() && !run.stderr.contains("secret"));
}

#[test]
fn plain_http_to_an_apiserver_suggests_https() {
    let server = verbatim(
        "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n",
    );
    let fix = format!("set --url https://{}", server.address);
    let run = sandbox().check(&["--url", &server.url]);
    run.fails(
        47,
        "http-status",
        &["to an HTTPS server", &format!("{fix}\"")],
    );
}

#[test]
fn what_is_not_a_whole_http_reply_never_passes() {
    let ok = "HTTP/1.1 200 OK\r\n";
    let chunked = format!("{ok}transfer-encoding: chunked\r\n\r\n");
    #[rustfmt::skip]
    let cases = [
        ("SSH-2.0-OpenSSH_9.2\r\n".to_owned(), "it starts: SSH-2.0"),
        ("HTTP/1.1 200".to_owned(), "cut short"),
        (format!("{ok}content-le"), "cut short"),
        (format!("{ok}content-length: 9\r\n\r\nok"), "cut short"),
        (format!("{chunked}2\r\nok\r\n"), "cut short"),
        (format!("{chunked}zz\r\nok\r\n"), "not valid HTTP"),
        ("HTTP/1.1 100 Continue\r\n\r\n".to_owned(), "cut short"),
        (format!("{ok}x: {}\r\n\r\n", "y".repeat(40_000)), "header is over the limit of 32 KiB"),
        (format!("{ok}content-length: 2000000\r\n\r\n"), "body is over the limit of 1 MiB"),
    ];
    for (bytes, evidence) in cases {
        let run = sandbox().check(&["--url", &verbatim(bytes).url]);
        run.fails(48, "bad-response", &[evidence]);
    }
}

#[test]
fn an_endless_body_is_refused_at_the_limit() {
    let server = Server::http(|_, stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        while stream.write_all(&[b'x'; 8192]).is_ok() {}
    });
    let run = sandbox().check(&["--url", &server.url]);
    run.fails(48, "bad-response", &["over the limit of 1 MiB"]);
}

#[test]
fn every_framing_of_a_healthy_reply_passes() {
    for bytes in [
        "HTTP/1.0 200 OK\r\n\r\nends at close",
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
        "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n",
    ] {
        sandbox().check(&["--url", &verbatim(bytes).url]).passes();
    }
}

/// Stalls unless the etcd checks are excluded, and then answers so.
fn stalling(cluster: &Cluster, status: u16, body: &str) -> Server {
    let second = reply(status, body);
    let answer = move |request: &Request, stream: &mut dyn Write| {
        if !request.head.contains("exclude=etcd&exclude=etcd-readiness") {
            hold()
        }
        second(request, stream)
    };
    Server::https(&cluster.authority.server(), Clients::Any, answer)
}

#[test]
fn a_second_answer_names_a_stall_but_never_passes_it() {
    let cluster = Cluster::new();
    let check =
        |status, body| cluster.probe(&stalling(&cluster, status, body), &["--timeout", "2"]);
    check(200, "ok").fails(44, "etcd-unavailable", &["without the etcd checks"]);
    check(500, "[-]shutdown failed\n").fails(43, "shutting-down", &["shutdown"]);
    check(429, "busy").fails(46, "response-timeout", &["no reply came"]);
}

#[test]
fn excluded_checks_are_passed_on() {
    let cluster = Cluster::new();
    let server = cluster.serve(200, "ok");
    let excludes = ["--exclude", "etcd", "--exclude", "a&b/c"];
    cluster.probe(&server, &excludes).passes();
    let head = &server.requests()[0].head;
    assert!(head.starts_with("GET /readyz?exclude=etcd&exclude=a%26b/c "));
}

#[test]
fn the_first_failure_in_argument_order_decides() {
    let [up, busy] = [200, 429].map(|status| Server::http(reply(status, "")).url);
    let (sandbox, down) = (sandbox(), refusing());
    let check = |a: &str, b: &str| sandbox.check(&["--url", a, "--url", b]);
    check(&up, &up).passes();
    check(&up, &down).fails(21, "refused", &[&format!("url={down}")]);
    check(&busy, &down).fails(45, "overloaded", &[&format!("url={busy}")]);
}

#[test]
fn a_tolerated_reason_warns_and_hides_no_other() {
    let (sandbox, busy) = (sandbox(), Server::http(reply(429, "")).url);
    let tolerant = ["--tolerate", "overloaded", "--url", &busy];
    let run = sandbox.check(&tolerant);
    assert_eq!(run.code, 0);
    assert!(run.logged().starts_with("WARN reason=overloaded exit=0 "));
    assert!(run.syslog[0].starts_with("<28>"));
    let run = sandbox.check(&[&tolerant[..], &["--url", &refusing()]].concat());
    run.fails(21, "refused", &[]);
}

#[test]
fn json_shows_stages_chain_and_checks() {
    let cluster = Cluster::new();
    let list = recorded("1.34.3-healthy");
    let server = by_query(&cluster, Clients::Any, reply(200, "ok"), reply(200, &list));
    let run = cluster.probe(&server, &["--json"]);
    let json: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let target = &json["targets"][0];
    assert_eq!((run.code, json["reason"].as_str()), (0, Some("ok")));
    assert_eq!(target["stages"][1]["name"], "tls");
    assert_eq!(target["chain"][0]["names"][0], "kubernetes");
    assert_eq!(target["checks"][0]["name"], "ping");
    assert!(
        server.requests()[1]
            .head
            .starts_with("GET /readyz?verbose ")
    );
}

/// Answers a request without a query in one way, and one with a query in another.
fn by_query(
    cluster: &Cluster,
    clients: Clients<'_>,
    plain: impl Fn(&Request, &mut dyn Write) + Send + Sync + 'static,
    queried: impl Fn(&Request, &mut dyn Write) + Send + Sync + 'static,
) -> Server {
    Server::https(
        &cluster.authority.server(),
        clients,
        move |request, stream| {
            if request.head.contains('?') {
                queried(request, stream)
            } else {
                plain(request, stream)
            }
        },
    )
}

#[test]
fn json_never_changes_a_verdict() {
    let cluster = Cluster::new();
    for (plain, queried, code) in [(200, 503, 0), (503, 200, 42)] {
        let server = by_query(
            &cluster,
            Clients::Any,
            reply(plain, "ok"),
            reply(queried, "ok"),
        );
        assert_eq!(cluster.probe(&server, &["--json"]).code, code);
    }
    let server = by_query(&cluster, Clients::Any, reply(200, "ok"), |_, _| hold());
    assert_eq!(
        cluster.probe(&server, &["--json", "--timeout", "4"]).code,
        0
    );
}

#[test]
fn a_balancers_monitor_gets_no_query_whatever_its_path() {
    let cluster = Cluster::new();
    let apiserver = cluster.serve(200, "ok");
    for (status, code) in [(200, 0), (503, 42)] {
        let page = || reply(status, "<html><body><h1>A monitor</h1></body></html>");
        let https = Server::https(&cluster.authority.server(), Clients::NotAsked, page());
        for monitor in [Server::http(page()), https] {
            for path in ["/readyz", "/healthz", "/apiservers"] {
                let url = format!("{}{path}", monitor.url);
                let run =
                    cluster.probe(&apiserver, &["--url", &url, "--json", "--exclude", "etcd"]);
                assert_eq!(run.code, code, "{run:?}");
            }
            let requests = monitor.requests();
            assert_eq!(requests.len(), 3);
            assert!(requests.iter().all(|request| !request.head.contains('?')));
        }
    }
}

#[test]
fn an_apiserver_that_asks_for_no_certificate_still_gets_the_excludes() {
    let cluster = Cluster::new();
    let failing = by_query(
        &cluster,
        Clients::NotAsked,
        reply(500, "[-]etcd failed"),
        reply(200, "ok"),
    );
    let stalling = by_query(&cluster, Clients::NotAsked, |_, _| hold(), reply(200, "ok"));
    for server in [failing, stalling] {
        cluster.probe(&server, &["--exclude", "etcd"]).passes();
    }
}
