//! The part of the demo that needs no root: servers on free loopback ports, in a scratch directory.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use apicheck::reason::Reason;
use apicheck_lab::{Signal, binary, program};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use super::heading;

/// Reads the servers' process group, and cleans up at the end of its input, which comes however
/// the demo ends. It has a group of its own, so Ctrl-C does not reach it.
const JANITOR: &str = r#"
    read -r group && { cat; kill -s KILL -- "-$group"; }
    rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"#;

struct Scratch {
    directory: PathBuf,
    janitor: Child,
    servers: Vec<Child>,
}

pub fn run() {
    heading("Starting etcd and kube-apiserver on loopback");
    let mut scratch = Scratch::new();
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
    let [client, peer, port] = listeners.map(|l| l.local_addr().expect("its address").port());
    scratch.openssl("genrsa -out sa.key 2048");
    scratch.openssl("req -x509 -key sa.key -subj /CN=another-cluster -out other-ca.crt");
    let etcd = scratch.start(
        "etcd",
        &format!(
            "--data-dir=etcd --listen-peer-urls=http://127.0.0.1:{peer} \
             --listen-client-urls=http://127.0.0.1:{client} \
             --advertise-client-urls=http://127.0.0.1:{client}"
        ),
    );
    let apiserver = scratch.start(
        "kube-apiserver",
        &format!(
            "--etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1 \
             --secure-port={port} --cert-dir=. --authorization-mode=RBAC \
             --advertise-address=192.0.2.11 --endpoint-reconciler-type=none \
             --service-cluster-ip-range=10.96.0.0/12 --shutdown-delay-duration=10m \
             --service-account-key-file=sa.key --service-account-signing-key-file=sa.key \
             --service-account-issuer=https://kubernetes.default.svc"
        ),
    );
    let url = format!("https://127.0.0.1:{port}");
    let signal = |pid, signal: Signal| kill(pid, signal).expect("signalling a server");
    let ca = "apiserver.crt";

    heading("Healthy");
    scratch.show(&url, ca, Reason::Ok);

    heading("Given another cluster's CA");
    scratch.show(&url, "other-ca.crt", Reason::TlsUntrusted);

    heading("etcd is frozen. The apiserver itself takes 4 s to notice, and the deadline is 2 s");
    signal(etcd, Signal::SIGSTOP);
    scratch.show(&url, ca, Reason::EtcdUnavailable);
    signal(etcd, Signal::SIGCONT);
    scratch.wait_for(&url, ca, Reason::Ok);

    heading("The apiserver is frozen, so pgrep would still find it");
    signal(apiserver, Signal::SIGSTOP);
    scratch.show(&url, ca, Reason::TlsTimeout);
    signal(apiserver, Signal::SIGCONT);

    heading("The apiserver is shutting down, though /healthz still says ok");
    signal(apiserver, Signal::SIGTERM);
    scratch.show(&url, ca, Reason::ShuttingDown);

    heading("The apiserver is gone");
    signal(apiserver, Signal::SIGKILL);
    scratch.show(&url, ca, Reason::Refused);
}

impl Scratch {
    fn new() -> Self {
        let directory = tempfile::TempDir::with_prefix("apicheck-demo.");
        let directory = directory.expect("a scratch directory").keep();
        let mut janitor = Command::new("sh");
        janitor.args(["-c", JANITOR, "janitor"]).arg(&directory);
        janitor.process_group(0).stdin(Stdio::piped());
        Self {
            janitor: janitor.stderr(Stdio::null()).spawn().expect("sh"),
            directory,
            servers: Vec::new(),
        }
    }

    fn command(&self, name: &str, arguments: &str) -> Command {
        let mut command = Command::new(program(name));
        command.args(arguments.split(' '));
        command.current_dir(&self.directory).stdin(Stdio::null());
        command
    }

    fn openssl(&self, arguments: &str) {
        let output = self
            .command("openssl", arguments)
            .output()
            .expect("openssl");
        assert!(output.status.success(), "{output:?}");
    }

    /// Starts a server in the first server's process group.
    fn start(&mut self, name: &str, arguments: &str) -> Pid {
        let log = File::create(self.log(name)).expect("a log file");
        let group = self.servers.first().map_or(0, Child::id);
        let mut command = self.command(name, arguments);
        command.env_clear().process_group(group.cast_signed());
        let server = command.stdout(Stdio::null()).stderr(log).spawn();
        self.servers.push(server.expect("a server to start"));
        let pid = self.servers[self.servers.len() - 1].id();
        if group == 0 {
            let janitor = self.janitor.stdin.as_mut().expect("piped");
            writeln!(janitor, "{pid}").expect("telling the janitor");
        }
        Pid::from_raw(pid.cast_signed())
    }

    fn log(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.log"))
    }

    /// Runs the check until it gives this verdict, and prints that run.
    fn show(&self, url: &str, ca: &str, reason: Reason) {
        let output = self.wait_for(url, ca, reason);
        let ca = self.directory.join(ca);
        println!("$ apicheck --no-record --url {url} --ca {}", ca.display());
        print!("{}", String::from_utf8_lossy(&output.stdout));
        print!("{}", String::from_utf8_lossy(&output.stderr));
    }

    fn wait_for(&self, url: &str, ca: &str, reason: Reason) -> Output {
        let mut check = Command::new(binary());
        check.args(["--no-record", "--url", url, "--ca"]);
        check.arg(self.directory.join(ca));
        let start = Instant::now();
        loop {
            let output = check.output().expect("apicheck");
            if output.status.code() == Some(reason as i32) {
                return output;
            }
            if start.elapsed() > Duration::from_secs(180) {
                let log = |name| fs::read_to_string(self.log(name)).unwrap_or_default();
                let logs = log("etcd") + &log("kube-apiserver");
                panic!("{logs}\nexpected {}, got {output:?}", reason.id());
            }
            thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `wait` closes the janitor's input first.
        for process in [&mut self.janitor].into_iter().chain(&mut self.servers) {
            let _ = process.wait();
        }
    }
}
