//! `make listening`: how long `explain` takes on a running cluster with `advert_int 1`.

use std::io::{Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use apicheck_lab::{CA, Cluster, Node, VIP, client_config, table};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustls::{ClientConnection, StreamOwned};

use crate::measure::{machine, median};

const HEALTHY_TARGET: Duration = Duration::from_secs(4);
const LISTENING_LIMIT: Duration = Duration::from_secs(15);
const CONNECTIONS: usize = 5000;

pub fn run(runs: usize) -> bool {
    let cluster = Cluster::with_apiservers(2, &[]).with_router().start();
    let (master, backup) = (&cluster.nodes[0], &cluster.nodes[1]);
    let mut rows = vec![
        row("A healthy master", master, 0, HEALTHY_TARGET, runs),
        row("A healthy backup", backup, 0, HEALTHY_TARGET, runs),
    ];
    let crowd = Crowd::connect(&cluster);
    let name = format!("A healthy master with {CONNECTIONS} clients");
    rows.push(row(&name, master, 0, HEALTHY_TARGET, runs));
    crowd.leave();
    backup.drop_packets("input", "ip protocol 112");
    backup.wait_for("a split brain", || cluster.holders().len() == 2);
    rows.push(row("A split brain", backup, 65, LISTENING_LIMIT, runs));
    drop(cluster);
    let cluster = Cluster::with_apiservers(2, &[]).behind_haproxy().start();
    for (name, node) in ["master", "backup"].iter().zip(&cluster.nodes) {
        let name = format!("A healthy {name} with haproxy");
        rows.push(row(&name, node, 0, HEALTHY_TARGET, runs));
    }
    println!("{runs} runs each, on {}\n", machine());
    table::judge(&["Node", "Median", "Slowest", "Target"], rows)
}

/// The cells, and whether every run met the target.
fn row(name: &str, node: &Node, code: i32, target: Duration, runs: usize) -> (Vec<String>, bool) {
    let time = |_| {
        let start = Instant::now();
        let output = node.apicheck(&["explain"]);
        assert_eq!(output.code, code, "{output}");
        start.elapsed()
    };
    let times: Vec<Duration> = (0..runs).map(time).collect();
    let slowest = times.iter().copied().max().unwrap_or_default();
    let figures =
        [median(times), slowest, target].map(|time| format!("{:.1} s", time.as_secs_f64()));
    (
        [&[name.to_owned()][..], &figures].concat(),
        slowest <= target,
    )
}

/// Clients that each keep a connection, and send a request every ten seconds as kubelets do.
struct Crowd {
    is_wanted: Arc<()>,
    requests: JoinHandle<()>,
}

impl Crowd {
    fn connect(cluster: &Cluster) -> Self {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).expect("the limit on files");
        setrlimit(Resource::RLIMIT_NOFILE, most, most).expect("more files");
        let vip: IpAddr = VIP.parse().expect("an address");
        let config = client_config(&cluster.nodes[0].read(CA));
        let connect = |_| {
            let socket =
                TcpStream::connect(SocketAddr::new(vip, cluster.port)).expect("a connection");
            // With Nagle's delay, the first connections would time out before the last are made.
            socket.set_nodelay(true).expect("no delay");
            let session = ClientConnection::new(config.clone(), vip.into()).expect("a session");
            let mut stream = StreamOwned::new(session, socket);
            ask(&mut stream);
            stream
        };
        let mut streams: Vec<_> =
            (cluster.router().client).in_network(|| (0..CONNECTIONS).map(connect).collect());
        let guard = Arc::new(());
        let is_wanted = Arc::downgrade(&guard);
        let requests = thread::spawn(move || {
            let started = Instant::now();
            for turn in (0..).take_while(|_| is_wanted.strong_count() > 0) {
                let due = Duration::from_secs(10) / CONNECTIONS as u32 * turn;
                thread::sleep(due.saturating_sub(started.elapsed()));
                ask(&mut streams[turn as usize % CONNECTIONS]);
            }
        });
        Self {
            is_wanted: guard,
            requests,
        }
    }

    /// Panics if a request failed, since that closed every connection during the measurement.
    fn leave(self) {
        drop(self.is_wanted);
        self.requests.join().expect("the clients stay connected");
    }
}

fn ask(stream: &mut (impl Read + Write)) {
    let request = b"GET /livez HTTP/1.1\r\nhost: kubernetes\r\n\r\n";
    stream.write_all(request).expect("a request");
    assert_ne!(stream.read(&mut [0; 4096]).expect("an answer"), 0);
}
