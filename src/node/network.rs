//! This host's routes.

use std::fs::File;
use std::io::{BufRead, BufReader};

/// Whether there is a default route. Unreadable tables count as having one.
pub fn has_default_route() -> bool {
    let has = |table: &str, is_default: fn(&[&str]) -> bool| {
        let mut rows = BufReader::new(File::open(table).ok()?)
            .lines()
            .map_while(Result::ok);
        Some(rows.any(|row| is_default(&row.split_whitespace().collect::<Vec<_>>())))
    };
    let v4 = has("/proc/net/route", |row| row.get(7) == Some(&"00000000"));
    // The kernel keeps an unreachable default of its own on loopback.
    let v6 = has("/proc/net/ipv6_route", |row| {
        row.get(1) == Some(&"00") && row.last() != Some(&"lo")
    });
    v4 != Some(false) || v6 == Some(true)
}
