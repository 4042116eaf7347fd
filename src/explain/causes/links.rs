//! Links between two ids, for what the things that a finding names cannot say.

#![allow(dead_code)]

use crate::explain::facts::Facts;
use crate::explain::findings::{Finding, Kind};

pub(crate) struct Link {
    pub(crate) causes: &'static [&'static Kind],
    pub(crate) effects: &'static [&'static Kind],
    pub(crate) when: fn(cause: &Finding, effect: &Finding, &Facts) -> bool,
    pub(crate) fold: Fold,
}

/// What becomes of an effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    /// It is shown under its cause, with a fix of its own.
    KeepFix,
    /// It is shown under its cause, whose fix cures both.
    DropFix,
    /// It is the same fault seen another way, so its evidence joins the cause's.
    Merge,
}

pub(crate) fn same_line(cause: &Finding, effect: &Finding, _: &Facts) -> bool {
    let (Some(one), Some(other)) = (&cause.place, &effect.place) else {
        return false;
    };
    one.line.number > 0 && one.line == other.line
}

pub(crate) fn same_subject(cause: &Finding, effect: &Finding, _: &Facts) -> bool {
    cause.subject == effect.subject
}
