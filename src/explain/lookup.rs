//! `apicheck explain NAME`: what an exit code, a reason or a finding means.

use std::ops::RangeInclusive;

use serde_json::json;

use super::areas;
use super::findings::FindingKind;
use super::render::json;
use super::render::mask::Masker;
use super::render::wrap::wrap;
use crate::format::suggest;
use crate::reason::Reason;

/// Codes that keepalived may log and that the check never exits with.
const OTHER_CODES: [(RangeInclusive<u8>, &str); 7] = [
    (
        1..=3,
        "apicheck never exits with this code, so another program or a wrapper script did.",
    ),
    (65..=65, "`apicheck explain` found an error."),
    (
        66..=66,
        "`apicheck explain` found no error, but could not try or see something that matters.",
    ),
    (
        74..=74,
        "apicheck could not write its answer to standard output.",
    ),
    (
        126..=126,
        "A shell found the command and could not execute it. This is not apicheck's code.",
    ),
    (
        127..=127,
        "A shell did not find a command or its interpreter. This is not apicheck's code.",
    ),
    (
        129..=192,
        "A shell's command was killed by the signal whose number is this code less 128.",
    ),
];

/// An entry of one of the catalogues.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    /// A verdict of the check.
    Reason(Reason),
    /// A kind of finding.
    Finding(&'static FindingKind),
    /// A code that is not the check's, with its meaning.
    OtherCode(u8, &'static str),
}

impl Topic {
    /// The topic with this name or code, or what the user may have meant.
    pub(crate) fn named(name: &str) -> Result<Self, String> {
        Self::find(name).ok_or_else(|| {
            let reasons = Reason::ALL.iter().map(|reason| reason.id());
            let mut names = reasons.chain(areas::kinds().map(|kind| kind.id));
            let near = suggest::nearest(name, &mut names.clone())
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
        let other = name.parse().ok().and_then(|code| {
            let mut others = OTHER_CODES.iter();
            let (_, meaning) = others.find(|(codes, _)| codes.contains(&code))?;
            Some(Self::OtherCode(code, meaning))
        });
        let reason = Reason::find(name).map(Self::Reason);
        reason
            .or(areas::kinds()
                .find(|kind| kind.id == name)
                .map(Self::Finding))
            .or(other)
    }

    /// Its entry, as text or as JSON.
    pub(crate) fn render(self, as_json: bool, width: usize) -> String {
        let (kind, id, code, meaning, advice) = match self {
            Self::Reason(reason) => (
                "reason",
                Some(reason.id()),
                Some(reason.code()),
                reason.meaning(),
                reason.advice(),
            ),
            Self::Finding(kind) => ("finding", Some(kind.id), None, kind.meaning, kind.advice),
            Self::OtherCode(code, meaning) => {
                let advice = match code {
                    74 => "Send the output to a file on a disk that has room.",
                    65 | 66 => "Read its findings, and its list of what it skipped.",
                    _ => {
                        "Run `apicheck explain --run` as root. It replays the script as \
                          keepalived runs it, and shows the output that keepalived discards."
                    }
                };
                ("code", None, Some(code), meaning, advice)
            }
        };
        if as_json {
            let entry = json!({
                "kind": kind, "id": id, "code": code, "meaning": meaning, "advice": advice,
            });
            return json::finish(entry, &Masker::default());
        }
        let title = match (id, code) {
            (Some(id), Some(code)) => format!("{id} (exit code {code})"),
            (Some(id), None) => format!("{id} (a finding of `apicheck explain`)"),
            (None, code) => format!("exit code {}", code.unwrap_or_default()),
        };
        let [meaning, advice] = [meaning, advice].map(|text| wrap(text, width, 0, "").join("\n"));
        format!("{title}\n\n{meaning}\n\n{advice}\n")
    }
}
