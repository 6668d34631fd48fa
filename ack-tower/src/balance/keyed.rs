//! Keeps a call with an `Idempotency-Key` from being charged twice, however often its handler runs.

use std::sync::Arc;

use http::Response;

use super::account::Account;
use crate::agent::store_failed;
use crate::gate::buffered::BufferedCall;
use crate::pay::kept::{self, Begun, Intent, Keeping, Repeat, Run, in_progress};
use crate::proto::balance::Sum;
use crate::store::Key;
use crate::{Body, Code, Refusal};

/// One run of a call that has a key.
#[derive(Clone)]
pub(super) struct KeyedRun {
    run: Arc<Run>,
    /// What the call's earlier runs were charged together.
    charged_before: Sum,
    may_run_again: bool,
}

/// What the store says of a call's key.
pub(super) enum Lookup {
    /// The handler would have to run, and nothing is reserved for it.
    CannotStart,
    Run(KeyedRun),
    Answer(Response<Body>),
}

/// Starts the call that has this key, or finds what became of it.
pub(super) async fn look_up(
    (account, call): (&Account, &BufferedCall),
    key: &str,
    keeping: Keeping,
    can_start: bool,
) -> Result<Lookup, Refusal> {
    let place = |secret: &str| Key::new(&["balance-call", &account.id(), secret]);
    let (parties, terms) = ((Some(account.caller()), Some(key)), Intent::terms_of(call));
    let intent = Intent::new((account.agent(), call), parties, place, terms, keeping);
    let may_run_again = intent.is_repeatable();
    let running = |run, charged_before| {
        Ok(Lookup::Run(KeyedRun { run: Arc::new(run), charged_before, may_run_again }))
    };
    if can_start && let Begun::Started(run) = intent.begin(None).await? {
        return running(run, Sum::ZERO);
    }
    let Some(old) = intent.find().await? else {
        // If it could start, another request has just failed and freed the key.
        return if can_start { Err(in_progress()) } else { Ok(Lookup::CannotStart) };
    };
    if !can_start && old.record.answer.is_none() && intent.may_run_again(&old.record) {
        return Ok(Lookup::CannotStart);
    }
    match intent.repeat(&old).await? {
        Repeat::Answer(response) => Ok(Lookup::Answer(response)),
        Repeat::Again(run) => running(run, old.record.charged.unwrap_or_default()),
        Repeat::Overtaken => Err(in_progress()),
        Repeat::Lost(why) => Err(Refusal::new(
            Code::SaleUnanswered,
            format!("this call has been made, and {why}; the statement shows any charge"),
        )),
    }
}

impl KeyedRun {
    /// What to charge for a run that has cost this much: the call as a whole costs as much as its
    /// dearest run. That is noted before it is charged, so a crash in between favours the caller.
    pub(super) async fn share_of(&self, cost: Sum) -> Result<Sum, Refusal> {
        let share = cost.saturating_sub(self.charged_before);
        if share == Sum::ZERO || !self.may_run_again {
            return Ok(share);
        }
        let is_noted = self.run.update(|record| record.charged = Some(cost)).await;
        // A run that has taken the call over knows nothing of this one, and is charged in full.
        Ok(if is_noted.map_err(store_failed)? { share } else { Sum::ZERO })
    }

    /// For a run whose charge is put off, which a repeat could otherwise overtake and so escape.
    pub(super) async fn forbid_repeats(&self) {
        if self.may_run_again
            && let Err(error) = self.run.update(|record| record.retries = u32::MAX).await
        {
            tracing::warn!(%error, "a call whose charge is put off can be repeated");
        }
    }

    /// Stores a whole answer ahead of its charge, unless the handler can make it again. So a crash
    /// cannot leave the caller with a charge and no answer.
    pub(super) async fn keep_ahead(&self, response: Response<Body>) -> Response<Body> {
        if self.may_run_again {
            return response;
        }
        let (answer, response) = kept::snapshot(&self.run, response).await;
        if answer.is_some()
            && let Err(error) = self.run.update(|record| record.answer = answer.clone()).await
        {
            tracing::warn!(%error, "an answer was not kept ahead of its charge");
        }
        response
    }

    /// A stream is not read on without its caller, who pays only for what was produced.
    pub(super) async fn keep(&self, response: Response<Body>) -> Response<Body> {
        kept::keep(self.run.clone(), response, None).await
    }

    /// After a run that cost nothing: frees the key, unless it stands for an earlier charge.
    pub(super) async fn forget(&self) {
        if self.charged_before > Sum::ZERO {
            self.run.end(Err("its repeat has failed")).await;
        } else if let Err(error) = self.run.cancel(None).await {
            tracing::warn!(%error, "the key of a failed call was not freed");
        }
    }
}
