//! `explain --root` on the files of a control plane.

mod limits;
mod manifests;
mod options;
mod pasted;
mod properties;
mod releases;
mod units;
