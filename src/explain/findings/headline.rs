//! Keeps text from a node's files from making a headline or a line of evidence too long.

use crate::format::text::clip;

/// With `warning[etcd-unhealthy]: ` before it, a headline stays under 80 columns.
const MAX_HEADLINE: usize = 54;
/// The most of a value that is quoted.
const MAX_QUOTE: usize = 200;

/// The first of these headlines that is short enough, or else the last.
pub(crate) fn fit<const N: usize>(headlines: [String; N]) -> String {
    let is_short = |headline: &&String| headline.chars().count() <= MAX_HEADLINE;
    let chosen = headlines.iter().find(is_short).or(headlines.last());
    chosen.cloned().unwrap_or_default()
}

/// A value in backticks, cut to a length that fits a line of evidence.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", clip(text, MAX_QUOTE))
}
