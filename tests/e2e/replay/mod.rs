//! Replay beside real keepalived, as other users and in other namespaces.
