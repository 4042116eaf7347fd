//! Turns facts and final findings into text, JSON or metrics. Every string is masked on its way out.
//!
//! Each area has a file here, with its rows of the checklist and its members of the JSON document.

mod checklist;
mod daemon;
mod fix;
pub(crate) mod json;
pub(crate) mod mask;
pub(crate) mod metrics;
mod page;
mod path;
mod scripts;
mod service;
mod standby;
pub(crate) mod text;
mod vrrp;
pub(crate) mod wrap;

use self::checklist::Row;
use self::mask::Masker;
pub use self::page::Screen;
use super::facts::Facts;
use super::findings::{Judgement, Severity};
use super::model::Scope;
use crate::format::time::{now, seconds};

/// A diagnosis, ready to be printed. Its text is raw.
pub(crate) struct Report<'a> {
    /// `None` if not even keepalived was found in time.
    facts: Option<&'a Facts>,
    judgement: Judgement,
    checklist: Vec<Row>,
    /// When the observation began, in seconds since 1970.
    time: u64,
    /// Knows the secrets of all the above.
    masker: Masker,
}

/// Each value is its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Sound = 0,
    /// A finding is an error.
    Faulty = 65,
    /// No finding is an error, but something that matters could not be tried.
    Unproven = 66,
}

impl Verdict {
    fn name(self) -> &'static str {
        match self {
            Self::Sound => "sound",
            Self::Faulty => "faulty",
            Self::Unproven => "unproven",
        }
    }
}

impl<'a> Report<'a> {
    pub(super) fn new(facts: Option<&'a Facts>, judgement: Judgement) -> Self {
        let checklist = facts.map(|facts| checklist::rows(facts, &judgement.found));
        let mut report = Self {
            facts,
            judgement,
            checklist: checklist.unwrap_or_default(),
            time: facts.map_or_else(now, |facts| seconds(facts.started)),
            masker: Masker::default(),
        };
        if let Some(facts) = facts {
            report.masker = report.secrets(facts);
        }
        for cause in &mut report.judgement.found {
            cause.edit_with_effects(&mut |finding| fix::warn_of_masks(finding, &report.masker));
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
        let own = facts.config().into_iter().chain(edited);
        for config in own.chain(&facts.config.peers) {
            masker.learn(&String::from_utf8_lossy(&config.contents.join(&b'\n')));
        }
        for script in facts.scripts.configured.iter() {
            let check = facts.scripts.checks.named(script.name());
            if check.is_some_and(|check| check.replay.is_ok()) {
                masker.learn(&script.reading.code);
            }
        }
        masker
    }

    fn host(&self) -> Option<&str> {
        self.facts?.host_name.as_deref()
    }

    fn scope(&self) -> Scope {
        self.facts.map_or(Scope::Node, |facts| facts.scope())
    }

    fn verdict(&self) -> Verdict {
        let gravest = self.judgement.found.iter().map(|cause| cause.gravest());
        match (gravest.min(), &self.judgement.doubt) {
            (Some(Severity::Error), _) => Verdict::Faulty,
            (_, Some(_)) => Verdict::Unproven,
            (_, None) => Verdict::Sound,
        }
    }

    pub(super) fn exit_code(&self) -> u8 {
        self.verdict() as u8
    }
}
