//! `apicheck explain`: gather findings about a node and present them.

mod catalogue;
pub mod config;
pub mod control_plane;
pub mod finding;
