//! Steps that many fixes share: editing keepalived.conf, naming a file, and reloading.

use std::path::Path;

use super::facts::Facts;
use super::findings::Fix;
use super::model::Scope;
use crate::format::text::{shell_path, shell_word};
use crate::keepalived::config::{Instance, Line, Script, Track};
use crate::node::profile::{CheckPlan, Profile};

/// What makes keepalived take in a change. It is empty for a config that keepalived has never run.
pub(crate) fn reload(facts: &Facts) -> Fix {
    match &facts.installation.daemon {
        Some(daemon) => Fix::new().run(daemon.unit().map_or_else(
            || format!("kill -HUP {}", daemon.parent.pid),
            |unit| format!("systemctl reload {}", shell_word(&unit)),
        )),
        None if facts.scope() == Scope::Bundle => Fix::new().say("then reload keepalived"),
        None if facts.scope() == Scope::Node => start(facts),
        None => Fix::new(),
    }
}

/// What starts keepalived afresh, whether it is dead or stuck.
pub(crate) fn start(facts: &Facts) -> Fix {
    let Some(unit) = &facts.keepalived_unit else {
        return Fix::new().say(
            "start keepalived again. No systemd unit runs it here, so \
            restart its pod or supervisor",
        );
    };
    let name = shell_word(unit.name.trim_end_matches(".service"));
    let mut fix = Fix::new();
    if unit.has_failed {
        // systemd refuses to start a unit that has failed too often.
        fix = fix.run(format!("systemctl reset-failed {name}"));
    }
    let is_running = facts.installation.daemon.is_some();
    let verb = if is_running { "restart" } else { "start" };
    fix.run(format!("systemctl {verb} {name}"))
}

/// The same, but empty for a config that keepalived has never run.
pub(crate) fn restart(facts: &Facts) -> Fix {
    let has_run = facts.installation.daemon.is_some() || facts.scope() == Scope::Node;
    if has_run { start(facts) } else { Fix::new() }
}

/// The command that removes the mask at `path` from a unit, whose name is a word for a shell.
pub(crate) fn unmask(name: &str, path: &Path) -> String {
    if path.starts_with("/run") {
        format!("systemctl unmask --runtime {name}")
    } else {
        format!("systemctl unmask {name}")
    }
}

/// A file that the config names, as a word for root's shell on the host.
pub(crate) fn host_path(facts: &Facts, path: &Path) -> String {
    let on_host = facts.daemon.host_paths.get(path);
    shell_path(on_host.map_or(path, |on_host| on_host))
}

/// Passes a file through a command. It is written in place, since a container may mount it alone.
pub(crate) fn rewrite(file: &str, filter: &str) -> Fix {
    Fix::new().run(format!(
        "text=$({filter} {file}) && printf '%s\\n' \"$text\" >{file}"
    ))
}

/// Replaces the first `old` on a line, and keeps the rest: an `@id`, other statements, a comment.
pub(crate) fn substitute(line: &Line, old: &str, new: &str) -> Fix {
    match line.find(old) {
        Some(span) => Fix::new().substitute(&span, new),
        // A `$NAME` stands for it, and its definition is elsewhere.
        None => Fix::new()
            .say(format!("make {line} say this in place of `{old}`:"))
            .text(new),
    }
}

/// Changes the word after `keyword` on a line.
pub(crate) fn set_value(line: &Line, keyword: &str, value: &str) -> Fix {
    let statement = format!("{keyword} {value}");
    match statement_on(line, keyword) {
        Some(old) => substitute(line, old, &statement),
        None => Fix::new().say(format!("make {line} say:")).text(statement),
    }
}

/// The part of a line from `keyword` to the end of its first operand.
fn statement_on<'a>(line: &'a Line, keyword: &str) -> Option<&'a str> {
    let text = line.code();
    let mut starts = text.match_indices(keyword).map(|(start, _)| start);
    let start = starts.find(|&start| {
        let is_word_start = start == 0 || text[..start].ends_with([' ', '\t', '{']);
        is_word_start && text[start + keyword.len()..].starts_with([' ', '\t'])
    })?;
    let operand = text[start + keyword.len()..].trim_start();
    let length = match operand.strip_prefix('"') {
        Some(quoted) => quoted.find('"')? + 2,
        None => operand.split([' ', '\t', '}', '#', '!']).next()?.len(),
    };
    Some(&text[start..text.len() - operand.len() + length])
}

/// Takes a statement off its line, or deletes a line that holds nothing else.
pub(crate) fn remove(line: &Line, statement: &str) -> Fix {
    if line.code().contains(['{', '}']) {
        return substitute(line, statement, "");
    }
    Fix::new().delete(line)
}

/// Deletes the lines from `first` to `last` of one file.
pub(crate) fn delete_lines(first: &Line, last: &Line) -> Fix {
    let numbers = (first.number..=last.number).rev();
    numbers.fold(Fix::new(), |fix, number| fix.delete(first.numbered(number)))
}

/// Changes a statement of a script's block, or adds it.
pub(crate) fn set_in_script(
    script: &Script,
    line: Option<&Line>,
    keyword: &str,
    value: &str,
) -> Fix {
    match line {
        Some(line) => set_value(line, keyword, value),
        None => add_to_block(
            &script.line,
            Some(script.command_line()),
            &format!("{keyword} {value}"),
        ),
    }
}

/// Changes a statement of an instance's block, or adds it.
pub(crate) fn set_in_instance(
    instance: &Instance,
    line: Option<&Line>,
    keyword: &str,
    value: &str,
) -> Fix {
    match line {
        Some(line) => set_value(line, keyword, value),
        None => add_to_instance(instance, &format!("{keyword} {value}")),
    }
}

pub(crate) fn add_to_instance(instance: &Instance, text: &str) -> Fix {
    let inside = instance.interface.as_ref().map(|interface| &interface.line);
    add_to_block(&instance.line, inside, text)
}

/// Adds statements to the block that `opening` starts, best below `inside`, a line in that block.
fn add_to_block(opening: &Line, inside: Option<&Line>, text: &str) -> Fix {
    let leaves_block_open = |line: &&Line| {
        let outside_quotes: String = line.code().split('"').step_by(2).collect();
        !outside_quotes.contains('}') && (*line != opening || outside_quotes.contains('{'))
    };
    match inside.into_iter().chain([opening]).find(leaves_block_open) {
        Some(line) => Fix::new().insert_below(line, text),
        None => Fix::new()
            .say(format!("add to the block at {opening}:"))
            .text(text),
    }
}

/// Gives a tracked check another weight, on the line that decides it.
pub(crate) fn set_weight(track: &Track, amount: i32) -> Fix {
    let line = &track.weight.line;
    if *line == track.line {
        set_entry_weight(track, amount)
    } else if statement_on(line, "weight").is_some() {
        set_value(line, "weight", &amount.to_string())
    } else {
        add_to_block(line, None, &format!("weight {amount}"))
    }
}

/// Gives a tracked check another weight in this entry alone.
pub(crate) fn set_entry_weight(track: &Track, amount: i32) -> Fix {
    if statement_on(&track.line, "weight").is_some() {
        return set_value(&track.line, "weight", &amount.to_string());
    }
    let entry = format!("{} weight {amount}", track.name);
    substitute(&track.line, &track.name, &entry)
}

/// The check that works on this node, if its preparations are all that it needs.
pub(crate) fn working_check(facts: &Facts) -> Option<CheckPlan> {
    // In a container, each file that it names would need a mount.
    if facts.is_live() && !facts.installation.root.is_host() {
        return None;
    }
    let profile = facts.profile.as_ref()?;
    let plan = if is_behind_balancer(facts) {
        profile.balancer_check()
    } else {
        profile.apiserver_check()?
    };
    profile.can_prepare(&plan).then_some(plan)
}

pub(crate) fn is_behind_balancer(facts: &Facts) -> bool {
    let profile = facts.profile.as_ref();
    profile.is_some_and(Profile::is_behind_balancer) && !is_balancer_unused(facts)
}

/// Whether it was seen that no client comes to a balancer here, whatever config lies about.
pub(crate) fn is_balancer_unused(facts: &Facts) -> bool {
    let balancer = facts.service.balancer.as_ref();
    matches!(facts.scope(), Scope::Node | Scope::Candidate)
        && balancer.is_none_or(|balancer| !balancer.is_relied_on)
}

pub(crate) fn run_all(commands: &[String]) -> Fix {
    commands.iter().fold(Fix::new(), Fix::run)
}
