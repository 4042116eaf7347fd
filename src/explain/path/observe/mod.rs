//! The facts of the `path` area, and their observers. Nothing here judges or words anything.

pub(crate) mod silent;

use self::silent::SilentVip;

#[derive(Debug, Default)]
pub(crate) struct PathFacts {
    pub(crate) silent_vips: Vec<SilentVip>,
}
