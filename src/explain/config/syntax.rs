//! `config-syntax`: lines that keepalived would misread.

use super::{Subject, error_if, marked};
use crate::explain::finding::{Finding, FindingId, Findings};
use crate::format::text::{clip, shell_word};
use crate::keepalived::config::limits::{MAX_LINE, MAX_PROBLEMS};
use crate::keepalived::config::{Problem, ProblemKind};
use crate::keepalived::version::Version;

pub fn examine(subject: &Subject, findings: &mut Findings) {
    let (config, node) = (subject.config, subject.installation);
    for problem in &config.problems {
        match &problem.kind {
            ProblemKind::Unreadable(path, error) => {
                let what = format!("{}, included at {}", path.display(), problem.line);
                findings.skip(what, format!("{error}; run this with sudo"));
            }
            _ => findings.add(finding(problem, node.version())),
        }
    }
    if config.problems.len() >= MAX_PROBLEMS {
        let why = format!("only the first {MAX_PROBLEMS} are shown");
        findings.skip("further faults of syntax", why);
    }
    if subject.matches_no_id() {
        let what = format!("the lines for @{}", clip(&config.ids.join(", @"), 200));
        let id = node.dialect.config_id.as_deref().unwrap_or("unknown");
        findings.skip(
            what,
            format!("this node's id, from -i or its host name, is {id}"),
        );
    }
}

fn finding(problem: &Problem, version: Version) -> Finding {
    let (message, fix) = describe(problem, version);
    let mut finding = Finding::new(
        FindingId::ConfigSyntax,
        error_if(is_harmful(problem)),
        message,
    );
    finding = finding.fix(fix).at(match &problem.kind {
        ProblemKind::UnknownKeyword { word, .. }
        | ProblemKind::BadValue { word, .. }
        | ProblemKind::Undefined(word)
        | ProblemKind::MissingInclude(word) => marked(&problem.line, word),
        _ => (&problem.line).into(),
    });
    if let Some(place) = &mut finding.place.as_mut().filter(|it| it.line == Some(0)) {
        (place.line, place.source) = (None, None);
    }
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

/// Whether it changes what runs or where the VIP goes, as far as we can tell.
fn is_harmful(problem: &Problem) -> bool {
    let text = problem.line.text.trim_start_matches('\u{feff}').trim();
    let is_misread = match &problem.kind {
        ProblemKind::ByteOrderMark | ProblemKind::LongLine => {
            !text.is_empty() && !text.starts_with(['#', '!'])
        }
        ProblemKind::MissingInclude(_) | ProblemKind::SkippedFile(_) => true,
        ProblemKind::BadValue { used, .. } => {
            text.starts_with("priority") || text.contains("weight") && *used == Some(0)
        }
        _ => false,
    };
    is_misread || problem.fatal || !problem.lost.is_empty()
}

/// The message and the fix.
fn describe(problem: &Problem, version: Version) -> (String, String) {
    let text = problem.line.text.trim();
    let plain = |message: &str, fix: &str| (message.to_owned(), fix.to_owned());
    match &problem.kind {
        ProblemKind::ByteOrderMark => {
            let file = shell_word(&problem.line.file.to_string_lossy());
            let fix = match text.starts_with('\u{feff}') {
                true => format!("sed -i '1s/^\\xef\\xbb\\xbf//' {file}"),
                false => format!("save {file} as UTF-8, not UTF-16"),
            };
            plain(
                "the file starts with a byte order mark, which spoils its first word",
                &fix,
            )
        }
        ProblemKind::LongLine => (
            format!("this line is longer than {MAX_LINE} bytes, where keepalived cuts it"),
            "shorten it; a long command can go into a script file".to_owned(),
        ),
        ProblemKind::OpenQuote => {
            let is_odd = text.matches('"').count() % 2 == 1 && !text.contains(['#', '!']);
            let fix = match is_odd {
                true => format!("{text}\""),
                false => "close the quote; outside double quotes, # and ! start a comment".into(),
            };
            plain("a quote on this line is never closed", &fix)
        }
        ProblemKind::UnknownKeyword { word, block, meant } => {
            let place = block.map_or("at the top level".to_owned(), |it| format!("in {it}"));
            let fix = match (meant, block) {
                (Some(meant), _) => match text.split_once('=').filter(|_| word.contains('=')) {
                    Some((_, value)) => format!("{meant} {}", value.trim()),
                    None => text.replacen(word, meant, 1),
                },
                (None, Some(_)) => "remove the line, or move it into its own block".to_owned(),
                (None, None) => "remove the line, or the `}` above that closes its block".into(),
            };
            (
                format!("keepalived knows no `{}` {place}", clip(word, 60)),
                fix,
            )
        }
        ProblemKind::TooNew(feature, since) => (
            format!("{feature} needs keepalived {since}, and this is {version}"),
            format!("write it without that, or upgrade keepalived to {since} or later"),
        ),
        ProblemKind::Unclosed => plain("this block is never closed", "add `}` after its last line"),
        ProblemKind::MissingBrace => {
            let is_list = text.starts_with("track_") || text.starts_with("virtual_ipaddress");
            let fix = match text.split_once([' ', '\t']).filter(|_| is_list) {
                Some((keyword, entry)) => format!("{keyword} {{\n    {}\n}}", entry.trim()),
                None => format!("{text} {{"),
            };
            plain("no `{` opens this block", &fix)
        }
        ProblemKind::StrayBrace => plain("this brace belongs to no block", "remove it"),
        ProblemKind::MissingValue(keyword) => (
            format!("`{keyword}` has no value"),
            format!("put the value after `{keyword}`, on the same line"),
        ),
        ProblemKind::BadValue {
            word,
            expected,
            used,
        } => {
            let word = clip(word, 60);
            let outcome = used.map_or("ignores it".to_owned(), |used| format!("uses {used}"));
            let message = format!("`{word}` is not {expected}; keepalived {outcome}");
            (
                message,
                format!("write {expected}, in plain ASCII and with no unit"),
            )
        }
        ProblemKind::Duplicate(first) => (
            format!("this name is taken at {first}, so keepalived skips this block"),
            "rename or remove one of the two".to_owned(),
        ),
        ProblemKind::Undefined(reference) => (
            format!("{reference} is not defined, so its braces are read as those of a block"),
            "write the value here; keepalived does not look in the environment".to_owned(),
        ),
        ProblemKind::BadRepetition => plain(
            "keepalived cannot expand this repetition",
            "write ~SEQ(NAME, FIRST, STEP, LAST) or ~LST(NAME, A, B)",
        ),
        ProblemKind::MissingInclude(pattern) => {
            let fix = match pattern.contains('"') {
                true => text.replace('"', ""),
                false => "correct the path, which starts at this file's directory".to_owned(),
            };
            (format!("no file matches {pattern}"), fix)
        }
        ProblemKind::SkippedFile(path) | ProblemKind::Unreadable(path, _) => {
            let path = shell_word(&path.to_string_lossy());
            let message = format!("keepalived skips {path}: it is executable, or no regular file");
            (message, format!("chmod a-x {path}"))
        }
    }
}
