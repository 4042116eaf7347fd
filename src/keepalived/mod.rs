//! What keepalived will do with a configuration: grammar, vetting, run context and failover.
//!
//! Start with [`installation::Installation::discover`], read its [`config::Config`], and pass both
//! to [`vet::vet`].

pub(crate) mod acceptance;
pub(crate) mod accounts;
pub(crate) mod agreement;
pub(crate) mod command;
pub mod config;
pub(crate) mod daemon;
mod executable;
pub(crate) mod failover;
pub(crate) mod identity;
pub(crate) mod installation;
pub(crate) mod log;
pub(crate) mod mounts;
pub(crate) mod notify;
mod options;
pub(crate) mod priority;
pub(crate) mod shell;
pub mod version;
pub(crate) mod vet;
