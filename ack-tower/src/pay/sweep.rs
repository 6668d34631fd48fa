//! Finds out what became of settlements whose outcome the books do not have. Stock buyers never
//! send a payment again, so no request would.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::books::{self, Entry, Kind, Query};
use crate::gate::presence::in_background;
use crate::proto::{Timestamp, Token};
use crate::ways::selling::{Outcome, SellingWay};
use crate::{Agent, BoxError};

/// How far back the first sweep of a process looks.
const REACH: Duration = Duration::from_secs(7 * 86_400);

/// The sweeps of each way, by its name.
#[derive(Default)]
struct Sweeps(Mutex<HashMap<String, Sweep>>);

#[derive(Clone, Copy)]
struct Sweep {
    /// Nothing before this is open.
    since: Timestamp,
    due: Timestamp,
}

/// Starts a sweep for each of these ways, once in a lease at most.
pub(super) fn when_due(agent: &Agent, ways: &[Arc<dyn SellingWay>]) {
    for way in ways.iter().filter(|_| agent.books().is_some()) {
        let Some(name) = way.settles_on() else { continue };
        let (now, sweeps) = (agent.now(), agent.part::<Sweeps>());
        let first = Sweep { since: earlier(now, REACH), due: now };
        let mut all = sweeps.0.lock().unwrap_or_else(PoisonError::into_inner);
        let sweep = all.entry(name.clone()).or_insert(first);
        if sweep.due > now {
            continue;
        }
        let (agent, way, sweeps, since) = (agent.clone(), way.clone(), sweeps.clone(), sweep.since);
        sweep.due = Timestamp::MAX;
        in_background(async move {
            let since = run(&agent, &*way, since).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "open settlements were not looked up");
                since
            });
            let next = Sweep { since, due: agent.now() + agent.limits().lease };
            sweeps.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name, next);
        });
    }
}

fn earlier(time: Timestamp, by: Duration) -> Timestamp {
    Timestamp::from_unix(time.unix().saturating_sub(by.as_secs()))
}

/// Yields the time from which the next sweep must look.
async fn run(agent: &Agent, way: &dyn SellingWay, since: Timestamp) -> Result<Timestamp, BoxError> {
    let (now, limits) = (agent.now(), agent.limits());
    let Some(books) = agent.books() else { return Ok(since) };
    let range = Query::new().since(since).before(earlier(now, limits.lease)).at_most(usize::MAX);
    // Another server's clock may be behind.
    let mut next = earlier(now, limits.lease + limits.clock_skew * 2);
    for open in books::unsettled(books, range).await? {
        let proof = Token::new(open.proof().unwrap_or_default());
        let outcome = match way.look_up(&proof).await {
            Outcome::Settled(settlement) => sale(&open, &proof).with_settlement(&settlement),
            Outcome::NotSettled(rejected) => {
                let attempt = open.id().rsplit('#').next().unwrap_or_default();
                let entry = open.then(Kind::NotSettled, agent.now());
                entry.repeated(attempt).with_reason(rejected.detail())
            }
            Outcome::Unknown => {
                next = next.min(open.time());
                continue;
            }
        };
        tracing::info!(payment = open.payment(), outcome = %outcome.kind(), "settlement reconciled");
        books.record(&[outcome]).await?;
    }
    Ok(next.max(earlier(now, REACH)))
}

/// It has no `Answered`, so it counts as unanswered until its buyer comes back.
fn sale(open: &Entry, proof: &Token) -> Entry {
    open.then(Kind::Sale, open.time()).with_proof(proof.as_str())
}
