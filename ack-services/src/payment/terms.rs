//! What a payment is found by.
//!
//! The index holds these hashes, so a change to how they are made needs a migration that empties
//! `payment_index` and `payment_days`, and clears `is_indexed`.

use std::collections::BTreeSet;

use ack_axum::proto::{Did, Money};

use super::record::Record;
use crate::digest::hash;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Term(pub(super) i64);

impl Term {
    fn new(kind: &str, text: &str) -> Self {
        let start = hash(&[kind, text]).as_ref().first_chunk().copied();
        Self(i64::from_be_bytes(start.unwrap_or_default()))
    }

    /// Every payment has it.
    pub(super) fn all() -> Self {
        Self::new("all", "")
    }

    pub(super) fn exception() -> Self {
        Self::new("exception", "")
    }

    pub(super) fn payee(did: &Did) -> Self {
        Self::new("payee", did.canonical())
    }

    /// What an operator types. Case, spacing and the way in which a number is written do not count.
    pub(super) fn text(text: &str) -> Self {
        let text = text.trim().to_lowercase().replace("%3a", ":");
        let site = ["https://", "http://"].iter().find_map(|scheme| text.strip_prefix(scheme));
        let text = site.map_or(&*text, |site| site.trim_end_matches('/'));
        let mut words: Vec<_> = text.split_whitespace().collect();
        // "USD 5" is "5 USD".
        if matches!(*words, [_, second] if number(second).is_some()) {
            words.reverse();
        }
        let words = words.into_iter().map(|word| number(word).unwrap_or_else(|| word.to_owned()));
        Self::new("text", &words.collect::<Vec<_>>().join(" "))
    }
}

/// One spelling for `5`, `05` and `5.00`.
fn number(word: &str) -> Option<String> {
    let (whole, fraction) = word.split_once('.').unwrap_or((word, ""));
    let is_number = [whole, fraction].concat().bytes().all(|byte| byte.is_ascii_digit());
    is_number
        .then(|| format!("{}.{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0')))
}

/// A party in full, and by its key or address, or by its host and that host's first label.
fn names(party: &str) -> Vec<&str> {
    let host = party.strip_prefix("did:web:").and_then(|rest| rest.split(':').next());
    let label = host.and_then(|host| host.split(['.', '%']).next());
    [Some(party), party.rsplit(':').next(), host, label].into_iter().flatten().collect()
}

fn amounts(money: &Money) -> [Term; 2] {
    let text = money.to_string();
    [Term::text(&text), Term::text(text.split(' ').next().unwrap_or_default())]
}

pub(super) fn of(record: &Record) -> BTreeSet<Term> {
    let Record { transfer, request, owner, progress, .. } = record;
    let dids = [Some(transfer.payer()), owner.as_ref(), Some(&request.issuer)];
    let parties = dids.into_iter().flatten().chain(record.agents());
    let parties = parties.map(Did::as_str).chain([transfer.recipient()]);
    let ids = [
        Some(record.id()),
        record.id().get(..8),
        Some(request.id.as_str()),
        request.reference.as_deref(),
        progress.settlement.as_deref(),
    ];
    let texts = parties.flat_map(names).chain(ids.into_iter().flatten());
    let texts: BTreeSet<_> = texts.collect();
    let mut terms: BTreeSet<_> = texts.into_iter().map(Term::text).chain([Term::all()]).collect();
    let converted = Some(transfer.charge()).filter(|charge| *charge != transfer.amount());
    terms.extend(converted.into_iter().chain([transfer.amount()]).flat_map(amounts));
    terms.extend(progress.exception.as_ref().map(|_| Term::exception()));
    if record.state().was_paid() {
        terms.extend(record.payees().map(|payee| Term::payee(&payee)));
    }
    terms
}
