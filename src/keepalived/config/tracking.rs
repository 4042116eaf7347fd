//! Entries of the `track_` lists, and the blocks that define a tracked process or file.

use std::time::Duration;

use super::instance::{Ignored, MAX_WEIGHT, Track, Tracked, Weight};
use super::line::{Line, Setting};
use super::model::{Config, TrackedFile, TrackedProcess};
use super::problem::Problems;
use super::statement::Statement;
use super::words::{leading_integer, milliseconds};
use crate::keepalived::version::Version;

const WEIGHT_RANGE: &str = "a whole number from -253 to 253";

/// Reads `NAME [weight N [reverse]]`. `config` holds the blocks above the entry.
pub(crate) fn track(
    kind: Tracked,
    statement: &Statement,
    config: &Config,
    version: Version,
    problems: &mut Problems,
) -> Track {
    let inherited = inherited_weight(kind, statement, config);
    let mut track = Track {
        kind,
        name: statement.keyword.into(),
        line: statement.line.clone(),
        ignored: inherited.is_none().then_some(Ignored::Undefined),
        weight: inherited.unwrap_or_else(|| statement.setting(Weight::default())),
    };
    if statement.operand(0) != "weight" || statement.operands.len() < 2 {
        if !statement.operands.is_empty() && version.reverses_weights() {
            track.ignored.get_or_insert(Ignored::BadOption);
        }
        return track;
    }
    let (amount, exact) = leading_integer(statement.operand(1));
    let valid = amount.unsigned_abs() <= MAX_WEIGHT as u64 + 1;
    if valid {
        // Only a file can have -254, which puts the instance into FAULT.
        let most = MAX_WEIGHT + i32::from(kind == Tracked::File);
        track.weight.value.amount = (amount as i32).clamp(-most, most);
        track.weight.line = statement.line.clone();
    }
    if !valid || !exact {
        let used = Some(track.weight.value.amount.into());
        problems.report(statement.bad_value(1, WEIGHT_RANGE, used));
    }
    match statement.operand(2) {
        "reverse" => track.weight.value.reverse = version.reverses_weights(),
        "noreverse" => track.weight.value.reverse = false,
        _ => {}
    }
    track
}

/// The weight of the block that an entry names; `None` if there is no such block.
fn inherited_weight(kind: Tracked, entry: &Statement, config: &Config) -> Option<Setting<Weight>> {
    let or_default = |weight: &Option<Setting<Weight>>, amount, line: &Line| {
        weight.clone().unwrap_or_else(|| Setting {
            value: Weight {
                amount,
                reverse: false,
            },
            line: line.clone(),
        })
    };
    let name = entry.keyword;
    match kind {
        Tracked::Script => {
            let script = config.script(name)?;
            Some(or_default(&script.weight, 0, &script.line))
        }
        Tracked::Process => {
            let process = config.process(name)?;
            Some(or_default(&process.weight, 0, &process.line))
        }
        Tracked::File => {
            let file = config.tracked_files.iter().find(|file| file.name == name)?;
            Some(or_default(&file.weight, 1, &file.line))
        }
        Tracked::Interface | Tracked::Bfd => Some(entry.setting(Weight::default())),
    }
}

/// Adds an entry unless an earlier one already tracks the same thing.
pub(crate) fn add_once(tracks: &mut Vec<Track>, track: Track) {
    let covers = |known: &Track| known.ignored.is_none() && known.names_same(&track);
    if !tracks.iter().any(covers) {
        tracks.push(track);
    }
}

/// Reads `weight N [reverse]` in the block of a script, process or file.
pub(crate) fn block_weight(
    statement: &Statement,
    version: Version,
    problems: &mut Problems,
) -> Setting<Weight> {
    let (amount, exact) = leading_integer(statement.operand(0));
    if !exact || amount.unsigned_abs() > MAX_WEIGHT as u64 {
        problems.report(statement.bad_value(0, WEIGHT_RANGE, Some(amount)));
    }
    statement.setting(Weight {
        amount: amount.clamp(-0xffff, 0xffff) as i32,
        reverse: statement.operand(1) == "reverse" && version.reverses_weights(),
    })
}

/// The same for a process or a file, whose range is wider by one.
fn wide_weight(
    statement: &Statement,
    version: Version,
    problems: &mut Problems,
) -> Setting<Weight> {
    if let "254" | "-254" = statement.operand(0) {
        return block_weight(statement, version, &mut Problems::default());
    }
    block_weight(statement, version, problems)
}

pub(crate) fn apply_to_process(
    process: &mut TrackedProcess,
    statement: &Statement,
    version: Version,
    problems: &mut Problems,
) {
    match statement.keyword {
        "process" => process.command = Some(statement.setting(statement.operands.to_vec())),
        "delay" | "terminate_delay" => {
            let millis = milliseconds(statement.operand(0)).unwrap_or(0);
            process.delay = Duration::from_millis(millis.min(u32::MAX.into()));
        }
        "quorum" => process.quorum = statement.operand(0).parse().unwrap_or(1),
        "weight" => process.weight = Some(wide_weight(statement, version, problems)),
        _ => {}
    }
}

pub(crate) fn apply_to_file(
    file: &mut TrackedFile,
    statement: &Statement,
    version: Version,
    problems: &mut Problems,
) {
    match statement.keyword {
        "file" => file.path = Some(statement.setting(statement.operand(0).into())),
        "weight" => file.weight = Some(wide_weight(statement, version, problems)),
        _ => {}
    }
}
