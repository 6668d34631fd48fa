//! A mistake in the settings, and where it is.

use std::fmt;
use std::ops::Range;

use toml::Spanned;

/// A mistake in the proxy's settings.
///
/// ```
/// let error = ack_gateway::ProxySettings::parse("origin = 7").unwrap_err();
/// assert_eq!(error.offset(), 9);
/// ```
#[derive(Debug, Clone)]
pub struct SettingsError {
    offset: usize,
    message: String,
}

impl SettingsError {
    pub(super) fn new(span: Range<usize>, message: impl fmt::Display) -> Self {
        Self { offset: span.start, message: message.to_string() }
    }

    /// How many bytes of the text stand before the mistake.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SettingsError {}

/// Makes something of a value, and blames the value's place if that fails.
pub(super) fn at<T, U, E: fmt::Display>(
    value: &Spanned<T>,
    make: impl FnOnce(&T) -> Result<U, E>,
) -> Result<U, SettingsError> {
    make(value.get_ref()).map_err(|cause| SettingsError::new(value.span(), cause))
}
