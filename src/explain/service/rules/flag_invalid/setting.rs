//! One option of a component, and the wording of a fault in it.

use crate::explain::findings::Fix;
use crate::explain::findings::headline::{fit, quote};
use crate::explain::service::rules::component_faults::{Fault, correction};
use crate::node::flags::{Flag, Flags};
use crate::node::role::Role;
use crate::node::source::{Sources, Traced};

/// In its methods, `short` and `detail` both go on from the option's name: the first in a few
/// words for the headline, and the second in full, with the values.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) sources: &'a Sources,
    pub(super) role: Role,
    /// All the settings, among which is `flag`.
    pub(super) flags: &'a Flags,
    pub(super) flag: &'a Flag,
}

impl Setting<'_> {
    /// A fault at the line where `at` was written.
    pub(super) fn fault_at(self, at: &Traced, short: &str, detail: &str, fix: Fix) -> Fault {
        let (name, key) = (self.role.name(), &self.flag.key);
        let headline = fit([
            format!("{name}'s {key} {short}"),
            format!("{key} {short}"),
            format!("an option of {} {short}", name.trim_start_matches("kube-")),
            format!("an option {short}"),
        ]);
        let detail = format!("{name}'s {key} {detail}");
        Fault {
            evidence: Vec::from_iter((detail != headline).then_some(detail)),
            headline,
            place: self.sources.locate(at),
            fix,
            is_about_storage: self.is_etcd_servers(),
            ..Fault::default()
        }
    }

    /// A fault in the value as a whole.
    pub(super) fn fault(self, short: &str, detail: &str, fix: impl Into<Fix>) -> Fault {
        self.fault_at(&self.flag.value, short, detail, fix.into())
    }

    /// A fault in `part`, a slice of the value, which should read `meant`.
    pub(super) fn misspelled(self, part: &str, meant: &str, short: &str, detail: &str) -> Fault {
        // A value may be pieced together from several lines, so only what differs is replaced.
        let (value, (wrong, right)) = (&self.flag.value, difference(part, meant));
        let start = value.offset(wrong) - value.offset(part);
        let before = part[..start].char_indices().last().map_or(0, |(at, _)| at);
        let edits = [value.edit(wrong, right)];
        for at in [part, &part[start..], &part[before..]].map(|tail| value.part(tail)) {
            if let Some(fix) = correction(self.sources, &at, &edits) {
                return self.fault_at(&at, short, detail, fix);
            }
        }
        let advice = format!("replace {} with {}", quote(part), quote(meant));
        let at = self.part(part);
        let fix = correction(self.sources, &at, &edits).unwrap_or(advice.into());
        self.fault_at(&at, short, detail, fix)
    }

    /// A slice of the value with its places. An empty one has none, so it stands for the whole.
    pub(super) fn part(self, part: &str) -> Traced {
        let value = &self.flag.value;
        value.part(if part.is_empty() { value } else { part })
    }

    pub(super) fn is_etcd_servers(self) -> bool {
        self.role == Role::ApiServer && self.flag.name == "etcd-servers"
    }
}

/// Both texts without the start and the end that they share.
fn difference<'a, 'b>(mut old: &'a str, mut new: &'b str) -> (&'a str, &'b str) {
    while let Some(c) = old.chars().next().filter(|c| new.starts_with(*c)) {
        (old, new) = (&old[c.len_utf8()..], &new[c.len_utf8()..]);
    }
    while let Some(c) = old.chars().next_back().filter(|c| new.ends_with(*c)) {
        old = &old[..old.len() - c.len_utf8()];
        new = &new[..new.len() - c.len_utf8()];
    }
    (old, new)
}
