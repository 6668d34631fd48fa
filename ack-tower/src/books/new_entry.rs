//! Making entries. An id follows from what happened, so writing an entry twice keeps one.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Kind;
use super::entry::{Entry, Facts};
use crate::proto::grant::GrantName;
use crate::proto::{Did, Money, Timestamp};

/// Longer descriptions are cut here, in characters.
const MAX_DESCRIPTION: usize = 500;

impl Entry {
    /// An entry about a payment. There is one of each kind for a payment, unless it is
    /// [`repeated`](Self::repeated).
    pub(crate) fn of_payment(kind: Kind, payment: &str, time: Timestamp, amount: Money) -> Self {
        let mut entry = Self::new(kind, payment, time, amount);
        entry.edit().payment = Some(storable(payment));
        entry
    }

    /// An entry that belongs to no one payment, such as a charge. There is one of each kind for a
    /// `key`.
    pub(crate) fn new(kind: Kind, key: &str, time: Timestamp, amount: Money) -> Self {
        Self {
            id: id_of(kind, key),
            number: 0,
            kind,
            time,
            amount,
            credited: None,
            facts: Arc::default(),
        }
    }

    /// What happened next to the same payment. The proof, the reason and the units are not copied,
    /// and a sale is on no balance.
    pub(crate) fn then(&self, kind: Kind, time: Timestamp) -> Self {
        let key = self.payment().unwrap_or(&self.id);
        let mut facts = Facts {
            proof: None,
            reason: None,
            units: BTreeMap::new(),
            ..Facts::clone(&self.facts)
        };
        facts.balance.take_if(|_| kind == Kind::Sale);
        Self { facts: facts.into(), ..Self::new(kind, key, time, self.amount.clone()) }
    }

    /// How this step ended: the same attempt, money and reason under another kind.
    #[cfg(feature = "books")]
    pub(crate) fn outcome(&self, kind: Kind, time: Timestamp) -> Self {
        let mut entry = self.attempt().into_iter().fold(self.then(kind, time), Self::repeated);
        entry.credited = self.credited.clone();
        entry.edit().reason = self.facts.reason.clone();
        entry
    }

    /// For what can happen to a payment more than once: one entry for each `attempt`.
    pub(crate) fn repeated(mut self, attempt: impl fmt::Display) -> Self {
        self.id = storable(&format!("{}#{attempt}", self.id));
        self
    }

    /// What [`repeated`](Self::repeated) was given.
    pub(crate) fn attempt(&self) -> Option<&str> {
        self.id.rsplit_once('#').map(|(_, attempt)| attempt)
    }

    /// Takes the id of the payment's entry of that `kind`, so the books hold only one of the two.
    #[cfg(feature = "books")]
    pub(crate) fn in_place_of(mut self, kind: Kind) -> Self {
        self.id = id_of(kind, self.payment().unwrap_or_default());
        self
    }

    #[cfg(feature = "books")]
    pub(crate) fn with_amount(mut self, amount: Money) -> Self {
        self.amount = amount;
        self
    }

    pub(crate) fn with_parties(mut self, caller: Option<&Did>, owner: Option<&Did>) -> Self {
        self.edit().caller = caller.map(|did| did.canonical().into());
        self.edit().owner = owner.map(|did| did.canonical().into());
        self
    }

    pub(crate) fn with_grant(mut self, grant: Option<&GrantName>) -> Self {
        self.edit().grant = grant.map(|grant| storable(&grant.id));
        self.edit().grantor = grant.map(|grant| grant.owner.canonical().into());
        self
    }

    pub(crate) fn with_seller(mut self, seller: &Did) -> Self {
        if self.seller() != Some(seller.canonical()) {
            self.edit().seller = Some(seller.canonical().into());
        }
        self
    }

    pub(crate) fn with_payer(mut self, payer: &Did) -> Self {
        self.edit().payer = Some(payer.canonical().into());
        self
    }

    pub(crate) fn with_credited(mut self, credited: Money) -> Self {
        self.credited = Some(credited);
        self
    }

    pub(crate) fn with_units(mut self, unit: &str, count: u64) -> Self {
        self.edit().units.insert(description(unit), count);
        self
    }

    fn edit(&mut self) -> &mut Facts {
        Arc::make_mut(&mut self.facts)
    }
}

macro_rules! setters {
    ($($setter:ident: $name:ident = $clean:ident;)*) => {
        impl Entry {$(
            pub(crate) fn $setter(mut self, text: &str) -> Self {
                self.edit().$name = Some($clean(text));
                self
            }
        )*}
    };
}

setters! {
    with_balance: balance = storable;
    with_route: route = description;
    with_protocol: protocol = description;
    with_network: network = description;
    with_asset: asset = description;
    with_recipient: recipient = storable;
    with_settlement: settlement = description;
    with_proof: proof = storable;
    with_reason: reason = description;
}

/// A payment is taken once, as a sale or as a top-up, so the two share their id.
fn id_of(kind: Kind, key: &str) -> String {
    let kind = if kind == Kind::TopUp { Kind::Sale } else { kind };
    storable(&[kind.as_str(), ":", key].concat())
}

/// PostgreSQL cannot hold a NUL.
pub(super) fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn description(text: &str) -> String {
    storable(text.char_indices().nth(MAX_DESCRIPTION).map_or(text, |(end, _)| &text[..end]))
}
