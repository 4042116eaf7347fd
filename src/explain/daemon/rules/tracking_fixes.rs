//! Edits that put `vrrp_script` and `track_script` where keepalived needs them.

use crate::explain::facts::Facts;
use crate::explain::findings::Fix;
use crate::explain::fixes;
use crate::keepalived::config::{Instance, Line, Script};

/// The edits that have these instances track a script.
pub(crate) fn track_in(facts: &Facts, instances: &[&Instance], script: &Script) -> Fix {
    add_with_tracking(facts, instances, script, "")
}

/// The same, and they get these lines too.
fn add_with_tracking(facts: &Facts, instances: &[&Instance], script: &Script, lines: &str) -> Fix {
    let list = format!("{lines}track_script {{\n    {}\n}}", script.name);
    let Some(first) = instances.first() else {
        return Fix::from("add to each vrrp_instance that it should guard:").text(list);
    };
    let add = |fix: Fix, instance: &&Instance| fix.then(fixes::add_to_instance(instance, &list));
    let additions = instances.iter().rev().fold(Fix::new(), add);
    if !first.line.is_above(&script.line) {
        return additions;
    }
    let are_above = instances.iter().all(|it| it.line.is_above(&script.line));
    match lift(facts, script, &first.line) {
        Some((removal, insertion)) if are_above => removal.then(additions).then(insertion),
        _ => additions.then(move_in_words(script, &first.line)),
    }
}

/// The edits for an instance's lines at the top level that end with a `track_script`, as when all
/// that `init` prints is pasted in one place.
pub(super) fn move_into_instances(facts: &Facts, stray: &Line) -> Option<Fix> {
    let config = facts.config()?;
    let mut lines = config.lines(facts.installation.version());
    lines.retain(|line| line.file == stray.file && line.number >= stray.number);
    let list = lines.iter().position(|it| it.code().contains(['{', '}']))?;
    let [opening, entry, end] = lines.get(list..)?.first_chunk()?;
    let script = config.script(entry.code().trim())?;
    // Settings such as a hook's `--vip` are meant for one instance.
    let is_certain = list == 0 || config.instances.len() == 1;
    let is_list = opening.code().trim() == "track_script {" && end.code().trim() == "}";
    if !is_certain || !is_list || !script.line.is_above(stray) {
        return None;
    }
    let setting = |line: &Line| format!("{}\n", line.code().trim());
    let settings: String = lines[..list].iter().map(setting).collect();
    let removal = fixes::delete_lines(stray, end);
    let mut instances: Vec<_> = config.instances.iter().collect();
    instances.retain(|instance| !instance.is_guarded_by(&script.name));
    let additions = add_with_tracking(facts, &instances, script, &settings);
    if instances.is_empty() {
        settings.is_empty().then_some(removal)
    } else if instances.iter().all(|it| it.line.is_above(stray)) {
        Some(removal.then(additions))
    } else {
        let are_below = instances.iter().all(|it| stray.is_above(&it.line));
        are_below.then(|| additions.then(removal))
    }
}

/// The edits that move the block of a script above this line.
pub(crate) fn move_above(facts: &Facts, script: &Script, target: &Line) -> Fix {
    match lift(facts, script, target) {
        Some((removal, insertion)) => removal.then(insertion),
        None => move_in_words(script, target),
    }
}

fn move_in_words(script: &Script, target: &Line) -> Fix {
    let name = &script.name;
    format!("move the block `vrrp_script {name}` above {target}").into()
}

/// The removal and the insertion that move a block up; `None` if it cannot be moved line by line.
fn lift(facts: &Facts, script: &Script, target: &Line) -> Option<(Fix, Fix)> {
    let is_movable = |end: &&Line| target.is_above(end) && end.file == script.line.file;
    let end = script.end.as_ref().filter(is_movable)?;
    // Above `script_user`, the script would lose its user at the reload.
    let global_user = facts.config()?.script_user.as_ref();
    if script.user.is_none() && global_user.is_some_and(|user| target.is_above(&user.line)) {
        return None;
    }
    let text = facts.config()?.text_of(&end.file)?;
    let lines: Vec<&str> = text.lines().collect();
    let block = lines.get(script.line.number - 1..end.number)?.join("\n");
    if !block.trim_start().starts_with("vrrp_script") || !block.trim_end().ends_with('}') {
        return None;
    }
    let insertion = Fix::new().insert_below(target.numbered(target.number - 1), &block);
    Some((fixes::delete_lines(&script.line, end), insertion))
}
