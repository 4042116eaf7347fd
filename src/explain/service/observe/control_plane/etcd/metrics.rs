//! What etcd's `/metrics` tell of its state.

use std::time::Duration;

use crate::explain::service::observe::request::Request;

/// For how long the disk is watched.
const WATCH: Duration = Duration::from_millis(1500);

/// The default is what is known of an etcd that gave no metrics.
#[derive(Debug, Default)]
pub(crate) struct Metrics {
    /// This member's id.
    pub(crate) id: Option<u64>,
    pub(crate) has_leader: Option<bool>,
    pub(crate) is_leader: bool,
    pub(crate) is_learner: bool,
    /// The mean time of a write to its log on disk: just now if any was slow, or else since its start.
    pub(crate) fsync: Option<Duration>,
    fsyncs: Fsyncs,
    /// The database's size and its limit, in bytes.
    pub(crate) size: u64,
    pub(crate) quota: u64,
    /// The ids of the members that this one has a connection to.
    pub(crate) connected: Vec<u64>,
}

/// The totals of `etcd_disk_wal_fsync_duration_seconds`.
#[derive(Debug, Default, Clone, Copy)]
struct Fsyncs {
    count: f64,
    seconds: f64,
    /// How many took at most 256 ms.
    quick: f64,
}

impl Fsyncs {
    fn mean_since(self, earlier: Self) -> Option<Duration> {
        Duration::try_from_secs_f64((self.seconds - earlier.seconds) / (self.count - earlier.count))
            .ok()
    }
}

impl Metrics {
    /// Totals hide a disk that has only now become slow, so a second look may follow the first.
    pub(super) fn ask(server: &Request, limit: Duration) -> Self {
        let mut metrics = Self::ask_once(server, limit);
        if metrics.fsyncs.quick < metrics.fsyncs.count {
            std::thread::sleep(WATCH);
            let later = Self::ask_once(server, limit).fsyncs;
            metrics.fsync = later.mean_since(metrics.fsyncs).or(metrics.fsync);
        }
        metrics
    }

    fn ask_once(server: &Request, limit: Duration) -> Self {
        let reply = server.get("/metrics", limit);
        reply.map_or_else(Self::default, |reply| Self::parse(&reply.body))
    }

    pub(crate) fn parse(text: &str) -> Self {
        let mut metrics = Self::default();
        for (series, value) in text.lines().filter_map(|line| line.rsplit_once(' ')) {
            // Prometheus writes a large value as `2.097152e+06`.
            let exact = serde_json::from_str::<f64>(value).unwrap_or(0.0);
            let value = exact as u64;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            match name {
                "etcd_server_id" => metrics.id = member_id(labels, "server_id=\""),
                "etcd_server_has_leader" => metrics.has_leader = Some(value > 0),
                "etcd_server_is_leader" => metrics.is_leader = value > 0,
                "etcd_disk_wal_fsync_duration_seconds_count" => metrics.fsyncs.count = exact,
                "etcd_disk_wal_fsync_duration_seconds_sum" => metrics.fsyncs.seconds = exact,
                "etcd_disk_wal_fsync_duration_seconds_bucket" if labels.contains("\"0.256\"") => {
                    metrics.fsyncs.quick = exact
                }
                "etcd_server_is_learner" => metrics.is_learner = value > 0,
                "etcd_mvcc_db_total_size_in_bytes" => metrics.size = value,
                "etcd_server_quota_backend_bytes" => metrics.quota = value,
                "etcd_network_active_peers" if value > 0 => {
                    metrics.connected.extend(member_id(labels, "Remote=\""))
                }
                _ => {}
            }
        }
        metrics.fsync = metrics.fsyncs.mean_since(Fsyncs::default());
        metrics
    }
}

fn member_id(labels: &str, opening: &str) -> Option<u64> {
    let (_, rest) = labels.split_once(opening)?;
    u64::from_str_radix(rest.split('"').next()?, 16).ok()
}
