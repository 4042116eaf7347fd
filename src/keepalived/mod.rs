//! What keepalived makes of its configuration.
