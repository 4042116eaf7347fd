//! The verdict in Prometheus's text format, for node_exporter's textfile collector.

use std::fmt::{Display, Write};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Report;
use super::replace::{FileSignature, Replacement};
use crate::format::text::{clip, escape};

const KIND: FileSignature = FileSignature {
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
    replace(path, &render(report, tag), deadline)
}

/// Replaces a file of metrics whole, so that the collector never reads half of it.
pub(crate) fn replace(path: &Path, text: &str, deadline: Instant) -> io::Result<()> {
    let (replacement, _) = Replacement::begin(path, &KIND, deadline)?;
    replacement.commit(text)
}

fn render(report: &Report<'_>, tag: &str) -> String {
    let outcome = &report.outcome;
    let mut page = Page::new(Some(tag));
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
    page.finish()
}

/// A file of gauges under construction.
pub(crate) struct Page<'a> {
    text: String,
    /// The label `tag` of every series.
    tag: Option<&'a str>,
    name: &'static str,
}

impl<'a> Page<'a> {
    pub(crate) fn new(tag: Option<&'a str>) -> Self {
        Self {
            text: String::new(),
            tag,
            name: "",
        }
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    pub(crate) fn gauge(&mut self, name: &'static str, help: &str) {
        self.name = name;
        let _ = writeln!(
            self.text,
            "# HELP apicheck_{name} {help}\n# TYPE apicheck_{name} gauge"
        );
    }

    /// Adds a series, unless it is there: the collector drops a whole file for one duplicate.
    pub(crate) fn sample(&mut self, labels: &[(&str, &str)], value: &dyn Display) {
        let tag = self.tag.map(|tag| ("tag", tag));
        let quoted = tag.iter().chain(labels).map(|(key, value)| {
            let value = escape(&clip(value, 256));
            format!(
                "{key}=\"{}\"",
                value.replace('\\', r"\\").replace('"', "\\\"")
            )
        });
        let series = match quoted.collect::<Vec<_>>().join(",") {
            labels if labels.is_empty() => format!("apicheck_{} ", self.name),
            labels => format!("apicheck_{}{{{labels}}} ", self.name),
        };
        if !self.text.lines().any(|line| line.starts_with(&series)) {
            let _ = writeln!(self.text, "{series}{value}");
        }
    }
}

fn seconds(time: Duration) -> String {
    format!("{}.{:06}", time.as_secs(), time.subsec_micros())
}
