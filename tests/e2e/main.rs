//! Tests against real servers. They need root; `make test` sets everything up and runs them.

mod clients;
mod cluster;
mod compliance;
mod control_plane;
mod daemon;
mod fixes;
mod init;
mod kubectl;
mod outages;
mod path;
mod replay;
mod scripts;
mod shipped;
mod unloaded;
mod wire;
