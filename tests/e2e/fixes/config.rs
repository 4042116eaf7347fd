//! keepalived's config: syntax, tracking and the arithmetic of failover.

rows! {}
