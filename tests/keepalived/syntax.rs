//! `config-syntax`, and commands that are not run as they read.

use crate::bundle::{APICHECK, Bundle, CHECK, CONFIG, config};

#[test]
fn the_shipped_configs_give_no_finding() {
    let haproxy = Bundle::new();
    let balancer = include_str!("../../keepalived/haproxy/haproxy.cfg");
    haproxy.write("/etc/haproxy/haproxy.cfg", balancer);
    haproxy.finds_nothing(include_str!("../../keepalived/haproxy/keepalived.conf"));
    for version in ["1.3.5", "2.0.19", "2.2.7", "2.4.3"] {
        let bundle = Bundle::new().running(version);
        bundle.finds_nothing(include_str!("../../keepalived/direct/keepalived.conf"));
        bundle.finds_nothing(include_str!("../../keepalived/static-pod/keepalived.conf"));
    }
}

#[test]
fn a_misspelt_keyword_is_an_error_only_if_it_bears_on_failover() {
    let bundle = Bundle::new();
    let finding = bundle.finds(config(CHECK, "fal 3"), "error config-syntax:5", &["`fal`"]);
    assert_eq!(finding.to_paste().trim(), "fall 3");
    bundle.finds(
        config(CHECK, "colour red"),
        "warning config-syntax:5",
        &["in vrrp_script"],
    );
}

#[test]
fn a_byte_order_mark_is_an_error_unless_a_comment_absorbs_it() {
    let bundle = Bundle::new();
    let sound = config(CHECK, "");
    let spoilt = format!("\u{feff}global_defs {{\nscript_user probe\n}}\n{sound}");
    bundle.finds(
        spoilt,
        "error config-syntax:1",
        &["byte order mark", "`script_user`", "tail -c +4"],
    );
    bundle.finds(
        format!("\u{feff}! note\n{sound}"),
        "warning config-syntax:1",
        &[],
    );
}

#[test]
fn an_open_quote_stops_keepalived_and_hides_the_rest() {
    let text = config(CHECK, "").replace(".sh\"", ".sh");
    let words = ["never closed", "crashes", &format!("script \"{CHECK}\"")];
    Bundle::new().finds(text, "error config-syntax:2", &words);
}

#[test]
fn an_open_brace_is_reported_where_it_opens() {
    let text = config(CHECK, "").replacen("}\n", "", 1);
    let outline = Bundle::new().outline(text);
    assert_eq!(outline[0], "error config-syntax:1");
}

#[test]
fn includes_that_keepalived_passes_over_are_named() {
    let bundle = Bundle::new();
    let with = |line: &str| format!("{line}\n{}", config(CHECK, ""));
    bundle.finds_nothing(with("include conf.d/*.conf"));
    bundle.finds(
        with("include gone.conf"),
        "error config-syntax:1",
        &["gone.conf"],
    );
    bundle.install("/etc/keepalived/x.conf", 0o755, "");
    bundle.finds(
        with("include x.conf"),
        "error config-syntax:1",
        &["chmod a-x /etc/keepalived/x.conf"],
    );
    bundle.finds(
        with("include \"x.conf\""),
        "error config-syntax:1",
        &["\ninclude x.conf"],
    );
}

#[test]
fn an_executable_config_is_not_read_at_all() {
    let bundle = Bundle::new();
    bundle.install(CONFIG, 0o755, config(CHECK, ""));
    let report = bundle.report();
    report.assert_errors(&["config-syntax"]);
    report.findings[0].says(&["chmod a-x", "gives up"]);
}

#[test]
fn a_typographic_minus_leaves_the_weight_at_zero() {
    let outline = Bundle::new().outline(config(CHECK, "weight \u{2013}20"));
    assert_eq!(
        outline,
        ["error config-syntax:5", "warning all-fail-no-vip:5"]
    );
}

#[test]
fn newer_syntax_names_the_version_that_has_it() {
    let text = format!("$A=1\n{}", config(CHECK, ""));
    Bundle::new().running("1.3.5").finds(
        text,
        "warning config-syntax:1",
        &["needs keepalived 1.4.0"],
    );
}

#[test]
fn unquoted_arguments_are_lost() {
    let command = format!("{APICHECK} --ca /etc/kubernetes/pki/ca.crt");
    let text = config(&command, "").replace('"', "");
    for version in ["1.3.5", "2.2.7"] {
        let bundle = Bundle::new().running(version);
        let finding = bundle.finds(&text, "error script-arguments-lost:2", &[]);
        assert_eq!(finding.to_paste().trim(), format!("script \"{command}\""));
    }
}

#[test]
fn shell_syntax_is_a_fault_only_without_a_shell() {
    for command in [
        "/usr/bin/pgrep && /usr/bin/false",
        "/usr/bin/pgrep x; exit 1",
        "/usr/bin/pgrep | grep ok",
        "/usr/bin/pgrep x|grep ok",
    ] {
        let text = config(command, "");
        let finding = Bundle::new().finds(&text, "error script-shell-syntax:2", &[]);
        let fixed = text.replace(&format!("script \"{command}\""), &finding.to_paste());
        Bundle::new().finds_nothing(fixed);
        Bundle::new().running("1.3.5").finds_nothing(text);
    }
}

#[test]
fn what_only_looks_like_shell_syntax_is_left_alone() {
    let bundle = Bundle::new();
    for command in [
        "/usr/bin/pgrep 'a|b' '|' x|y",
        "/usr/bin/curl -f http://localhost/?a=1&b=2",
    ] {
        bundle.finds_nothing(config(command, ""));
    }
    bundle.finds(
        config("/usr/bin/pgrep >/dev/null", ""),
        "warning script-shell-syntax:2",
        &[],
    );
}

#[test]
fn a_shell_test_is_blamed_for_the_program_that_is_not_found() {
    for command in [
        "[[ -f /down ]] && exit 1 || exit 0",
        "/usr/bin/true; exit 1",
    ] {
        let finding = Bundle::new().finds(config(command, ""), "error script-shell-syntax:2", &[]);
        assert_eq!(finding.effects[0], "script-missing");
    }
}

#[test]
fn a_template_that_was_not_filled_in_is_named_as_such() {
    let text = config(CHECK, "").replace("eth0", "${INTERFACE}");
    let found = Bundle::new().examine(text).findings;
    assert!(found[0].message.starts_with("${INTERFACE} is not defined"));
    assert!(found[0].evidence[1].contains("`track_script`"), "{found:?}");
    assert!(found[1..].iter().all(|other| other.id != found[0].id));
}

#[test]
fn a_misread_line_is_the_cause_of_what_it_loses_and_its_fix_cures_both() {
    let bundle = Bundle::new();
    let sound = config(CHECK, "");
    let (script, instance) = sound.split_at(sound.find("vrrp_instance").unwrap());
    bundle.write("/etc/keepalived/conf.d/check.conf", script);
    let list = "track_script {\n        check_api\n    }";
    let quoted = "include \"conf.d/*.conf\"";
    for (wrong, text) in [
        (
            "track_scripts {",
            sound.replace("track_script", "track_scripts"),
        ),
        (
            "track_script check_api",
            sound.replace(list, "track_script check_api"),
        ),
        (quoted, format!("{quoted}\n{instance}")),
    ] {
        let report = bundle.examine(&text);
        let (cause, effect) = (&report.findings[0], &report.findings[1]);
        assert_eq!(cause.effects[0], "script-not-tracked", "{wrong}");
        assert_eq!((effect.caused_by, &effect.fix), (Some(0), &None));
        bundle.finds_nothing(text.replace(wrong, &cause.to_paste()));
    }
}

#[test]
fn an_equals_sign_is_fixed_and_the_value_kept() {
    for (wrong, right) in [("fall=2", "fall 2"), ("timeout= 2", "timeout 2")] {
        let finding = Bundle::new().finds(config(CHECK, wrong), "error config-syntax:5", &[]);
        assert_eq!(finding.to_paste().trim(), right);
    }
}

#[test]
fn a_config_with_nothing_in_it_says_so() {
    let one_comment = format!("! old Mac\n{}", config(CHECK, "")).replace('\n', "\r");
    for (text, fix) in [("", "restore the config"), (&one_comment, "tr '\\r' '\\n'")] {
        let report = Bundle::new().examine(text);
        report.assert_errors(&["config-rejected"]);
        report.findings[0].says(&["no vrrp_instance", fix]);
    }
}
