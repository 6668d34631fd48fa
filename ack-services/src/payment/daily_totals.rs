//! What was paid and refunded, by currency and by the day in UTC on which it was ordered.

use std::collections::BTreeMap;

use ack_axum::proto::{Amount, Money};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::AnyConnection;

use super::record::{Record, from_json};
use crate::error::QueryResult;
use crate::money::{Sum, tidy};
use crate::period::{DAY, Period};
use crate::{Database, Error};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sums {
    pub(crate) paid: Sum,
    pub(crate) refunded: Sum,
}

impl Sums {
    pub(crate) fn zero(currency: &str) -> Result<Self, Error> {
        let nothing = Sum(tidy(Money::new(Amount::ZERO, 0, currency)?));
        Ok(Self { paid: nothing.clone(), refunded: nothing })
    }

    /// What the payment counts for, once it is paid.
    fn of(record: &Record) -> Result<Option<Self>, Error> {
        let (paid, refunded) =
            (Sum(tidy(record.transfer.amount().clone())), Sum(record.refunded()?));
        Ok(record.state().was_paid().then_some(Self { paid, refunded }))
    }

    pub(crate) fn combine(
        &self,
        other: &Self,
        by: fn(&Money, &Money) -> Option<Money>,
    ) -> Option<Self> {
        let paid = Sum(tidy(by(&self.paid.0, &other.paid.0)?));
        Some(Self { paid, refunded: Sum(tidy(by(&self.refunded.0, &other.refunded.0)?)) })
    }
}

pub(crate) struct DailyTotal {
    /// The day's first second.
    pub(crate) start: u64,
    pub(crate) currency: String,
    pub(crate) payments: i64,
    /// `None` once they have passed 256 bits. That must not hold up a payment.
    pub(crate) sums: Option<Sums>,
}

/// What a payment counted for, and what it counts for now.
type Change = (Option<Sums>, Option<Sums>);

/// Takes each payment as it was, if it was counted, and as it is.
pub(super) async fn write(
    db: &mut AnyConnection,
    payments: &[(Option<&Record>, &Record)],
) -> Result<(), Error> {
    let mut days = BTreeMap::<_, Vec<Change>>::new();
    for (before, now) in payments {
        let (old, new) = (before.map(Sums::of).transpose()?.flatten(), Sums::of(now)?);
        if old != new {
            let day = ((now.created_at / DAY).cast_signed(), now.transfer.amount().currency());
            days.entry(day).or_default().push((old, new));
        }
    }
    for (day, changes) in days {
        write_day(db, day, changes).await?;
    }
    Ok(())
}

async fn write_day(
    db: &mut AnyConnection,
    (day, currency): (i64, &str),
    changes: Vec<Change>,
) -> Result<(), Error> {
    let added = |(old, new): &Change| i64::from(new.is_some()) - i64::from(old.is_some());
    let added: i64 = changes.iter().map(added).sum();
    let zero = Sums::zero(currency)?;
    // Payments of different payers meet here. This statement locks the row against the others.
    let stored: String = sqlx::query_scalar(
        "INSERT INTO payment_days (day, currency, payments, sums) VALUES ($1, $2, $3, $4)
         ON CONFLICT (day, currency) DO UPDATE SET payments = payment_days.payments + $3
         RETURNING sums",
    )
    .bind(day)
    .bind(currency)
    .bind(added)
    .bind(json!(zero).to_string())
    .fetch_one(&mut *db)
    .await
    .db()?;
    let sums = from_json::<Option<Sums>>(&stored)?.and_then(|sums| {
        changes.iter().try_fold(sums, |sums, (old, new)| {
            sums.combine(old.as_ref().unwrap_or(&zero), Money::checked_sub)?
                .combine(new.as_ref().unwrap_or(&zero), Money::checked_add)
        })
    });
    let query = sqlx::query("UPDATE payment_days SET sums = $1 WHERE day = $2 AND currency = $3");
    query.bind(json!(sums).to_string()).bind(day).bind(currency).execute(db).await.map(drop).db()
}

/// The days of the period on which something was paid, newest first.
pub(crate) async fn read(database: &Database, period: Period) -> Result<Vec<DailyTotal>, Error> {
    let rows: Vec<(i64, String, i64, String)> = sqlx::query_as(
        "SELECT day, currency, payments, sums FROM payment_days WHERE day >= $1 AND day < $2
         ORDER BY day DESC, currency",
    )
    .bind((period.start / DAY).cast_signed())
    .bind(period.end.div_ceil(DAY).cast_signed())
    .fetch_all(database.pool())
    .await
    .db()?;
    let total = |(day, currency, payments, sums): (i64, String, i64, String)| {
        let start = day.unsigned_abs() * DAY;
        Ok(DailyTotal { start, currency, payments, sums: from_json(&sums)? })
    };
    rows.into_iter().map(total).collect()
}
