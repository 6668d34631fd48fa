//! The things that can happen to a payment or a balance.

use std::fmt;
use std::str::FromStr;

use crate::proto::error::{Error, quoted};

macro_rules! kinds {
    ($($(#[$doc:meta])* $variant:ident = $name:literal;)*) => {
        /// What an [`Entry`](super::Entry) says has happened.
        ///
        /// ```
        /// # use ack_tower::books::Kind;
        /// assert_eq!("top-up".parse::<Kind>()?.as_str(), "top_up");
        /// # Ok::<(), ack_tower::Error>(())
        /// ```
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Kind {
            $($(#[$doc])* $variant,)*
        }

        impl Kind {
            pub(super) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in the books and in exports, such as `top_up`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

kinds! {
    /// The seller is about to settle a payment. Until an outcome follows, it is unknown whether
    /// money has moved.
    Settling = "settling";
    /// A settlement failed, and no money moved.
    NotSettled = "not_settled";
    /// A payment was taken for a call or a pass.
    Sale = "sale";
    /// A call that this payment bought was answered.
    Answered = "answered";
    /// A call failed, and its use or its charge was given back.
    GiveBack = "give_back";
    /// A use was spent and the caller got no answer.
    Unanswered = "unanswered";
    /// A payment was added to a caller's balance.
    TopUp = "top_up";
    /// A call was paid for from a balance.
    Charge = "charge";
    /// Money was taken off a balance, to be returned.
    Withdrawal = "withdrawal";
    /// The seller is about to return money. From here on, that money buys nothing.
    Refunding = "refunding";
    /// Money was returned.
    Refund = "refund";
    /// A refund from a balance was called off, because the caller spent the money first.
    NotRefunded = "not_refunded";
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let letters = |name: &str| name.replace(['-', '_', ' '], "").to_ascii_lowercase();
        let exact = Self::ALL.iter().find(|kind| kind.as_str() == text);
        let found =
            exact.or_else(|| Self::ALL.iter().find(|kind| letters(kind.as_str()) == letters(text)));
        found.copied().ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|kind| kind.as_str()).collect();
            Error::invalid(format!("{} is not one of {}", quoted(text), known.join(", ")))
        })
    }
}
