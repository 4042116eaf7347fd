//! What each statement means.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use super::grammar::{Grammar, List};
use super::keywords::{Block, decisive, listed};
use super::limits::{Limit, room_for_name};
use super::model::*;
use super::problem::{Problem, ProblemKind};
use super::settle::{GroupDraft, InstanceDraft};
use super::words::*;
use crate::keepalived::version::Version;

const MAX_SECONDS: i64 = 4294;
/// The largest weight that keepalived accepts without complaint.
pub const MAX_WEIGHT: i32 = 253;
/// Keywords without whose operand keepalived exits.
const NEED_OPERAND: &str = "interval timeout weight rise fall user priority state interface \
    virtual_router_id advert_int preempt_delay";

/// A keyword, or the first word of a list's entry, with the words after it.
pub struct Statement<'a> {
    pub keyword: &'a str,
    pub operands: &'a [String],
    pub raw: &'a [u8],
    pub open_quote: bool,
    pub line: &'a Line,
}

impl Statement<'_> {
    fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }

    fn setting<T>(&self, value: T) -> Setting<T> {
        let line = self.line.clone();
        Setting { value, line }
    }

    fn account(&self) -> Option<Setting<Account>> {
        Some(self.setting(Account {
            user: self.operands.first()?.clone(),
            group: self.operands.get(1).cloned(),
        }))
    }

    fn enables(&self) -> bool {
        listed("off false no", self.operand(0)).is_none()
    }
}

impl Grammar {
    /// Starts a named block; `None` if keepalived skips it.
    pub(super) fn open(&mut self, statement: &Statement) -> Result<Option<Block>, Limit> {
        let (name, line) = (statement.operand(0).to_owned(), statement.line.clone());
        if name.is_empty() {
            self.missing_value(statement, statement.keyword == "vrrp_script");
            return Ok(None);
        }
        let Config {
            scripts, instances, ..
        } = &mut self.config;
        let groups = &mut self.drafts.groups;
        let earlier = match statement.keyword {
            "vrrp_script" => (scripts.iter().find(|s| s.name == name)).map(|s| &s.line),
            "vrrp_instance" => (instances.iter().find(|i| i.name == name)).map(|i| &i.line),
            _ => (groups.iter().find(|g| g.name == name)).map(|g| &g.line),
        };
        if let Some(earlier) = earlier.cloned() {
            self.report(Problem::new(&line, ProblemKind::Duplicate(earlier)));
            return Ok(None);
        }
        Ok(Some(match statement.keyword {
            "vrrp_script" => {
                room_for_name(scripts.len())?;
                scripts.push(new_script(name, line));
                Block::Script
            }
            "vrrp_instance" => {
                room_for_name(instances.len())?;
                instances.push(new_instance(name, line));
                self.drafts.instances.push(InstanceDraft::default());
                Block::Instance
            }
            _ => {
                room_for_name(groups.len())?;
                groups.push(GroupDraft::new(name, line));
                Block::Group
            }
        }))
    }

    /// Applies a keyword that opens no block.
    pub(super) fn setting(&mut self, block: Block, statement: &Statement) {
        if statement.operands.is_empty() && listed(NEED_OPERAND, statement.keyword).is_some() {
            return self.missing_value(statement, true);
        }
        let config = &mut self.config;
        match (block, statement.keyword) {
            (Block::Top, "net_namespace") => {
                config.net_namespace = statement.operands.first().cloned();
            }
            (Block::Global, "script_user") => config.script_user = statement.account(),
            (Block::Global, "enable_script_security") => {
                config.script_security = Some(statement.line.clone());
            }
            (Block::Global, "umask") => config.umask = umask(&statement.operands.concat()),
            (Block::Global, "use_symlink_paths") => config.keeps_links = statement.enables(),
            (Block::Global, "vrrp_version") => {
                self.drafts.is_version_3 = statement.operand(0) == "3"
            }
            (Block::Global, "vrrp_strict") => self.drafts.strict = true,
            (Block::Global, "vrrp_down_timer_adverts") => {
                self.drafts.missed_adverts = statement.operand(0).parse().ok();
            }
            (Block::Group, "global_tracking" | "sync_group_tracking_weight") => {
                if let Some(group) = self.drafts.groups.last_mut() {
                    group.allows_weights = true;
                }
            }
            (Block::Script, _) => {
                if let Some(mut script) = config.scripts.pop() {
                    self.script_setting(&mut script, statement);
                    self.config.scripts.push(script);
                }
            }
            (Block::Instance, _) => {
                if let Some(mut instance) = config.instances.pop() {
                    self.instance_setting(&mut instance, statement);
                    self.config.instances.push(instance);
                }
            }
            _ => {}
        }
    }

    fn script_setting(&mut self, script: &mut Script, statement: &Statement) {
        match statement.keyword {
            "script" => self.command(script, statement),
            "user" => script.user = statement.account(),
            "interval" => script.interval = self.period(statement).or(script.interval.take()),
            "timeout" => script.timeout = self.period(statement).or(script.timeout.take()),
            "rise" => script.rise = self.count(statement),
            "fall" => script.fall = self.count(statement),
            "weight" => {
                let (amount, exact) = leading_integer(statement.operand(0));
                if !exact || amount.unsigned_abs() > MAX_WEIGHT as u64 {
                    self.bad_value(
                        statement,
                        0,
                        "a whole number from -253 to 253",
                        Some(amount),
                    );
                }
                script.weight = Some(statement.setting(Weight {
                    amount: amount.clamp(-0xffff, 0xffff) as i32,
                    reverse: statement.operand(1) == "reverse" && self.version.reverses_weights(),
                }));
            }
            _ => {}
        }
    }

    fn command(&mut self, script: &mut Script, statement: &Statement) {
        let words = if self.version.splits_with_quotes() {
            quoted_words(statement.raw, Escapes::first_pass(self.version))
        } else {
            let words = plain_words(statement.raw).0.into_iter();
            (!statement.open_quote).then(|| words.map(<[u8]>::to_vec).collect())
        };
        let Some(words) = words else {
            let mut problem = Problem::new(statement.line, ProblemKind::OpenQuote);
            problem.lose(Some("script"));
            return self.report(problem.fatal_if(true));
        };
        let mut words = words.into_iter().skip(1);
        script.command = (words.next()).map(|word| statement.setting(OsString::from_vec(word)));
        // One string, since a line can hold hundreds of words.
        let lost: Vec<String> = words.map(|word| requote(&text(&word))).collect();
        script.lost_words = (!lost.is_empty()).then(|| lost.join(" "));
    }

    fn period(&mut self, statement: &Statement) -> Option<Setting<Duration>> {
        let word = statement.operand(0);
        let fractions = self.version >= Version(2, 3, 2);
        if fractions && let Some(millis @ 1..=4_294_000) = milliseconds(word) {
            return Some(statement.setting(Duration::from_millis(millis)));
        }
        let (seconds, exact) = leading_integer(word);
        let used = (0..=MAX_SECONDS).contains(&seconds).then(|| seconds.max(1));
        if !exact || used != Some(seconds) {
            self.bad_value(statement, 0, "whole seconds from 1 to 4294", used);
        }
        used.map(|seconds| statement.setting(Duration::from_secs(seconds as u64)))
    }

    fn count(&mut self, statement: &Statement) -> u32 {
        let (count, exact) = leading_integer(statement.operand(0));
        let used = i32::try_from(count).unwrap_or(1).max(1);
        if !exact || i64::from(used) != count {
            self.bad_value(statement, 0, "a whole number from 1 up", Some(used.into()));
        }
        used as u32
    }

    fn instance_setting(&mut self, instance: &mut Instance, statement: &Statement) {
        let word = statement.operand(0);
        let Some(draft) = self.drafts.instances.last_mut() else {
            return;
        };
        match statement.keyword {
            "interface" => instance.interface = Some(word.to_owned()),
            "virtual_router_id" => instance.router_id = word.parse().ok(),
            "state" => draft.starts_as_master = word == "MASTER",
            "strict_mode" => draft.strict = Some(statement.enables()),
            "down_timer_adverts" => draft.missed_adverts = word.parse().ok(),
            "nopreempt" => instance.nopreempt = Some(statement.line.clone()),
            "preempt" => instance.nopreempt = None,
            "preempt_delay" => {
                let millis = milliseconds(word).filter(|&millis| millis <= 1_000_000);
                instance.preempt_delay = Duration::from_millis(millis.unwrap_or(0));
            }
            "version" => draft.is_version_3 = Some(word == "3"),
            "advert_int" => match milliseconds(word) {
                Some(millis @ 10..=255_000) => instance.advert = Duration::from_millis(millis),
                _ => self.bad_value(statement, 0, "seconds from 0.01 to 255", None),
            },
            "priority" => {
                let (number, exact) = leading_integer(word);
                let readable = exact || self.version < Version(2, 0, 6);
                let valid = u8::try_from(number).ok().filter(|&n| n > 0 && readable);
                instance.priority = valid.unwrap_or(DEFAULT_PRIORITY);
                if valid.is_none() {
                    let used = Some(DEFAULT_PRIORITY.into());
                    self.bad_value(statement, 0, "a whole number from 1 to 255", used);
                }
            }
            _ => {}
        }
    }

    /// Takes a line of a list.
    pub(super) fn entry(&mut self, list: List, statement: &Statement) -> Result<(), Limit> {
        let first = statement.keyword;
        match list {
            List::Other => {}
            List::Addresses => {
                let address = first.split('/').next().unwrap_or(first).parse();
                if let (Ok(address), Some(instance)) = (address, self.config.instances.last_mut()) {
                    self.drafts.count_entries(1)?;
                    instance.addresses.push(statement.setting(address));
                } else if first != "{" {
                    let kind = ProblemKind::BadValue {
                        word: first.to_owned(),
                        expected: "an IP address",
                        used: None,
                    };
                    self.complain(Problem::new(statement.line, kind));
                }
            }
            List::Members => {
                self.drafts.count_entries(1 + statement.operands.len())?;
                if let Some(group) = self.drafts.groups.last_mut() {
                    group.members.push(first.to_owned());
                    group.members.extend_from_slice(statement.operands);
                }
            }
            List::Scripts => {
                self.drafts.count_entries(1)?;
                let track = self.track(statement);
                let tracks = match self.block() {
                    Block::Group => self.drafts.groups.last_mut().map(|group| &mut group.tracks),
                    _ => self.config.instances.last_mut().map(|i| &mut i.tracks),
                };
                let counts =
                    |known: &Track| known.ignored.is_none() && known.script == track.script;
                if let Some(tracks) = tracks.filter(|tracks| !tracks.iter().any(counts)) {
                    tracks.push(track);
                }
            }
        }
        Ok(())
    }

    fn track(&mut self, statement: &Statement) -> Track {
        let script = (self.config.scripts.iter()).find(|script| script.name == statement.keyword);
        let mut track = Track {
            script: statement.keyword.into(),
            line: statement.line.clone(),
            weight: (script.and_then(|script| script.weight.clone())).unwrap_or_else(|| Setting {
                value: Weight::default(),
                line: script.map_or(statement.line, |script| &script.line).clone(),
            }),
            ignored: script.is_none().then_some(Ignored::Undefined),
        };
        if statement.operand(0) != "weight" || statement.operands.len() < 2 {
            if !statement.operands.is_empty() && self.version.reverses_weights() {
                track.ignored.get_or_insert(Ignored::BadOption);
            }
            return track;
        }
        let (amount, exact) = leading_integer(statement.operand(1));
        let valid = amount.unsigned_abs() <= MAX_WEIGHT as u64 + 1;
        if valid {
            track.weight.value.amount = (amount as i32).clamp(-MAX_WEIGHT, MAX_WEIGHT);
            track.weight.line = statement.line.clone();
        }
        if !valid || !exact {
            let used = Some(track.weight.value.amount.into());
            self.bad_value(statement, 1, "a whole number from -253 to 253", used);
        }
        match statement.operand(2) {
            "reverse" => track.weight.value.reverse = self.version.reverses_weights(),
            "noreverse" => track.weight.value.reverse = false,
            _ => {}
        }
        track
    }

    fn bad_value(
        &mut self,
        at: &Statement,
        index: usize,
        expected: &'static str,
        used: Option<i64>,
    ) {
        let kind = ProblemKind::BadValue {
            word: at.operand(index).to_owned(),
            expected,
            used,
        };
        self.report(Problem::new(at.line, kind));
    }

    fn missing_value(&mut self, statement: &Statement, fatal: bool) {
        let kind = ProblemKind::MissingValue(statement.keyword.to_owned());
        let mut problem = Problem::new(statement.line, kind);
        problem.lose(decisive(statement.keyword));
        self.report(problem.fatal_if(fatal));
    }
}

/// A word as it must stand inside `script "..."` to stay one argument.
fn requote(word: &str) -> String {
    match word.is_empty() || word.contains([' ', '\t']) {
        true => format!("'{word}'"),
        false => word.to_owned(),
    }
}

/// A umask as keepalived takes it: a number as C writes it, or names such as `IWGRP|IWOTH`.
pub fn umask(operand: &str) -> Option<u32> {
    let names = "IXOTH IWOTH IROTH IXGRP IWGRP IRGRP IXUSR IWUSR IRUSR";
    if let Some(number) = c_integer(operand) {
        return u32::try_from(number).ok().filter(|&bits| bits <= 0o777);
    }
    operand.split('|').try_fold(0, |bits, name| {
        Some(bits | 1 << names.split(' ').position(|known| known == name)?)
    })
}

fn new_script(name: String, line: Line) -> Script {
    Script {
        name,
        line,
        command: None,
        lost_words: None,
        user: None,
        interval: None,
        timeout: None,
        weight: None,
        rise: 1,
        fall: 1,
    }
}

fn new_instance(name: String, line: Line) -> Instance {
    Instance {
        name,
        line,
        interface: None,
        router_id: None,
        priority: DEFAULT_PRIORITY,
        addresses: Vec::new(),
        advert: Duration::from_secs(1),
        missed_adverts: 3,
        nopreempt: None,
        preempt_delay: Duration::ZERO,
        tracks: Vec::new(),
        tracks_other: false,
    }
}
