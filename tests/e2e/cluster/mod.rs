//! The check against a real control plane, under real keepalived.

mod isolation;
