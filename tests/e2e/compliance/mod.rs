//! The same config goes to real keepalived and to `apicheck explain --json`, and what keepalived
//! does must be what was predicted.
//!
//! The keepalived under test is the first on `PATH`. Predictions must hold for any version; each
//! case also says what 2.2 does, so that agreeing on nothing cannot pass.

mod acceptance;
mod daemon;
mod failover;
mod grammar;
mod harness;
mod loading;
mod timing;
mod vetting;
