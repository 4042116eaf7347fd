//! The TCP sockets that listen in this network namespace.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
const LISTEN: &str = "0A";

/// Every listening address.
pub fn all() -> Vec<SocketAddr> {
    let mut found = Vec::new();
    for table in TABLES {
        let Ok(file) = File::open(table) else {
            continue;
        };
        // The kernel lists listeners first, so a busy node's connections are never read.
        let rows = BufReader::new(file).lines().skip(1);
        found.extend(rows.map_while(|row| parse_listener(&row.ok()?)));
    }
    found
}

/// The addresses on which `port` listens; `None` where there is no /proc to ask.
pub fn on_port(port: u16) -> Option<Vec<IpAddr>> {
    std::fs::metadata(TABLES[0]).ok()?;
    let mut found = Vec::new();
    for address in all() {
        if address.port() == port && !found.contains(&address.ip()) {
            found.push(address.ip());
        }
    }
    Some(found)
}

fn parse_listener(row: &str) -> Option<SocketAddr> {
    let mut fields = row.split_whitespace();
    let (address, port) = fields.nth(1)?.split_once(':')?;
    if fields.nth(1)? != LISTEN {
        return None;
    }
    let mut bytes = Vec::new();
    for start in (0..address.len()).step_by(8) {
        bytes.extend(
            u32::from_str_radix(address.get(start..start + 8)?, 16)
                .ok()?
                .to_ne_bytes(),
        );
    }
    let ip = match <[u8; 4]>::try_from(&*bytes) {
        Ok(v4) => IpAddr::from(v4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&*bytes).ok()?).to_canonical(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}
