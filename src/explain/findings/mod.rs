//! What `explain` found, as data. Its text is raw: rendering masks and escapes it.

mod fix;
pub(crate) mod headline;
mod thing;

use std::net::IpAddr;
use std::path::PathBuf;

use serde::Serialize;

pub(crate) use self::fix::{Fix, Step};
pub(crate) use self::thing::Thing;
use crate::format::span::Line;
pub(crate) use crate::format::span::Span;
use crate::node::role::Role;

/// A kind of finding. It feeds `apicheck explain ID` and the generated docs.
#[derive(Debug, PartialEq, Eq)]
pub struct FindingKind {
    /// The stable name, such as `no-failover`.
    pub id: &'static str,
    /// When a finding of this kind hurts, unless the finding says otherwise.
    pub(crate) harm: Harm,
    /// What the finding says about the node.
    pub meaning: &'static str,
    /// What to do about it.
    pub advice: &'static str,
}

impl FindingKind {
    pub(crate) fn error(&'static self, subject: Subject, message: impl Into<String>) -> Finding {
        Finding::new(self, subject, Severity::Error, message)
    }

    pub(crate) fn warning(&'static self, subject: Subject, message: impl Into<String>) -> Finding {
        Finding::new(self, subject, Severity::Warning, message)
    }
}

/// Whether something is broken now, or would break later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Harm {
    Now,
    Later,
}

/// How much a finding matters, the gravest first. Only an error changes the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    /// The node is broken, or the VIP is unguarded.
    Error,
    /// It works today and will hurt later.
    Warning,
    /// Worth knowing.
    Note,
}

impl Severity {
    pub(crate) fn error_if(is_harmful: bool) -> Self {
        if is_harmful {
            Self::Error
        } else {
            Self::Warning
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// How a finding is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Basis {
    /// Read from a file or seen to happen.
    Observed,
    /// Reasoned from signs, or from an assumption that the finding states.
    Inferred,
}

/// What a finding is about. It decides which line of the checklist is marked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Subject {
    /// The keepalived process and its unit.
    Daemon,
    /// keepalived.conf as a whole.
    Config,
    /// A `vrrp_script` by its name, or the command after `--`.
    Script(String),
    /// What a script's failure does to an instance.
    Failover {
        instance: String,
        script: String,
    },
    /// A `vrrp_instance` by its name.
    Instance(String),
    Vip(IpAddr),
    /// The way between other hosts and this VIP.
    Path(IpAddr),
    /// Whether a backup could serve the VIP.
    Standby,
    /// The address in the clients' kubeconfigs.
    Endpoint,
    /// The client certificates of these kubeconfigs.
    Kubeconfigs(Vec<PathBuf>),
    /// The local haproxy or nginx.
    Balancer,
    ControlPlane(Part),
}

/// A part of the control plane.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    /// Components, by their places in the inventory. Several may share one fault and one fix.
    Components(Vec<usize>),
    /// A static pod that has no manifest.
    MissingPod(Role),
    /// The endpoints and members of etcd.
    Etcd,
    /// The kubelets' certificate requests.
    Requests,
}

/// One thing that is wrong or worth knowing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Finding {
    pub(crate) kind: &'static FindingKind,
    pub(crate) subject: Subject,
    pub(crate) severity: Severity,
    pub(crate) harm: Harm,
    pub(crate) basis: Basis,
    /// A short headline that names the fault.
    pub(crate) message: String,
    pub(crate) place: Option<Span>,
    /// What was seen. Within an item, a line that starts with `> ` is a quotation.
    pub(crate) evidence: Vec<String>,
    pub(crate) fix: Option<Fix>,
    /// What does not work because of this fault.
    pub(crate) broken: Vec<Thing>,
    /// The things whose failure would explain this finding, the likeliest first.
    pub(crate) needs: Vec<Thing>,
    /// Whether its fix is still needed once its cause is cured.
    pub(crate) keeps_fix: bool,
    /// Whether it only quotes a program. Where another finding explains it, its evidence goes there.
    pub(crate) is_quotation: bool,
    /// The findings that this one causes. Only `causes.rs` fills it.
    pub(crate) effects: Vec<Finding>,
}

impl Finding {
    /// An observed finding with nothing but a headline.
    pub(crate) fn new(
        kind: &'static FindingKind,
        subject: Subject,
        severity: Severity,
        message: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            subject,
            severity,
            harm: kind.harm,
            basis: Basis::Observed,
            message: message.into(),
            place: None,
            evidence: Vec::new(),
            fix: None,
            broken: Vec::new(),
            needs: Vec::new(),
            keeps_fix: false,
            is_quotation: false,
            effects: Vec::new(),
        }
    }

    pub(crate) fn inferred(mut self) -> Self {
        self.basis = Basis::Inferred;
        self
    }

    pub(crate) fn harm(mut self, harm: Harm) -> Self {
        self.harm = harm;
        self
    }

    pub(crate) fn at(mut self, place: impl Into<Span>) -> Self {
        self.place = Some(place.into());
        self
    }

    pub(crate) fn at_if_known(mut self, place: Option<impl Into<Span>>) -> Self {
        self.place = place.map(Into::into);
        self
    }

    /// Adds each line of a list, or the line of an `Option`.
    pub(crate) fn evidence_from(mut self, lines: impl IntoIterator<Item: Into<String>>) -> Self {
        self.evidence.extend(lines.into_iter().map(Into::into));
        self
    }

    pub(crate) fn evidence(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    pub(crate) fn fix(mut self, fix: impl Into<Fix>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// Says what does not work because of this fault. A rule says so only if that is so now.
    pub(crate) fn breaks(mut self, things: impl IntoIterator<Item = Thing>) -> Self {
        self.broken.extend(things);
        self
    }

    /// Says what, if it is broken, could have caused what was seen.
    pub(crate) fn follows(mut self, things: impl IntoIterator<Item = Thing>) -> Self {
        self.needs.extend(things);
        self
    }

    /// Says that curing its cause does not cure this finding.
    pub(crate) fn keeps_fix(mut self) -> Self {
        self.keeps_fix = true;
        self
    }

    /// Says that its evidence joins the finding that it follows from, or that is about the same
    /// line or script. It stands by itself only if there is none.
    pub(crate) fn quotation(mut self) -> Self {
        self.is_quotation = true;
        self
    }

    /// Goes on with more steps, if it has a fix.
    pub(crate) fn then(mut self, more: Fix) -> Self {
        self.fix = self.fix.take().map(|fix| fix.then(more));
        self
    }

    /// Whether it points at this line of keepalived's config.
    pub(crate) fn is_at(&self, line: &Line) -> bool {
        let place = self.place.as_ref();
        place.is_some_and(|place| place.line == *line)
    }

    /// This finding and everything that is folded under it.
    pub(crate) fn with_effects(&self) -> Vec<&Self> {
        let mut all = vec![self];
        all.extend(self.effects.iter().flat_map(Self::with_effects));
        all
    }

    /// Runs `edit` on this finding and on everything that is folded under it.
    pub(crate) fn edit_with_effects(&mut self, edit: &mut impl FnMut(&mut Self)) {
        edit(self);
        for effect in &mut self.effects {
            effect.edit_with_effects(edit);
        }
    }

    /// The gravest severity among this finding and its effects.
    pub(crate) fn gravest(&self) -> Severity {
        let effects = self.effects.iter().map(Self::gravest);
        effects.fold(self.severity, Severity::min)
    }
}

/// Something that was not examined.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Skipped {
    pub(crate) what: String,
    /// Why, and what would let it run.
    pub(crate) why: String,
}

/// Where rules put their results. A rule can add to it, and cannot look into it.
#[derive(Debug, Default)]
pub(crate) struct Findings(Judgement);

/// Everything that the rules said.
#[derive(Debug, Default)]
pub(crate) struct Judgement {
    pub(crate) found: Vec<Finding>,
    pub(crate) skipped: Vec<Skipped>,
    /// Why the verdict cannot be `sound`, even with no error.
    pub(crate) doubt: Option<String>,
}

impl Judgement {
    /// Takes in what `other` says of lines and matters that this does not cover yet.
    pub(crate) fn add_new(&mut self, other: Self) {
        for finding in other.found {
            let is_same =
                |known: &Finding| known.kind == finding.kind && known.place == finding.place;
            let mut known = self.found.iter().flat_map(Finding::with_effects);
            // What is a warning on one node may be an error on another.
            if !known.any(|known| is_same(known) && known.gravest() <= finding.gravest()) {
                self.found
                    .retain(|milder| !is_same(milder) || !milder.effects.is_empty());
                self.found.push(finding);
            }
        }
        for skipped in other.skipped {
            push_new(&mut self.skipped, skipped);
        }
    }
}

impl Findings {
    /// Adds a finding, unless the same one is there already.
    pub(crate) fn add(&mut self, finding: Finding) {
        push_new(&mut self.0.found, finding);
    }

    /// Notes that something which matters to the verdict was not examined.
    pub(crate) fn skip(&mut self, what: impl Into<String>, why: impl Into<String>) {
        let (what, why) = (what.into(), why.into());
        push_new(&mut self.0.skipped, Skipped { what, why });
    }

    /// Makes the verdict `unproven` at best. The words follow "but" in the last line.
    pub(crate) fn doubt(&mut self, words: impl Into<String>) {
        self.0.doubt.get_or_insert(words.into());
    }

    pub(crate) fn finish(self) -> Judgement {
        self.0
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

impl Extend<Finding> for Findings {
    fn extend<T: IntoIterator<Item = Finding>>(&mut self, findings: T) {
        for finding in findings {
            self.add(finding);
        }
    }
}
