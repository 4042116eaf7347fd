//! How keepalived reads the text.

use super::loading::{case, check_all};

const SYNTAX: &str = "config-syntax";
const UNTRACKED: &str = "script-not-tracked";

#[test]
fn commands_are_split_as_predicted() {
    check_all(&[
        case("plain"),
        case("arguments").script("\"/opt/ha/record --ca  /a\tb\""),
        case("unquoted arguments").script("/opt/ha/record a b"),
        case("a word after the quotes").script("\"/opt/ha/record a\" b"),
        case("single quotes inside").script("\"/opt/ha/record 'a b' '' c'd e'f\""),
        case("single quotes outside").script("'/opt/ha/record a \"b c\"'"),
        case("escaped quotes").script(r#""/opt/ha/record \"a b\"""#),
        case("escaped blanks").script(r#""/opt/ha/record e\ f c\\ d""#),
        case("numeric escapes").script(r#""/opt/ha/record \x41 \102 \\x43""#),
        case("comment marks in quotes").script("\"/opt/ha/record a#b !c\" # d"),
        case("braces in quotes").script("\"/opt/ha/record %{code} }\""),
        case("shell operators").script("\"/opt/ha/record a && true | cat\""),
        case("an explicit shell").script("\"/bin/sh /opt/ha/record 'a b'\""),
        case("two script lines").with("script \"/opt/ha/record second\""),
        case("an open inner quote")
            .script("\"/opt/ha/record it's\"")
            .blames(SYNTAX),
        case("an open outer quote")
            .script("\"/opt/ha/record a")
            .blames(SYNTAX),
        case("an overlong line")
            .script(&format!("\"/opt/ha/record {}\"", "a".repeat(1100)))
            .blames(SYNTAX),
        case("no script line")
            .replace("    script \"/opt/ha/record\"\n", "")
            .blames("script-missing"),
    ]);
}

#[test]
fn layout_is_read_as_predicted() {
    check_all(&[
        case("CRLF")
            .script("\"/opt/ha/record a\"")
            .replace("\n", "\r\n"),
        case("a brace on its own line").replace("chk {", "chk\n{"),
        case("a brace that touches").replace("chk {", "chk{"),
        case("a list on one line").replace("{\n        chk\n    }", "{ chk }"),
        case("a comment that is not UTF-8").setup("sed -i '1i # caf\\xe9' /etc/keepalived/*.conf"),
        case("a byte order mark loses global_defs")
            .before("\u{feff}global_defs {\nscript_user probe\n}"),
        case("a byte order mark loses the script")
            .replace("vrrp_script", "\u{feff}vrrp_script")
            .blames(SYNTAX),
        case("an unknown keyword").with("colour red\nuser probe"),
        case("an unknown block closes its parent").with("extra {\n}\nuser probe"),
        case("the first of two definitions")
            .before("vrrp_script chk {\nscript \"/opt/ha/record 1\"\n}"),
        case("a block that we pass over")
            .before("static_routes {\n}\ngarp_group {\ninterfaces {\nlo\n}\n}"),
        case("a keyword without its value")
            .with("weight")
            .blames(SYNTAX),
    ]);
}

#[test]
fn expansions_and_includes_are_read_as_predicted() {
    let user_file = "printf 'user probe\\n' >/etc/keepalived/user.inc";
    check_all(&[
        case("definitions")
            .before("$A=one two\n$B=${A}!")
            .script("\"/opt/ha/record $A x${B} $A/ $UNSET ${_INSTANCE} ${_PWD}\""),
        case("a definition of several lines")
            .before("$LINES= \\\nuser probe \\\nscript \"/opt/ha/record 2\"")
            .with("$LINES"),
        case("a definition that is missing").with("fall ${FALL}\nuser probe"),
case("a sequence").with("~SEQ(N, 1, 2, 6) script \"/opt/ha/record $N \""),
        case("a list").with("~LST(N, a, b) script \"/opt/ha/record ${N}\""),
        case("the host name as id").with("@cp1 user probe\n@cp2 user root"),
        case("a negated id").with("@^cp2 user probe\n@^cp1 user root"),
        case("an id from the command line").with("@main user probe").options(&["-i", "main"]),
        case("a relative include").with("include user.inc").setup(user_file),
        case("a quoted include").with("include \"user.inc\"").setup(user_file),
        case("an include of alternatives").with("include {x,user}.inc").setup(user_file),
        case("globbed includes in order").with("include /opt/ha/*.inc").setup(
            "echo 'script \"/opt/ha/record b\"' >b.inc; echo 'script \"/opt/ha/record a\"' >a.inc",
        ),
        case("an executable include").with("include /opt/ha/x.inc").setup("echo user probe >x.inc; chmod +x x.inc"),
        case("a missing include").with("include gone.inc"),
        case("a missing strict include").with("includem gone.inc").blames(SYNTAX),
        case("another config file")
            .setup("sed 's/record/record other/' /etc/keepalived/keepalived.conf >other.conf")
            .options(&["--use-file=/opt/ha/other.conf"]),
    ]);
}

#[test]
fn tracking_is_as_predicted() {
    let group = |lines| format!("vrrp_sync_group G {{\ngroup {{\nV\n}}\n{lines}\n}}");
    let untracked = |name| case(name).replace("        chk\n", "");
    check_all(&[
        untracked("tracked by nothing").blames(UNTRACKED),
        case("a misspelt name")
            .replace("        chk\n", "check\n")
            .blames(UNTRACKED),
        case("defined after its use")
            .replace("vrrp_script chk", "vrrp_script early")
            .after("vrrp_script chk {\nscript /opt/ha/record\n}")
            .blames(UNTRACKED),
        case("two names on a line")
            .replace("        chk\n", "chk other\n")
            .blames(UNTRACKED),
        case("weighted at priority 255")
            .with("weight -2")
            .replace("priority 100", "priority 255")
            .blames(UNTRACKED),
        case("unweighted at priority 255").replace("priority 100", "priority 255"),
        case("weighted in a sync group")
            .with("weight -2")
            .after(&group(""))
            .blames(UNTRACKED),
        case("unweighted in a sync group").after(&group("")),
        case("a sync group that allows weights")
            .with("weight -2")
            .after(&group("sync_group_tracking_weight")),
        untracked("tracked by the sync group").after(&group("track_script {\nchk\n}")),
    ]);
}
