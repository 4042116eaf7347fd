//! The row for keepalived's config.

use super::{Checklist, Mark};
use crate::explain::facts::Facts;
use crate::explain::findings::Subject;

pub(super) fn rows(facts: &Facts, checklist: &mut Checklist) {
    let files = facts.examined_config().map(|config| &config.files[..]);
    let detail = match files {
        Some([main]) => main.display().to_string(),
        Some([main, included @ ..]) => {
            format!("{} and {} included", main.display(), included.len())
        }
        _ => return,
    };
    checklist.summary(&Subject::Config, Mark::Sound, "config", detail);
}
