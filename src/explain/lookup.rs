//! `apicheck explain NAME`: what an exit code, a reason or a finding means.

use serde::Serialize;
use serde_json::json;

use super::areas;
use super::render::json;
use super::render::mask::Masker;
use super::render::wrap::wrap;
use crate::format::suggest;
use crate::reason::Reason;

/// An exit code, a reason or a kind of finding.
#[derive(Serialize)]
pub(crate) struct Topic {
    kind: &'static str,
    id: Option<&'static str>,
    code: Option<u8>,
    meaning: &'static str,
    advice: &'static str,
}

impl Topic {
    /// The topic with this name or code, or what the user may have meant.
    pub(crate) fn named(name: &str) -> Result<Self, String> {
        Self::find(name).ok_or_else(|| {
            let reasons = Reason::ALL.iter().map(|reason| reason.id());
            let mut names = reasons.chain(areas::kinds().map(|kind| kind.id));
            let near = suggest::nearest(name, names.clone())
                .or_else(|| names.find(|known| known.split('-').any(|word| word == name)));
            let help = match near {
                _ if name.ends_with(".conf") => "a config goes after --config".to_owned(),
                Some(near) => format!("did you mean `{near}`?"),
                None if name.contains(['/', '.']) => "a command goes after `--`".to_owned(),
                None => "`man apicheck` lists them".to_owned(),
            };
            format!("`{name}` is not an exit code, a reason or a finding; {help}")
        })
    }

    /// Takes a name in any case, and with `_` for `-`.
    fn find(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase().replace('_', "-");
        let name = name.strip_prefix("reason=").unwrap_or(&name);
        if let Some(reason) = Reason::find(name) {
            return Some(Self {
                kind: "reason",
                id: Some(reason.id()),
                code: Some(reason.code()),
                meaning: reason.meaning(),
                advice: reason.advice(),
            });
        }
        if let Ok(code) = name.parse() {
            return Self::other_code(code);
        }
        let kind = areas::kinds().find(|kind| kind.id == name)?;
        Some(Self {
            kind: "finding",
            id: Some(kind.id),
            code: None,
            meaning: kind.meaning,
            advice: kind.advice,
        })
    }

    /// A code that keepalived may log and that the check never exits with.
    fn other_code(code: u8) -> Option<Self> {
        let meaning = match code {
            1..=3 => {
                "apicheck never exits with this code, so another program or a wrapper script did."
            }
            65 => "`apicheck explain` found an error.",
            66 => {
                "`apicheck explain` found no error, but could not try or see something that matters."
            }
            74 => "apicheck could not write its answer to standard output.",
            126 => {
                "A shell found the command and could not execute it. This is not apicheck's code."
            }
            127 => {
                "A shell did not find a command or its interpreter. This is not apicheck's code."
            }
            129..=192 => {
                "A shell's command was killed by the signal whose number is this code less 128."
            }
            _ => return None,
        };
        let advice = match code {
            74 => "Send the output to a file on a disk that has room.",
            65 | 66 => "Read its findings, and its list of what it skipped.",
            _ => {
                "Run `apicheck explain --run` as root. It replays the script as \
                 keepalived runs it, and shows the output that keepalived discards."
            }
        };
        Some(Self {
            kind: "code",
            id: None,
            code: Some(code),
            meaning,
            advice,
        })
    }

    /// Its entry, as text or as JSON.
    pub(crate) fn render(self, as_json: bool, width: usize) -> String {
        if as_json {
            return json::finish(json!(self), &Masker::default());
        }
        let title = match (self.id, self.code) {
            (Some(id), Some(code)) => format!("{id} (exit code {code})"),
            (Some(id), None) => format!("{id} (a finding of `apicheck explain`)"),
            (None, code) => format!("exit code {}", code.unwrap_or_default()),
        };
        let wrapped = |text| wrap(text, width, 0, "").join("\n");
        let (meaning, advice) = (wrapped(self.meaning), wrapped(self.advice));
        format!("{title}\n\n{meaning}\n\n{advice}\n")
    }
}
