//! System calls that the standard library lacks: the only unsafe code.
#![allow(unsafe_code)]

pub(crate) mod fd;
pub mod identity;
#[cfg(feature = "diagnose")]
pub(crate) mod label;
#[cfg(feature = "diagnose")]
pub(crate) mod packet;
pub(crate) mod signal;
#[cfg(feature = "diagnose")]
pub(crate) mod spawn;
#[cfg(feature = "diagnose")]
pub(crate) mod thread;
