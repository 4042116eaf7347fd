//! The words for each mistake that the readers of units, manifests and arguments notice.

use crate::node::problem::Mistake;

/// The headline, the detail, and the advice for when no corrected line can be shown.
///
/// In these texts, WHO is the component and TEXT the text at fault.
pub(super) fn wording(kind: &Mistake) -> [&'static str; 3] {
    const CONTINUE: &str = "end every line but the last with a backslash, and nothing after it";
    match kind {
        Mistake::SpaceAfterBackslash => [
            "WHO has a space after a backslash",
            "white space after a backslash keeps it from continuing the line of WHO's options",
            CONTINUE,
        ],
        Mistake::MissingBackslash => [
            "WHO's file lacks a backslash",
            "WHO loses the options on the next lines, because this line has no backslash",
            CONTINUE,
        ],
        Mistake::DoubledBackslash => [
            "WHO's file has doubled backslashes",
            "two backslashes do not continue the line of WHO's options: only a here-document halves them",
            CONTINUE,
        ],
        Mistake::CarriageReturn => [
            "WHO's file has DOS line ends",
            "the backslash does not continue the line of WHO's options, because the file has DOS line ends",
            "run dos2unix on the file, or sed -i 's/\\r$//'",
        ],
        Mistake::QuotedBackslash => [
            "WHO's file has a quoted backslash",
            "single quotes keep this backslash, so it becomes part of WHO's options",
            "delete the backslash: a quoted value continues on the next line without it",
        ],
        Mistake::BlankLine => [
            "a blank line cuts WHO's options short",
            "WHO loses the options after this blank line, which ends the continued one",
            "delete the blank line",
        ],
        Mistake::ExtraBackslash => [
            "WHO's unit has a backslash too many",
            "this backslash makes the next directive an argument of WHO",
            "delete the backslash after the last option",
        ],
        Mistake::Comment => [
            "a comment is part of WHO's settings",
            "`#` does not start a comment here, so the text becomes part of WHO's settings",
            "delete the comment, or move it to a line of its own above the directive",
        ],
        Mistake::ContinuedComment => [
            "a comment hides a setting of WHO",
            "the backslash that ends this comment makes the next line of WHO's settings a comment too",
            "delete the backslash",
        ],
        Mistake::NotAssignment => [
            "systemd ignores a line of WHO's unit",
            "systemd ignores this line of WHO's unit, which is not of the form Key=value",
            "join it to the line above with a backslash, or delete it",
        ],
        Mistake::OutsideService => [
            "WHO's unit lacks a [Service] header",
            "systemd ignores TEXT outside the [Service] section of WHO's unit",
            "put a line [Service] above it",
        ],
        Mistake::Misspelled => [
            "WHO's unit misspells a directive",
            "systemd ignores TEXT in WHO's unit: no directive has that name",
            "write ExecStart, Environment or EnvironmentFile",
        ],
        Mistake::BadSection => [
            "WHO's unit has a bad section header",
            "systemd refuses WHO's unit, because this section header does not end with `]`",
            "leave only the header on the line",
        ],
        Mistake::RunTogether => [
            "WHO's unit has lines run together",
            "systemd misreads WHO's unit: this line holds several directives",
            "put each section header and each directive on a line of its own",
        ],
        Mistake::IgnoredInclude => [
            "systemd ignores WHO's .include",
            "only a unit's main file may include another, and only before systemd 246",
            "put the text of that file in place of this line",
        ],
        Mistake::MissingInclude => [
            "WHO's unit includes a missing file",
            "WHO's unit includes TEXT, which does not exist",
            "correct the path",
        ],
        Mistake::NotUtf8 => [
            "WHO's settings are not UTF-8",
            "systemd refuses this line of WHO's settings, which is not UTF-8",
            "save the file as UTF-8",
        ],
        Mistake::Utf16 => [
            "a file of WHO is saved as UTF-16",
            "WHO gets none of the settings in this file, because its reader takes only UTF-8",
            "save the file as UTF-8",
        ],
        Mistake::OpenQuote => [
            "a quote in WHO's file is not closed",
            "systemd drops the line, or takes the next lines for part of it",
            "close the quote",
        ],
        Mistake::BadEnvironment => [
            "WHO's Environment= is malformed",
            "systemd ignores part of this Environment= of WHO, which is not NAME=value",
            "put double quotes around each whole assignment, and double any backslash",
        ],
        Mistake::UnquotedEnvironment => [
            "WHO's Environment= lacks quotes",
            "WHO loses the options after the first space, because this Environment= has no quotes",
            "put double quotes around the whole assignment",
        ],
        Mistake::BadName => [
            "systemd ignores a variable of WHO",
            "systemd ignores this variable of WHO: `export` or a byte order mark is not allowed before a name",
            "start the line with the variable's name",
        ],
        Mistake::BadSpecifier => [
            "WHO's unit has a bad % specifier",
            "systemd refuses TEXT in WHO's unit: `%` starts a specifier, and this one is not valid",
            "write %% for a percent sign",
        ],
        Mistake::RelativePath => [
            "WHO's unit has a relative path",
            "systemd refuses TEXT in WHO's unit, which is not an absolute path",
            "write the absolute path, without quotes",
        ],
        Mistake::MissingFile => [
            "WHO's environment file is missing",
            "systemd cannot start WHO, because its environment file TEXT does not exist",
            "correct the path, or put `-` before it if the file is optional",
        ],
        Mistake::NoCommand => [
            "WHO's unit has no command",
            "systemd refuses a service without ExecStart=",
            "add an ExecStart= line to its [Service] section",
        ],
        Mistake::SecondCommand => [
            "WHO's unit has more than one command",
            "systemd refuses WHO's unit, because it has more than one command",
            "put an empty ExecStart= above the one that is to replace the others",
        ],
        Mistake::NotExpanded => [
            "a variable of WHO is not expanded",
            "systemd does not expand TEXT here for WHO: it knows only ${NAME}, and $NAME as a whole word",
            "write ${NAME}, and set any default with Environment=",
        ],
        Mistake::NotSplit => [
            "WHO gets many options as one",
            "WHO gets all the options in TEXT as one argument, since braces keep systemd from splitting it",
            "write $NAME without braces",
        ],
        Mistake::Yaml(_) => [
            "WHO's file is not valid YAML",
            "the parser says: ",
            "correct the indentation or quoting at or just above this line; use no tabs",
        ],
        Mistake::NotString => [
            "an argument of WHO is not a string",
            "the kubelet refuses WHO's manifest, because YAML reads this argument as a map or list",
            "write --name=value, in quotes if it holds a colon and a space",
        ],
        Mistake::NoVolume => [
            "WHO's manifest lacks a volume",
            "the kubelet refuses WHO's manifest, because it mounts TEXT and has no such volume",
            "give the mount the name of an entry in `volumes`",
        ],
        Mistake::NoContainer => [
            "WHO's manifest defines no container",
            "the kubelet starts nothing for it",
            "restore the file, or correct the indentation of `spec` and `containers`",
        ],
        Mistake::SamePod(_) => [
            "there are two manifests for WHO",
            "the kubelet reads two manifests for WHO, and may run either: ",
            "move the copy out of the kubelet's directory",
        ],
        Mistake::Dashes => [
            "an option of WHO lacks two dashes",
            "WHO refuses TEXT: a long option starts with two plain dashes",
            "start the option with --",
        ],
        Mistake::Stray => [
            "WHO gets a stray argument",
            "WHO gets the argument TEXT, which is neither an option nor an option's value",
            "write each option as --name=value, with no space in the value",
        ],
        Mistake::OddSpace => [
            "WHO gets a no-break space",
            "WHO gets a no-break space, or other invisible text, as an argument",
            "type the white space of this line again",
        ],
        Mistake::CurlyQuote => [
            "WHO gets a curly quote",
            "WHO gets the curly quote TEXT as part of an argument",
            "type the opening and closing quotes again, as plain ones",
        ],
        Mistake::StrayBackslash => [
            "WHO gets a stray backslash",
            "WHO gets this backslash as part of the option's value",
            "delete the backslash, which continues no line here",
        ],
        Mistake::SplitValue => [
            "a space cuts a value of WHO in two",
            "white space after TEXT cuts a value of WHO in two, and the rest is refused",
            "write the whole value on one line, with no space in it",
        ],
        Mistake::SpaceInFlag => [
            "an option of WHO has a space in it",
            "WHO misreads TEXT, because white space follows its name",
            "write --name=value, with no space around the `=`",
        ],
        Mistake::DetachedSwitch => [
            "a switch of WHO lacks its `=`",
            "WHO refuses the word after TEXT: a switch takes its value only after `=`",
            "write --name=true or --name=false",
        ],
        Mistake::Joined => [
            "WHO gets two options as one",
            "WHO gets TEXT as part of the previous option's value",
            "make it an argument of its own: an item of the list in a manifest, after a space elsewhere",
        ],
        Mistake::Shadowed => [
            "WHO has one setting twice",
            "WHO has TEXT and an option for the same setting, which it refuses since release 3.4",
            "delete either the variable or the option",
        ],
    }
}
