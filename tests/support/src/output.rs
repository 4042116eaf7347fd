//! Running the built binary to its end.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt};

use serde_json::Value;

use crate::Report;

/// The apicheck under test: `$APICHECK_BIN`, else the one that Cargo built beside the running test.
pub fn binary() -> PathBuf {
    let path = match env::var_os("APICHECK_BIN") {
        Some(path) => PathBuf::from(path),
        None => env::current_exe().unwrap().with_file_name("../apicheck"),
    };
    path.canonicalize()
        .unwrap_or_else(|error| panic!("no apicheck at {}: {error}", path.display()))
}

/// The built binary with these arguments, in `/` and with nothing but a `PATH` to inherit.
pub fn apicheck(arguments: &[&str]) -> Command {
    let mut command = Command::new(binary());
    command.args(arguments).current_dir("/");
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command
}

/// What a command printed, and its exit code.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Output {
    pub command: String,
    /// The exit code. The lab gives 128 plus the signal, where one ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command, which must exit by itself and print UTF-8.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let Some(code) = output.status.code() else {
            panic!("{command:?} was killed: {output:?}");
        };
        Self {
            command: format!("{command:?}"),
            code,
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts exit code 0 and returns stdout.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{self}");
        self.stdout
    }

    /// Its stdout as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("{error}: {self}"),
        }
    }

    /// Its stdout as a report of `explain --json`, which must agree with the exit code.
    #[track_caller]
    pub fn report(&self) -> Report {
        let report = Report::from_json(self.json(), self.stderr.clone());
        assert_eq!(report.exit, self.code, "{self}");
        report
    }

    /// Asserts that each of these texts is in stdout.
    #[track_caller]
    pub fn says(&self, texts: &[&str]) -> &Self {
        let unwrapped = self
            .stdout
            .lines()
            .map(str::trim_start)
            .collect::<Vec<_>>()
            .join(" ");
        for text in texts {
            let is_there =
                self.stdout.contains(text) || !text.contains('\n') && unwrapped.contains(text);
            assert!(is_there, "no {text:?} in {self}");
        }
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}", self.command)?;
        write!(f, "{}{}[exit {}]", self.stdout, self.stderr, self.code)
    }
}
