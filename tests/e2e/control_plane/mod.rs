//! What `explain` flags really breaks the control plane, and its fix mends it.
