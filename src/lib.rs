//! A keepalived health check for kube-apiserver that says why it failed.
//!
//! This library is the inside of the `apicheck` binary and promises no stable interface.

pub mod check;
pub mod cli;
#[cfg(feature = "diagnose")]
pub mod explain;
pub mod format;
#[cfg(feature = "diagnose")]
pub mod init;
#[cfg(feature = "diagnose")]
pub mod keepalived;
#[cfg(feature = "diagnose")]
pub mod network;
#[cfg(feature = "diagnose")]
pub mod node;
pub mod notify;
pub mod probe;
pub mod reason;
pub mod report;
pub mod sys;
