//! Entries of the `track_` lists, and the blocks that define a tracked process or file.

use std::time::Duration;

use super::instance::{Ignored, MAX_WEIGHT, Track, Tracked, Weight};
use super::line::Setting;
use super::model::Config;
use super::problem::Problems;
use super::statement::Statement;
use super::words::{leading_integer, milliseconds};

const WEIGHT_RANGE: &str = "a whole number from -253 to 253";

/// A `vrrp_track_process` block, or a `track_file` block at the top level.
#[derive(Debug, Clone)]
pub(crate) struct Tracker {
    pub(crate) name: String,
    /// The program's name, or the file's path.
    pub(crate) target: Option<String>,
    /// How many such processes must run.
    pub(crate) quorum: usize,
    /// `delay` or `terminate_delay`: how long keepalived waits for a process to come back.
    pub(crate) delay: Duration,
    /// The number in a file is multiplied by it.
    weight: Setting<Weight>,
}

impl Tracker {
    pub(super) fn new(kind: Tracked, opening: &Statement) -> Self {
        Self {
            name: opening.operand(0).to_owned(),
            target: None,
            quorum: 1,
            delay: Duration::ZERO,
            weight: opening.setting(Weight {
                amount: (kind == Tracked::File).into(),
                reverse: false,
            }),
        }
    }

    pub(super) fn apply(&mut self, statement: &Statement, problems: &mut Problems) {
        let word = statement.operand(0);
        match statement.keyword {
            "process" | "file" => self.target = statement.operands.first().cloned(),
            "delay" | "terminate_delay" => {
                let millis = milliseconds(word).unwrap_or(0);
                self.delay = Duration::from_millis(millis.min(u32::MAX.into()));
            }
            "quorum" => self.quorum = word.parse().unwrap_or(1),
            // The range is wider by one than a script's.
            "weight" => self.weight = block_weight(statement, MAX_WEIGHT + 1, problems),
            _ => {}
        }
    }
}

/// Reads `NAME [weight N [reverse]]`. `config` holds the blocks above the entry.
pub(super) fn track(
    kind: Tracked,
    entry: &Statement,
    config: &Config,
    problems: &mut Problems,
) -> Track {
    let inherited = inherited_weight(kind, entry, config);
    let mut track = Track {
        kind,
        name: entry.keyword.into(),
        line: entry.line.clone(),
        ignored: inherited.is_none().then_some(Ignored::Undefined),
        weight: inherited.unwrap_or_else(|| entry.setting(Weight::default())),
    };
    if entry.operand(0) != "weight" || entry.operands.len() < 2 {
        if !entry.operands.is_empty() && entry.version.reverses_weights() {
            track.ignored.get_or_insert(Ignored::BadOption);
        }
        return track;
    }
    let (amount, exact) = leading_integer(entry.operand(1));
    let valid = amount.unsigned_abs() <= MAX_WEIGHT as u64 + 1;
    if valid {
        // Only a file can have -254, which puts the instance into FAULT.
        let most = MAX_WEIGHT + i32::from(kind == Tracked::File);
        track.weight.value.amount = (amount as i32).clamp(-most, most);
        track.weight.line = entry.line.clone();
    }
    if !valid || !exact {
        let used = Some(track.weight.value.amount.into());
        problems.report(entry.bad_value(1, WEIGHT_RANGE, used));
    }
    match entry.operand(2) {
        "reverse" => track.weight.value.reverse = entry.version.reverses_weights(),
        "noreverse" => track.weight.value.reverse = false,
        _ => {}
    }
    track
}

/// The weight of the block that an entry names; `None` if there is no such block.
fn inherited_weight(kind: Tracked, entry: &Statement, config: &Config) -> Option<Setting<Weight>> {
    Some(match kind {
        Tracked::Script => {
            let script = config.script(entry.keyword)?;
            let (value, line) = (Weight::default(), script.line.clone());
            script.weight.clone().unwrap_or(Setting { value, line })
        }
        Tracked::Process | Tracked::File => config.tracker(kind, entry.keyword)?.weight.clone(),
        Tracked::Interface | Tracked::Bfd => entry.setting(Weight::default()),
    })
}

/// Reads `weight N [reverse]` in the block of a script, process or file, where `most` is allowed.
pub(super) fn block_weight(
    statement: &Statement,
    most: i32,
    problems: &mut Problems,
) -> Setting<Weight> {
    let (amount, exact) = leading_integer(statement.operand(0));
    if !exact || amount.unsigned_abs() > most as u64 {
        problems.report(statement.bad_value(0, WEIGHT_RANGE, Some(amount)));
    }
    statement.setting(Weight {
        amount: amount.clamp(-0xffff, 0xffff) as i32,
        reverse: statement.operand(1) == "reverse" && statement.version.reverses_weights(),
    })
}
