//! What `explain --root` finds in the files of keepalived.
//!
//! `tests/e2e/compliance` holds the model behind it against the real daemon.

mod bundle;
mod differential;
mod discovery;
mod failover;
mod health;
mod limits;
mod lint;
mod loading;
mod peers;
mod properties;
mod rejected;
mod status;
mod syntax;
mod tracking;
