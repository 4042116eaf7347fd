//! The built check against stand-in servers. tests/e2e has the real ones, and what needs root.

mod credentials;
mod deadline;
mod files;
mod kubeconfig;
mod logging;
mod metrics;
mod network;
mod notify;
mod properties;
mod replies;
mod retry;
mod state;
mod tls;
mod usage;

use std::net::{TcpListener, TcpStream};
use std::ops::Deref;
use std::{fs, mem};

use apicheck_support::{Authority, Clients, Pair, Run, Sandbox, Server, reply};

/// A sandbox with a CA's certificate in it.
struct Cluster {
    sandbox: Sandbox,
    authority: Authority,
    ca: String,
}

impl Cluster {
    fn new() -> Self {
        let (sandbox, authority) = (sandbox(), Authority::new("kubernetes"));
        Self {
            ca: sandbox.file("ca.crt", authority.pem()),
            sandbox,
            authority,
        }
    }

    /// A server of this cluster that always answers so.
    fn serve(&self, status: u16, body: &str) -> Server {
        Server::https(&self.authority.server(), Clients::Any, reply(status, body))
    }

    /// Checks a server with the cluster's CA and these further arguments.
    fn probe(&self, server: &Server, more: &[&str]) -> Run {
        self.check(&[&["--url", &server.url, "--ca", &self.ca], more].concat())
    }
}

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn sandbox() -> Sandbox {
    Sandbox::new(env!("CARGO_BIN_EXE_apicheck"))
}

fn healthy(pair: &Pair) -> Server {
    Server::https(pair, Clients::Any, reply(200, "ok"))
}

/// A URL that refuses connections. Its port is a live connection's, so no other test can take it.
fn refusing() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}/", stream.local_addr().unwrap());
    mem::forget((stream, listener));
    url
}

fn fixture(name: &str) -> String {
    format!("{}/tests/check/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn fixture_text(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

/// The bytes of a PEM file's only block.
fn der(pem: &str) -> Vec<u8> {
    use base64::prelude::*;
    let digits: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    BASE64_STANDARD.decode(digits).unwrap()
}
