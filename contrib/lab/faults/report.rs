//! The fault tables.

use std::time::Duration;

use apicheck_lab::Output;

use super::catalogue::Fault;
use crate::table;

/// What each check, apicheck first, made of one fault.
pub struct Observation {
    pub fault: &'static Fault,
    pub outputs: [Output; 3],
    /// When the check's VIP reached the standby.
    pub moves: [Option<Duration>; 3],
}

/// Prints a table for each release, then totals. Returns whether apicheck did as documented.
pub fn print(names: [&str; 3], releases: &[(String, Vec<Observation>)]) -> bool {
    let [ours, curl, pgrep] = names;
    for (release, observations) in releases {
        let title = format!("kube-apiserver {release}");
        let header = [
            &title,
            ours,
            "Cause named",
            "VIP",
            curl,
            "VIP",
            pgrep,
            "VIP",
        ];
        table::print(
            &header,
            &observations
                .iter()
                .map(Observation::row)
                .collect::<Vec<_>>(),
        );
    }

    let all: Vec<&Observation> = releases.iter().flat_map(|(_, seen)| seen).collect();
    let count = |test: &dyn Fn(&Observation) -> bool| all.iter().filter(|seen| test(seen)).count();
    let totals = [0, 1, 2].map(|check| {
        vec![
            names[check].to_owned(),
            count(&|seen| seen.is_wrong(check) && !seen.fault.harmless).to_string(),
            count(&|seen| seen.is_wrong(check) && seen.fault.harmless).to_string(),
            count(&|seen| seen.names_cause(check)).to_string(),
        ]
    });
    let title = format!("Of {} cases", all.len());
    table::print(
        &[&title, "False passes", "False failures", "Causes named"],
        &totals,
    );

    let always = |what: &str, count| {
        (
            vec![what.to_owned(), count_of(count, all.len())],
            count == all.len(),
        )
    };
    let documented = count(&|seen| seen.outputs[0].code == seen.fault.documented as i32);
    let followed = count(&|seen| seen.moves[0].is_some() == (seen.outputs[0].code != 0));
    let targets = [
        always("Gave the documented verdict", documented),
        always("The VIP followed its verdict", followed),
    ];
    table::judge(&[ours, "Cases", "All"], targets)
}

fn count_of(count: usize, all: usize) -> String {
    format!("{count} of {all}")
}

impl Observation {
    fn row(&self) -> Vec<String> {
        let named = match (self.names_cause(0), self.fault.ambiguous) {
            (false, _) => "no",
            (true, true) => "among others",
            (true, false) => "yes",
        };
        let mut row = vec![self.fault.name.to_owned()];
        row.extend(
            [0, 1, 2]
                .into_iter()
                .flat_map(|check| [self.verdict(check), self.vip(check)]),
        );
        row.insert(2, named.to_owned());
        row
    }

    /// The exit code, with apicheck's name for it; in bold if it is the wrong verdict.
    fn verdict(&self, check: usize) -> String {
        let output = &self.outputs[check];
        let reason = output
            .stderr
            .split(' ')
            .find_map(|word| word.strip_prefix("reason="));
        let text = match (output.code, reason) {
            (0, _) => "passes".to_owned(),
            (code, Some(reason)) => format!("{code} `{reason}`"),
            (code, None) => code.to_string(),
        };
        if self.is_wrong(check) {
            format!("**{text}**")
        } else {
            text
        }
    }

    fn vip(&self, check: usize) -> String {
        match self.moves[check] {
            None => "stays".to_owned(),
            Some(_) if self.fault.needs_restart => "moves".to_owned(),
            Some(after) => format!("{:.1} s", after.as_secs_f64()),
        }
    }

    fn is_wrong(&self, check: usize) -> bool {
        (self.outputs[check].code == 0) != self.fault.harmless
    }

    fn names_cause(&self, check: usize) -> bool {
        let Output { stdout, stderr, .. } = &self.outputs[check];
        stdout.contains(self.fault.word) || stderr.contains(self.fault.word)
    }
}
