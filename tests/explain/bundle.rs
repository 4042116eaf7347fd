//! `--root`: a node's files, with nothing run or probed.

use apicheck_support::{APICHECK, Authority, KEEPALIVED_CONF, Server, reply};
use serde_json::json;

use super::{config, explain_root, node_with};

const SCRIPT: &str = "/etc/keepalived/check.sh";
const CURL: &str = "#!/bin/sh\ncurl -sfk -m 2 https://localhost:6443/readyz\n";
const DENIAL: &str = "type=AVC msg=audit(1700000000.123:45): avc:  denied  { name_connect } for  \
    pid=7 comm=\"curl\" dest=6443 scontext=system_u:system_r:keepalived_t:s0 \
    tcontext=system_u:object_r:unreserved_port_t:s0 tclass=tcp_socket permissive=0\n";

fn apicheck(options: &str) -> String {
    config(&format!("{APICHECK} {options}"))
}

/// The state after these verdicts, a minute apart.
fn state(verdicts: &[(&str, u8)]) -> String {
    let (mut time, mut transitions) = (1_700_000_000, Vec::new());
    for (reason, exit) in verdicts {
        time += 60;
        transitions
            .push(json!({"time": time, "reason": reason, "exit": exit, "url": "", "msg": ""}));
    }
    let context = json!({
        "uid": 900, "gid": 900, "groups": [], "selinux": null,
        "namespaces": [], "parent_name": "keepalived", "parent_pid": 0,
    });
    let state = json!({
        "apicheck_state_version": 1, "check": "", "context": context, "transitions": transitions,
        "last_run": time, "failing_since": 0, "failures": 0, "logged": 0, "warned": 0,
    });
    format!("{state}\n")
}

/// Compares all but the time of the report.
fn snapshot(name: &str, report: &str) {
    let filters = vec![(r#"(explain,.* at |\n  "time": ")\S+Z"#, "$1[time]")];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(name, report) });
}

#[test]
fn a_sound_config_is_unproven_and_shows_its_history() {
    let bundle = node_with(&apicheck("--insecure --state-file /run/apicheck/api.state"));
    let verdicts = [
        ("closed", 35),
        ("ok", 0),
        ("shutting-down", 43),
        ("refused", 21),
        ("ok", 0),
    ];
    bundle.write("/run/apicheck/api.state", state(&verdicts));
    let text = explain_root(&bundle, &[]);
    assert_eq!((text.code, &*text.stderr), (66, ""));
    snapshot("sound_text", &text.stdout);
    snapshot("sound_json", &explain_root(&bundle, &["--json"]).stdout);
}

#[test]
fn errors_come_first_with_their_lines_and_fixes() {
    let bundle = node_with(
        &apicheck("--insecure")
            .replace('"', "")
            .replace("101", "150"),
    );
    bundle.write("/peer.conf", apicheck("--insecure").replace("101", "100"));
    let text = explain_root(&bundle, &["--peer", "/peer.conf"]);
    assert_eq!(text.code, 65);
    snapshot("faulty_text", &text.stdout);
    snapshot(
        "faulty_json",
        &explain_root(&bundle, &["--peer", "/peer.conf", "--json"]).stdout,
    );
}

#[test]
fn the_arithmetic_names_the_peer_that_takes_over() {
    let bundle = node_with(&apicheck("--insecure"));
    bundle.write("/low.conf", apicheck("--insecure").replace("101", "70"));
    bundle.write("/high.conf", apicheck("--insecure").replace("101", "90"));
    let output = explain_root(&bundle, &["--peer", "/low.conf", "--peer", "/high.conf"]);
    output.says(&[
        "101 to 81, against a peer's 90",
        "the VIP moves to the node of /high.conf",
    ]);
}

#[test]
fn nothing_is_run_or_probed() {
    let server = Server::http(reply(200, "ok"));
    let bundle = node_with(&apicheck(&format!("--url {}/", server.url)));
    explain_root(&bundle, &[]).says(&["--root runs and probes nothing"]);
    assert!(server.requests().is_empty());

    let witness = bundle.path("/ran");
    bundle.write(
        KEEPALIVED_CONF,
        config(&format!("/bin/sh -c '>{}'", witness.display())),
    );
    assert_eq!(explain_root(&bundle, &[]).code, 66);
    assert!(!witness.exists());
}

#[test]
fn one_script_can_be_singled_out() {
    let other = config("/absent")
        .replace("chk", "other")
        .replace("api", "web");
    let other = other.replace("51", "52").replace("2.100", "2.101");
    let bundle = node_with(&(apicheck("--insecure") + &other));
    assert_eq!(
        explain_root(&bundle, &["--json", "--script", "other"]).code,
        65
    );
    let output = explain_root(&bundle, &["--json", "--script", "chk"]);
    assert_eq!((output.code, output.report().ids()), (66, vec![]));
}

#[test]
fn selinux_is_inferred_from_the_saved_settings_and_the_audit_log() {
    let bundle = node_with(&config(SCRIPT));
    bundle.install(SCRIPT, 0o755, CURL);
    bundle.write("/var/log/audit/audit.log", DENIAL);
    bundle.write("/etc/selinux/config", "SELINUX=permissive\n");
    assert_eq!(explain_root(&bundle, &["--json"]).report().ids(), [""; 0]);

    bundle.write("/etc/selinux/config", "SELINUX=enforcing\n");
    snapshot("selinux_text", &explain_root(&bundle, &[]).stdout);

    bundle.install(SCRIPT, 0o755, CURL.replace("6443", "8443"));
    assert_eq!(explain_root(&bundle, &["--json"]).report().ids(), [""; 0]);
    bundle.write(KEEPALIVED_CONF, apicheck("--insecure"));
    assert_eq!(explain_root(&bundle, &["--json"]).report().ids(), [""; 0]);
}

#[test]
fn a_check_that_is_known_to_pass_is_not_called_confined() {
    let bundle = node_with(&config(
        "/bin/apicheck --insecure --state-file /run/api.state",
    ));
    bundle.program("/bin/apicheck");
    bundle.write("/etc/selinux/config", "SELINUX=enforcing\n");
    bundle.write("/run/api.state", state(&[("connect-denied", 23)]));
    assert_eq!(
        explain_root(&bundle, &["--json"]).report().ids(),
        ["selinux-confined"]
    );
    bundle.write("/run/api.state", state(&[("ok", 0)]));
    assert_eq!(explain_root(&bundle, &["--json"]).report().ids(), [""; 0]);
}

#[test]
fn certificates_are_judged_from_their_files() {
    let ca = Authority::new("cluster");
    let bundle = node_with(&apicheck("--ca /ca.crt --cert /probe.pem"));
    bundle.write("/ca.crt", ca.pem());
    for (days, said) in [
        (-9..-2, Some("expired 2d")),
        (-1..10, Some("expires in")),
        (-1..31, None),
    ] {
        let pair = ca.issue("probe", &[], days);
        bundle.write("/probe.pem", pair.certificate + &pair.key);
        let output = explain_root(&bundle, &["--json"]);
        assert_eq!(
            output.report().ids(),
            Vec::from_iter(said.map(|_| "cert-expiring"))
        );
        output.says(said.as_slice());
    }
}

#[test]
fn a_script_that_names_admin_conf_is_overprivileged() {
    let bundle = node_with(&config(SCRIPT));
    let line = "kubectl --kubeconfig /etc/kubernetes/admin.conf -s https://localhost:6443 get --raw /readyz";
    bundle.install(SCRIPT, 0o755, format!("#!/bin/sh\n{line}\n"));
    assert_eq!(
        explain_root(&bundle, &["--json"]).report().ids(),
        ["credential-overprivileged"]
    );
    bundle.install(
        SCRIPT,
        0o755,
        format!("#!/bin/sh\npgrep haproxy # {line}\n"),
    );
    assert_eq!(explain_root(&bundle, &["--json"]).report().ids(), [""; 0]);
}

#[test]
fn a_damaged_state_file_is_skipped_and_a_forged_one_stays_text() {
    let bundle = node_with(&apicheck("--insecure --state-file /run/api.state"));
    bundle.write("/run/api.state", "{\"apicheck_state_version\":1");
    explain_root(&bundle, &[]).says(&["skipped: the state file /run/api.state: it is damaged"]);
    bundle.write("/run/api.state", state(&[("\x1b[2J\nsound", 0)]));
    explain_root(&bundle, &[]).says(&["chk: \\u001b[2J sound since"]);
}

#[test]
fn a_config_past_a_limit_is_an_error_at_its_line() {
    let output = explain_root(&node_with("\ninclude keepalived.conf\n"), &[]);
    assert_eq!(
        output
            .says(&["error[config-syntax]", "keepalived.conf:2"])
            .code,
        65
    );
}

#[test]
fn a_node_with_no_config_is_unproven() {
    let bundle = node_with("");
    bundle.remove(KEEPALIVED_CONF);
    assert_eq!(
        explain_root(&bundle, &[])
            .says(&["skipped: keepalived's config"])
            .code,
        66
    );
}
