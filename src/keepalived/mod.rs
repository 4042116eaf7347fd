//! What keepalived will do with a configuration: grammar, vetting, run context and failover.
//!
//! Start with [`installation::Installation::discover`], read its [`config::Config`], and pass both
//! to [`vet::vet`].

pub(crate) mod acceptance;
pub mod accounts;
pub(crate) mod agreement;
pub mod command;
pub mod config;
pub mod daemon;
mod executable;
pub(crate) mod failover;
pub mod identity;
pub mod installation;
pub(crate) mod log;
pub(crate) mod mounts;
mod options;
pub(crate) mod priority;
pub mod shell;
pub mod version;
pub mod vet;
