//! What may and may not reach a terminal.

use std::fs::File;
use std::process::Command;

use apicheck_support::Output;

use super::command::{replay, sandbox};
use super::{config, explain, explain_root, node_with};

#[test]
fn secrets_in_a_config_are_masked() {
    let command =
        "/usr/bin/curl -sk -H 'Authorization: Bearer s3cr3t' https://me:s3cr3t@localhost:6443/";
    let block = "auth_pas s3cr3t\n interface";
    let bundle = node_with(&config(command).replace("interface", block));
    bundle.program("/usr/bin/curl");
    for options in [&[][..], &["--json"]] {
        let output = explain_root(&bundle, options);
        output.says(&[
            "script-false-healthy",
            "Bearer ***",
            "https://***@localhost",
            "auth_pas ***",
        ]);
        assert!(!output.stdout.contains("s3cr3t"), "{}", output.stdout);
    }
}

#[test]
fn a_scripts_output_loses_values_and_control_characters() {
    let sandbox = sandbox();
    let script = sandbox.file(
        "noisy.sh",
        "env; printf '\\033[2J\\nsound\\n'; test -n \"$SITE\"",
    );
    for options in [&[][..], &["--json"]] {
        let mut command = replay(&sandbox, options, &["/bin/sh", &script]);
        let output = Output::of(
            command
                .env("SITE", "s3cr3t-site")
                .env("API_TOKEN", "s3cr3t"),
        );
        output.says(&["SITE is not set", "u001b[2J"]);
        assert!(!output.stdout.contains("s3cr3t") && !output.stdout.contains('\x1b'));
        assert!(!output.stdout.lines().any(|line| line == "sound"));
    }
}

#[test]
fn colour_needs_a_terminal_and_no_objection() {
    let bundle = node_with(&config("/absent"));
    let binary = env!("CARGO_BIN_EXE_apicheck");
    let on_terminal = |setting: &str| {
        let line = format!("{setting} '{binary}' explain --root {}", bundle.directory());
        let mut script = Command::new("script");
        script.env_remove("NO_COLOR").env("SHELL", "/bin/sh");
        let output = Output::of(script.args(["-qec", &line, "/dev/null"]));
        output.says(&["script-missing"]).stdout.contains('\x1b')
    };
    assert!(on_terminal("TERM=xterm"));
    assert!(!on_terminal("TERM=xterm NO_COLOR=1") && !on_terminal("TERM=dumb"));
    assert!(!explain_root(&bundle, &[]).stdout.contains('\x1b'));
}

#[test]
fn the_exit_code_survives_a_full_stdout() {
    let bundle = node_with(&config("/absent"));
    let full = File::create("/dev/full").unwrap();
    assert_eq!(
        Output::of(explain(&["--root", bundle.directory()]).stdout(full)).code,
        65
    );
}

#[test]
fn an_answer_that_is_lost_is_no_success() {
    let sandbox = sandbox();
    let sound = replay(&sandbox, &["--json"], &["/bin/true"]);
    for mut command in [sound, explain(&["--json", "21"]), explain(&["--help"])] {
        assert_eq!(Output::of(&mut command).code, 0);
        let output = Output::of(command.stdout(File::create("/dev/full").unwrap()));
        assert_eq!(output.code, 74, "{output}");
        assert!(output.stderr.contains("No space left"), "{output}");
    }
}

#[test]
fn prose_wraps_at_the_terminals_width_and_quoted_lines_stay_whole() {
    let long = format!("/absent/{}", "x".repeat(100));
    let bundle = node_with(&config(&long));
    bundle.write("/etc/hostname", "cp7\n");
    let binary = env!("CARGO_BIN_EXE_apicheck");
    let line = format!(
        "stty cols 50; NO_COLOR=1 '{binary}' explain --root {}",
        bundle.directory()
    );
    let mut script = Command::new("script");
    let narrow = Output::of(
        script
            .env("SHELL", "/bin/sh")
            .args(["-qec", &line, "/dev/null"]),
    );
    for (output, width) in [(explain_root(&bundle, &[]), 80), (narrow, 50)] {
        output.says(&[
            "on the files of cp7, at 2",
            &format!("2 |     script \"{long}\""),
        ]);
        let lines: Vec<_> = output.stdout.lines().collect();
        let (last, body) = lines.split_last().unwrap();
        assert!(
            last.starts_with("faulty: 1 error in a node's files; see"),
            "{output}"
        );
        let prose = body.iter().filter(|line| !line.contains(&long));
        let longest = prose.map(|line| line.chars().count()).max().unwrap();
        assert!((width - 15..=width).contains(&longest), "{output}");
    }
}
