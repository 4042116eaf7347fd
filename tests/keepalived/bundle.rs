//! A keepalived node's files, and the options that `explain --root` gets with them.

use std::ops::Deref;

pub use apicheck_support::{APICHECK, KEEPALIVED_CONF as CONFIG, config};
use apicheck_support::{FakeRoot, Finding, Report, Skipped};

pub const CHECK: &str = "/etc/keepalived/check.sh";

pub struct Bundle {
    root: FakeRoot,
    /// `--keepalived-version`.
    pub version: Option<&'static str>,
    /// `--script`.
    pub only: Option<&'static str>,
    peers: Vec<&'static str>,
}

impl Bundle {
    /// A whole system with keepalived 2.2.7, the account `probe` and a few programs.
    pub fn new() -> Self {
        let bundle = Self::of(FakeRoot::with_apicheck()).running("2.2.7");
        bundle.install("/usr/sbin/keepalived", 0o755, "\0Keepalived v2.2.7 (1)\0");
        for name in ["curl", "pgrep", "killall", "true", "nc", "timeout", "env"] {
            bundle.program(&format!("/usr/bin/{name}"));
        }
        bundle.program("/bin/bash");
        bundle.install(CHECK, 0o755, "#!/bin/sh\ntest -e /run/ready\n");
        bundle
    }

    pub fn empty() -> Self {
        Self::of(FakeRoot::empty())
    }

    fn of(root: FakeRoot) -> Self {
        Self {
            root,
            version: None,
            only: None,
            peers: Vec::new(),
        }
    }

    pub fn running(mut self, version: &'static str) -> Self {
        self.version = Some(version);
        self
    }

    pub fn with_peer(mut self, path: &'static str, config: &str) -> Self {
        self.write(path, config);
        self.peers.push(path);
        self
    }

    /// The report on the files as they are.
    #[track_caller]
    pub fn report(&self) -> Report {
        let mut options = Vec::new();
        if let Some(version) = self.version {
            options.extend(["--keepalived-version", version]);
        }
        if let Some(script) = self.only {
            options.extend(["--script", script]);
        }
        for peer in &self.peers {
            options.extend(["--peer", peer]);
        }
        self.report_with(&options)
    }

    /// The report on the node once it has this config.
    #[track_caller]
    pub fn examine(&self, config: impl AsRef<[u8]>) -> Report {
        self.write(CONFIG, config);
        self.report()
    }

    /// Each root cause as `severity id:line`.
    pub fn outline(&self, config: impl AsRef<[u8]>) -> Vec<String> {
        self.examine(config).outline()
    }

    /// Asserts that there is one root cause, with this outline, a fix and these words in its text.
    #[track_caller]
    pub fn finds(&self, config: impl AsRef<[u8]>, expected: &str, words: &[&str]) -> Finding {
        let report = self.examine(config);
        assert_eq!(report.outline(), [expected], "{report}");
        let finding = &report.findings[0];
        assert!(finding.fix.is_some(), "no fix in {report}");
        let severity = expected.split(' ').next().unwrap();
        let headline = format!("{severity}[{}]: {}", finding.id, finding.message);
        assert!(headline.chars().count() < 80, "too long: {headline}");
        finding.says(words).clone()
    }

    #[track_caller]
    pub fn finds_nothing(&self, config: impl AsRef<[u8]>) {
        let text = String::from_utf8_lossy(config.as_ref());
        let report = self.examine(&config);
        assert!(report.findings.is_empty(), "{text}\n{report}");
    }
}

impl Deref for Bundle {
    type Target = FakeRoot;

    fn deref(&self) -> &FakeRoot {
        &self.root
    }
}

/// What was skipped beside the replays, which `--root` never makes.
pub fn unread(report: &Report) -> Vec<&Skipped> {
    (report.skipped.iter())
        .filter(|skipped| !skipped.what.starts_with("replay of"))
        .collect()
}
