//! Mistakes on the command line.

use apicheck_support::{APICHECK, KEEPALIVED_CONF, Output};

use super::{config, explain, node_with};

#[test]
fn a_mistake_exits_64_and_is_named() {
    let bundle = node_with(&config(&format!("{APICHECK} --insecure")));
    let root = bundle.directory();
    for (arguments, said) in [
        (&["refusd"][..], "did you mean `refused`?"),
        (&["99"], "`99` is not an exit code"),
        (&["keepalived.conf"], "a config goes after --config"),
        (&["./check.sh"], "a command goes after `--`"),
        (&["21", "--run"], "cannot be used with '--run'"),
        (&["--bogus"], "--bogus"),
        (&["--user", "root"], "not provided:\n  <COMMAND>"),
        (
            &["--user", "root", "--root", root],
            "'--user <NAME>' cannot be used with '--root",
        ),
        (&["--listen", "soon"], "a bare number is seconds"),
        (
            &["--script", "a", "--", "true"],
            "'--script <NAME>' cannot be used with",
        ),
        (&["--timeout", "0", "--", "true"], "'0' for '--timeout"),
        (
            &["--keepalived-version", "new"],
            "'new' for '--keepalived-version",
        ),
        (&["--config", "/absent.conf"], "cannot read /absent.conf"),
        (&["--root", "/absent"], "--root /absent"),
        (
            &["--root", root, "--run"],
            "'--root <DIR>' cannot be used with",
        ),
        (
            &["--root", root, "--", "true"],
            "'--root <DIR>' cannot be used with",
        ),
        (&["--root", root, "--script", "ckh"], "the config has chk"),
        (
            &["--root", root, "--peer", "/absent.conf"],
            "--peer: cannot read",
        ),
        (
            &[
                "--config",
                bundle.path(KEEPALIVED_CONF).to_str().unwrap(),
                "--user",
                "absent",
                "--",
                "true",
            ],
            "no user `absent`",
        ),
    ] {
        let output = Output::of(&mut explain(arguments));
        assert_eq!((output.code, &*output.stdout), (64, ""), "{arguments:?}");
        assert!(
            output.stderr.contains(said),
            "{arguments:?}: {}",
            output.stderr
        );
    }
}
