//! What is shipped beside the x86_64 binary, each piece run against a real kube-apiserver.

mod aarch64;
mod alerts;
mod ansible;
mod migrating;
mod panics;
mod prometheus;
mod role_config;
mod rollout;
mod upgrade;

/// The absolute path of a file in the source tree.
fn in_tree(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}
