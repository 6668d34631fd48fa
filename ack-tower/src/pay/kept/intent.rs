//! One intended call, and what a request for it gets: a first run, the kept answer, or another run.

use http::{Method, Response};
use serde_json::{Value, json};

use super::record::{FORMAT, Record, Stage, Stored};
use super::run::Run;
use crate::agent::store_failed;
use crate::gate::buffered::BufferedCall;
use crate::proto::{Did, json, random};
use crate::store::{Claim, Claimed, Key};
use crate::{Agent, Body, Code, Refusal};

/// What a route says of its answers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Keeping {
    pub(crate) keeps_answers: bool,
    /// Whether the handler may run again for one call, whatever the method.
    pub(crate) is_safe_to_repeat: bool,
}

impl Default for Keeping {
    fn default() -> Self {
        Self { keeps_answers: true, is_safe_to_repeat: false }
    }
}

pub(crate) struct Intent<'a> {
    agent: &'a Agent,
    call: &'a BufferedCall,
    place: Key,
    secret: Option<String>,
    request: String,
    keeping: Keeping,
}

/// The outcome of [`Intent::begin`].
pub(crate) enum Begun {
    Started(Run),
    /// The payment has no use left.
    Exhausted,
    /// The call has a record already.
    Known,
}

/// What a call gets whose earlier run is over.
pub(crate) enum Repeat {
    Answer(Response<Body>),
    /// The handler runs once more.
    Again(Run),
    /// Nothing, for this reason.
    Lost(String),
    /// Another request was quicker.
    Overtaken,
}

pub(crate) fn in_progress() -> Refusal {
    Refusal::new(Code::RequestInProgress, "the first request of this call is still running")
}

impl<'a> Intent<'a> {
    /// `place` gets a digest of the caller and its key, and says where the record is. A repeat must
    /// have the same caller, request and `terms`.
    pub(crate) fn new(
        (agent, call): (&'a Agent, &'a BufferedCall),
        (caller, key): (Option<&Did>, Option<&str>),
        place: impl FnOnce(&str) -> Key,
        terms: Value,
        keeping: Keeping,
    ) -> Self {
        let caller = caller.map(Did::canonical);
        let secret = key.map(|key| json::digest(&json!([caller, key])));
        let request = json::digest(&json!([caller, terms]));
        let place = place(secret.as_deref().unwrap_or_default());
        Self { agent, call, place, secret, request, keeping }
    }

    /// The usual `terms`: what the call asks for, and in which form.
    pub(crate) fn terms_of(call: &BufferedCall) -> Value {
        json!([call.name(), call.answer_form()])
    }

    /// Whether the request has a key. Without one, no answer is kept or given again.
    pub(crate) fn has_key(&self) -> bool {
        self.secret.is_some()
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        self.call.method == Method::GET || self.keeping.is_safe_to_repeat
    }

    pub(crate) fn may_run_again(&self, record: &Record) -> bool {
        self.is_repeatable() && record.retries < self.agent.limits().reruns
    }

    /// The record, if there is one. It is refused if it is another call's, or if its run goes on.
    pub(crate) async fn find(&self) -> Result<Option<Stored>, Refusal> {
        let found = Stored::read(self.agent, self.place).await.map_err(store_failed)?;
        let Some(record) = found.as_ref().map(|stored| &stored.record) else { return Ok(None) };
        match (record.secret == self.secret, record.request == self.request) {
            (true, true) if record.is_running(self.agent.now()) => Err(in_progress()),
            (true, true) => Ok(found),
            (true, false) if self.has_key() => {
                let detail = "this `Idempotency-Key` has been used for another request";
                Err(Refusal::new(Code::IdempotencyKeyReused, detail))
            }
            _ => Err(Refusal::new(Code::ReceiptSpent, "the payment has been used")),
        }
    }

    /// Writes the first record, and takes the claim's use in the same step.
    pub(crate) async fn begin(&self, claim: Option<&Claim>) -> Result<Begun, Refusal> {
        let stored = self.own(Record {
            v: FORMAT,
            owner: String::new(),
            secret: self.secret.clone(),
            request: self.request.clone(),
            stage: Stage::Running,
            lease_until: 0,
            retries: 0,
            settling: None,
            settlement: None,
            charged: None,
            answer: None,
            loss: None,
        });
        let (store, swap) =
            (self.agent.store(), Stored::swap(self.agent, self.place, None, Some(&stored)));
        let claimed = match claim {
            Some(claim) => store.claim_with(claim, &swap).await,
            None => store.apply(&swap).await.map(|is_new| is_new.then_some(Claimed::Granted)),
        };
        Ok(match claimed.map_err(store_failed)? {
            Some(Claimed::Granted) => Begun::Started(self.run(stored)),
            Some(Claimed::Exhausted) => Begun::Exhausted,
            None => Begun::Known,
        })
    }

    /// Takes the record of a run that is over. `None` if another request was quicker.
    pub(crate) async fn take_over(
        &self,
        old: &Stored,
        edit: impl FnOnce(&mut Record),
    ) -> Result<Option<Run>, Refusal> {
        let mut record = old.record.clone();
        edit(&mut record);
        let new = self.own(record);
        let swap = Stored::swap(self.agent, self.place, Some(old), Some(&new));
        Ok(self.agent.store().apply(&swap).await.map_err(store_failed)?.then(|| self.run(new)))
    }

    /// Takes the record over for one more run of the handler.
    pub(crate) async fn run_again(&self, old: &Stored) -> Result<Option<Run>, Refusal> {
        let restart = |record: &mut Record| {
            (record.stage, record.loss) = (Stage::Running, None);
            record.retries += 1;
        };
        self.take_over(old, restart).await
    }

    /// Goes on from a record that [`find`](Self::find) gave.
    pub(crate) async fn repeat(&self, old: &Stored) -> Result<Repeat, Refusal> {
        let record = &old.record;
        if let Some(answer) = record.answer.as_ref().filter(|_| self.has_key()) {
            let (response, limits) = (answer.replay().map_err(store_failed)?, self.agent.limits());
            return Ok(Repeat::Answer(
                self.call.readdress(response, limits.kept_answer_bytes).await,
            ));
        }
        if self.has_key() && self.may_run_again(record) {
            return Ok(self.run_again(old).await?.map_or(Repeat::Overtaken, Repeat::Again));
        }
        Ok(Repeat::Lost(record.loss.clone().unwrap_or_else(|| "it was interrupted".into())))
    }

    fn own(&self, mut record: Record) -> Stored {
        record.owner = random::uuid().simple().to_string();
        record.renew_lease(self.agent);
        Stored::new(record)
    }

    fn run(&self, stored: Stored) -> Run {
        let keeps = self.keeping.keeps_answers && self.has_key();
        Run::new(
            self.agent,
            self.place,
            stored,
            keeps.then(|| self.agent.limits().kept_answer_bytes),
        )
    }
}
