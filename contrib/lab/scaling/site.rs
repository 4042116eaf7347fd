//! Where an input is put, and the command that makes apicheck read it.

use std::cell::Cell;
use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use apicheck::reason::Reason;
use apicheck_lab::{Node, shipped};
use tempfile::TempDir;

pub const CONFIG: &str = "etc/keepalived/keepalived.conf";
pub const UNIT: &str = "etc/systemd/system/kube-apiserver.service";
pub const ENVIRONMENT: &str = "etc/kubernetes/apiserver";
pub const MANIFEST: &str = "etc/kubernetes/manifests/kube-apiserver.yaml";

/// A run of apicheck, and the ending that proves that it read what we meant it to.
pub struct Job {
    pub arguments: Vec<String>,
    pub code: i32,
    pub says: &'static str,
}

/// A scratch directory, and the node whose network and certificates the inputs use.
pub struct Site<'a> {
    pub node: &'a Node,
    directory: TempDir,
    bytes: Cell<usize>,
}

impl<'a> Site<'a> {
    pub fn new(node: &'a Node) -> Self {
        Self {
            node,
            directory: TempDir::with_prefix("apicheck-scaling.").expect("a scratch directory"),
            bytes: Cell::new(0),
        }
    }

    /// The size of the largest input so far.
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Writes a file and returns its absolute path.
    pub fn write(&self, path: &str, text: &str) -> String {
        self.bytes.set(self.bytes().max(text.len()));
        let path = self.directory.path().join(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a directory");
        fs::write(&path, text).expect("an input");
        path.display().to_string()
    }

    /// Writes a shell script that keepalived would accept, and a shell for it.
    pub fn write_script(&self, path: &str, body: &str) {
        let shell = self.write("bin/sh", "");
        fs::copy("/bin/true", &shell).expect("a program");
        let script = self.write(path, &format!("#!/bin/sh\n{body}"));
        fs::set_permissions(script, Permissions::from_mode(0o755)).expect("its mode");
    }

    /// Writes a state file, and the shipped config through which `explain` finds it. The check
    /// itself would replace the file on its first run.
    pub fn write_state(&self, text: &str) {
        self.write(CONFIG, &shipped("direct/keepalived.conf"));
        self.bytes.set(0);
        self.write("run/apicheck/apiserver.state", text);
    }

    /// Answers each request with `reply`, then with `endlessly` over and over. Returns the URL.
    pub fn serve(&self, reply: String, endlessly: String) -> String {
        self.bytes.set(self.bytes().max(reply.len()));
        let address = self.listen(move |mut client| {
            let request = BufReader::new(&client).lines().map_while(Result::ok);
            request.take_while(|line| !line.is_empty()).for_each(drop);
            let mut sent = client.write_all(reply.as_bytes());
            while sent.is_ok() && !endlessly.is_empty() {
                sent = client.write_all(endlessly.as_bytes());
            }
        });
        format!("http://{address}/readyz")
    }

    /// Hands each connection to `handle`. Returns the address.
    pub fn listen(&self, handle: impl Fn(TcpStream) + Send + 'static) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let address = listener.local_addr().expect("its address");
        thread::spawn(move || listener.incoming().flatten().for_each(handle));
        address
    }

    /// `explain`, on the directory as a node's root.
    pub fn explain(&self, code: i32, says: &'static str) -> Job {
        let root = self.directory.path().display().to_string();
        Job {
            arguments: ["explain", "--root", &root].map(str::to_owned).into(),
            code,
            says,
        }
    }
}

/// The check, with a deadline that leaves the limits to do the refusing.
pub fn check(arguments: &[&str], reason: Reason, says: &'static str) -> Job {
    let all = ["--timeout=60s"].iter().chain(arguments);
    Job {
        arguments: all.map(|&argument| argument.to_owned()).collect(),
        code: reason as i32,
        says,
    }
}

/// The texts for 0 to `count - 1`, joined.
pub fn repeat(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}
