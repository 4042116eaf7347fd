//! Times as seconds since 1970, and how they are written.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Seconds in a day.
pub(crate) const DAY: u64 = 86_400;
/// The last second of the year 9999, the latest that RFC 3339 can write.
const LATEST: u64 = 253_402_300_799;

/// This node's clock.
pub fn now() -> u64 {
    seconds(SystemTime::now())
}

/// Seconds since 1970; zero for anything earlier.
pub(crate) fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs())
}

/// `2026-01-31T12:00:00Z`.
pub(crate) fn timestamp(seconds: u64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(seconds.min(LATEST));
    humantime::format_rfc3339_seconds(time).to_string()
}

/// A long span in its two largest units: `45s`, `5m3s`, `2h`, `29d23h`.
pub(crate) fn span(seconds: u64) -> String {
    let (large, large_unit, small, small_unit) = match seconds {
        ..60 => return format!("{seconds}s"),
        60..3600 => (seconds / 60, 'm', seconds % 60, 's'),
        3600..DAY => (seconds / 3600, 'h', seconds % 3600 / 60, 'm'),
        _ => (seconds / DAY, 'd', seconds % DAY / 3600, 'h'),
    };
    match small {
        0 => format!("{large}{large_unit}"),
        _ => format!("{large}{large_unit}{small}{small_unit}"),
    }
}

/// A short span as `--timeout` would take it: `2s`, `1900ms`.
pub(crate) fn millis(duration: Duration) -> String {
    match (duration.as_secs(), u64::from(duration.subsec_millis())) {
        (seconds @ 1.., 0) => format!("{seconds}s"),
        (seconds, millis) => format!("{}ms", seconds.saturating_mul(1000) + millis),
    }
}

/// Reads a duration on the command line: `2s`, `1500ms`, or a bare number of seconds.
pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    let number = text.strip_suffix('s').unwrap_or(text);
    let is_number = number.chars().all(|c| matches!(c, '0'..='9' | '.'));
    if !is_number || matches!(number, "" | ".") {
        return humantime::parse_duration(text).ok();
    }
    // humantime wants a unit, and a digit on each side of a point.
    let number = number.strip_suffix('.').unwrap_or(number);
    humantime::parse_duration(&format!("0{number}s")).ok()
}

/// For `#[serde(with)]`: seconds since 1970, written as [`timestamp`] writes them.
pub(crate) mod rfc3339 {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(seconds: &u64, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&super::timestamp(*seconds))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
        let time = humantime::parse_rfc3339(&String::deserialize(from)?);
        time.map(super::seconds).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_second_has_a_timestamp() {
        assert_eq!(timestamp(0), "1970-01-01T00:00:00Z");
        assert_eq!(timestamp(u64::MAX), "9999-12-31T23:59:59Z");
    }

    #[test]
    fn a_bare_number_is_seconds() {
        for (text, millis) in [
            ("0", 0),
            ("2", 2000),
            ("2.", 2000),
            (".5", 500),
            (".5s", 500),
            ("1.25", 1250),
            ("1m 5s", 65_000),
            ("40ms", 40),
        ] {
            assert_eq!(
                parse_duration(text),
                Some(Duration::from_millis(millis)),
                "{text}"
            );
        }
        for text in ["", ".", "soon", "-1", "1.2.3"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn spans_show_two_units() {
        let spans = [45, 303, 7200, 30 * DAY - 1].map(span);
        assert_eq!(spans, ["45s", "5m3s", "2h", "29d23h"]);
        let short = [0, 1900, 2000].map(|ms| millis(Duration::from_millis(ms)));
        assert_eq!(short, ["0ms", "1900ms", "2s"]);
    }
}
