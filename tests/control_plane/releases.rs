//! The rules of syntax that depend on the release of systemd.

use apicheck_support::FakeRoot;
use apicheck_support::binary_install::{APISERVER_UNIT, APISERVER_VARIABLES, ETCD_UNIT, File};

fn on_release(release: u32, file: File, text: &str) -> FakeRoot {
    let root = FakeRoot::binary_install();
    match release {
        ..231 => root.write("/usr/lib/systemd/systemd", ""),
        _ => root.write(&format!("/lib/systemd/libsystemd-shared-{release}.so"), ""),
    }
    root.write(file.path, text);
    root
}

#[test]
fn a_comment_inside_a_command_is_part_of_it_before_240() {
    let unit = APISERVER_UNIT.with("  --allow", "# --allow");
    let explain = |release| on_release(release, APISERVER_UNIT, &unit).report();
    explain(240).assert_chains(&[]);
    explain(219).find_saying("unit-syntax: `#` does not start a comment");
}

#[test]
fn a_backslash_continues_a_comment_of_a_unit_before_240() {
    let unit = APISERVER_UNIT.with("ExecStart", "#ExecStart=/opt/kube-apiserver \\\nExecStart");
    let explain = |release, unit| on_release(release, APISERVER_UNIT, unit).report();
    explain(240, &unit).assert_chains(&[]);
    let report = explain(239, &unit);
    report.assert_chains(&["unit-syntax"]);
    let corrected = report
        .find_saying("unit-syntax: a comment too")
        .corrected(&unit);
    explain(239, &corrected).assert_chains(&[]);
}

#[test]
fn a_backslash_continues_a_comment_of_an_environment_file_before_254() {
    let text = APISERVER_VARIABLES.with("is.", "is. \\");
    let explain = |release| on_release(release, APISERVER_VARIABLES, &text).report();
    explain(254).assert_chains(&[]);
    explain(253).find_saying("unit-syntax: a comment too");
}

#[test]
fn quotes_keep_a_backslash_from_241() {
    let spaced = APISERVER_VARIABLES.with("1 \\", "1 \\ ");
    let single = APISERVER_VARIABLES.text.replace('"', "'");
    for (text, finding) in [
        (spaced, "unit-syntax: white space after a backslash"),
        (single, "unit-syntax: single quotes keep"),
    ] {
        let explain = |release| on_release(release, APISERVER_VARIABLES, &text).report();
        explain(219).assert_chains(&[]);
        explain(241)
            .assert_chains(&["unit-syntax"])
            .find_saying(finding);
    }
}

#[test]
fn dos_line_ends_break_a_continued_value_from_247() {
    let text = APISERVER_VARIABLES.text.replace('\n', "\r\n");
    let explain = |release| on_release(release, APISERVER_VARIABLES, &text).report();
    explain(219).assert_chains(&[]);
    explain(246).assert_chains(&[]);
    let report = explain(247);
    report.assert_chains(&["unit-syntax"]);
    report
        .find_saying("unit-syntax: DOS line ends")
        .assert_evidence("on line 5");
}

#[test]
fn a_quote_inside_a_word_reaches_the_program_on_219() {
    let option = "-name cp1 --listen-metrics-urls=";
    let quoted = ETCD_UNIT.with("-name cp1", &format!("{option}\"http://127.0.0.1:2381\""));
    on_release(239, ETCD_UNIT, &quoted)
        .report()
        .assert_chains(&[]);
    let root = on_release(219, ETCD_UNIT, &quoted);
    let report = root.report();
    let finding = report
        .assert_errors(&["flag-invalid"])
        .find("flag-invalid: keeps its quotes");
    finding.assert_evidence("systemd 219").follow(&root);
    assert_eq!(root.read(ETCD_UNIT.path), quoted.replace('"', ""));

    let whole = ETCD_UNIT.with("-name cp1", "\"-name=cp1\"");
    on_release(219, ETCD_UNIT, &whole)
        .report()
        .assert_chains(&[]);
}

#[test]
fn an_unnumbered_systemd_is_not_always_219() {
    let quoted = ETCD_UNIT.with("-name cp1", "-name=\"cp1\"");
    let suse = on_release(219, ETCD_UNIT, &quoted);
    suse.write(
        "/usr/share/pkgconfig/systemd.pc",
        "Name: systemd\nVersion: 228\n",
    );
    suse.report().assert_chains(&[]);
    let ubuntu = FakeRoot::binary_install();
    ubuntu.write("/lib/systemd/systemd", "");
    ubuntu.write(ETCD_UNIT.path, quoted);
    ubuntu.report().assert_chains(&[]);
}

#[test]
fn an_include_is_followed_before_246() {
    const PACKAGED: &str = "/opt/units/apiserver";
    let including = |release, included: &str| {
        let root = on_release(
            release,
            APISERVER_UNIT,
            &format!(".include {PACKAGED}\n[Service]\nRestart=always\n"),
        );
        root.write(PACKAGED, included);
        root
    };
    for release in [219, 239] {
        including(release, APISERVER_UNIT.text)
            .report()
            .assert_chains(&[]);
    }
    let report = including(239, &APISERVER_UNIT.with("--allow", "-allow")).report();
    assert_eq!(report.find("flag-invalid").file.as_deref(), Some(PACKAGED));

    let report = including(246, APISERVER_UNIT.text).report();
    report
        .assert_chains(&["unit-syntax"])
        .find("unit-syntax: ignores kube-apiserver's .include");
    let root = including(239, "");
    root.remove(PACKAGED);
    root.report()
        .assert_chains(&["unit-syntax"])
        .find("unit-syntax: includes a missing file");
}
