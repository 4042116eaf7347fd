//! Scripts that keepalived drops at load, or cannot start.

use crate::bundle::{APICHECK, Bundle, CHECK, config, unread};

fn secured(globals: &str, extra: &str) -> String {
    // On the first line, so that the others keep their numbers.
    format!("global_defs {{ enable_script_security }} global_defs {{ {globals} }} ")
        + &config(CHECK, extra)
}

#[test]
fn a_reload_drops_a_script_that_stands_above_script_user() {
    let text = config(CHECK, "") + "global_defs {\nenable_script_security\nscript_user probe\n}";
    Bundle::new().finds(
        &text,
        "warning script-user:2",
        &["a reload drops", "\n    user probe"],
    );
    Bundle::new().running("2.1.5").finds_nothing(text);
}

#[test]
fn a_missing_script_names_the_first_absent_component() {
    let bundle = Bundle::new();
    let missing = "error script-missing:2";
    bundle.finds(
        config("/opt/ha/check.sh", ""),
        missing,
        &["there is no /opt\n", "drops `check_api`"],
    );
    bundle.finds(
        config("kubectl version", ""),
        missing,
        &["`kubectl`", "/usr/sbin:"],
    );
    bundle.finds(config("./check.sh", ""), missing, &["absolute path"]);
    bundle.link("/link", "/gone");
    bundle.finds(config("/link", ""), missing, &["/link is a broken link"]);
}

#[test]
fn a_slash_in_an_argument_turns_the_search_off_in_1_3_5() {
    let text = config("curl -f http://localhost/", "");
    Bundle::new().finds_nothing(&text);
    Bundle::new()
        .running("1.3.5")
        .finds(text, "error script-missing:2", &["absolute path"]);
}

#[test]
fn modes_are_judged_for_the_user_who_runs_it() {
    let bundle = Bundle::new();
    let as_probe = config(CHECK, "user probe");
    bundle.chmod(CHECK, 0o744);
    bundle.finds_nothing(config(CHECK, ""));
    let words = [
        "`probe` may not execute",
        "root:root, mode 0744",
        "`user` at",
        "chmod o+rx",
    ];
    bundle.finds(&as_probe, "error script-not-executable:2", &words);
    bundle.chmod(CHECK, 0o711);
    bundle.finds(
        &as_probe,
        "error script-exec-fails:2",
        &["may not read", "fails on every run"],
    );
    bundle.chmod("/etc/keepalived", 0o700);
    bundle.finds(
        &as_probe,
        "error script-missing:2",
        &["may not enter /etc/keepalived ("],
    );
}

#[test]
fn a_shared_directory_is_fatal_only_with_script_security() {
    let bundle = Bundle::new();
    bundle.chmod("/etc/keepalived", 0o777);
    let fix = "chmod go-w /etc/keepalived";
    bundle.finds(
        secured("script_user root", ""),
        "error script-insecure:2",
        &[fix],
    );
    bundle.finds(config(CHECK, ""), "warning script-insecure:2", &[fix]);
    bundle.finds_nothing(secured("script_user probe", ""));
    bundle.chmod("/etc/keepalived", 0o1777);
    bundle.finds_nothing(secured("script_user root", ""));
}

#[test]
fn accounts_must_exist() {
    let bundle = Bundle::new();
    bundle.finds(
        config(CHECK, "user ghost"),
        "error script-user:5",
        &["useradd --system ghost"],
    );
    bundle.finds(
        config(CHECK, "user probe ghosts"),
        "error script-user:5",
        &["no group `ghosts`"],
    );
    bundle.finds(
        secured("", ""),
        "error script-user:2",
        &["keepalived_script", "user root"],
    );
    bundle.finds_nothing(secured("", "user root"));
}

#[test]
fn version_1_3_5_falls_back_on_another_user() {
    let bundle = Bundle::new().running("1.3.5");
    bundle.finds(
        config(CHECK, "user ghost"),
        "warning script-user:5",
        &["runs `check_api` as user `root`"],
    );
    let early = config(CHECK, "").replacen("{\n", "{\nuser probe\n", 1);
    bundle.finds(early, "warning script-user:2", &["forgets"]);
    bundle.finds_nothing(config(CHECK, "") + "global_defs {\nenable_script_security\n}");
}

#[test]
fn a_script_that_cannot_start_always_passes() {
    let bundle = Bundle::new();
    for (script, cause) in [
        ("#!/bin/sh\r\nexit 1\r\n", "carriage return"),
        ("#!/usr/bin/zsh\nexit 1\n", "/usr/bin/zsh is missing"),
        ("exit 1\n", "not a #! line"),
        ("\u{feff}#!/bin/sh\nexit 1\n", "byte order mark"),
    ] {
        bundle.install(CHECK, 0o755, script);
        bundle.finds(
            config(CHECK, ""),
            "error script-exec-fails:2",
            &[cause, "always passes"],
        );
    }
    bundle.install(CHECK, 0o755, "#!/usr/bin/env bash\r\n");
    bundle.finds(
        config(CHECK, ""),
        "error script-exec-fails:2",
        &["fails on every run"],
    );
}

#[test]
fn a_shell_or_libmagic_makes_up_for_a_missing_shebang() {
    let bundle = Bundle::new();
    bundle.install(CHECK, 0o755, "exit 1\n");
    bundle.write(
        "/usr/sbin/keepalived",
        "magic_open\0Keepalived v2.2.7 (1)\0",
    );
    bundle.finds_nothing(config(CHECK, ""));
    bundle.running("1.3.5").finds_nothing(config(CHECK, ""));
}

#[test]
fn a_program_for_another_processor_cannot_start() {
    let bundle = Bundle::new();
    let elf = |machine: u8| [&b"\x7fELF"[..], &[0; 14], &[machine, 0]].concat();
    bundle.install("/bin/sh", 0o755, elf(62));
    bundle.install(CHECK, 0o755, elf(183));
    bundle.finds(
        config(CHECK, ""),
        "error script-exec-fails:2",
        &["built for AArch64"],
    );
}

#[test]
fn what_a_bundle_leaves_out_is_skipped_and_not_blamed() {
    let bundle = Bundle::empty();
    bundle.install(CHECK, 0o755, "#!/bin/bash\ntest -e /run/ready\n");
    bundle.finds_nothing(config(CHECK, ""));
    for (command, extra, why) in [
        (&*format!("{APICHECK} --insecure"), "", "--root leaves out"),
        ("killall -0 haproxy", "", "--root leaves out"),
        (CHECK, "user probe", "not known whether the account"),
    ] {
        let report = bundle.examine(config(command, extra));
        assert_eq!(report.findings, []);
        assert!(unread(&report)[0].why.contains(why), "{report}");
    }
    bundle.finds(
        config("/etc/keepalived/gone.sh", ""),
        "error script-missing:2",
        &[],
    );
}

#[test]
fn an_account_may_be_a_directory_services() {
    let bundle = Bundle::new();
    bundle.write("/etc/nsswitch.conf", "passwd: files sss\n");
    let report = bundle.examine(config(CHECK, "user ghost"));
    assert_eq!((report.findings.len(), unread(&report).len()), (0, 1));
}

#[test]
fn a_command_for_an_id_that_we_cannot_know_is_not_missing() {
    let text = config(CHECK, "").replace("    script ", "@main script ");
    let report = Bundle::new().examine(text);
    assert_eq!((report.findings.len(), unread(&report).len()), (0, 2));
}

#[test]
fn from_2_3_root_runs_nothing_under_a_linked_directory() {
    let text = config("/sbin/pgrep haproxy", "");
    let mut bundle = Bundle::new();
    bundle.link("/sbin", "usr/bin");
    bundle.finds_nothing(&text);
    bundle = bundle.running("2.3.0");
    bundle.finds(
        &text,
        "error script-insecure:2",
        &["script \"/usr/bin/pgrep haproxy\""],
    );
    bundle.finds_nothing(config("/sbin/pgrep haproxy", "user probe"));
    bundle.version = None;
    bundle.write("/usr/sbin/keepalived", "");
    bundle.finds(
        &text,
        "warning script-insecure:2",
        &["--keepalived-version"],
    );
}

#[test]
fn the_shell_of_1_x_reports_what_it_cannot_start() {
    let bundle = Bundle::new().running("1.3.5");
    let fails = ["fails on every run"];
    bundle.finds(
        config("/usr/bin/true it's", ""),
        "error config-syntax:2",
        &fails,
    );
    bundle.install(CHECK, 0o755, "#!/bin/sh\r\n");
    bundle.finds(config(CHECK, ""), "error script-exec-fails:2", &fails);
}

#[test]
fn from_2_2_5_only_roots_programs_are_found_in_path() {
    let text = config("killall -0 haproxy", "user probe");
    let words = [
        "in PATH only for root",
        "script \"/usr/bin/killall -0",
        "drops `check_api`",
    ];
    Bundle::new().finds(&text, "error script-missing:2", &words);
    Bundle::new().running("2.2.4").finds_nothing(&text);
    Bundle::new().finds_nothing(text.replace("killall", "/usr/bin/killall"));
}

#[test]
fn a_link_that_loses_its_name_is_another_program() {
    let text = config("/usr/bin/pidof haproxy", "");
    let linked = |version| {
        let bundle = Bundle::new().running(version);
        bundle.install("/usr/sbin/killall5", 0o755, "\x7fELF\0");
        bundle.link("/usr/bin/pidof", "/usr/sbin/killall5");
        bundle
    };
    let words = ["starts it as /usr/sbin/killall5"];
    let finding = linked("2.2.7").finds(&text, "error script-arguments-lost:2", &words);
    let fixed = text.replace("script \"/usr/bin/pidof haproxy\"", &finding.to_paste());
    linked("2.2.7").finds_nothing(fixed);
    linked("2.4.3").finds_nothing(&text);
    linked("1.3.5").finds_nothing(&text);
}

#[test]
fn typos_in_naming_a_file_or_user_get_their_own_fix() {
    let bundle = Bundle::new();
    let meant = "did you mean /etc/keepalived/check.sh?";
    for (command, words) in [
        ("/etc/keepalived/chek.sh", [meant, "drops"]),
        ("/bin/bash /etc/keepalived/chek.sh", [meant, "every run"]),
        (
            "A=/b curl x",
            ["assignment `A=/b`", "/usr/bin/env A=/b curl x"],
        ),
        ("\u{201c}/usr/bin/true\u{201d}", ["typographic", "drops"]),
    ] {
        bundle.finds(config(command, ""), "error script-missing:2", &words);
    }
    bundle.finds_nothing(config(&format!("/bin/bash {CHECK}"), ""));
    let text = config(CHECK, "user probe:probe");
    bundle.finds(text, "error script-user:5", &["\nuser probe probe"]);
}
