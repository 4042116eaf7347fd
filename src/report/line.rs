//! Log lines: a level, then logfmt.

use std::fmt::{self, Display};

use super::Report;
use super::state::{Expiry, News, Outage};
use crate::format::text::push_escaped;
use crate::format::time;
use crate::probe::{Failure, Phase};
use crate::sys::identity;

/// The longest line, with its syslog or log file header and its newline.
const MAX_LINE: usize = 2048;
/// What a header and the fields that the state file adds may take of that.
const RESERVED: usize = 96 + 200;
/// The most bytes of these values. The message gets whatever is left.
const MAX_HINT: usize = 480;
const MAX_URL: usize = 240;
const MAX_STATE: usize = 160;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Ok,
    Recovered,
    Warn,
    Fail,
}

#[derive(Debug, Clone)]
pub(crate) struct Line {
    pub(crate) level: Level,
    fields: String,
}

impl Line {
    pub(crate) fn verdict(report: &Report<'_>) -> Self {
        let (outcome, exchange) = (&report.outcome, report.outcome.decisive());
        let Some(description) = &report.description else {
            let mut line = Self::opening(Level::Ok, "ok", report);
            if let Some(reply) = exchange.and_then(|exchange| exchange.reply.as_ref()) {
                line.add("status", &reply.status);
            }
            return line.closed(report, None);
        };
        let level = if outcome.tolerated {
            Level::Warn
        } else {
            Level::Fail
        };
        let phase = match (&outcome.failure, exchange) {
            (Some(Failure::Usage { .. } | Failure::Internal(_)), _) => None,
            (_, Some(exchange)) => Some(exchange.trace.phase),
            (_, None) => Some(Phase::Files),
        };
        let tail = Self::empty(level).closed(report, phase);
        Self::opening(level, description.reason.id(), report).saying(
            &description.message,
            &description.hint,
            &tail.fields,
        )
    }

    /// The line for news other than a failure.
    pub(super) fn news(report: &Report<'_>, news: &News) -> Option<Self> {
        match news {
            News::Failure | News::Reminder(_) => None,
            News::Recovered { was, outage } => {
                let mut line = Self::opening(Level::Recovered, "ok", report);
                line.add("was", was);
                Some(line.with_count(outage).closed(report, None))
            }
            News::Expiring(expiry) => Some(Self::expiring(report, expiry)),
        }
    }

    /// A warning that a sink could not be written.
    pub(crate) fn complaint(message: &str, hint: &str) -> Self {
        Self::empty(Level::Warn).saying(message, hint, "")
    }

    /// With the length of the outage so far, and the number of runs in it.
    pub(super) fn with_count(&self, outage: &Outage) -> Self {
        let mut line = self.clone();
        line.add("outage", &time::span(outage.seconds));
        line.add("count", &outage.runs);
        line
    }

    /// With the reason why this failure is logged whether or not it is news.
    pub(crate) fn with_state_problem(&self, problem: &dyn Display) -> Self {
        let mut line = self.clone();
        line.fields += &field("state", &format!("unusable: {problem}"), MAX_STATE);
        line
    }

    fn expiring(report: &Report<'_>, expiry: &Expiry) -> Self {
        let Expiry {
            role,
            subject,
            not_after,
        } = expiry;
        let when = match not_after.checked_sub(report.now) {
            Some(left) => format!("expires in {}", time::span(left)),
            None => "has expired".into(),
        };
        let mut tail = Self::empty(Level::Warn);
        tail.add("role", role);
        tail.add("expires", &time::timestamp(*not_after));
        let hint = match *role {
            "server" => "renew it (kubeadm certs renew apiserver) and restart the apiserver",
            "client" => "renew the check's certificate, or the check will fail on a healthy server",
            _ => "rotate the cluster's CA; kubeadm certs renew does not",
        };
        let message = format!("the {role} certificate {subject} {when}");
        Self::opening(Level::Warn, "cert-expiring", report).saying(&message, hint, &tail.fields)
    }

    pub(crate) fn empty(level: Level) -> Self {
        let fields = String::new();
        Self { level, fields }
    }

    fn opening(level: Level, reason: &str, report: &Report<'_>) -> Self {
        let mut line = Self::empty(level);
        line.add("reason", &reason);
        line.add("exit", &report.outcome.exit_code());
        line
    }

    /// With the message, the hint if there is one, and the fields in `tail`.
    pub(crate) fn saying(mut self, message: &str, hint: &str, tail: &str) -> Self {
        let rest = match hint {
            "" => tail.to_owned(),
            hint => field("hint", hint, MAX_HINT) + tail,
        };
        let room = MAX_LINE - RESERVED - self.fields.len() - rest.len() - "FAIL".len();
        self.fields += &field("msg", message, room);
        self.fields += &rest;
        self
    }

    fn closed(mut self, report: &Report<'_>, phase: Option<Phase>) -> Self {
        if let Some(target) = report.target() {
            self.add("url", target);
        }
        if let Some(phase) = phase {
            self.add("phase", &phase.id());
        }
        self.add(
            "elapsed",
            &format_args!("{}ms", report.elapsed.as_millis() as u64),
        );
        self.add("uid", &identity::uid());
        self
    }

    pub(crate) fn add(&mut self, key: &str, value: &dyn Display) {
        self.fields += &field(key, &value.to_string(), MAX_URL);
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.level {
            Level::Ok => "OK",
            Level::Recovered => "RECOVERED",
            Level::Warn => "WARN",
            Level::Fail => "FAIL",
        })?;
        f.write_str(&self.fields)
    }
}

/// ` key=value` in at most `limit` bytes, quoted and escaped as needed and cut between characters.
fn field(key: &str, value: &str, limit: usize) -> String {
    const CUT: &str = "...\"";
    let mut out = format!(" {key}=");
    let plain = |byte: u8| byte.is_ascii_graphic() && !b"\"=\\".contains(&byte);
    if (1..=limit - out.len()).contains(&value.len()) && value.bytes().all(plain) {
        return out + value;
    }
    out.push('"');
    let mut fits = out.len();
    for c in value.chars() {
        if matches!(c, '"' | '\\') {
            out.push('\\');
        }
        push_escaped(&mut out, c);
        if out.len() >= limit {
            out.truncate(fits);
            return out + CUT;
        }
        if out.len() + CUT.len() <= limit {
            fits = out.len();
        }
    }
    out + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_quoted_only_when_needed() {
        assert_eq!(field("a", "b/c:1", 99), " a=b/c:1");
        assert_eq!(field("a", "", 99), r#" a="""#);
        assert_eq!(field("a", "x=\"\\\n", 99), r#" a="x=\"\\\n""#);
    }

    #[test]
    fn a_cut_never_splits_an_escape() {
        assert_eq!(field("a", "\"\"\"\"\"\"", 13), r#" a="\"\"...""#);
        for limit in 8..60 {
            let cut = field("a", "é\"\x1b\\ é\"\x1b\\ é\"\x1b\\ é\"\x1b\\", limit);
            assert!(cut.len() <= limit, "{cut}");
            assert!(serde_json::from_str::<String>(&cut[3..]).is_ok(), "{cut}");
        }
    }
}
