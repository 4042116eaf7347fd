//! What the measured costs are held against.

use std::fs;
use std::path::Path;

use super::{Builds, Cost, Role, SOCKETS};
use crate::table;

const MIB: f64 = 1024.0 * 1024.0;

/// A target's row, and whether it was met.
type Row = (Vec<String>, bool);

/// Prints each target as met or missed. Returns whether all were met.
pub fn judge(quiet: &[Cost], busy: &[Cost], builds: &Builds) -> bool {
    let ours = find(quiet, Role::Passing);
    let (previous, curl) = (find(quiet, Role::Previous), find(quiet, Role::CurlScript));
    let peers = quiet.iter().filter(|cost| cost.role == Role::OtherPeer);
    let best_cpu_ms = peers.map(|cost| cost.cpu_ms).fold(curl.cpu_ms, f64::min);
    let refused = |costs| find(costs, Role::Refused).cpu_ms / find(costs, Role::Passing).cpu_ms;
    let rows = [
        ratio(
            "CPU, of the previous release's",
            ours.cpu_ms / previous.cpu_ms,
            0.9,
        ),
        ratio(
            "Peak RSS, of the previous release's",
            ours.rss_mib / previous.rss_mib,
            1.0,
        ),
        ratio("CPU when refused, of a pass's", refused(quiet), 1.0),
        ratio(
            &format!("The same beside {SOCKETS} sockets"),
            refused(busy),
            1.0,
        ),
        fraction("CPU, of the curl script's", curl.cpu_ms / ours.cpu_ms, 6.0),
        fraction("CPU, of the best peer's", best_cpu_ms / ours.cpu_ms, 3.5),
        fraction(
            "Peak RSS, of the curl script's",
            curl.rss_mib / ours.rss_mib,
            5.0,
        ),
        size("Size", &builds.whole, 2.25),
        size("Size without `diagnose`", &builds.check_only, 1.5),
    ];
    table::judge(&["`apicheck --ca`", "Measured", "At most", "Target"], rows)
}

fn find(costs: &[Cost], role: Role) -> &Cost {
    let found = costs.iter().find(|cost| cost.role == role);
    found.expect("a cost for each role")
}

fn ratio(what: &str, measured: f64, limit: f64) -> Row {
    let cells = [what.to_owned(), format!("{measured:.3}"), limit.to_string()];
    (cells.into(), measured <= limit)
}

fn fraction(what: &str, times: f64, target: f64) -> Row {
    let cells = [
        what.to_owned(),
        format!("1/{times:.1}"),
        format!("1/{target}"),
    ];
    (cells.into(), times >= target)
}

fn size(what: &str, binary: &Path, limit_mib: f64) -> Row {
    let metadata = fs::metadata(binary);
    let bytes = metadata
        .unwrap_or_else(|error| panic!("{}: {error}", binary.display()))
        .len();
    let mib = bytes as f64 / MIB;
    let cells = [
        what.to_owned(),
        format!("{mib:.2} MiB ({bytes} bytes)"),
        format!("{limit_mib} MiB"),
    ];
    (cells.into(), mib <= limit_mib)
}
