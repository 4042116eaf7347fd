//! What is installed and running on a node: files, processes, units and manifests.

pub(crate) mod balancer;
pub mod component;
pub mod distribution;
pub(crate) mod etcd;
pub mod flags;
pub mod glob;
pub mod inventory;
pub mod journal;
pub(crate) mod kubeconfigs;
pub mod launch;
pub mod manifest;
pub(crate) mod named_files;
pub mod network;
pub(crate) mod ports;
pub mod problem;
pub mod process;
pub(crate) mod profile;
pub mod role;
pub mod root;
pub mod settings;
pub mod source;
pub mod systemd;
pub mod view;
