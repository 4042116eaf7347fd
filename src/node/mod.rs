//! What is installed and running on a node: files, processes, units and manifests.

pub mod balancer;
pub mod glob;
pub mod process;
pub mod root;
