//! One statement of a configuration.

use super::keywords::{decisive, listed};
use super::line::{Defaulted, Line, Setting};
use super::model::Account;
use super::problem::{MisreadLine, ProblemKind};
use crate::keepalived::version::Version;

/// A keyword, or the first word of a list's entry, with the words after it.
pub(crate) struct Statement<'a> {
    pub(crate) keyword: &'a str,
    pub(crate) operands: &'a [String],
    pub(crate) raw: &'a [u8],
    pub(crate) open_quote: bool,
    pub(crate) line: &'a Line,
    /// The release that reads it.
    pub(crate) version: Version,
}

impl Statement<'_> {
    /// The operand at `index`, or an empty word.
    pub(crate) fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    pub(crate) fn setting<T>(&self, value: T) -> Setting<T> {
        let line = self.line.clone();
        Setting { value, line }
    }

    /// The same, for a value that has a default.
    pub(crate) fn set<T>(&self, value: T) -> Defaulted<T> {
        self.setting(value).into()
    }

    pub(crate) fn account(&self) -> Option<Setting<Account>> {
        Some(self.setting(Account {
            user: self.operands.first()?.clone(),
            group: self.operands.get(1).cloned(),
        }))
    }

    /// The operand of `version` or `vrrp_version`.
    pub(crate) fn vrrp_version(&self) -> Defaulted<u8> {
        self.set(if self.operand(0) == "3" { 3 } else { 2 })
    }

    /// Whether a switch is turned on, as it is without an operand.
    pub(crate) fn enables(&self) -> bool {
        listed("off false no", self.operand(0)).is_none()
    }

    /// The problem that keepalived takes `used`, or nothing, for the operand at `index`.
    pub(crate) fn bad_value(
        &self,
        index: usize,
        expected: &'static str,
        used: Option<i64>,
    ) -> MisreadLine {
        let kind = ProblemKind::BadValue {
            keyword: self.keyword.to_owned(),
            word: self.operand(index).to_owned(),
            expected,
            used,
        };
        MisreadLine::new(self.line, kind)
    }

    /// The problem that a quote is never closed.
    pub(crate) fn open_quote(&self) -> MisreadLine {
        MisreadLine::new(self.line, ProblemKind::OpenQuote)
    }

    /// The problem that the keyword has no operand.
    pub(crate) fn missing_value(&self) -> MisreadLine {
        let kind = ProblemKind::MissingValue(self.keyword.to_owned());
        let mut problem = MisreadLine::new(self.line, kind);
        problem.lose(decisive(self.keyword));
        problem
    }
}
