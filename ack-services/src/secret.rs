//! Keys and passwords in settings.

use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use zeroize::Zeroizing;

/// Text that is never printed. White space around it is dropped.
///
/// In a settings file it is a string, `{ env = "NAME" }` or `{ file = "PATH" }`.
///
/// ```
/// let secret = ack_services::Secret::from("s3cret\n");
/// assert_eq!((secret.expose(), format!("{secret:?}").as_str()), ("s3cret", "Secret(..)"));
/// ```
#[derive(Clone)]
pub struct Secret(Zeroizing<String>);

impl Secret {
    /// The text. Keep it out of logs.
    pub fn expose(&self) -> &str {
        self.0.trim_start_matches('\u{feff}').trim()
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(Zeroizing::new(text))
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let source = value.as_object().filter(|table| table.len() == 1).and_then(|table| {
            table.iter().next().and_then(|(kind, name)| Some((kind.as_str(), name.as_str()?)))
        });
        let text = match (value.as_str(), source) {
            (Some(text), _) => Ok(text.to_owned()),
            (_, Some(("env", name))) => std::env::var(name)
                .map_err(|_| format!("the environment variable {name:?} is not set to text")),
            (_, Some(("file", path))) => std::fs::read_to_string(path)
                .map_err(|error| format!("cannot read {path:?}: {error}")),
            _ => Err(r#"a secret is a string, { env = "NAME" } or { file = "PATH" }"#.to_owned()),
        };
        text.map(Self::from).map_err(D::Error::custom)
    }
}
