//! Turns facts and final findings into text or JSON. Every string is masked on its way out.

mod checklist;
mod control_plane;
mod fix;
pub(crate) mod json;
pub(crate) mod mask;
pub(crate) mod metrics;
mod page;
pub(crate) mod text;
pub(crate) mod wrap;

use serde_json::{Map, Value};

pub(super) use self::checklist::{Mark, Row};
use self::mask::Masker;
pub use self::page::Screen;
use super::facts::Facts;
use super::findings::{Finding, Judgement, Severity, Skipped};
use crate::explain::model::Scope;
use crate::format::time::{now, seconds};

/// The exit code when there is an error finding.
pub(crate) const EXIT_FAULTY: u8 = 65;
/// The exit code when there is no error finding, but something that matters could not be tried.
pub(crate) const EXIT_UNPROVEN: u8 = 66;

/// A diagnosis, ready to be printed. Its text is raw.
#[derive(Debug)]
pub(crate) struct Report {
    heading: Heading,
    /// Who holds each VIP, and what happened of late.
    opening: Vec<String>,
    checklist: Vec<Row>,
    /// The root causes in order, with their effects under them.
    causes: Vec<Finding>,
    skipped: Vec<Skipped>,
    /// The members of the JSON document that describe the node.
    members: Map<String, Value>,
    verdict: Verdict,
    /// Knows the secrets of all the above.
    masker: Masker,
}

/// What was judged, where and when.
#[derive(Debug)]
struct Heading {
    host: Option<String>,
    /// Seconds since 1970.
    time: u64,
    scope: Scope,
    has_config: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Verdict {
    Sound,
    Faulty,
    /// With the words that follow "but".
    Unproven(String),
}

impl Verdict {
    fn name(&self) -> &'static str {
        match self {
            Self::Sound => "sound",
            Self::Faulty => "faulty",
            Self::Unproven(_) => "unproven",
        }
    }
}

impl Report {
    pub(super) fn new(facts: &Facts, judgement: Judgement) -> Self {
        let mut report = Self::without_facts(judgement);
        report.heading = Heading {
            host: facts.host_name.clone(),
            time: seconds(facts.started),
            scope: facts.scope(),
            has_config: facts.config().is_some(),
        };
        report.opening = checklist::opening(facts);
        report.checklist = checklist::rows(facts, &report.causes);
        report.members = json::members(facts, &report.causes);
        report.masker = report.secrets(facts);
        for cause in &mut report.causes {
            fix::warn_of_masks(cause, &report.masker);
        }
        report
    }

    /// Learns the secrets of the report, and of the files whose lines or output it may quote.
    fn secrets(&self, facts: &Facts) -> Masker {
        let mut masker = Masker::default();
        json::teach(&json::document(self), &mut masker);
        for row in &self.checklist {
            masker.learn(&row.detail);
        }
        let edited = facts.edited.as_ref().and_then(|edited| edited.config());
        for config in facts
            .config()
            .into_iter()
            .chain(edited)
            .chain(&facts.config.peers)
        {
            masker.learn(&String::from_utf8_lossy(&config.contents.join(&b'\n')));
        }
        for script in facts.scripts.configured.iter() {
            if facts
                .scripts
                .checks
                .named(script.name())
                .is_some_and(|check| check.replay.is_ok())
            {
                masker.learn(&script.reading.code);
            }
        }
        masker
    }

    pub(super) fn without_facts(judgement: Judgement) -> Self {
        let mut causes = judgement.found.iter();
        let verdict = if causes.any(|cause| cause.gravest() == Severity::Error) {
            Verdict::Faulty
        } else {
            judgement.doubt.map_or(Verdict::Sound, Verdict::Unproven)
        };
        Self {
            heading: Heading {
                host: None,
                time: now(),
                scope: Scope::Node,
                has_config: false,
            },
            opening: Vec::new(),
            checklist: Vec::new(),
            causes: judgement.found,
            skipped: judgement.skipped,
            members: Map::new(),
            verdict,
            masker: Masker::default(),
        }
    }

    pub(super) fn exit_code(&self) -> u8 {
        match self.verdict {
            Verdict::Sound => 0,
            Verdict::Faulty => EXIT_FAULTY,
            Verdict::Unproven(_) => EXIT_UNPROVEN,
        }
    }
}
