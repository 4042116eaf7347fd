//! The files that are generated from the code. `make generate` rewrites them.

mod contents;
mod man;
mod markdown;

use std::path::Path;
use std::{env, fs};

use apicheck::cli;
use clap::Command;
use clap_complete::Shell;

#[test]
fn the_man_page_is_current() {
    assert_current("docs/apicheck.1", &man::page());
}

#[test]
fn the_reference_pages_are_current() {
    assert_current("docs/options.md", &markdown::options());
    assert_current("docs/exit-codes.md", &markdown::exit_codes());
    assert_current("docs/findings.md", &markdown::findings());
}

#[test]
fn the_completions_are_current() {
    for (shell, name) in [
        (Shell::Bash, "apicheck.bash"),
        (Shell::Fish, "apicheck.fish"),
        (Shell::Zsh, "_apicheck"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(
            shell,
            &mut visible(&cli::command()),
            "apicheck",
            &mut script,
        );
        let script = String::from_utf8(script).unwrap();
        assert_current(&format!("contrib/completions/{name}"), &script);
    }
}

/// A copy without the hidden options, which completions would offer.
fn visible(command: &Command) -> Command {
    let name: &str = command.get_name().to_owned().leak();
    let arguments = command.get_arguments().filter(|arg| !arg.is_hide_set());
    Command::new(name)
        .about(command.get_about().cloned().unwrap_or_default())
        .version(command.get_version().map(|_| env!("CARGO_PKG_VERSION")))
        .args(arguments)
        .subcommands(command.get_subcommands().map(visible))
}

#[track_caller]
fn assert_current(name: &str, wanted: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if env::var_os("APICHECK_GENERATE").is_some() {
        fs::write(&path, wanted).unwrap();
    }
    let found = fs::read_to_string(&path).unwrap_or_default();
    let change = wanted.lines().zip(found.lines()).find(|(a, b)| a != b);
    assert!(
        found == wanted,
        "{name} is out of date: run `make generate`. The code would write:\n{}",
        change.map_or("more lines, or fewer", |(line, _)| line)
    );
}
