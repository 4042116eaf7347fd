//! An option that the component's own log says it refuses, and that its files still have.

use super::FLAG_INVALID;
use crate::explain::service::observe::control_plane::last_words::EndingKind;
use crate::explain::service::observe::control_plane::{ControlPlane, Seen};
use crate::explain::service::rules::component_faults::{
    Fault, Faults, Impact, OptionDefect, Remedy, quote,
};

pub(super) fn check(plane: &ControlPlane, seen: Seen) -> Option<Fault> {
    let ending = seen.state.last_words.ending.as_ref()?;
    let mut flags = seen.component.configured.flags.all().iter();
    let mut faults = Faults::new(FLAG_INVALID, plane, seen);
    let fault = match &ending.kind {
        EndingKind::UnknownOption(name) => {
            let flag = flags.find(|flag| flag.name == *name && flag.key.starts_with('-'))?;
            let complaint = OptionDefect::new(
                "is unknown to it",
                "is not an option of the installed release",
            );
            let remedy = Remedy::edits(
                vec![flag.key.delete_through(&flag.value)],
                "delete the option, or correct its name",
            );
            faults.in_option(Impact::Stops, flag, &flag.key, complaint, remedy)
        }
        EndingKind::InvalidValue { option, value } => {
            let flag = flags.find(|flag| flag.name == *option && *flag.value == **value)?;
            let detail = format!("is {}, which it cannot read", quote(value));
            let complaint = OptionDefect::new("has an invalid value", &detail);
            faults.in_value(
                Impact::Stops,
                flag,
                &flag.value,
                complaint,
                Remedy::advice("correct the value as the log says"),
            )
        }
        _ => return None,
    };
    fault
        .finding
        .evidence
        .push(format!("its log says: {}", ending.line));
    faults.found.pop()
}
