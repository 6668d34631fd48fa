//! The names of the ways to pay.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::proto::error::quoted;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Protocol {
    Ack,
    X402,
    Mpp,
}

impl Protocol {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Ack => "ack",
            Self::X402 => "x402",
            Self::Mpp => "mpp",
        }
    }
}

impl FromStr for Protocol {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut all = [Self::Ack, Self::X402, Self::Mpp].into_iter();
        all.find(|known| known.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            Error::invalid(format!("{} is not one of the protocols ack, x402, mpp", quoted(text)))
        })
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
