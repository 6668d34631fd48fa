//! Asking for payouts, and deciding on them. Each step and its entry are one transaction.

use ack_axum::proto::{Did, Money};
use serde_json::json;
use sqlx::AnyConnection;
use uuid::Uuid;

use super::books::{self, CASH, PAYOUTS};
use super::draft::Entry;
use super::payout::{Payout, PayoutState};
use super::{Ledger, check_line, posting};
use crate::error::QueryResult;
use crate::money::{Sum, tidy};
use crate::roster::halt::Halt;
use crate::{Error, ErrorKind};

/// For each holder. It bounds the work that one can give the operators.
const MAX_WAITING: i64 = 20;
const PAGE: usize = 200;

fn conflict(why: String) -> Error {
    Error::new(ErrorKind::Conflict, why)
}

fn read(json: &str) -> Result<Payout, Error> {
    serde_json::from_str(json)
        .map_err(|error| Error::unavailable(format!("a stored payout cannot be read: {error}")))
}

/// Where a holder's money lies while it waits.
fn waiting_account(holder: &Did) -> String {
    format!("{PAYOUTS}{}", holder.canonical())
}

async fn save(db: &mut AnyConnection, payout: &Payout) -> Result<(), Error> {
    let query = "INSERT INTO ledger_payouts (id, holder, reference, is_waiting, record)
                 VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id)
                 DO UPDATE SET is_waiting = excluded.is_waiting, record = excluded.record";
    let query = sqlx::query(query).bind(&payout.id).bind(payout.holder.canonical());
    let query = query.bind(&payout.reference).bind(i64::from(payout.state == PayoutState::Waiting));
    query.bind(json!(payout).to_string()).execute(db).await.map(drop).db()
}

impl Ledger {
    /// Repeating a holder's `reference` gives that payout as it stands.
    pub(crate) async fn ask_payout(
        &self,
        (holder, asked_by): (&Did, &Did),
        reference: &str,
        money: &Money,
        to: &str,
    ) -> Result<Payout, Error> {
        check_line("a reference", reference)?;
        check_line("a payout's destination", to)?;
        let mut transaction = books::lock(&self.database).await?;
        let first = "SELECT record FROM ledger_payouts WHERE holder = $1 AND reference = $2";
        let first = sqlx::query_scalar::<_, String>(first).bind(holder.canonical()).bind(reference);
        if let Some(first) = first.fetch_optional(&mut *transaction).await.db()? {
            let first = read(&first)?;
            if first.amount.0 == *money && first.to == to {
                return Ok(first);
            }
            let (amount, to) = (first.amount.0, first.to);
            return Err(conflict(format!("{reference:?} was used for {amount} to {to:?}")));
        }
        let waiting = "SELECT COUNT(*) FROM ledger_payouts WHERE holder = $1 AND is_waiting = 1";
        let waiting = sqlx::query_scalar::<_, i64>(waiting).bind(holder.canonical());
        if waiting.fetch_one(&mut *transaction).await.db()? >= MAX_WAITING {
            return Err(conflict(format!("{MAX_WAITING} payouts of this account wait already")));
        }
        let stamp = self.stamp(asked_by.as_str());
        let payout = Payout {
            id: Uuid::new_v4().to_string(),
            state: PayoutState::Waiting,
            holder: holder.clone(),
            asked_by: asked_by.clone(),
            asked_at: stamp.at.to_string(),
            amount: Sum(tidy(money.clone())),
            to: to.to_owned(),
            reference: reference.to_owned(),
            decided_at: None,
            note: None,
        };
        let entry = Entry::new(holder.canonical(), &waiting_account(holder), money);
        posting::insist(&mut transaction, stamp, &format!("payout/{}", payout.id), &[entry])
            .await?;
        save(&mut transaction, &payout).await?;
        transaction.commit().await.db().map(|()| payout)
    }

    /// Books a waiting payout as sent, under the bank's `reference`. It is refused if an agent asked
    /// for it and has been stopped since. Repeating it changes nothing.
    pub async fn pay_out(&self, id: &str, reference: &str) -> Result<Payout, Error> {
        check_line("a reference", reference)?;
        self.decide(id, PayoutState::Paid, Some(reference)).await
    }

    /// Puts the money of a waiting payout back into its account. The holder sees the `reason`.
    pub async fn decline_payout(&self, id: &str, reason: Option<&str>) -> Result<Payout, Error> {
        reason.into_iter().try_for_each(|reason| check_line("a reason", reason))?;
        self.decide(id, PayoutState::Declined, reason).await
    }

    async fn decide(
        &self,
        id: &str,
        state: PayoutState,
        note: Option<&str>,
    ) -> Result<Payout, Error> {
        let unknown = || Error::new(ErrorKind::NotFound, "there is no such payout");
        let id = Uuid::try_parse(id.trim()).map_err(|_| unknown())?.to_string();
        let mut transaction = books::lock(&self.database).await?;
        let stored =
            sqlx::query_scalar::<_, String>("SELECT record FROM ledger_payouts WHERE id = $1");
        let stored = stored.bind(&id).fetch_optional(&mut *transaction).await.db()?;
        let mut payout = read(&stored.ok_or_else(unknown)?)?;
        let is_paying = state == PayoutState::Paid;
        if payout.state == state && (!is_paying || payout.note.as_deref() == note) {
            return Ok(payout);
        } else if payout.state != PayoutState::Waiting {
            return Err(conflict(format!("the payout is decided already: {payout}")));
        }
        if is_paying && let Some(halt) = Halt::of(&mut transaction, &payout.asked_by).await? {
            return Err(conflict(format!("{}; decline the payout", halt.detail)));
        }
        let (name, to) = match note.filter(|_| is_paying) {
            Some(reference) => (format!("payout_paid/{id}/{reference}"), CASH),
            None => (format!("payout_declined/{id}"), payout.holder.canonical()),
        };
        let entry = Entry::new(&waiting_account(&payout.holder), to, &payout.amount.0);
        let stamp = self.stamp(&self.operator);
        posting::insist(&mut transaction, stamp, &name, &[entry]).await?;
        (payout.state, payout.note) = (state, note.map(str::to_owned));
        payout.decided_at = Some(stamp.at.to_string());
        save(&mut transaction, &payout).await?;
        transaction.commit().await.db().map(|()| payout)
    }

    /// The payouts that wait for an operator, oldest first. One that [`pay_out`](Self::pay_out)
    /// would refuse says so in its note, since the money is sent before it is booked.
    pub async fn waiting_payouts(&self) -> Result<Vec<Payout>, Error> {
        let query = "SELECT record FROM ledger_payouts WHERE is_waiting = 1 ORDER BY number";
        let mut db = self.database.pool().reader().await.db()?;
        let rows: Vec<String> = sqlx::query_scalar(query).fetch_all(&mut *db).await.db()?;
        let mut payouts = Vec::new();
        for json in rows {
            let mut payout = read(&json)?;
            let halt = Halt::of(&mut db, &payout.asked_by).await?;
            payout.note = halt.map(|halt| format!("do not send it: {}", halt.detail));
            payouts.push(payout);
        }
        Ok(payouts)
    }

    /// One page of a holder's payouts, oldest first, and the `after` of the next.
    pub(crate) async fn payouts_of(
        &self,
        holder: &Did,
        after: i64,
    ) -> Result<(Vec<Payout>, Option<i64>), Error> {
        let query = "SELECT number, record FROM ledger_payouts WHERE holder = $1 AND number > $2
                     ORDER BY number LIMIT $3";
        let query = sqlx::query_as(query).bind(holder.canonical()).bind(after).bind(PAGE as i64);
        let rows: Vec<(i64, String)> = query.fetch_all(self.database.pool()).await.db()?;
        let payouts = rows.iter().map(|(_, json)| read(json)).collect::<Result<_, _>>()?;
        Ok((payouts, rows.get(PAGE - 1).map(|row| row.0)))
    }
}
