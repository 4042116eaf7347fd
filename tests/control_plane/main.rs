//! `explain --root` on the files of a control plane, and the readers behind it.

mod bundle;
mod limits;
mod manifests;
mod options;
mod pasted;
mod properties;
mod releases;
mod report;
mod slips;
mod spelling;
mod units;
