//! Tests on a booted node. They need root; `make test-vm` runs them on the package.

mod booted;
mod selinux;
