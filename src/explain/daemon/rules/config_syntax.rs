//! Lines that keepalived would misread.

use std::io::ErrorKind;

use super::tracking_fixes::move_into_instances;
use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, FindingKind, Findings, Fix, Harm, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::format::text::{clip, shell_path};
use crate::keepalived::config::limits::{MAX_LINE, MAX_PROBLEMS};
use crate::keepalived::config::{
    Config, Line, MisreadLine, ProblemKind, ReadError, in_ascii, is_instance_keyword,
};

pub(crate) const CONFIG_SYNTAX: &FindingKind = &FindingKind {
    id: "config-syntax",
    harm: Harm::Now,
    meaning: "keepalived would misread its configuration. It may have an unknown keyword, a byte \
        order mark, a quote or brace that is not closed, or an include that matches no file. \
        keepalived usually runs without that part.",
    advice: "Correct the line and reload keepalived. `keepalived -t` does not find all of these.",
};

pub(crate) const RULE: Rule = Rule {
    kinds: &[CONFIG_SYNTAX],
    judge,
};

/// The longest word of the config that a headline repeats.
const MAX_WORD: usize = 24;

fn judge(facts: &Facts, findings: &mut Findings) {
    if let Some(error) = &facts.config.error {
        return judge_unread(facts, error, findings);
    }
    let Some(config) = facts.examined_config() else {
        return;
    };
    let rejected = super::config_rejected::rejected(facts);
    for problem in &config.problems {
        if let ProblemKind::Unreadable(path, error) = &problem.kind {
            let what = format!("{}, included at {}", path.display(), problem.line);
            findings.skip(what, format!("{error}; run this with sudo"));
        } else if !rejected.iter().any(|it| *it.line() == problem.line) {
            findings.add(finding(facts, problem));
        }
    }
    note_unread_parts(facts, config, findings);
}

fn note_unread_parts(facts: &Facts, config: &Config, findings: &mut Findings) {
    for line in &config.left_out {
        if config.unknown_values.contains(line) {
            let why = "it comes from keepalived's environment, which root can read \
                only while keepalived runs";
            findings.skip(format!("the value at {line}"), why);
        } else {
            let why = "they are not beside the config; name the node's files with --root";
            findings.skip(format!("the files included at {line}"), why);
        }
    }
    if config.problems.len() >= MAX_PROBLEMS {
        let why = format!("only the first {MAX_PROBLEMS} are shown");
        findings.skip("further faults of syntax", why);
    }
    if facts.matches_no_config_id() {
        let what = format!("the lines for @{}", clip(&config.ids.join(", @"), 200));
        let id = facts.installation.dialect.config_id.as_deref();
        let id = id.unwrap_or("unknown");
        let why = format!("this node's id, from -i or its host name, is {id}");
        findings.skip(what, why);
    }
}

fn judge_unread(facts: &Facts, error: &ReadError, findings: &mut Findings) {
    let message = "the config exceeds a limit, and was not read";
    let refusal = CONFIG_SYNTAX.error(Subject::Config, message);
    match error {
        ReadError::Refused(line, limit) => {
            findings.add(refusal.at(line).evidence(limit.to_string()))
        }
        ReadError::Unreadable(_, cause) if cause.kind() == ErrorKind::FileTooLarge => {
            findings.add(refusal.evidence(error.to_string()));
        }
        // A command can be tried on a node that has no config yet.
        ReadError::Unreadable(_, cause)
            if cause.kind() == ErrorKind::NotFound && !facts.settings.command.is_empty() => {}
        ReadError::Unreadable(..) => findings.skip("keepalived's config", error.to_string()),
    }
}

fn finding(facts: &Facts, problem: &MisreadLine) -> Finding {
    let loss = match &problem.lost[..] {
        _ if problem.fatal => {
            Some("keepalived gives up or crashes because of this, so it holds no VIP".to_owned())
        }
        [] => None,
        lost => Some(format!("keepalived runs without `{}`", lost.join("`, `"))),
    };
    describe(facts, problem)
        .at(place(problem))
        .breaks([Thing::Line(problem.line.clone())])
        .breaks(problem.may_have_lost().into_iter().map(Thing::Keyword))
        .breaks(problem.fatal.then_some(Thing::Startup))
        .evidence_from(loss)
        .then(fixes::reload(facts))
}

fn place(problem: &MisreadLine) -> Span {
    match &problem.kind {
        _ if problem.line.number == 0 => Span::file(&*problem.line.file),
        ProblemKind::UnknownKeyword { word, .. }
        | ProblemKind::BadValue { word, .. }
        | ProblemKind::BadAddress { word, .. }
        | ProblemKind::Undefined(word)
        | ProblemKind::MissingInclude(word) => Span::marked(&problem.line, word),
        _ => (&problem.line).into(),
    }
}

/// Whether it changes what runs or where the VIP goes.
fn is_harmful(problem: &MisreadLine) -> bool {
    let is_misread = match &problem.kind {
        // The script still runs, as the default user. If that user cannot run it, that is an error.
        ProblemKind::UnknownKeyword { block: Some(_), .. } if problem.lost == ["script_user"] => {
            return false;
        }
        ProblemKind::ByteOrderMark | ProblemKind::LongLine => {
            !in_ascii(problem.line.code()).trim().is_empty()
        }
        ProblemKind::MissingInclude(_)
        | ProblemKind::SkippedFile(_)
        | ProblemKind::BadAddress { .. } => true,
        ProblemKind::BadValue { keyword, used, .. } => keyword == "priority" || *used == Some(0),
        _ => false,
    };
    is_misread || problem.fatal || !problem.lost.is_empty()
}

/// The headline, the first evidence and the fix.
pub(super) fn describe(facts: &Facts, problem: &MisreadLine) -> Finding {
    let (line, code) = (&problem.line, problem.line.code().trim());
    let severity = Severity::error_if(is_harmful(problem));
    let new = |message: &str| Finding::new(CONFIG_SYNTAX, Subject::Config, severity, message);
    let ignores = |word| format!("keepalived ignores `{}`", clip(word, MAX_WORD));
    match &problem.kind {
        ProblemKind::ByteOrderMark => new("the file starts with a byte order mark")
            .evidence("keepalived reads the mark as part of the first word")
            .fix(drop_byte_order_mark(facts, line)),
        ProblemKind::LongLine => new(&format!("keepalived cuts this line after {MAX_LINE} bytes"))
            .fix("shorten the line; a long command can go into a script file"),
        ProblemKind::OpenQuote => {
            new("a quote on this line is never closed").fix(close_quote(line))
        }
        ProblemKind::LookAlike(odd) => new(&format!(
            "this line has U+{:04X}, which is not ASCII",
            *odd as u32
        ))
        .evidence(
            "it only looks like a space or a punctuation mark; keepalived reads it as a letter",
        )
        .fix(fixes::substitute(line, line.code(), &in_ascii(line.code()))),
        ProblemKind::UnknownKeyword { word, block, meant } => {
            let (message, fix) = unknown_keyword(facts, problem, word, *block, meant.as_deref());
            new(&message).fix(fix)
        }
        ProblemKind::TooNew(feature, since) => {
            let version = facts.installation.version();
            new(&format!(
                "this line needs keepalived {since}, and this is {version}"
            ))
            .evidence(format!("this release does not know {feature}"))
            .fix(format!(
                "write the config without that, or upgrade keepalived to {since} or later"
            ))
        }
        ProblemKind::Unclosed => {
            new("this block is never closed").fix("add `}` after the last line of the block")
        }
        ProblemKind::MissingBrace => new("no `{` opens this block").fix(add_brace(line)),
        ProblemKind::StrayBrace => {
            new("a brace on this line belongs to no block").fix(match code.len() {
                1 => Fix::new().delete(line),
                _ => "remove the brace".into(),
            })
        }
        ProblemKind::MissingValue(keyword) => new(&format!("`{keyword}` has no value"))
            .fix(format!("put the value after `{keyword}`, on the same line")),
        ProblemKind::BadValue {
            word,
            expected,
            used,
            ..
        } => {
            let uses = |used| format!("keepalived uses {used} for `{}`", clip(word, MAX_WORD));
            new(&used.map_or(ignores(word), uses))
                .evidence(format!("it is not {expected}"))
                .fix(correct_value(line, word, expected))
        }
        ProblemKind::BadAddress { word, expected } => new(&ignores(word))
            .evidence(format!("it is not {expected}"))
            .fix(format!("write {expected}")),
        ProblemKind::Duplicate(first) => new("this name is taken, so keepalived skips this block")
            .evidence(format!("the first block of this name is at {first}"))
            .fix("rename or remove one of the two"),
        ProblemKind::Undefined(name) => new(&format!("{} is not defined", clip(name, 36)))
            .evidence("keepalived reads its braces as those of a block")
            .fix("write the value here; keepalived does not look for this name in the environment"),
        ProblemKind::BadRepetition => new("keepalived cannot expand this repetition")
            .fix("write ~SEQ(NAME, FIRST, STEP, LAST) or ~LST(NAME, A, B)"),
        ProblemKind::MissingInclude(name) if name.contains('"') => {
            new("this include finds no file")
                .evidence(format!(
                    "keepalived reads the quotes as part of the name {name}"
                ))
                .fix(fixes::substitute(line, code, &code.replace('"', "")))
        }
        ProblemKind::MissingInclude(pattern) => new("this include finds no file")
            .evidence(format!("no file matches {pattern}"))
            .fix("correct the path; a relative one starts at the directory of this file"),
        ProblemKind::SkippedFile(path) | ProblemKind::Unreadable(path, _) => {
            let (name, file) = (shell_path(path), fixes::host_path(facts, path));
            new("keepalived skips a file of the config")
                .evidence(format!("{name} is executable, or is not a regular file"))
                // Without `x`, nobody could enter a directory.
                .fix(Fix::new().run(format!("test -d {file} || chmod a-x {file}")))
        }
    }
}

/// The headline and the fix.
fn unknown_keyword(
    facts: &Facts,
    problem: &MisreadLine,
    word: &str,
    block: Option<&str>,
    meant: Option<&str>,
) -> (String, Fix) {
    let line = &problem.line;
    if block.is_none() && is_instance_keyword(word) {
        let words = "move it into its vrrp_instance, or remove the `}` that closes that too early";
        let fix = move_into_instances(facts, line).unwrap_or(words.into());
        return (format!("`{word}` is outside every instance"), fix);
    }
    let fix = match (meant, block) {
        (Some(meant), _) => fixes::substitute(line, word, meant),
        (None, None) => "remove the line, or the `}` above that closes its block".into(),
        _ if problem.lost.is_empty() && !line.code().contains(['{', '}']) => {
            let removal = Fix::new().delete(line).then(fixes::reload(facts));
            removal.or("correct its spelling, or move it into the block that it belongs to")
        }
        _ => "correct its spelling, move it into the block that it belongs to, or remove it".into(),
    };
    let place = block.map_or("at the top level".into(), |block| format!("in {block}"));
    let word = clip(word, MAX_WORD);
    (format!("unknown keyword `{word}` {place}"), fix)
}

fn close_quote(line: &Line) -> Fix {
    let code = line.code().trim();
    if code.matches('"').count() % 2 == 1 && !code.contains(['#', '!']) {
        return fixes::substitute(line, code, &format!("{code}\""));
    }
    "close the quote; outside double quotes, # and ! start a comment".into()
}

fn drop_byte_order_mark(facts: &Facts, line: &Line) -> Fix {
    let file = fixes::host_path(facts, &line.file);
    if line.code().starts_with('\u{feff}') {
        return fixes::rewrite(&file, "tail -c +4");
    }
    fixes::rewrite(&file, "iconv -f UTF-16 -t UTF-8")
}

fn add_brace(line: &Line) -> Fix {
    let code = line.code().trim();
    let is_list = code.starts_with("track_") || code.starts_with("virtual_ipaddress");
    match code.split_once([' ', '\t']) {
        Some((keyword, entry)) if is_list => {
            Fix::new().replace(line, &format!("{keyword} {{\n    {}\n}}", entry.trim()))
        }
        _ => fixes::substitute(line, code, &format!("{code} {{")),
    }
}

/// A typographic dash, or a unit of seconds after the number, leaves no doubt about what was meant.
fn correct_value(line: &Line, word: &str, expected: &str) -> Fix {
    if word.ends_with(';') && !line.code().trim_end().ends_with(word) {
        return "put each statement on a line of its own, with no semicolon".into();
    }
    let plain = in_ascii(word);
    let plain = plain.trim().trim_end_matches(['s', ';', ',']);
    if plain != word && (plain.parse::<i16>().is_ok() || matches!(plain, "PASS" | "AH")) {
        return fixes::substitute(line, word, plain);
    }
    format!("write {expected}").into()
}
