//! The statements of a `vrrp_script` block.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use super::instance::MAX_WEIGHT;
use super::line::Setting;
use super::model::Script;
use super::problem::Problems;
use super::statement::Statement;
use super::tracking::block_weight;
use super::words::{Escapes, leading_integer, milliseconds, plain_words, quoted_words, text};
use crate::keepalived::version::Version;

const MAX_SECONDS: i64 = 4294;

pub(crate) fn apply(script: &mut Script, statement: &Statement, problems: &mut Problems) {
    match statement.keyword {
        "script" => set_command(script, statement, problems),
        "user" => script.user = statement.account(),
        "interval" => script.interval = period(statement, problems).or(script.interval.take()),
        "timeout" => script.timeout = period(statement, problems).or(script.timeout.take()),
        "rise" => script.rise = count(statement, problems),
        "fall" => {
            script.fall = count(statement, problems);
            script.fall_line = Some(statement.line.clone());
        }
        "weight" => script.weight = Some(block_weight(statement, MAX_WEIGHT, problems)),
        _ => {}
    }
}

fn set_command(script: &mut Script, statement: &Statement, problems: &mut Problems) {
    let Some((command, rest)) = command_words(statement) else {
        let mut problem = statement.open_quote();
        problem.lose(Some("script"));
        return problems.report(problem.fatal_if(true));
    };
    script.command = command.map(|command| statement.setting(command));
    // One string, since a line can hold hundreds of words.
    let lost: Vec<String> = rest.iter().map(|word| requote(word)).collect();
    script.lost_words = (!lost.is_empty()).then(|| lost.join(" "));
}

/// The first quoting pass: the command, and the words after it. `None` if a quote is left open.
pub(super) fn command_words(statement: &Statement) -> Option<(Option<OsString>, Vec<String>)> {
    let words = if statement.version.splits_with_quotes() {
        quoted_words(statement.raw, Escapes::first_pass(statement.version))
    } else {
        let words = plain_words(statement.raw).0.into_iter();
        (!statement.open_quote).then(|| words.map(<[u8]>::to_vec).collect())
    };
    let mut words = words?.into_iter().skip(1);
    let command = words.next().map(OsString::from_vec);
    Some((command, words.map(|word| text(&word)).collect()))
}

/// A word as it must stand inside `script "..."` to stay one argument.
fn requote(word: &str) -> String {
    if word.is_empty() || word.contains([' ', '\t']) {
        return format!("'{word}'");
    }
    word.to_owned()
}

fn period(statement: &Statement, problems: &mut Problems) -> Option<Setting<Duration>> {
    let word = statement.operand(0);
    let takes_fractions = statement.version >= Version(2, 3, 2);
    if takes_fractions && let Some(millis @ 1..=4_294_000) = milliseconds(word) {
        return Some(statement.setting(Duration::from_millis(millis)));
    }
    let (seconds, exact) = leading_integer(word);
    let used = (0..=MAX_SECONDS).contains(&seconds).then(|| seconds.max(1));
    if !exact || used != Some(seconds) {
        problems.report(statement.bad_value(0, "whole seconds from 1 to 4294", used));
    }
    used.map(|seconds| statement.setting(Duration::from_secs(seconds as u64)))
}

fn count(statement: &Statement, problems: &mut Problems) -> u32 {
    let (count, exact) = leading_integer(statement.operand(0));
    let used = i32::try_from(count).unwrap_or(1).max(1);
    if !exact || i64::from(used) != count {
        problems.report(statement.bad_value(0, "a whole number from 1 up", Some(used.into())));
    }
    used as u32
}
