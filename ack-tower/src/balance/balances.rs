//! A seller's view of its callers' balances.

use std::sync::Once;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;

use super::account::{Account, CallFacts, Transfer};
use crate::proto::balance::Sum;
use crate::proto::error::quoted;
use crate::proto::{Did, LineKind, Money, Statement, Timestamp};
use crate::{Agent, Error, ErrorKind, Refusal};

const MAX_ID_BYTES: usize = 200;

/// The balances that callers have with an agent, for the seller to read and to return.
///
/// ```
/// # use ack_tower::{Agent, balance::Balances, proto::Did};
/// # async fn example(agent: Agent, caller: Did) -> Result<(), ack_tower::Error> {
/// let balances = Balances::new(&agent);
/// let left = balances.statement(&caller, "default", "USD").await?.available();
/// if balances.withdraw(&caller, "default", &left, "closing-2027-01").await? {
///     println!("now pay {left} back to {caller}");
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Balances {
    agent: Agent,
}

impl Balances {
    /// The balances in this agent's store.
    pub fn new(agent: &Agent) -> Self {
        Self { agent: agent.clone() }
    }

    /// The statement of a caller's balance with this name and currency. It is empty if the caller
    /// has never topped up.
    pub async fn statement(
        &self,
        caller: &Did,
        name: &str,
        currency: &str,
    ) -> Result<Statement, Error> {
        self.account(caller, name, currency)?.statement().await.map_err(unavailable)
    }

    /// The statement of every balance, oldest first, in flat memory.
    ///
    /// Reading a statement also gives the books any line of it that a crash has kept from them.
    pub fn statements(&self) -> impl Stream<Item = Result<Statement, Error>> + Send + use<> {
        let pages = stream::try_unfold((self.agent.clone(), 0), |(agent, number)| async move {
            let page = Account::page(&agent, number).await?;
            Ok::<_, Error>((!page.is_empty()).then_some((page, (agent, number + 1))))
        });
        (pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten())
            .and_then(|account| async move { account.statement().await.map_err(unavailable) })
            .boxed()
    }

    /// Takes `amount` off a caller's balance so that you can pay it back, and records that in the
    /// books. This moves no money. Returns `false`, and takes nothing, if less than that is free.
    ///
    /// It is done once for a balance and an `id`, so after an error call it again with the same id
    /// and amount. With another amount it fails, and names the one that the id has taken. Pay back
    /// once for an id, since a repeat returns `true` too.
    pub async fn withdraw(
        &self,
        caller: &Did,
        name: &str,
        amount: &Money,
        id: &str,
    ) -> Result<bool, Error> {
        let (account, amount) = (self.account(caller, name, amount.currency())?, Sum::of(amount)?);
        if !(1..=MAX_ID_BYTES).contains(&id.len()) {
            return Err(Error::invalid(format!("a withdrawal's id has 1 to {MAX_ID_BYTES} bytes")));
        }
        let (kind, until, facts) = (LineKind::Refund, Timestamp::MAX, CallFacts::default());
        let transfer = Transfer { kind, id: id.to_owned(), amount, until, facts, reserve: None };
        let taken = account.transfer(transfer).await.map_err(unavailable)?;
        // Nothing may be paid back that the books do not show.
        account.statement().await.map_err(unavailable)?;
        match taken {
            Some(taken) if taken != amount => Err(Error::invalid(format!(
                "the withdrawal {} has taken {} already; another needs a new id",
                quoted(id),
                account.money(taken)
            ))),
            taken => Ok(taken.is_some()),
        }
    }

    fn account(&self, caller: &Did, name: &str, currency: &str) -> Result<Account, Error> {
        Ok(Account::new(&self.agent, caller, name.trim(), &Money::zero(currency.trim())?))
    }
}

fn unavailable(refusal: Refusal) -> Error {
    Error::new(ErrorKind::Store, format!("the balance cannot be reached: {refusal}"))
}

/// Whether an agent has begun to bring its books up to date.
struct CatchUp(Once);

impl Default for CatchUp {
    fn default() -> Self {
        Self(Once::new())
    }
}

/// Gives the books, in the background, what a process that died had charged and not yet told them.
/// It is done once for an agent, as soon as there is a runtime.
pub(super) fn catch_up_books(agent: &Agent) {
    if agent.books().is_none() || Handle::try_current().is_err() {
        return;
    }
    agent.part::<CatchUp>().0.call_once(|| {
        tokio::spawn(Balances::new(agent).statements().for_each(|statement| async {
            if let Err(error) = statement {
                tracing::error!(%error, "the books may lack charges from before a crash");
            }
        }));
    });
}
