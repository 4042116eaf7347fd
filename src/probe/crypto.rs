//! The algorithms that we use.

use rustls::crypto::CryptoProvider;

/// ring is a fraction of aws-lc's size. What it lacks, post-quantum key exchange, protects recorded
/// traffic, and ours is a health reply on loopback.
#[allow(deprecated)]
pub(super) fn provider() -> CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};
    CryptoProvider {
        // We make a key for the first. The default puts P-384 there, at half of a run's CPU time.
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..default_provider()
    }
}
