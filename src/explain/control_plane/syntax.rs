//! The words for each mistake that the readers of units, manifests and arguments notice.

use super::fault::{Faults, Impact, Remedy, quote};
use crate::explain::finding::{FindingId, Severity};
use crate::node::problem::{Kind, Problem};
use crate::node::root::file_name;

/// Adds a fault for a problem.
pub fn report(faults: &mut Faults<'_>, id: FindingId, problem: &Problem) {
    let (template, advice) = wording(&problem.kind);
    let mut message = template.replace("WHO", faults.component.role.name());
    let mut advice = advice.to_owned();
    match &problem.kind {
        Kind::Yaml(complaint) => message += complaint,
        Kind::SamePod([first, second]) => {
            message += &format!("{} and {}", file_name(first), file_name(second));
            let is_copy = file_name(first).len() > file_name(second).len();
            let copy = if is_copy { first } else { second };
            advice = format!("move {} out of its directory", copy.display());
        }
        _ => message = message.replace("TEXT", &quote(problem.at.trim())),
    }
    let impact = match problem.kind {
        Kind::Shadowed | Kind::SamePod(_) => Impact::MayStop,
        Kind::NotAssignment | Kind::BadEnvironment => Impact::MayStop,
        _ => Impact::Stops,
    };
    let remedy = Remedy {
        edits: &problem.edits,
        advice: &advice,
    };
    if is_habit(&problem.kind) && fold(faults, &message, problem) {
        return;
    }
    let fault = faults.add(id, impact, message, &problem.at, remedy);
    // The stock unit of etcd 3.3 on CentOS does this, and works.
    if problem.kind == Kind::Shadowed {
        fault.finding.severity = Severity::Note;
        fault.group = Some(advice);
    }
}

/// Whether a mistake is apt to be on every line, with the same cure for each.
fn is_habit(kind: &Kind) -> bool {
    matches!(
        kind,
        Kind::SpaceAfterBackslash
            | Kind::MissingBackslash
            | Kind::DoubledBackslash
            | Kind::CarriageReturn
            | Kind::QuotedBackslash
            | Kind::StrayBackslash
            | Kind::OddSpace
    )
}

/// Adds the problem's line to the file's earlier fault with this message, if it has one.
fn fold(faults: &mut Faults<'_>, message: &str, problem: &Problem) -> bool {
    let Some(here) = faults.sources.locate(&problem.at) else {
        return false;
    };
    let mut findings = faults.found.iter_mut().map(|it| &mut it.finding);
    let Some(first) = findings.find(|it| {
        it.message == message && it.place.as_ref().is_some_and(|it| it.file == here.file)
    }) else {
        return false;
    };
    match first.evidence.first_mut() {
        Some(lines) => *lines += &format!(", {}", here.line),
        None => (first.evidence).push(format!("the same mistake is on line {}", here.line)),
    }
    true
}

/// The message, in which WHO is the component and TEXT the text at fault, and the advice.
fn wording(kind: &Kind) -> (&'static str, &'static str) {
    const CONTINUE: &str = "end every line but the last with a backslash, and nothing after it";
    match kind {
        Kind::SpaceAfterBackslash => (
            "white space after a backslash keeps it from continuing the line of WHO's options",
            CONTINUE,
        ),
        Kind::MissingBackslash => (
            "WHO loses the options on the next lines, because this line has no backslash",
            CONTINUE,
        ),
        Kind::DoubledBackslash => (
            "two backslashes do not continue the line of WHO's options: only a here-document halves them",
            CONTINUE,
        ),
        Kind::CarriageReturn => (
            "the backslash does not continue the line of WHO's options, because the file has DOS line ends",
            "run dos2unix on the file, or sed -i 's/\\r$//'",
        ),
        Kind::QuotedBackslash => (
            "single quotes keep this backslash, so it becomes part of WHO's options",
            "delete the backslash: a quoted value runs on without one",
        ),
        Kind::BlankLine => (
            "WHO loses the options after this blank line, which ends the continued one",
            "delete the blank line",
        ),
        Kind::ExtraBackslash => (
            "this backslash makes the next directive an argument of WHO",
            "delete the backslash after the last option",
        ),
        Kind::Comment => (
            "systemd takes no `#` here for a comment, so it becomes part of WHO's settings",
            "delete the comment, or move it to a line of its own above the directive",
        ),
        Kind::ContinuedComment => (
            "the backslash that ends this comment makes the next line of WHO's settings a comment too",
            "delete the backslash",
        ),
        Kind::NotAssignment => (
            "systemd ignores this line of WHO's unit, which is not of the form Key=value",
            "join it to the line above with a backslash, or delete it",
        ),
        Kind::OutsideService => (
            "systemd ignores TEXT outside the [Service] section of WHO's unit",
            "put a line [Service] above it",
        ),
        Kind::Misspelled => (
            "systemd ignores TEXT in WHO's unit: no directive has that name",
            "write ExecStart, Environment or EnvironmentFile",
        ),
        Kind::BadSection => (
            "systemd refuses WHO's unit, because this section header does not end with `]`",
            "leave only the header on the line",
        ),
        Kind::RunTogether => (
            "systemd misreads WHO's unit: this line holds several directives",
            "put each section header and each directive on a line of its own",
        ),
        Kind::IgnoredInclude => (
            "systemd ignores this .include in WHO's unit",
            "put the text of that file in place of this line",
        ),
        Kind::MissingInclude => (
            "WHO's unit includes TEXT, which does not exist",
            "correct the path",
        ),
        Kind::NotUtf8 => (
            "systemd refuses this line of WHO's settings, which is not UTF-8",
            "save the file as UTF-8",
        ),
        Kind::OpenQuote => ("a quote in WHO's settings is not closed", "close the quote"),
        Kind::BadEnvironment => (
            "systemd ignores part of this Environment= of WHO, which is not NAME=value",
            "put double quotes round each whole assignment, and double any backslash",
        ),
        Kind::UnquotedEnvironment => (
            "WHO loses the options after the first space, because this Environment= has no quotes",
            "put double quotes round the whole assignment",
        ),
        Kind::BadName => (
            "systemd ignores this variable of WHO: it takes no `export` or byte order mark before a name",
            "start the line with the variable's name",
        ),
        Kind::BadSpecifier => (
            "systemd refuses TEXT in WHO's unit: `%` starts a specifier, and that is none",
            "write %% for a percent sign",
        ),
        Kind::RelativePath => (
            "systemd refuses TEXT in WHO's unit, which is not an absolute path",
            "write the absolute path, without quotes",
        ),
        Kind::MissingFile => (
            "systemd cannot start WHO, because its environment file TEXT does not exist",
            "correct the path, or put `-` before it if the file is optional",
        ),
        Kind::NoCommand => (
            "WHO's unit has no command",
            "add an ExecStart= line to its [Service] section",
        ),
        Kind::SecondCommand => (
            "systemd refuses WHO's unit, because it has more than one command",
            "put an empty ExecStart= above the one that is to replace the others",
        ),
        Kind::NotExpanded => (
            "systemd does not expand TEXT here for WHO: it knows only ${NAME}, and $NAME as a whole word",
            "write ${NAME}, and set any default with Environment=",
        ),
        Kind::NotSplit => (
            "WHO gets all the options in TEXT as one argument, since braces keep systemd from splitting it",
            "write $NAME without braces",
        ),
        Kind::Yaml(_) => (
            "WHO's file is not valid YAML: ",
            "correct the indentation or quoting at or just above this line; use no tabs",
        ),
        Kind::NotString => (
            "the kubelet refuses WHO's manifest, because YAML reads this argument as a map or list",
            "write --name=value, in quotes if it holds a colon and a space",
        ),
        Kind::NoVolume => (
            "the kubelet refuses WHO's manifest, because it mounts TEXT and has no such volume",
            "give the mount the name of an entry in `volumes`",
        ),
        Kind::NoContainer => (
            "WHO's manifest defines no container",
            "restore the file, or correct the indentation of `spec` and `containers`",
        ),
        Kind::SamePod(_) => (
            "the kubelet reads two manifests for WHO, and may run either: ",
            "",
        ),
        Kind::Dashes => (
            "WHO refuses TEXT: a long option starts with two plain dashes",
            "start the option with --",
        ),
        Kind::Stray => (
            "WHO gets the argument TEXT, which is neither an option nor an option's value",
            "write each option as --name=value, with no space in the value",
        ),
        Kind::OddSpace => (
            "WHO gets a no-break space, or other invisible text, as an argument",
            "type the white space of this line again",
        ),
        Kind::CurlyQuote => (
            "WHO gets the curly quote TEXT as part of an argument",
            "type the opening and closing quotes again, as plain ones",
        ),
        Kind::StrayBackslash => (
            "WHO gets this backslash as part of the option's value",
            "delete the backslash, which continues no line here",
        ),
        Kind::SplitValue => (
            "white space after TEXT cuts a value of WHO in two, and the rest is refused",
            "write the whole value on one line, with no space in it",
        ),
        Kind::SpaceInFlag => (
            "WHO misreads TEXT, because white space follows its name",
            "write --name=value, with no space round the `=`",
        ),
        Kind::DetachedSwitch => (
            "WHO refuses the word after TEXT: a switch takes its value only after `=`",
            "write --name=true or --name=false",
        ),
        Kind::Joined => (
            "WHO gets TEXT as part of the previous option's value",
            "make it an argument of its own: an item of the list in a manifest, after a space elsewhere",
        ),
        Kind::Shadowed => (
            "WHO has TEXT and an option for the same setting, which it refuses since release 3.4",
            "delete either the variable or the option",
        ),
    }
}
