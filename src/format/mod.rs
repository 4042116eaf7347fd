//! Pure readers and writers of data formats, shared by everything else.

mod der;
pub(crate) mod json;
#[cfg(feature = "diagnose")]
pub(crate) mod output;
pub mod pem;
pub(crate) mod secret;
#[cfg(feature = "diagnose")]
pub mod span;
pub(crate) mod suggest;
pub mod text;
pub mod time;
pub mod x509;
pub mod yaml;
