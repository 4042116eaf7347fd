//! Three clients of one VIP: new connections, a kept HTTP/2 connection, and a watch.
//!
//! The last two each go through a `kubectl proxy` of their own, so their connections are
//! client-go's, with its pings. Every request reads an object from etcd.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::{CA, Daemon, Node, program};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// The bearer token that the lab's apiservers are told to accept.
pub const TOKEN: &str = "failover-lab";
/// The time between two requests of a client, and between two changes of the watched object.
const PERIOD: Duration = Duration::from_millis(200);
/// A request that takes longer has failed.
const PATIENCE: Duration = Duration::from_secs(1);
const OBJECTS: &str = "/api/v1/namespaces/default/configmaps";

/// What an event cost.
#[derive(Debug, Clone, Copy)]
pub struct Suffering {
    /// For how long requests on new connections failed.
    pub new: Duration,
    /// For how long requests on the kept connection failed.
    pub kept: Duration,
    /// The longest time in which the watch brought nothing new.
    pub watch: Duration,
    /// How often a working watch ended.
    pub cuts: usize,
}

/// When each request began, and whether it succeeded.
type Requests = Mutex<Vec<(Instant, bool)>>;

#[derive(Default)]
struct Watched {
    news: Vec<Instant>,
    cuts: Vec<Instant>,
}

/// The clients' threads end once this is dropped.
pub struct Clients {
    new: Arc<Requests>,
    kept: Arc<Requests>,
    watched: Arc<Mutex<Watched>>,
    _proxies: [Daemon; 2],
}

impl Clients {
    pub fn start(host: &Node, vip: SocketAddr) -> Self {
        let (for_requests, kept_address) = proxy(host, vip);
        let (for_watch, watch_address) = proxy(host, vip);
        let (tls, get) = (tls_config(host), format!("GET {OBJECTS}/tick"));
        let watched = Arc::default();
        let (record, get_again) = (Arc::downgrade(&watched), get.clone());
        host.in_network(|| {
            thread::spawn(move || watch(watch_address, &record));
            Self {
                new: repeat(move || is_ok_over_tls(vip, &tls, &get, "")),
                kept: repeat(move || is_ok(kept_address, &get_again, "")),
                watched,
                _proxies: [for_requests, for_watch],
            }
        })
    }

    /// Whether requests have succeeded for this long, and the watch, if it counts, is up to date.
    pub fn is_served(&self, time: Duration, watch_counts: bool) -> bool {
        let succeed = |requests: &Requests| {
            let requests = requests.lock().unwrap();
            let recent = requests
                .iter()
                .filter(|(start, _)| start.elapsed() < time + PATIENCE);
            recent.clone().count() as u32 >= (time.div_duration_f32(PERIOD) as u32)
                && recent.clone().all(|(_, succeeded)| *succeeded)
        };
        let last_news = self.watched.lock().unwrap().news.last().copied();
        let is_fresh = last_news.is_some_and(|time| time.elapsed() < 2 * PERIOD);
        succeed(&self.new) && succeed(&self.kept) && (is_fresh || !watch_counts)
    }

    pub fn since(&self, start: Instant) -> Suffering {
        let failed = |requests: &Requests| {
            let requests = requests.lock().unwrap();
            let failures = requests
                .iter()
                .filter(|(time, succeeded)| *time >= start && !succeeded);
            PERIOD * failures.count() as u32
        };
        let watched = self.watched.lock().unwrap();
        let mut times = vec![start];
        times.extend(watched.news.iter().filter(|time| **time > start));
        times.push(Instant::now());
        Suffering {
            new: failed(&self.new),
            kept: failed(&self.kept),
            watch: times
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .max()
                .unwrap_or_default(),
            cuts: watched.cuts.iter().filter(|time| **time > start).count(),
        }
    }
}

/// The local addresses of the HTTP/2 connections that the proxies have to the VIP.
///
/// A proxy hides a cut by connecting again, so only the kernel can tell.
pub fn kept_connections(host: &Node, vip: SocketAddr) -> Vec<String> {
    let listing = host.sh(&format!("ss -Htnp state established dst {vip}"));
    let of_proxies = listing.lines().filter(|line| line.contains("kubectl"));
    let addresses = of_proxies.filter_map(|line| line.split_whitespace().nth(2));
    addresses.map(str::to_owned).collect()
}

/// Changes the watched object all the time, through a node that no event harms.
pub struct Ticker {
    _requests: Arc<Requests>,
}

impl Ticker {
    pub fn start(node: &Node) -> Self {
        node.wait_for("the object to be made", || {
            let (tls, post) = (tls_config(node), format!("POST {OBJECTS}"));
            node.in_network(|| is_ok_over_tls(Self::SERVER.into(), &tls, &post, &Self::object(0)))
        });
        let (tls, put, start) = (
            tls_config(node),
            format!("PUT {OBJECTS}/tick"),
            Instant::now(),
        );
        let tick = move || {
            let object = Self::object(start.elapsed().as_millis());
            is_ok_over_tls(Self::SERVER.into(), &tls, &put, &object)
        };
        Self {
            _requests: node.in_network(|| repeat(tick)),
        }
    }

    const SERVER: ([u8; 4], u16) = ([127, 0, 0, 1], 6443);

    fn object(tick: u128) -> String {
        format!(r#"{{"metadata":{{"name":"tick"}},"data":{{"tick":"{tick}"}}}}"#)
    }
}

/// Starts a request every [`PERIOD`], whether or not the last has ended.
fn repeat(request: impl Fn() -> bool + Send + Sync + 'static) -> Arc<Requests> {
    let (requests, request) = (Arc::<Requests>::default(), Arc::new(request));
    let record = Arc::downgrade(&requests);
    thread::spawn(move || {
        let mut next = Instant::now();
        while record.strong_count() > 0 {
            let (record, request) = (record.clone(), request.clone());
            thread::spawn(move || {
                let start = Instant::now();
                let succeeded = request() && start.elapsed() < PATIENCE;
                if let Some(requests) = record.upgrade() {
                    requests.lock().unwrap().push((start, succeeded));
                }
            });
            next += PERIOD;
            thread::sleep(next.saturating_duration_since(Instant::now()));
        }
    });
    requests
}

/// Watches as an informer does: with no timeout, and again from the last version when it ends.
fn watch(proxy: SocketAddr, record: &Weak<Mutex<Watched>>) {
    let mut version = 0_u64;
    while record.strong_count() > 0 {
        let request = format!("GET {OBJECTS}?watch=1&resourceVersion={version}");
        let stream = TcpStream::connect(proxy).and_then(|stream| send(stream, &request, ""));
        let mut has_worked = false;
        for line in stream
            .into_iter()
            .flat_map(|reader| reader.lines().map_while(Result::ok))
        {
            let rest = line.split("\"resourceVersion\":\"").nth(1);
            let newer = rest.and_then(|rest| rest.split('"').next()?.parse().ok());
            if let (Some(newer), Some(watched)) = (newer, record.upgrade())
                && newer > version
            {
                (version, has_worked) = (newer, true);
                watched.lock().unwrap().news.push(Instant::now());
            } else if line.contains("\"code\":410") {
                version = 0;
            }
        }
        if let Some(watched) = record.upgrade().filter(|_| has_worked) {
            watched.lock().unwrap().cuts.push(Instant::now());
        }
        thread::sleep(PERIOD / 2);
    }
}

/// Starts `kubectl proxy` for the VIP, and gives the address that it listens on.
fn proxy(host: &Node, vip: SocketAddr) -> (Daemon, SocketAddr) {
    let mut command = Command::new(program("kubectl"));
    command.env_clear().args([
        "proxy",
        "--port=0",
        "--tls-server-name=kubernetes",
        &format!("--server=https://{vip}"),
        &format!("--certificate-authority={CA}"),
        &format!("--token={TOKEN}"),
    ]);
    let proxy = host.spawn(command);
    let address = host.wait_for_some("kubectl proxy to listen", || {
        let log = proxy.log();
        log.split("Starting to serve on ")
            .nth(1)?
            .trim()
            .parse()
            .ok()
    });
    (proxy, address)
}

fn tls_config(host: &Node) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    let ca = CertificateDer::from_pem_slice(host.read(CA).as_bytes()).expect("a certificate");
    roots.add(ca).expect("a CA");
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.expect("TLS versions").with_root_certificates(roots);
    Arc::new(builder.with_no_client_auth())
}

/// Whether a plain request, given as its method and path, gets a 2xx status.
pub fn is_ok(address: SocketAddr, request: &str, body: &str) -> bool {
    connect(address).is_ok_and(|stream| succeeds(stream, request, body))
}

fn is_ok_over_tls(address: SocketAddr, tls: &Arc<ClientConfig>, request: &str, body: &str) -> bool {
    let name = "kubernetes".try_into().expect("a name");
    let session = ClientConnection::new(tls.clone(), name).expect("a TLS session");
    connect(address).is_ok_and(|stream| succeeds(StreamOwned::new(session, stream), request, body))
}

fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn succeeds(stream: impl Read + Write, request: &str, body: &str) -> bool {
    let mut status = String::new();
    let _ = send(stream, request, body).and_then(|mut reply| reply.read_line(&mut status));
    status
        .split(' ')
        .nth(1)
        .is_some_and(|code| code.starts_with('2'))
}

/// Speaks HTTP/1.0, so that no reply comes in chunks.
fn send<S: Read + Write>(mut stream: S, request: &str, body: &str) -> io::Result<BufReader<S>> {
    let message = format!(
        "{request} HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(message.as_bytes())?;
    Ok(BufReader::new(stream))
}
