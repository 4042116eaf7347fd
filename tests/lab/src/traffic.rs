//! Clients that keep trying the VIP, as kubelets do.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rustls::client::Resumption;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::Node;

/// The path at which a stand-in API answers with several full-size packets.
pub const LARGE_PATH: &str = "/large";

/// The size of that answer, and of the padding in the request for it.
pub const LARGE_BYTES: usize = 3000;

const TIMEOUT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(800);

/// The size of a request and of its answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    /// `/readyz`. No packet is of full size.
    Small,
    /// [`LARGE_PATH`], with full-size packets both ways.
    Large,
}

/// One new connection, with one request.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// When it began to connect.
    pub started: Instant,
    /// Why it got no whole answer with status 200, if it did not.
    pub failure: Option<String>,
}

/// A client that makes a new TLS connection about every second, until this is dropped.
#[must_use = "the client stops when this is dropped"]
pub struct Traffic {
    attempts: Arc<Mutex<Vec<Attempt>>>,
}

impl Traffic {
    /// Starts on `host`, and verifies the server's certificate for its address against `ca`.
    pub fn start(host: &Node, server: SocketAddr, ca: &str, exchange: Exchange) -> Self {
        let attempts = Arc::default();
        let (record, config) = (Arc::downgrade(&attempts), client_config(ca));
        host.in_network(|| thread::spawn(move || keep_trying(&record, server, &config, exchange)));
        Self { attempts }
    }

    /// The attempts that started at or after `time`, and have ended.
    pub fn since(&self, time: Instant) -> Vec<Attempt> {
        let mut attempts = self.attempts.lock().expect("lock").clone();
        attempts.retain(|attempt| attempt.started >= time);
        attempts
    }
}

fn keep_trying(
    record: &Weak<Mutex<Vec<Attempt>>>,
    server: SocketAddr,
    config: &Arc<ClientConfig>,
    exchange: Exchange,
) {
    loop {
        let started = Instant::now();
        let failure = request(server, config, exchange).err();
        let failure = failure.map(|error| error.to_string());
        let Some(attempts) = record.upgrade() else {
            return;
        };
        let attempt = Attempt { started, failure };
        attempts.lock().expect("lock").push(attempt);
        drop(attempts);
        thread::sleep(PAUSE.saturating_sub(started.elapsed()));
    }
}

fn request(server: SocketAddr, config: &Arc<ClientConfig>, exchange: Exchange) -> io::Result<()> {
    let (path, padding, length) = match exchange {
        Exchange::Small => ("/readyz", String::new(), "ok".len()),
        Exchange::Large => (LARGE_PATH, "x".repeat(LARGE_BYTES), LARGE_BYTES),
    };
    let socket = TcpStream::connect_timeout(&server, TIMEOUT)?;
    socket.set_read_timeout(Some(TIMEOUT))?;
    let session = ClientConnection::new(config.clone(), server.ip().into());
    let mut stream = StreamOwned::new(session.map_err(io::Error::other)?, socket);
    let head = format!("GET {path} HTTP/1.1\r\nhost: {server}\r\nx-padding: {padding}\r\n\r\n");
    stream.write_all(head.as_bytes())?;

    let (mut answer, mut buffer) = (String::new(), [0; 4096]);
    loop {
        let count = stream.read(&mut buffer)?;
        if count == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        answer += &String::from_utf8_lossy(&buffer[..count]);
        match answer.split_once("\r\n\r\n") {
            Some((head, _)) if !head.starts_with("HTTP/1.1 200") => {
                return Err(io::Error::other(head.lines().next().unwrap_or_default()));
            }
            Some((_, body)) if body.len() >= length => return Ok(()),
            _ => {}
        }
    }
}

/// A client that trusts this CA alone, and makes a full handshake each time.
pub fn client_config(ca: &str) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    let ca = CertificateDer::from_pem_slice(ca.as_bytes()).expect("a certificate");
    roots.add(ca).expect("a CA");
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("TLS versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    Arc::new(config)
}
