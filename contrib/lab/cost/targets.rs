//! What the measured costs are held against.

use std::fs;
use std::path::Path;

use super::{Builds, Cost, Role, SOCKETS};
use crate::table;

const MIB: f64 = 1024.0 * 1024.0;

/// How much of the previous release's CPU and memory a check may cost.
const LIMIT: f64 = 1.1;

/// Prints the comparisons. Returns whether a check stays within [`LIMIT`].
pub fn judge(quiet: &[Cost], busy: &[Cost], builds: &Builds) -> bool {
    print_comparisons(quiet, busy, builds);
    let (check, previous) = (find(quiet, Role::Passing), find(quiet, Role::Previous));
    let row = |what: &str, ratio: f64| {
        let cells = vec![what.to_owned(), format!("{ratio:.3}"), LIMIT.to_string()];
        (cells, ratio <= LIMIT)
    };
    let rows = [
        row("CPU", check.cpu_ms / previous.cpu_ms),
        row("Peak RSS", check.rss_mib / previous.rss_mib),
    ];
    let header = ["Of the previous release's", "Measured", "At most", "Target"];
    table::judge(&header, rows)
}

fn print_comparisons(quiet: &[Cost], busy: &[Cost], builds: &Builds) {
    let (check, curl) = (find(quiet, Role::Passing), find(quiet, Role::CurlScript));
    let peers = quiet.iter().filter(|cost| cost.role == Role::OtherPeer);
    let best_cpu_ms = peers.map(|cost| cost.cpu_ms).fold(curl.cpu_ms, f64::min);
    let refused = |costs| {
        let ratio = find(costs, Role::Refused).cpu_ms / find(costs, Role::Passing).cpu_ms;
        format!("{ratio:.3}")
    };
    let fraction = |part: f64, whole: f64| format!("1/{:.1}", whole / part);
    let beside_sockets = format!("The same beside {SOCKETS} sockets");
    let rows = [
        ("CPU when refused, of a pass's", refused(quiet)),
        (&beside_sockets, refused(busy)),
        (
            "CPU, of the curl script's",
            fraction(check.cpu_ms, curl.cpu_ms),
        ),
        (
            "CPU, of the best peer's",
            fraction(check.cpu_ms, best_cpu_ms),
        ),
        (
            "Peak RSS, of the curl script's",
            fraction(check.rss_mib, curl.rss_mib),
        ),
        ("Size", size(&builds.whole)),
        ("Size without `diagnose`", size(&builds.check_only)),
    ];
    let rows = rows.map(|(what, value)| vec![what.to_owned(), value]);
    table::print(&["`apicheck --ca`", "Measured"], &rows);
}

fn find(costs: &[Cost], role: Role) -> &Cost {
    let found = costs.iter().find(|cost| cost.role == role);
    found.expect("a cost for each role")
}

fn size(binary: &Path) -> String {
    let bytes = fs::metadata(binary).expect("a copy of the binary").len();
    format!("{:.2} MiB ({bytes} bytes)", bytes as f64 / MIB)
}
