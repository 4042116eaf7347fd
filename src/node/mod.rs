//! What is installed and running on a node: files, processes, units and manifests.

pub(crate) mod balancer;
pub(crate) mod component;
pub(crate) mod distribution;
pub(crate) mod etcd;
pub(crate) mod flags;
pub(crate) mod glob;
pub(crate) mod hosts;
pub(crate) mod inventory;
pub(crate) mod journal;
pub(crate) mod kubeconfigs;
pub(crate) mod launch;
pub mod manifest;
pub(crate) mod named_files;
pub(crate) mod ports;
pub mod problem;
pub(crate) mod process;
pub(crate) mod profile;
pub(crate) mod repeats;
pub(crate) mod role;
pub mod root;
pub(crate) mod settings;
pub mod source;
pub mod systemd;
pub(crate) mod view;
