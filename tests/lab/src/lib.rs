//! Real etcd, kube-apiserver, haproxy and keepalived on throwaway nodes. Needs root, and the
//! programs that `contrib/lab/setup.sh` installs.
//!
//! ```no_run
//! use apicheck_lab::{CA, Node};
//!
//! let node = Node::new();
//! let etcd = node.etcd(&[]);
//! let _apiserver = node.apiserver(&["--anonymous-auth=true"]);
//! assert_eq!(node.apicheck(&["--ca", CA]).code, 0);
//!
//! etcd.freeze();
//! node.wait_for("the check to blame etcd", || node.apicheck(&["--ca", CA]).code == 44);
//! node.wait_for_syslog("reason=etcd-unavailable");
//! ```
//!
//! Everything here panics on failure. A node that is dropped by a panic prints its logs.

mod cluster;
mod daemon;
mod machine;
mod namespaces;
mod network;
mod node;
mod pki;
mod programs;
mod router;
mod run;
mod servers;
mod services;
mod shipped;
mod stalls;
mod syslog;
pub mod table;
mod traffic;

pub use apicheck_support::{APICHECK, Host, KEEPALIVED_CONF, Output, binary};
pub use cluster::{Cluster, answer_as_api};
pub use daemon::Daemon;
pub use machine::{Machine, ScriptResult};
pub use network::{Network, VIP, vip_holders, wait_for_vip};
pub use nix::sys::signal::Signal;
pub use node::Node;
pub use pki::CA;
pub use programs::{find_program, program, program_release};
pub use router::{FAR_SUBNET, GATEWAY, Router};
pub use shipped::shipped;
pub use traffic::{Attempt, Exchange, LARGE_BYTES, LARGE_PATH, Traffic, client_config};
