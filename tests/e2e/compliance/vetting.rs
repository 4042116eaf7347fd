//! Who runs a script, whether it is accepted, and what it inherits.

use super::loading::{case, check_all};

const SECURE_ROOT: &str = "enable_script_security\nscript_user root";
const DEFAULT_ACCOUNT: &str = "echo keepalived_script:x:995:996::/: >>/etc/passwd";
const USER: &str = "script-user";
const MISSING: &str = "script-missing";
const INSECURE: &str = "script-insecure";
const NOT_EXECUTABLE: &str = "script-not-executable";
const EXEC_FAILS: &str = "script-exec-fails";

#[test]
fn the_user_is_as_predicted() {
    check_all(&[
        case("user").with("user probe"),
        case("user and group").with("user probe kube"),
        case("root with another group").with("user root kube"),
        case("user above script").replace("chk {\n", "chk {\nuser probe\n"),
        case("script_user").globals("script_user probe kube"),
        case("script_user below the script").after("global_defs {\nscript_user probe\n}"),
        case("user over script_user")
            .globals("script_user probe")
            .with("user root"),
        case("the default account").setup(DEFAULT_ACCOUNT),
        case("script_user over the default account")
            .globals("script_user root")
            .setup(DEFAULT_ACCOUNT),
        case("the daemon's own groups").through(&["setpriv", "--groups", "996"]),
        case("an unknown user").with("user ghost").blames(USER),
        case("an unknown group")
            .with("user probe ghosts")
            .blames(USER),
        case("a numeric user").with("user 997").blames(USER),
        case("an unknown script_user")
            .globals("script_user ghost")
            .blames(USER),
        case("security and no user")
            .globals("enable_script_security")
            .blames(USER),
        case("security and the default account")
            .globals("enable_script_security")
            .setup(DEFAULT_ACCOUNT),
    ]);
}

#[test]
fn files_are_found_as_predicted() {
    check_all(&[
        case("a missing file")
            .script("/opt/ha/gone")
            .blames(MISSING),
        case("a name in PATH")
            .script("\"record a\"")
            .setup("cp record /usr/local/bin"),
        case("a name in PATH, for a user other than root")
            .script("record")
            .with("user probe")
            .setup("cp record /usr/local/bin")
            .blames(MISSING),
        case("a name in PATH, and a slash")
            .script("\"record /a\"")
            .setup("cp record /usr/local/bin"),
        case("a name that is not in PATH")
            .script("record")
            .blames(MISSING),
        case("an assignment first")
            .script("\"A=1 /opt/ha/record\"")
            .blames(MISSING),
        case("a relative path").script("opt/ha/record"),
        case("dots and double slashes").script("/opt//ha/./record"),
        case("a link")
            .script("/opt/link")
            .setup("ln -s ha/record /opt/link"),
        case("a link beside its target")
            .script("/opt/ha/alias")
            .setup("ln -s record alias"),
        case("a link to a program")
            .script("\"/opt/link /opt/ha/record\"")
            .setup("cp /bin/sh shell; ln -s ha/shell /opt/link"),
        case("a linked directory")
            .script("/opt/link/record")
            .setup("ln -s ha /opt/link"),
        case("a link to nothing")
            .script("/opt/ha/link")
            .setup("ln -s gone link")
            .blames(MISSING),
        case("a directory that the user cannot enter")
            .with("user probe")
            .setup("chmod 700 .")
            .blames(MISSING),
    ]);
}

#[test]
fn modes_are_judged_as_predicted() {
    let secure = |name| case(name).globals(SECURE_ROOT);
    check_all(&[
        case("not executable")
            .setup("chmod 644 record")
            .blames(NOT_EXECUTABLE),
        case("executable by its owner alone")
            .with("user probe")
            .setup("chmod 744 record")
            .blames(NOT_EXECUTABLE),
        case("executable by a supplementary group")
            .with("user probe")
            .setup("chgrp kube record; chmod 750 record")
            .blames(NOT_EXECUTABLE),
        case("executable by the named group")
            .with("user probe kube")
            .setup("chgrp kube record; chmod 750 record"),
        case("another's file, without security").setup("chown probe record"),
        secure("another's file")
            .setup("chown probe record")
            .blames(INSECURE),
        secure("a directory that all may write")
            .setup("chmod 777 .")
            .blames(INSECURE),
        secure("a sticky directory").setup("chmod 1777 ."),
        secure("writable by the group root").setup("chmod 775 record"),
        secure("writable by another group")
            .setup("chgrp kube record; chmod 775 record")
            .blames(INSECURE),
        secure("a link to an unsafe file")
            .script("/opt/link")
            .setup("ln -s ha/record /opt/link; chmod 777 .")
            .blames(INSECURE),
        secure("an unsafe file for a plain user")
            .with("user probe")
            .setup("chmod 777 . record"),
        secure("an unsafe file for the group root")
            .with("user probe root")
            .setup("chmod 777 record")
            .blames(INSECURE),
    ]);
}

#[test]
fn what_cannot_be_started_counts_as_passing() {
    check_all(&[
        case("a CRLF script")
            .setup("sed -i '1s/$/\\r/' record")
            .blames(EXEC_FAILS),
        case("a missing interpreter")
            .setup("sed -i '1s/sh/gone/' record")
            .blames(EXEC_FAILS),
        case("no #! line")
            .setup("sed -i 1d record")
            .depends_on_the_build(),
        case("a missing loader")
            .script("\"/opt/ha/shell /opt/ha/record\"")
            .setup("sed 's/ld-linux/ld-other/' /bin/sh >shell; chmod 755 shell")
            .blames(EXEC_FAILS),
        case("a noexec mount")
            .setup("mount --bind /opt/ha /opt/ha; mount -o remount,bind,noexec /opt/ha")
            .blames(EXEC_FAILS),
        case("no right to change groups")
            .with("user root kube")
            .through(&["setpriv", "--bounding-set", "-setgid"])
            .blames(EXEC_FAILS),
    ]);
}

#[test]
fn the_context_is_as_predicted() {
    check_all(&[
        case("the daemon's directory").through(&["-C", "/opt/ha"]),
        case("a path from the daemon's directory")
            .script("./record")
            .through(&["-C", "/opt/ha"]),
        case("the daemon's variables").through(&["HOME=/root", "LD_LIBRARY_PATH=/none"]),
        case("the daemon's PATH")
            .script("record")
            .through(&["PATH=/opt/ha:/usr/bin:/bin"]),
        case("a configured umask").globals("umask 027"),
    ]);
}
