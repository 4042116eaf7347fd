//! A finding's fix as steps, and following them as an operator would.
#![allow(missing_docs)]

use serde::Deserialize;

use crate::{FakeRoot, Finding};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Step {
    Words {
        text: String,
    },
    /// Lines whose place only a person can tell.
    Text {
        text: String,
    },
    Run {
        text: String,
    },
    Replace {
        file: String,
        line: usize,
        text: String,
    },
    /// Below this line; below line 0 is the top of the file.
    Insert {
        file: String,
        line: usize,
        text: String,
    },
    Delete {
        file: String,
        line: usize,
    },
    /// Opens another way to the same end.
    Or {
        text: String,
    },
}

/// Where a fix can be followed.
pub trait Host {
    fn read_file(&self, path: &str) -> String;
    /// Writes as an editor does: the file keeps its mode, its owner and its mounts.
    fn edit_file(&self, path: &str, text: &str);
    /// Runs a command in root's shell, and asserts that it succeeds.
    fn paste(&self, command: &str);
}

impl Finding {
    /// The steps of one way to fix it. Way 0 is what comes before the first "or".
    #[track_caller]
    pub fn way(&self, index: usize) -> &[Step] {
        let mut ways = self.fix_steps.split(|step| matches!(step, Step::Or { .. }));
        match ways.nth(index) {
            Some(steps) => steps,
            None => panic!("no way {index} in {self}"),
        }
    }

    /// Follows the first way to fix it, which must have more than words.
    #[track_caller]
    pub fn follow(&self, host: &dyn Host) {
        let steps = self.way(0);
        assert!(steps.iter().any(Step::acts), "nothing to paste in {self}");
        for step in steps {
            step.follow(host);
        }
    }
}

impl Step {
    /// Whether following it changes the host.
    pub fn acts(&self) -> bool {
        !matches!(
            self,
            Self::Words { .. } | Self::Text { .. } | Self::Or { .. }
        )
    }

    /// Does what it says, if it [acts](Self::acts).
    #[track_caller]
    pub fn follow(&self, host: &dyn Host) {
        match self {
            Self::Words { .. } | Self::Text { .. } | Self::Or { .. } => {}
            Self::Run { text } => host.paste(text),
            Self::Replace { file, line, text } => edit(host, file, |lines| {
                lines[line - 1].clone_from(text);
            }),
            Self::Insert { file, line, text } => edit(host, file, |lines| {
                lines.insert(*line, text.clone());
            }),
            Self::Delete { file, line } => edit(host, file, |lines| {
                lines.remove(line - 1);
            }),
        }
    }
}

fn edit(host: &dyn Host, file: &str, change: impl FnOnce(&mut Vec<String>)) {
    let text = host.read_file(file);
    let mut lines = text.split('\n').map(str::to_owned).collect();
    change(&mut lines);
    host.edit_file(file, &lines.join("\n"));
}

impl Host for FakeRoot {
    fn read_file(&self, path: &str) -> String {
        self.read(path)
    }

    fn edit_file(&self, path: &str, text: &str) {
        std::fs::write(self.path(path), text).unwrap();
    }

    /// Nothing runs in a fake root, so there is nothing to reload.
    fn paste(&self, command: &str) {
        for part in command.split(['\n', ';']).flat_map(|line| line.split("&&")) {
            let verb = part.trim().strip_prefix("systemctl ").unwrap_or_default();
            let verb = verb.split(' ').next().unwrap();
            assert!(
                verb.contains("reload") || verb.contains("restart"),
                "`{command}` needs a node of the lab"
            );
        }
    }
}
