//! What `explain --root` finds in the files of keepalived.
//!
//! `tests/e2e/compliance` holds the model behind it against the real daemon.

mod bundle;
mod discovery;
mod failover;
mod health;
mod limits;
mod loading;
mod properties;
mod syntax;
mod tracking;
