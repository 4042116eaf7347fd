//! Reads what SELinux and AppArmor refused, from the kernel as it happens or from the audit log.

use std::io::{self, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use rustix::net::netlink::{self, SocketAddrNetlink};
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};

use super::selinux::type_of;
use crate::format::text::read_capped;
use crate::format::time;
use crate::node::root::Root;

pub(crate) const AUDIT_LOG: &str = "/var/log/audit/audit.log";
/// How much of the audit log's end is read.
const AUDIT_TAIL: usize = 4 << 20;
/// The multicast group on which the kernel copies every audit record, with auditd or without.
const READ_LOG: u32 = 1;
const NETLINK_HEADER: usize = 16;
/// The most records that are read from the kernel.
const MAX_RECORDS: usize = 10_000;
/// The time that the kernel is given to pass a record on.
const DELIVERY: Duration = Duration::from_millis(200);

/// Something that a security module refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Denial {
    /// Seconds since 1970.
    pub(crate) time: u64,
    pub(crate) pid: Option<u32>,
    /// The SELinux type or the AppArmor profile of the process.
    pub(crate) domain: String,
    /// The name of the process.
    pub(crate) program: String,
    /// The permissions, such as `name_connect`.
    pub(crate) action: String,
    /// A port, a path, a file's name or a class of objects.
    pub(crate) object: String,
    /// The object's SELinux type, or the AppArmor permissions that were lacking.
    pub(crate) detail: Option<String>,
}

/// Collects the denials of the processes that start between `start` and `stop`.
pub(crate) struct DenialWatch {
    socket: Option<OwnedFd>,
    since: u64,
    last_pid: u32,
}

impl DenialWatch {
    pub(crate) fn start() -> Self {
        Self {
            socket: subscribe().ok(),
            since: time::now(),
            last_pid: last_pid(),
        }
    }

    /// Their denials in order, each once.
    pub(crate) fn stop(self, root: &Root) -> Vec<Denial> {
        // Wrapping keeps the order where the ids have started again from the bottom.
        let rank = |pid: u32| pid.wrapping_sub(self.last_pid);
        let watched = 1..=rank(last_pid());
        thread::sleep(DELIVERY);
        let all = match &self.socket {
            Some(socket) => drain(socket),
            None => logged(root).unwrap_or_default(),
        };
        let mut denials: Vec<Denial> = Vec::new();
        for denial in all.into_iter().filter(|denial| denial.time >= self.since) {
            let is_watched = denial.pid.is_some_and(|pid| watched.contains(&rank(pid)));
            let is_same = |old: &Denial| old.action == denial.action && old.object == denial.object;
            if is_watched && !denials.iter().any(is_same) {
                denials.push(denial);
            }
        }
        denials
    }
}

/// The denials at the end of the audit log, oldest first.
pub(crate) fn logged(root: &Root) -> io::Result<Vec<Denial>> {
    let mut file = root.open(Path::new(AUDIT_LOG))?;
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(AUDIT_TAIL as u64)))?;
    let tail = read_capped(file, 2 * AUDIT_TAIL)?;
    let tail = String::from_utf8_lossy(&tail);
    Ok(tail.lines().filter_map(parse).collect())
}

fn subscribe() -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::AUDIT));
    let socket = rustix::net::socket_with(family, SocketType::RAW, flags, protocol)?;
    rustix::net::bind(&socket, &SocketAddrNetlink::new(0, READ_LOG))?;
    Ok(socket)
}

fn drain(socket: &OwnedFd) -> Vec<Denial> {
    let mut denials = Vec::new();
    let mut message = vec![0; 16 << 10];
    for _ in 0..MAX_RECORDS {
        match rustix::net::recv(socket, &mut message[..], RecvFlags::empty()) {
            Ok((length, _)) => {
                let record = message.get(NETLINK_HEADER..length).unwrap_or_default();
                denials.extend(parse(&String::from_utf8_lossy(record)));
            }
            // The queue has overflowed. The earliest records are still at its front.
            Err(rustix::io::Errno::NOBUFS) => {}
            Err(_) => break,
        }
    }
    denials
}

/// The id that the kernel gave out last.
fn last_pid() -> u32 {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let last = load.split_whitespace().last();
    last.and_then(|pid| pid.parse().ok()).unwrap_or_default()
}

/// The denial in an audit record, if it was enforced.
fn parse(record: &str) -> Option<Denial> {
    let (_, record) = record.split_once("audit(")?;
    let (time, record) = record.split_once('.')?;
    let field = |name: &str| {
        let mut words = record.split([' ', '\0']);
        let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='))?;
        Some(value.trim_matches('"'))
    };
    let first_of = |names: &[&str]| names.iter().find_map(|name| field(name));
    let (domain, action, object, detail) = if field("apparmor") == Some("DENIED") {
        let object = first_of(&["name", "capname", "family", "signal", "peer"])?;
        let lacking = field("denied_mask");
        (field("profile")?, field("operation")?, object, lacking)
    } else if field("permissive") == Some("1") {
        return None;
    } else {
        let (_, permissions) = record.split_once(" denied ")?;
        let (permissions, _) = permissions.split_once('}')?;
        let object = first_of(&["dest", "path", "name", "tclass"])?;
        let (source, target) = (type_of(field("scontext")?)?, type_of(field("tcontext")?));
        (source, permissions.trim_matches([' ', '{']), object, target)
    };
    Some(Denial {
        time: time.parse().ok()?,
        pid: field("pid").and_then(|pid| pid.parse().ok()),
        domain: domain.to_owned(),
        program: field("comm")?.to_owned(),
        action: action.to_owned(),
        object: object.to_owned(),
        detail: detail.map(str::to_owned),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SELINUX: &str = "type=AVC msg=audit(1700000000.123:45): avc:  denied  { name_connect } \
        for  pid=7 comm=\"curl\" dest=6443 scontext=system_u:system_r:keepalived_t:s0 \
        tcontext=system_u:object_r:unreserved_port_t:s0 tclass=tcp_socket permissive=0";
    const APPARMOR: &str = "audit(1700000000.123:45): apparmor=\"DENIED\" operation=\"open\" \
        profile=\"keepalived\" name=\"/etc/ca.crt\" pid=7 comm=\"cat\" requested_mask=\"r\" \
        denied_mask=\"r\" fsuid=0 ouid=0";

    #[test]
    fn enforced_denials_of_both_modules_are_read() {
        let expected = Denial {
            time: 1_700_000_000,
            pid: Some(7),
            domain: "keepalived_t".into(),
            program: "curl".into(),
            action: "name_connect".into(),
            object: "6443".into(),
            detail: Some("unreserved_port_t".into()),
        };
        assert_eq!(parse(SELINUX), Some(expected));
        assert_eq!(parse(&SELINUX.replace("ive=0", "ive=1")), None);
        let denial = parse(APPARMOR).unwrap();
        assert_eq!(denial.domain, "keepalived");
        assert_eq!(denial.object, "/etc/ca.crt");
        assert_eq!(parse(&APPARMOR.replace("DENIED", "ALLOWED")), None);
    }
}
