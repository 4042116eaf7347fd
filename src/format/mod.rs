//! Pure readers and writers of data formats, shared by everything else.

pub mod text;
pub mod yaml;
