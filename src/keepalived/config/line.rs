//! Values that remember the line that set them.

pub use crate::format::span::Line;

/// A value and the line that set it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting<T> {
    /// The value as keepalived understands it.
    pub value: T,
    /// The line that sets the value.
    pub(crate) line: Line,
}

/// A value that keepalived supplies when no line sets it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Defaulted<T> {
    /// The value that keepalived uses.
    pub value: T,
    /// The line that sets the value; `None` for the default.
    pub(crate) line: Option<Line>,
}

impl<T> Defaulted<T> {
    pub(super) fn unset(value: T) -> Self {
        Self { value, line: None }
    }
}

impl<T> From<Setting<T>> for Defaulted<T> {
    fn from(setting: Setting<T>) -> Self {
        Self {
            value: setting.value,
            line: Some(setting.line),
        }
    }
}
