//! `explain` on a node whose segment is full of other routers' adverts.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::{APICHECK, Cluster, Node, program};
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, SockaddrIn, sendto, socket,
};

use super::{EXPLAIN_CAP, SLACK};
use crate::measure::{self, median, milliseconds};
use crate::table;

/// Adverts a second. A segment whose every router id is in use has 255.
const RATES: [u64; 3] = [200, 2000, 20_000];
/// Each run listens for seconds, so there are few.
const RUNS: usize = 3;
const VRRP_GROUP: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 18);

/// Prints the figures. Returns whether the targets were met.
pub fn run() -> bool {
    let cluster = Cluster::new(1).start();
    cluster.client.sh("ip route add 224.0.0.0/4 dev eth0");
    let prlimit = format!("{} --as={EXPLAIN_CAP}", program("prlimit").display());
    let command = format!(
        "{} {prlimit} {APICHECK} explain --json",
        cluster.nodes[0].nsenter()
    );
    let argv: Vec<String> = command.split(' ').map(str::to_owned).collect();
    let mut cost_before: Option<f64> = None;
    let row = |rate: u64| {
        let (code, cpu, wall) = while_flooding(&cluster.client, rate, || {
            let samples: Vec<_> = (0..RUNS)
                .map(|_| measure::time(&mut measure::quiet(&argv)))
                .collect();
            let (_, report) = measure::outcome(&argv);
            assert!(
                report.contains("198.51.100."),
                "no advert was heard: {report}"
            );
            let worst = samples
                .iter()
                .map(|sample| sample.code.unwrap_or(i32::MAX))
                .max();
            (
                worst,
                median(samples.iter().map(|sample| sample.cpu)),
                median(samples.iter().map(|sample| sample.wall)),
            )
        });
        let each = milliseconds(cpu) / rate as f64;
        let is_linear = cost_before
            .replace(each)
            .is_none_or(|before| each <= before * SLACK);
        let cells = vec![
            rate.to_string(),
            code.unwrap_or_default().to_string(),
            format!("{:.0}", milliseconds(cpu)),
            format!("{:.1}", wall.as_secs_f64()),
        ];
        (cells, is_linear && matches!(code, Some(0 | 66)))
    };
    let header = [
        "Adverts a second",
        "Exit",
        "CPU, ms",
        "Wall, s",
        "No error, at most linear",
    ];
    table::judge(&header, RATES.map(row))
}

/// Does `work` while `sender` advertises at this rate, as thousands of different routers.
fn while_flooding<T>(sender: &Node, rate: u64, work: impl FnOnce() -> T) -> T {
    let open = || {
        socket(
            AddressFamily::Inet,
            SockType::Raw,
            SockFlag::SOCK_CLOEXEC,
            SockProtocol::Raw,
        )
    };
    let raw = sender.in_network(open).expect("a raw socket");
    thread::scope(|scope| {
        // Dropped when `work` ends, by a panic too.
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let (start, group) = (
                Instant::now(),
                SockaddrIn::from(SocketAddrV4::new(VRRP_GROUP, 0)),
            );
            let mut sent = 0;
            while ended.recv_timeout(Duration::from_millis(1)) == Err(RecvTimeoutError::Timeout) {
                while sent < start.elapsed().as_millis() as u64 * rate / 1000 {
                    sendto(raw.as_raw_fd(), &advert(sent), &group, MsgFlags::empty())
                        .expect("an advert");
                    sent += 1;
                }
            }
        });
        work()
    })
}

/// An IP packet with an advert of VRRP 2, for a router id that the cluster does not use.
fn advert(number: u64) -> Vec<u8> {
    let (router_id, host) = (100 + (number % 151) as u8, 120 + (number % 127) as u8);
    let mut vrrp = vec![0x21, router_id, 100, 1, 0, 1, 0, 0, 198, 51, 100, router_id];
    vrrp.resize(20, 0);
    let sum: u32 = vrrp
        .chunks(2)
        .map(|pair| u32::from(u16::from_be_bytes([pair[0], pair[1]])))
        .sum();
    let checksum = !(((sum & 0xffff) + (sum >> 16)) as u16);
    vrrp[6..8].copy_from_slice(&checksum.to_be_bytes());
    // The kernel fills in the length, the id and the checksum of the IP header.
    let header = [0x45, 0, 0, 0, 0, 0, 0, 0, 255, 112, 0, 0, 192, 0, 2, host];
    [&header[..], &VRRP_GROUP.octets(), &vrrp].concat()
}
