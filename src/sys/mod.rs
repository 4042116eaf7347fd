//! System calls that the standard library lacks: the only unsafe code.
#![allow(unsafe_code)]

pub mod fd;
pub mod identity;
#[cfg(feature = "diagnose")]
pub mod label;
#[cfg(feature = "diagnose")]
pub(crate) mod packet;
pub mod signal;
#[cfg(feature = "diagnose")]
pub mod spawn;
pub(crate) mod thread;
