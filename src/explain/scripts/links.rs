//! The links that lead to this area's findings and that their rules do not state yet.

use crate::explain::causes::links::Link;

pub(crate) const LINKS: &[Link] = &[];
