//! One line of the books.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BooksError, Kind, Position};
use crate::proto::{Money, Timestamp};

const FORMAT: u8 = 1;

/// One thing that happened to a payment or a balance.
///
/// Only the layers make entries. DIDs are in their [canonical](crate::proto::Did::canonical) form.
///
/// The [module](super) has an example.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    pub(super) id: String,
    pub(super) number: u64,
    pub(super) kind: Kind,
    pub(super) time: Timestamp,
    pub(super) amount: Money,
    pub(super) credited: Option<Money>,
    /// Clones share them, since an entry passes through several hands on its way to the books.
    pub(super) facts: Arc<Facts>,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Facts {
    pub(super) seller: Option<String>,
    pub(super) payment: Option<String>,
    pub(super) balance: Option<String>,
    pub(super) route: Option<String>,
    pub(super) caller: Option<String>,
    pub(super) owner: Option<String>,
    pub(super) grant: Option<String>,
    pub(super) grantor: Option<String>,
    pub(super) payer: Option<String>,
    pub(super) protocol: Option<String>,
    pub(super) network: Option<String>,
    pub(super) asset: Option<String>,
    pub(super) recipient: Option<String>,
    pub(super) settlement: Option<String>,
    pub(super) proof: Option<String>,
    pub(super) reason: Option<String>,
    pub(super) units: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    v: u8,
    id: String,
    kind: String,
    time: u64,
    amount: String,
    credited: Option<String>,
    #[serde(flatten)]
    facts: Facts,
}

macro_rules! getters {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Option<&str> {
            self.facts.$name.as_deref()
        }
    )*};
}

impl Entry {
    /// Names the entry. Writing the same entry again gives the same id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What happened.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// When it happened, by the agent's clock.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// Where the entry stands in the books that it was read from.
    pub fn position(&self) -> Position {
        Position::new(self.time, self.number)
    }

    /// The money that it is about. A charge can be finer than a cent.
    pub fn amount(&self) -> &Money {
        &self.amount
    }

    /// What a top-up added to the balance, whose currency need not be the one that was paid.
    pub fn credited(&self) -> Option<&Money> {
        self.credited.as_ref()
    }

    getters! {
        /// The agent that made the sale.
        seller;
        /// The payment that the entry belongs to. For ACK it is the id of the payment request.
        payment;
        /// The name of the caller's balance that the entry changes.
        balance;
        /// What was called, such as `GET /report`.
        route;
        /// Who called, if the caller proved it.
        caller;
        /// The caller's owner.
        owner;
        /// The id of the grant that the call was made under.
        grant;
        /// The pinned owner from whom that grant comes.
        grantor;
        /// Who paid.
        payer;
        /// How it was paid: `ack`, `x402` or `mpp`.
        protocol;
        /// The network on which the money moved, such as `eip155:8453`.
        network;
        /// The address of the token that moved.
        asset;
        /// The account that was paid.
        recipient;
        /// The network's name for the transfer, such as a transaction's hash.
        settlement;
        /// The receipt, or the payer's signed authorization.
        proof;
        /// Why it happened.
        reason;
    }

    /// What a charge counted, or what a pass allows, by the name of the unit.
    pub fn units(&self) -> impl Iterator<Item = (&str, u64)> {
        self.facts.units.iter().map(|(unit, count)| (unit.as_str(), *count))
    }

    /// The stored form: JSON with a version, which every later release reads.
    pub fn to_record(&self) -> String {
        let record = Record {
            v: FORMAT,
            id: self.id.clone(),
            kind: self.kind.as_str().into(),
            time: self.time.unix(),
            amount: self.amount.to_string(),
            credited: self.credited.as_ref().map(Money::to_string),
            facts: Facts::clone(&self.facts),
        };
        let mut record = serde_json::json!(record);
        if let Some(members) = record.as_object_mut() {
            members.retain(|_, value| !value.is_null());
        }
        record.to_string()
    }

    /// Reads the stored form of the entry to which the books gave this number.
    pub fn from_record(record: &str, number: u64) -> Result<Self, BooksError> {
        let read = || {
            let record = serde_json::from_str(record).ok().filter(|r: &Record| r.v == FORMAT)?;
            Some(Self {
                id: record.id,
                number,
                kind: record.kind.parse().ok()?,
                time: Timestamp::from_unix(record.time),
                amount: read_money(&record.amount)?,
                credited: record.credited.map_or(Some(None), |text| read_money(&text).map(Some))?,
                facts: record.facts.into(),
            })
        };
        read().ok_or_else(|| {
            BooksError::new(format!("entry {number} is damaged or was written by a newer release"))
        })
    }
}

/// Reads what [`Money`] prints, with as many decimals as it was printed with.
fn read_money(text: &str) -> Option<Money> {
    let (number, currency) = text.split_once(' ')?;
    let decimals = number.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Money::with_decimals(number, decimals.try_into().ok()?, currency).ok()
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Entry").field("id", &self.id).field("kind", &self.kind))
            .field("amount", &format_args!("{}", self.amount))
            .field("caller", &self.caller())
            .finish_non_exhaustive()
    }
}
