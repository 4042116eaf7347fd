//! The verdict in Prometheus's text format, for node_exporter's textfile collector.

use std::fmt::{Display, Write};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Report;
use super::replace::{Kind, Replacement};
use crate::format::text::{clip, escape};

const KIND: Kind = Kind {
    name: "apicheck's metrics",
    extension: "prom",
    opening: "# HELP apicheck_",
    read: 16,
};

pub(crate) fn write(
    path: &Path,
    report: &Report<'_>,
    tag: &str,
    deadline: Instant,
) -> io::Result<()> {
    let (replacement, _) = Replacement::begin(path, &KIND, deadline)?;
    replacement.commit(&render(report, tag))
}

fn render(report: &Report<'_>, tag: &str) -> String {
    let outcome = &report.outcome;
    let mut page = Page {
        text: String::new(),
        tag,
        name: "",
    };
    page.gauge("up", "Whether the check passed.");
    page.sample(&[], &u8::from(outcome.exit_code() == 0));
    page.gauge("exit_code", "The check's exit code.");
    page.sample(&[], &outcome.exit_code());
    page.gauge("reason", "The reason for the verdict, tolerated or not.");
    page.sample(&[("reason", outcome.reason().id())], &1);
    page.gauge("duration_seconds", "Time from start to verdict.");
    page.sample(&[], &seconds(report.elapsed));

    page.gauge("phase_duration_seconds", "Time spent in each phase.");
    for exchange in &outcome.exchanges {
        let url = exchange.target.to_string();
        for (phase, time) in &exchange.trace.stages {
            page.sample(&[("url", &url), ("phase", phase.id())], &seconds(*time));
        }
    }
    page.gauge(
        "certificate_expiry_timestamp_seconds",
        "When each certificate that the check depends on expires.",
    );
    let certificates = outcome.certificates();
    for (role, certificate) in &certificates {
        // Certificates with one name share a series, which shows the first to expire.
        let namesakes = certificates.iter().filter(|(other_role, other)| {
            other_role == role && other.subject == certificate.subject
        });
        let first = namesakes.map(|(_, other)| other.not_after).min();
        let subject = certificate.subject.to_string();
        let labels = [("role", *role), ("subject", &subject)];
        page.sample(&labels, &first.unwrap_or(certificate.not_after));
    }
    page.gauge("last_run_timestamp_seconds", "When the check last ran.");
    page.sample(&[], &report.now);
    page.text
}

struct Page<'a> {
    text: String,
    tag: &'a str,
    name: &'static str,
}

impl Page<'_> {
    fn gauge(&mut self, name: &'static str, help: &str) {
        self.name = name;
        let _ = writeln!(
            self.text,
            "# HELP apicheck_{name} {help}\n# TYPE apicheck_{name} gauge"
        );
    }

    /// Adds a series, unless it is there: the collector drops a whole file for one duplicate.
    fn sample(&mut self, labels: &[(&str, &str)], value: &dyn Display) {
        let mut series = format!("apicheck_{}{{tag=\"{}\"", self.name, self.tag);
        for (key, value) in labels {
            let value = escape(&clip(value, 256));
            let value = value.replace('\\', r"\\").replace('"', "\\\"");
            let _ = write!(series, ",{key}=\"{value}\"");
        }
        series += "} ";
        if !self.text.lines().any(|line| line.starts_with(&series)) {
            let _ = writeln!(self.text, "{series}{value}");
        }
    }
}

fn seconds(time: Duration) -> String {
    format!("{}.{:06}", time.as_secs(), time.subsec_micros())
}
