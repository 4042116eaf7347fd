//! The model of keepalived and the findings drawn from it, on files alone.
//!
//! `tests/e2e/compliance` holds the same model against the real daemon.

mod bundle;
mod discovery;
mod failover;
mod grammar;
mod health;
mod limits;
mod loading;
mod properties;
mod syntax;
mod tracking;
