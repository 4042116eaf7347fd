//! Starting a process in another context.
