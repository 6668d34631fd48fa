//! Booking each transfer once, however often it is asked for.

use sqlx::AnyConnection;

use super::books::{balances_in, broken, lock};
use super::draft::{Draft, Entry, Stamp, terms};
use crate::error::QueryResult;
use crate::rail::Outcome;
use crate::rail::decision::Decision;
use crate::{Database, Error, ErrorKind};

/// [`post`], where a refusal is an error. Drop the transaction after one, and `id` stays free.
pub(super) async fn insist(
    db: &mut AnyConnection,
    stamp: Stamp<'_>,
    id: &str,
    entries: &[Entry],
) -> Result<(), Error> {
    match (post(db, stamp, id, entries).await?, entries) {
        (Outcome::Settled(_), _) => Ok(()),
        (Outcome::Declined(reason), _) => Err(Error::invalid(reason)),
        (_, [Entry { debit, money, .. }, ..]) => {
            let mut held = balances_in(db, debit).await?.into_iter();
            let held = held.find(|held| held.currency() == money.currency());
            let held = held.map_or_else(|| format!("no {}", money.currency()), |it| it.to_string());
            let why = format!(
                "the balance is too low: {debit} has {held}, and this takes {money}; ask for less, \
                 which can have the same reference"
            );
            Err(Error::new(ErrorKind::Conflict, why))
        }
        (_, []) => Err(broken(id)),
    }
}

/// Books all of the entries or none, once per `id`, for a caller who holds the [`lock`].
pub(super) async fn post(
    db: &mut AnyConnection,
    stamp: Stamp<'_>,
    id: &str,
    entries: &[Entry],
) -> Result<Outcome, Error> {
    let terms = terms(entries);
    let decision = match Decision::read(db, id).await? {
        Some(decision) => decision,
        None => {
            let mut draft = Draft::open(db, &entries.iter().collect::<Vec<_>>()).await?;
            let refusal = draft.book(stamp, id, entries).err();
            draft.save(db).await?;
            refusal.unwrap_or(Decision::Go(terms.clone())).propose(db, id).await?
        }
    };
    match decision.note() {
        Ok(booked) if by_value(&booked).eq(by_value(&terms)) => Ok(Outcome::Settled(id.to_owned())),
        Ok(booked) => Err(Error::new(ErrorKind::Conflict, format!("{id:?} was used for {booked}"))),
        Err(outcome) => Ok(outcome),
    }
}

/// [`post`] for transfers that nobody has asked for before. Says of each whether it was booked.
/// Nothing is recorded of the others.
pub(super) async fn post_new(
    db: &mut AnyConnection,
    stamp: Stamp<'_>,
    transfers: &[(&str, Vec<Entry>)],
) -> Result<Vec<bool>, Error> {
    let entries: Vec<_> = transfers.iter().flat_map(|(_, entries)| entries).collect();
    let (mut draft, mut decisions) = (Draft::open(db, &entries).await?, Vec::new());
    let mut are_booked = Vec::new();
    for (id, entries) in transfers {
        let is_booked = !entries.is_empty() && draft.book(stamp, id, entries).is_ok();
        decisions.extend(is_booked.then(|| (*id, Decision::Go(terms(entries)))));
        are_booked.push(is_booked);
    }
    draft.save(db).await?;
    Decision::add_all(db, decisions).await.map(|()| are_booked)
}

/// The words of some terms, without the zeros that releases have printed differently.
fn by_value(terms: &str) -> impl Iterator<Item = &str> {
    terms.split(' ').map(|word| match word.split_once('.') {
        Some((whole, _)) if whole.bytes().all(|byte| byte.is_ascii_digit()) => {
            word.trim_end_matches('0').trim_end_matches('.')
        }
        _ => word,
    })
}

/// Records a refusal unless the transfer has a decision, and returns the one that stands.
/// Takes the lock, since [`post`] writes its entries before its decision.
pub(super) async fn refuse(
    database: &Database,
    id: &str,
    refusal: Decision,
) -> Result<Decision, Error> {
    let mut transaction = lock(database).await?;
    let decision = refusal.propose(&mut transaction, id).await?;
    transaction.commit().await.db().map(|()| decision)
}

#[cfg(test)]
mod tests {
    use super::by_value;

    #[test]
    fn stored_terms_are_compared_by_value() {
        let same = |a: &str, b: &str| by_value(a).eq(by_value(b));
        assert!(same("50 THB from a to b", "50.00 THB from a to b"));
        assert!(same("1.234 EUR from a to b", "1.2340 EUR from a to b"));
        assert!(!same("5 THB from a to b", "50.00 THB from a to b"));
        assert!(!same("5 THB from a to did:web:b.c0", "5 THB from a to did:web:b.c"));
    }
}
