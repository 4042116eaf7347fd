//! `--metrics-file`.

use apicheck_support::APICHECK;

use super::{config, explain_root, node_with};

#[test]
fn the_file_has_the_verdict_and_each_finding() {
    let bundle = node_with(&config("/absent"));
    let file = bundle.path("/explain.prom");
    let options = ["--metrics-file", file.to_str().unwrap()];
    assert_eq!(explain_root(&bundle, &options).code, 65);
    let metrics = bundle.read("/explain.prom");
    for series in [
        "apicheck_explain_verdict{verdict=\"faulty\"} 1\n",
        "apicheck_explain_verdict{verdict=\"sound\"} 0\n",
        "apicheck_explain_finding{id=\"script-missing\",severity=\"error\"} 1\n",
        "\napicheck_explain_last_run_timestamp_seconds 1",
    ] {
        assert!(metrics.contains(series), "no {series} in {metrics}");
    }
    // Files do not show who holds a VIP, which is not the same as nobody holding it.
    assert!(!metrics.contains("vip_holders{"), "{metrics}");
}

#[test]
fn another_programs_file_is_left_alone_and_the_report_is_still_printed() {
    let bundle = node_with(&config(&format!("{APICHECK} --insecure")));
    bundle.write("/notes", "mine");
    let file = bundle.path("/notes");
    let output = explain_root(&bundle, &["--metrics-file", file.to_str().unwrap()]);
    assert_eq!((output.code, &*bundle.read("/notes")), (74, "mine"));
    assert!(output.stderr.contains("left alone"), "{output}");
    output.says(&["unproven: no error"]);
}
