//! `--state-file` quietens the log, and never changes a verdict or loses a failure.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use apicheck::report::state::State;
use apicheck::sys::identity;
use apicheck_support::{Run, Sandbox, Server, field, reply};
use rustix::fs::{FlockOperation, flock};

use crate::{Cluster, fixture_text, healthy, sandbox};

/// One server whose status can be changed, and a check of it that has a state file.
struct Watched {
    sandbox: Sandbox,
    status: Arc<AtomicU16>,
    url: String,
    name: &'static str,
}

impl Watched {
    fn new(name: &'static str) -> Self {
        let status = Arc::new(AtomicU16::new(503));
        let current = status.clone();
        let server = Server::http(move |request, stream| {
            reply(current.load(Ordering::SeqCst), "")(request, stream);
        });
        Self {
            sandbox: sandbox(),
            status,
            url: server.url,
            name,
        }
    }

    fn path(&self) -> String {
        self.sandbox.path(self.name)
    }

    fn run(&self, status: u16) -> Run {
        self.status.store(status, Ordering::SeqCst);
        self.sandbox
            .check(&["--url", &self.url, "--state-file", &self.path()])
    }

    fn state(&self) -> State {
        State::parse(&fs::read(self.path()).unwrap()).unwrap()
    }

    #[track_caller]
    fn logs_every_failure(&self, because: &str) {
        for _ in 0..2 {
            let run = self.run(503);
            assert_eq!(run.code, 42);
            assert!(
                field(run.logged(), "state").unwrap().contains(because),
                "{run:?}"
            );
        }
        let run = self.run(200);
        assert_eq!((run.code, run.syslog.len()), (0, 0));
    }

    #[track_caller]
    fn logs_a_failure_once(&self) {
        self.run(503).fails(42, "not-ready", &[]);
        let again = self.run(503);
        assert_eq!((again.code, again.syslog.len()), (42, 0));
        assert!(again.stderr.starts_with("FAIL reason=not-ready"));
    }
}

#[test]
fn an_outage_logs_its_changes_reminders_and_end() {
    let watched = Watched::new("a.state");
    watched.run(200).passes();
    watched.logs_a_failure_once();
    watched.run(429).fails(45, "overloaded", &[]);

    let mut state = watched.state();
    (state.logged, state.failing_since) = (state.logged - 300, state.failing_since - 7200);
    fs::write(watched.path(), state.render()).unwrap();
    let reminder = watched.run(429);
    assert!(
        reminder
            .logged()
            .starts_with("FAIL reason=overloaded exit=45 msg=")
    );
    assert!(reminder.logged().ends_with(" outage=2h count=4"));

    let end = watched.run(200);
    let expected = "RECOVERED reason=ok exit=0 was=overloaded outage=2h count=4 url=";
    assert!(end.logged().starts_with(expected), "{end:?}");
    watched.run(200).passes();
    let reasons: Vec<_> = watched
        .state()
        .transitions
        .into_iter()
        .map(|transition| transition.reason)
        .collect();
    assert_eq!(reasons, ["ok", "not-ready", "overloaded", "ok"]);
}

#[test]
fn a_line_that_syslog_missed_is_sent_by_the_next_run() {
    let watched = Watched::new("a.state");
    let (state, absent) = (watched.path(), watched.sandbox.path("absent"));
    let check = ["--url", &watched.url, "--state-file", &state];
    watched
        .sandbox
        .check(&[&check[..], &["--syslog-socket", &absent]].concat());
    assert!(watched.run(503).logged().ends_with(" count=2"));
    assert!(watched.run(503).syslog.is_empty());
}

#[test]
fn the_next_mistake_is_logged_though_its_reason_is_the_same() {
    let watched = Watched::new("a.state");
    let check = ["--url", &watched.url, "--state-file", &watched.path()];
    for (option, code, reason) in [("--timeout", 64, "usage"), ("--ca", 10, "file-missing")] {
        for value in ["/absent-1", "/absent-2"] {
            let run = || {
                watched
                    .sandbox
                    .check(&[&check[..], &[option, value]].concat())
            };
            run().fails(code, reason, &[value]);
            assert!(run().syslog.is_empty());
        }
    }
}

#[test]
fn it_records_the_real_context() {
    let watched = Watched::new("a.state");
    watched.run(200).passes();
    let context = watched.state().context;
    let network = fs::read_link("/proc/self/ns/net").unwrap();
    assert_eq!(context.identity, identity::Identity::current());
    assert_eq!(context.parent_pid, std::process::id());
    assert!(context.namespaces.iter().any(|link| network == **link));
}

#[test]
fn format_1_opens_whole() {
    let text = fixture_text("state/format-1.json");
    let state = State::parse(text.as_bytes()).unwrap();
    assert_eq!((state.failures, state.context.identity.uid), (21, 997));
    assert_eq!(state.render(), text);
}

#[test]
fn a_certificate_near_expiry_is_warned_of_once() {
    let cluster = Cluster::new();
    let state = ["--state-file", &cluster.path("a.state")];
    let expiring_in = |days| healthy(&cluster.authority.issue("api", &["kubernetes"], -1..days));
    cluster.probe(&expiring_in(31), &state).passes();
    let server = expiring_in(29);
    let run = cluster.probe(&server, &state);
    let expected =
        "WARN reason=cert-expiring exit=0 msg=\"the server certificate CN=api expires in 2";
    assert!(
        run.code == 0 && run.logged().starts_with(expected),
        "{run:?}"
    );
    cluster.probe(&server, &state).passes();
}

#[test]
fn a_damaged_file_is_replaced() {
    let sound = fixture_text("state/format-1.json");
    for (name, contents) in [
        ("state", ""),
        ("state", &sound[..9]),
        ("state", &sound[..200]),
        ("state", "\0\0\0\0"),
        ("state", &sound.replace(":21,", ":-1,")),
        ("a.state", "rubbish"),
        ("a.state", &"[".repeat(100_000)),
    ] {
        let watched = Watched::new(name);
        watched.sandbox.file(name, contents);
        watched.logs_a_failure_once();
    }
}

#[test]
fn a_foreign_or_newer_file_is_left_alone() {
    for (name, contents, because) in [
        ("passwd", "root:x:0:0::/root:/bin/sh\n", "not a state file"),
        ("a.state", "{\"apicheck_state_version\":2}", "in format 2"),
    ] {
        let watched = Watched::new(name);
        watched.sandbox.file(name, contents);
        watched.logs_every_failure(because);
        assert_eq!(watched.sandbox.read(name), contents);
    }
}

#[test]
fn an_unusable_path_logs_every_failure() {
    Watched::new("a/b/a.state").logs_every_failure("No such file");
    let watched = Watched::new("link/a.state");
    symlink("absent", watched.sandbox.path("link")).unwrap();
    watched.logs_every_failure("No such file");
    let watched = Watched::new("a.state");
    watched.sandbox.fifo("a.state");
    watched.logs_every_failure("not a regular file");
}

#[test]
fn a_held_lock_loses_no_line() {
    let watched = Watched::new("a.state");
    watched.logs_a_failure_once();
    let lock = File::create(watched.sandbox.path(".a.state.tmp")).unwrap();
    flock(&lock, FlockOperation::NonBlockingLockExclusive).unwrap();
    watched.logs_every_failure("unusable");
}

#[test]
fn planted_links_are_not_followed() {
    let links: [fn(String, String) -> _; 2] = [symlink, fs::hard_link];
    for (link, name) in links
        .iter()
        .flat_map(|link| [(link, "a.state"), (link, ".a.state.tmp")])
    {
        let watched = Watched::new("a.state");
        link(
            watched.sandbox.file("victim", ""),
            watched.sandbox.path(name),
        )
        .unwrap();
        watched.logs_a_failure_once();
        assert_eq!(watched.sandbox.read("victim"), "");
    }
}

#[test]
fn modes_do_not_depend_on_the_umask() {
    for umask in ["0", "0177"] {
        let mut sandbox = sandbox();
        let binary = std::mem::replace(&mut sandbox.binary, "/bin/sh".into());
        let (state, metrics) = (sandbox.path("new/a.state"), sandbox.path("a.prom"));
        let script = format!("umask {umask}; exec \"$0\" \"$@\"");
        let url = Server::http(reply(200, "")).url;
        #[rustfmt::skip]
        let arguments = ["-c", &script, &binary, "--url", &url, "--state-file", &state, "--metrics-file", &metrics];
        sandbox.check(&arguments).passes();
        let mode = |path| fs::metadata(path).unwrap().mode() & 0o7777;
        assert_eq!(
            [sandbox.path("new"), state, metrics].map(mode),
            [0o755, 0o644, 0o644]
        );
    }
}

#[test]
fn overlapping_runs_count_or_log_every_failure() {
    let watched = Watched::new("a.state");
    let arguments = ["--url", &watched.url, "--state-file", &watched.path()];
    let sandboxes: Vec<_> = (0..16).map(|_| sandbox()).collect();
    let started: Vec<_> = sandboxes
        .iter()
        .map(|sandbox| sandbox.start(&mut sandbox.command(&arguments)))
        .collect();
    let runs: Vec<_> = started.into_iter().map(|run| run.finish()).collect();
    assert!(runs.iter().all(|run| run.code == 42));
    assert!(runs.iter().any(|run| !run.syslog.is_empty()));
    let uncounted = runs
        .iter()
        .filter(|run| run.stderr.contains("was not written"));
    let uncounted = uncounted.inspect(|run| assert!(run.logged().starts_with("FAIL")));
    assert_eq!(watched.state().failures as usize + uncounted.count(), 16);
}
