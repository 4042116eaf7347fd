//! Lines that keepalived would misread.

use std::io::ErrorKind;

use crate::explain::facts::Facts;
use crate::explain::findings::{
    Finding, Findings, Fix, Harm, Kind, Severity, Span, Subject, Thing,
};
use crate::explain::fixes;
use crate::explain::rule::Rule;
use crate::explain::scripts::rules::script_not_tracked::move_into_instances;
use crate::format::text::{clip, shell_path};
use crate::keepalived::config::limits::{MAX_LINE, MAX_PROBLEMS};
use crate::keepalived::config::{Line, Problem, ProblemKind, ReadError};

pub(crate) const CONFIG_SYNTAX: &Kind = &Kind {
    id: "config-syntax",
    harm: Harm::Now,
    meaning: "keepalived would misread its configuration: an unknown keyword, a byte-order mark, \
        an open quote or brace, or an include that matches nothing. It mostly carries on \
        without that part.",
    advice: "Correct the line and reload keepalived. `keepalived -t` lets several of these \
        through.",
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
    for problem in &config.problems {
        if let ProblemKind::Unreadable(path, error) = &problem.kind {
            let what = format!("{}, included at {}", path.display(), problem.line);
            findings.skip(what, format!("{error}; run this with sudo"));
        } else {
            findings.add(finding(facts, problem));
        }
    }
    for line in &config.left_out {
        findings.skip(
            format!("the files included at {line}"),
            "they are not beside the config; name the node's files with --root",
        );
    }
    if config.problems.len() >= MAX_PROBLEMS {
        let why = format!("only the first {MAX_PROBLEMS} are shown");
        findings.skip("further faults of syntax", why);
    }
    if facts.matches_no_config_id() {
        let what = format!("the lines for @{}", clip(&config.ids.join(", @"), 200));
        let id = facts
            .installation
            .dialect
            .config_id
            .as_deref()
            .unwrap_or("unknown");
        findings.skip(
            what,
            format!("this node's id, from -i or its host name, is {id}"),
        );
    }
}

fn judge_unread(facts: &Facts, error: &ReadError, findings: &mut Findings) {
    let refusal = Finding::new(
        CONFIG_SYNTAX,
        Subject::Config,
        Severity::Error,
        "the config passes a limit, and was not read",
    );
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

fn finding(facts: &Facts, problem: &Problem) -> Finding {
    let finding = describe(facts, problem)
        .at(place(problem))
        .breaks([Thing::Line(problem.line.clone())])
        .breaks(problem.may_have_lost().into_iter().map(Thing::Keyword))
        .breaks(problem.fatal.then_some(Thing::Startup))
        .then(fixes::reload(facts));
    if problem.fatal {
        return finding.evidence("keepalived gives up or crashes over this, so it holds no VIP");
    }
    if problem.lost.is_empty() {
        return finding;
    }
    finding.evidence(format!(
        "it carries on without `{}`",
        problem.lost.join("`, `")
    ))
}

fn place(problem: &Problem) -> Span {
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

/// Whether it changes what runs or where the VIP goes, as far as we can tell.
fn is_harmful(problem: &Problem) -> bool {
    let text = problem.line.text.trim_start_matches('\u{feff}').trim();
    let is_misread = match &problem.kind {
        ProblemKind::ByteOrderMark | ProblemKind::LongLine => {
            !text.is_empty() && !text.starts_with(['#', '!'])
        }
        ProblemKind::MissingInclude(_)
        | ProblemKind::SkippedFile(_)
        | ProblemKind::BadAddress { .. } => true,
        ProblemKind::BadValue { used, .. } => {
            text.starts_with("priority") || text.contains("weight") && *used == Some(0)
        }
        _ => false,
    };
    is_misread || problem.fatal || !problem.lost.is_empty()
}

/// The headline, the first evidence and the fix.
fn describe(facts: &Facts, problem: &Problem) -> Finding {
    let (line, text) = (&problem.line, problem.line.text.trim());
    let severity = Severity::error_if(is_harmful(problem));
    let new = |message: &str| Finding::new(CONFIG_SYNTAX, Subject::Config, severity, message);
    match &problem.kind {
        ProblemKind::ByteOrderMark => new("the file starts with a byte order mark")
            .evidence("keepalived takes it for a part of the first word")
            .fix(drop_byte_order_mark(facts, line)),
        ProblemKind::LongLine => new(&format!("keepalived cuts this line after {MAX_LINE} bytes"))
            .fix("shorten it; a long command can go into a script file"),
        ProblemKind::OpenQuote => {
            new("a quote on this line is never closed").fix(close_quote(line))
        }
        ProblemKind::UnknownKeyword {
            word, block: None, ..
        } if word == "track_script" => {
            let fix = move_into_instances(facts, line).unwrap_or_else(|| {
                "move the list into each vrrp_instance, below the vrrp_script that it names".into()
            });
            new("this `track_script` is outside every instance").fix(fix)
        }
        ProblemKind::UnknownKeyword { word, block, meant } => {
            let place = block.map_or("at the top level".to_owned(), |block| format!("in {block}"));
            new(&format!(
                "unknown keyword `{}` {place}",
                clip(word, MAX_WORD)
            ))
            .fix(correct_keyword(facts, problem, word, *block, *meant))
        }
        ProblemKind::TooNew(feature, since) => {
            let version = facts.installation.version();
            new(&format!(
                "this line needs keepalived {since}, and this is {version}"
            ))
            .evidence(format!("{version} does not know {feature}"))
            .fix(format!(
                "write it without that, or upgrade keepalived to {since} or later"
            ))
        }
        ProblemKind::Unclosed => {
            new("this block is never closed").fix("add `}` after its last line")
        }
        ProblemKind::MissingBrace => new("no `{` opens this block").fix(add_brace(line)),
        ProblemKind::StrayBrace if text.len() == 1 => {
            new("this brace belongs to no block").fix(Fix::new().delete(line))
        }
        ProblemKind::StrayBrace => new("a brace on this line belongs to no block").fix("remove it"),
        ProblemKind::MissingValue(keyword) => new(&format!("`{keyword}` has no value"))
            .fix(format!("put the value after `{keyword}`, on the same line")),
        ProblemKind::BadValue {
            word,
            expected,
            used,
        } => {
            let shown = clip(word, MAX_WORD);
            let message = match used {
                Some(used) => format!("keepalived uses {used} for `{shown}`"),
                None => format!("keepalived ignores `{shown}`"),
            };
            new(&message)
                .evidence(format!("it is not {expected}"))
                .fix(correct_value(line, word, expected))
        }
        ProblemKind::BadAddress { word, expected } => {
            new(&format!("keepalived ignores `{}`", clip(word, MAX_WORD)))
                .evidence(format!("it is not {expected}"))
                .fix(format!("write {expected}"))
        }
        ProblemKind::Duplicate(first) => new("this name is taken, so keepalived skips this block")
            .evidence(format!("the first is at {first}"))
            .fix("rename or remove one of the two"),
        ProblemKind::Undefined(reference) => {
            new(&format!("{} is not defined", clip(reference, 36)))
                .evidence("keepalived reads its braces as those of a block")
                .fix("write the value here; keepalived does not look in the environment")
        }
        ProblemKind::BadRepetition => new("keepalived cannot expand this repetition")
            .fix("write ~SEQ(NAME, FIRST, STEP, LAST) or ~LST(NAME, A, B)"),
        ProblemKind::MissingInclude(pattern) if pattern.contains('"') => {
            new("keepalived takes the quotes for a part of the name")
                .evidence(format!("no file matches {pattern}"))
                .fix(Fix::new().replace(line, &text.replace('"', "")))
        }
        ProblemKind::MissingInclude(pattern) => new("this include finds no file")
            .evidence(format!("no file matches {pattern}"))
            .fix("correct the path, which starts at this file's directory"),
        ProblemKind::SkippedFile(path) | ProblemKind::Unreadable(path, _) => {
            let shown = shell_path(path);
            new("keepalived skips a file of the config")
                .evidence(format!("{shown} is executable, or no regular file"))
                .fix(Fix::new().run(format!("chmod a-x {}", fixes::host_path(facts, path))))
        }
    }
}

fn drop_byte_order_mark(facts: &Facts, line: &Line) -> Fix {
    let file = fixes::host_path(facts, &line.file);
    if line.text.starts_with('\u{feff}') {
        return fixes::rewrite(&file, "tail -c +4");
    }
    fixes::rewrite(&file, "iconv -f UTF-16 -t UTF-8")
}

fn close_quote(line: &Line) -> Fix {
    let text = line.text.trim();
    if text.matches('"').count() % 2 == 1 && !text.contains(['#', '!']) {
        return Fix::new().replace(line, &format!("{text}\""));
    }
    "close the quote; outside double quotes, # and ! start a comment".into()
}

fn correct_keyword(
    facts: &Facts,
    problem: &Problem,
    word: &str,
    block: Option<&str>,
    meant: Option<&str>,
) -> Fix {
    let line = &problem.line;
    match (meant, word.split_once('='), block) {
        (Some(meant), Some((_, "")), _) | (Some(meant), None, _) => {
            fixes::substitute(line, word, meant)
        }
        (Some(meant), Some((_, value)), _) => {
            fixes::substitute(line, word, &format!("{meant} {value}"))
        }
        (None, _, Some(_)) if !problem.lost.is_empty() => {
            "move it into the block that it belongs to".into()
        }
        (None, _, Some(_)) if !line.text.contains(['{', '}']) => Fix::new()
            .delete(line)
            .then(fixes::reload(facts))
            .or("move it into the block that it belongs to"),
        (None, _, Some(_)) => "remove this block, or move it to where it belongs".into(),
        (None, _, None) => "remove the line, or the `}` above that closes its block".into(),
    }
}

fn add_brace(line: &Line) -> Fix {
    let text = line.text.trim();
    let code = text.split(['#', '!']).next().unwrap_or(text).trim_end();
    let is_list = code.starts_with("track_") || code.starts_with("virtual_ipaddress");
    let braced = match code.split_once([' ', '\t']) {
        Some((keyword, entry)) if is_list => format!("{keyword} {{\n    {}\n}}", entry.trim()),
        _ => format!("{code} {{"),
    };
    Fix::new().replace(line, &braced)
}

/// A typographic dash, or a unit of seconds after the number, leaves no doubt about what was meant.
fn correct_value(line: &Line, word: &str, expected: &str) -> Fix {
    let plain = word.replace(
        ['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'],
        "-",
    );
    let plain = plain.trim_end_matches(['s', ';', ',']);
    if plain != word && plain.parse::<i16>().is_ok() {
        return fixes::substitute(line, word, plain);
    }
    format!("write {expected}, in plain ASCII and with no unit").into()
}
