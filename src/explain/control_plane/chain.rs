//! Findings, each with the one that causes it.

use crate::explain::finding::{Basis, Finding, Severity};

/// Names a finding of a [`Chain`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link(usize);

/// Findings in the order found. A cause always comes before its effects.
#[derive(Debug, Default)]
pub struct Chain(Vec<(Finding, Option<Link>)>);

impl Chain {
    /// Adds a finding, under its cause if it has one.
    pub fn add(&mut self, finding: Finding, cause: Option<Link>) -> Link {
        if let Some(cause) = cause.filter(|_| finding.severity == Severity::Error) {
            // What might have been harmless is now the likeliest cause of an error.
            let cause = self.get(cause);
            if cause.severity != Severity::Error {
                (cause.severity, cause.basis) = (Severity::Error, Basis::Inferred);
            }
        }
        self.0.push((finding, cause));
        Link(self.0.len() - 1)
    }

    /// A finding that was added.
    pub fn get(&mut self, link: Link) -> &mut Finding {
        &mut self.0[link.0].0
    }

    /// The root causes, with their effects folded under them.
    pub fn fold(mut self) -> Vec<Finding> {
        let mut roots = Vec::new();
        while let Some((finding, cause)) = self.0.pop() {
            match cause {
                Some(cause) => self.get(cause).effects.insert(0, finding),
                None => roots.insert(0, finding),
            }
        }
        roots
    }
}
