//! Takes keepalived's message and its time out of a line of the journal, syslog or a container's log.

use serde::Deserialize;
use tz::{TimeZone, UtcDateTime};

use super::Entry;
use super::event::Event;
use crate::format::text::clip;
use crate::format::time::{DAY, seconds};

/// The most bytes of a message that are kept.
const MAX_MESSAGE: usize = 300;
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

/// What a time without a zone or a year is measured against.
#[derive(Debug)]
pub(crate) struct Clock {
    pub(crate) zone: TimeZone,
    /// No line is much later than this.
    pub(crate) latest: u64,
}

/// A line of Docker's `json-file` log.
#[derive(Deserialize)]
struct DockerLine {
    log: String,
    time: String,
}

/// A line of a log that many programs share, if keepalived wrote it.
pub(super) fn from_syslog(line: &str, clock: &Clock) -> Option<Entry> {
    if !line.contains("eepalived") {
        return None;
    }
    let (time, rest) = zoned_time(line).or_else(|| local_time(line, clock))?;
    let (header, message) = rest.split_once(": ")?;
    let tag = header.rsplit(' ').next()?;
    let (program, pid) = tag.split_once('[').unwrap_or((tag, ""));
    // `instance` and `net_namespace` add their names to the tag.
    let is_keepalived = match program.split('_').collect::<Vec<_>>()[..] {
        ["Keepalived", "healthcheckers" | "bfd", ..] => message.starts_with("IPVS: Can't init"),
        ["Keepalived", ..] => true,
        _ => false,
    };
    let pid = pid.trim_end_matches(']').parse().ok();
    if is_keepalived {
        return Some(entry(time, pid, message));
    }
    // With --log-console --no-syslog, systemd passes on what it prints.
    let (_, message) = console_line(message, clock)?;
    (program == "keepalived").then(|| entry(time, None, message))
}

/// A line that keepalived printed, bare or as a container runtime stores it.
pub(super) fn from_console(line: &str, clock: &Clock) -> Option<Entry> {
    let docker = serde_json::from_str::<DockerLine>(line).ok();
    let (stamp, printed) = match (&docker, zoned_time(line)) {
        (Some(docker), _) => (Some(rfc3339(&docker.time)?), docker.log.trim_end()),
        // `TIME STREAM F TEXT`
        (None, Some((time, rest))) => (Some(time), rest.splitn(3, ' ').nth(2)?),
        (None, None) => (None, line),
    };
    let (own_time, message) = console_line(printed, clock).unzip();
    Some(entry(stamp.or(own_time)?, None, message.unwrap_or(printed)))
}

pub(super) fn entry(time: u64, pid: Option<u32>, message: &str) -> Entry {
    let text = clip(message.trim(), MAX_MESSAGE);
    Entry {
        time,
        pid,
        // `--dump-conf` indents every line of its dump.
        event: if message.starts_with(' ') {
            Event::Dump
        } else {
            Event::parse(&text)
        },
        text,
    }
}

/// `Fri Dec 25 09:33:51 2026: MESSAGE`
fn console_line<'a>(line: &'a str, clock: &Clock) -> Option<(u64, &'a str)> {
    let (stamp, message) = line.split_once(": ")?;
    let [_, month, day, time, year] = stamp.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let time = clock.seconds(year.parse().ok()?, month, day, time)?;
    Some((time, message))
}

fn zoned_time(line: &str) -> Option<(u64, &str)> {
    let (stamp, rest) = line.split_once(' ')?;
    Some((rfc3339(stamp)?, rest))
}

/// Also takes the offset without its colon, as journalctl writes it.
fn rfc3339(stamp: &str) -> Option<u64> {
    let (local, rest) = stamp.split_at_checked("2026-12-25T09:33:13".len())?;
    let local = seconds(humantime::parse_rfc3339_weak(local).ok()?);
    let Some(start) = rest.find(['+', '-']) else {
        return Some(local);
    };
    let offset: i16 = rest[start..].replace(':', "").parse().ok()?;
    let minutes = i64::from(offset / 100 * 60 + offset % 100);
    local.checked_add_signed(-60 * minutes)
}

/// `Dec 25 09:33:13`, in the latest year that does not put it in the future.
fn local_time<'a>(line: &'a str, clock: &Clock) -> Option<(u64, &'a str)> {
    let (month, rest) = line.split_once(' ')?;
    let (day, rest) = rest.trim_start().split_once(' ')?;
    let (time, rest) = rest.split_once(' ')?;
    let limit = clock.latest + DAY;
    let date = UtcDateTime::from_timespec(limit.try_into().ok()?, 0).ok()?;
    let in_year = |year| {
        clock
            .seconds(year, month, day, time)
            .filter(|&it| it <= limit)
    };
    Some((
        in_year(date.year()).or_else(|| in_year(date.year() - 1))?,
        rest,
    ))
}

impl Clock {
    fn seconds(&self, year: i32, month: &str, day: &str, time: &str) -> Option<u64> {
        let month = MONTHS.iter().position(|name| *name == month)? + 1;
        let wall = rfc3339(&format!("{year:04}-{month:02}-{day:0>2}T{time}"))?;
        let kind_at = |time| self.zone.find_local_time_type(time).ok();
        let offset_at = |time| kind_at(time).map(|kind| i64::from(kind.ut_offset()));
        let wall = i64::try_from(wall).ok()?;
        (wall - offset_at(wall - offset_at(wall)?)?).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::time::timestamp;

    fn clock() -> Clock {
        Clock {
            zone: TimeZone::fixed(8 * 3600).unwrap(),
            latest: rfc3339("2027-01-03T00:00:00Z").unwrap(),
        }
    }

    #[test]
    fn every_format_gives_the_same_time_and_message() {
        let shared = [
            "2026-12-25T09:33:13.516130+08:00 cp1 Keepalived[43]: Stopping",
            "2026-12-24T20:03:13-0530 cp1 Keepalived_vrrp[44]: Stopping",
            "Dec 25 09:33:13 cp1 Keepalived[43]: Stopping\r",
            "Dec 25 09:33:13 cp1 Keepalived_vrrp_blue[43]: Stopping",
            "Dec 25 09:33:13 cp1 daemon.info Keepalived[43]: Stopping",
            "2026-12-25T01:33:13+0000 cp1 keepalived[9]: Fri Dec 25 09:33:13 2026: Stopping",
        ];
        let printed = [
            "Fri Dec 25 09:33:13 2026: Stopping",
            "2026-12-25T01:33:13.1Z stderr F Fri Dec 25 01:33:13 2026: Stopping",
            "2026-12-25T01:33:13.1Z stderr F Stopping",
            r#"{"log":"Stopping\n","stream":"stderr","time":"2026-12-25T01:33:13.1Z"}"#,
        ];
        let shared = shared.map(|line| from_syslog(line, &clock()));
        let printed = printed.map(|line| from_console(line, &clock()));
        for entry in shared.into_iter().chain(printed) {
            let entry = entry.unwrap();
            assert_eq!(timestamp(entry.time), "2026-12-25T01:33:13Z");
            assert_eq!(entry.event, Event::Stopping);
        }
    }

    #[test]
    fn other_programs_do_not_speak_for_keepalived() {
        for line in [
            "Jan  2 09:33:13 cp1 systemd[1]: Stopping Keepalived Daemon...",
            "Jan  2 09:33:13 cp1 sudo[7]: grep Keepalived[1]: Stopping",
        ] {
            assert!(from_syslog(line, &clock()).is_none(), "{line}");
        }
    }
}
