//! Turns a report into text or JSON. Every string passes through [`mask::clean`] on its way out.

pub mod json;
pub mod mask;
pub mod text;
