//! Pure readers and writers of data formats, shared by everything else.

mod der;
pub mod json;
pub mod pem;
pub mod secret;
pub mod suggest;
pub mod text;
pub mod time;
pub mod x509;
pub mod yaml;
