//! System calls that the standard library lacks: the only unsafe code.
#![allow(unsafe_code)]

pub mod fd;
pub mod identity;
pub mod label;
pub(crate) mod packet;
pub mod signal;
pub mod spawn;
