//! A keepalived health check for kube-apiserver that says why it failed.
//!
//! This library is the inside of the `apicheck` binary and promises no stable interface.

pub mod check;
pub mod cli;
pub mod explain;
pub mod format;
pub mod init;
pub mod keepalived;
pub mod network;
pub mod node;
pub mod probe;
pub mod reason;
pub mod report;
pub mod sys;
