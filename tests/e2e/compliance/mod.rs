//! What keepalived does with a config equals what `explain` predicts.
