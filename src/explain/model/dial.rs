//! A request with no identity, as one area plans it and another makes it.

use std::path::PathBuf;

use crate::probe::Target;

/// Whom to ask, and how to recognise them.
#[derive(Debug, Clone)]
pub(crate) struct Dial {
    pub(crate) target: Target,
    /// Without a CA, any certificate is accepted.
    pub(crate) ca: Option<Ca>,
    /// The name to verify, if it is not the target's host.
    pub(crate) server_name: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Ca {
    /// The file that holds it, or names it.
    pub(crate) file: PathBuf,
    pub(crate) pem: Vec<u8>,
}
