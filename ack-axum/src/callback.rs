//! The route to which receipts are posted.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use ack_tower::proto::{Did, Receipt, Timestamp, Token};
use ack_tower::store::{Key, Lifetime, StoreError};
use ack_tower::{Agent, BoxError, Code, Error, Refusal};
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::routing::{MethodRouter, post};
use serde_json::Value;

use crate::Due;

const MAX_BODY: usize = 128 << 10;
const BODY_TIME: Duration = Duration::from_secs(30);
const HANDLER_TIME: Duration = Duration::from_secs(60);
/// Outlasts the handler, also by a clock that is a minute ahead.
const LEASE: Duration = Duration::from_secs(150);

// What the store holds for a payment. These are a stored format.
const FREE: Bytes = Bytes::from_static(b"1 free");
const BUSY: Bytes = Bytes::from_static(b"1 busy");
const DONE: Bytes = Bytes::from_static(b"1 done");

type Hook<In, Out> =
    Arc<dyn Fn(In) -> Pin<Box<dyn Future<Output = Result<Out, BoxError>> + Send>> + Send + Sync>;

fn hook<In, Out, F>(call: impl Fn(In) -> F + Send + Sync + 'static) -> Hook<In, Out>
where
    F: Future<Output = Result<Out, BoxError>> + Send + 'static,
{
    Arc::new(move |input| Box::pin(call(input)))
}

/// A route at which a seller learns of a payment that comes with no request, such as an invoice's.
///
/// A payment service posts the receipt to the URL that the payment request names as its
/// `serviceCallback`, which [`Price::callback`](ack_tower::Price::callback) sets for a quote. The
/// route verifies it, and hands each payment to the application once, however often and by whom it
/// is posted.
///
/// It takes receipts for this agent's own quotes and, given [`invoices`](Self::invoices), for
/// requests that payers wrote. It spends nothing: the buyer can still redeem the receipt.
///
/// A payment is handed over again only if the handler failed, took over a minute, or was cut off
/// by a crash before its success was stored. So key what it writes by the receipt's payer and
/// request id.
///
/// ```
/// # use ack_axum::{Agent, Callback, Due};
/// # let folder = tempfile::tempdir()?;
/// let shop = Agent::open("https://shop.example.com", &folder)?;
/// let callback = Callback::new(&shop, ["did:web:pay.example.com"], async |receipt| {
///     println!("{} paid {}", receipt.payer(), receipt.option().amount());
///     Ok(())
/// })?
/// .invoices(async |reference| match reference.as_str() {
///     "INV-7" => Ok(Some(Due::new("INV-7", "12.50 USD".parse()?, "did:web:shop.example.com"))),
///     _ => Ok(None),
/// });
/// let app: axum::Router = axum::Router::new().route("/paid", callback.route());
/// # Ok::<(), ack_axum::BoxError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Callback {
    agent: Agent,
    issuers: Arc<[Did]>,
    on_paid: Hook<Receipt, ()>,
    find_invoice: Option<Hook<String, Option<Due>>>,
}

impl Callback {
    /// Calls `on_paid` for each payment that one of `receipt_issuers` vouches for.
    pub fn new<F>(
        agent: &Agent,
        receipt_issuers: impl IntoIterator<Item: AsRef<str>>,
        on_paid: impl Fn(Receipt) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let issuers = receipt_issuers.into_iter().map(|did| did.as_ref().trim().parse());
        let issuers: Arc<[Did]> = issuers.collect::<Result<_, _>>()?;
        if issuers.is_empty() {
            return Err(Error::invalid("a callback needs a receipt issuer"));
        }
        Ok(Self { agent: agent.clone(), issuers, on_paid: hook(on_paid), find_invoice: None })
    }

    /// Also takes payments of invoices. `find` gets the reference that the payer wrote, and says
    /// what is due under it. A second payment of one invoice is handed over if it is still found.
    pub fn invoices<F>(self, find: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Option<Due>, BoxError>> + Send + 'static,
    {
        Self { find_invoice: Some(hook(find)), ..self }
    }

    /// Takes a POST of `{"receipt": "eyJ..."}`, and answers 204 once the application has the
    /// payment. The receipt is the proof, so put the route outside the identity layer.
    pub fn route<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        let callback = self.clone();
        post(async move |body: Body| {
            callback.accept(&read(body).await?).await.map(|_| StatusCode::NO_CONTENT)
        })
    }

    /// Does the same for a receipt that came another way. Once this is `Ok`, the application has
    /// had the payment, now or before.
    pub async fn accept(&self, receipt: &Token) -> Result<Receipt, Refusal> {
        let receipt = self.agent.verify_receipt(receipt, &self.issuers).await?;
        let callback = self.clone();
        // A task of its own, so that a sender who hangs up does not cut the handler off.
        let task =
            tokio::spawn(async move { callback.hand_over(&receipt).await.map(|()| receipt) });
        task.await.unwrap_or_else(|error| Err(application_failed(error.into())))
    }

    async fn hand_over(&self, receipt: &Receipt) -> Result<(), Refusal> {
        let (store, key) = (self.agent.store(), self.key(receipt));
        let lease = || Lifetime::new(self.agent.now(), self.agent.now() + LEASE);
        let seen = store.get(key, self.agent.now()).await.map_err(store_failed)?;
        // Before the invoice is looked up, since a paid one may no longer be found.
        if seen == Some(DONE) {
            return Ok(());
        }
        let is_free = seen.as_ref().is_none_or(|seen| *seen == FREE);
        if !is_free || !store.swap(key, seen, BUSY, lease()).await.map_err(store_failed)? {
            return Err(Refusal::new(
                Code::CallbackUnavailable,
                "the payment is being taken; try again",
            ));
        }
        let work = async {
            self.check(receipt).await?;
            (self.on_paid)(receipt.clone()).await.map_err(application_failed)
        };
        let outcome = (tokio::time::timeout(HANDLER_TIME, work).await)
            .unwrap_or_else(|late| Err(application_failed(late.into())));
        if outcome.is_err() {
            store.swap(key, Some(BUSY), FREE, lease()).await.map_err(store_failed)?;
            return outcome;
        }
        // A receipt does not expire, so neither does this.
        let for_good = Lifetime::new(self.agent.now(), Timestamp::MAX);
        if let Err(error) = store.put(key, DONE, for_good).await {
            // An error here would bring the payment back for certain.
            tracing::error!(%error, payment = receipt.quote().request().id(), "a payment was taken, and that could not be stored");
        }
        Ok(())
    }

    /// Names the payment and not the receipt, which may be issued or spelled anew.
    fn key(&self, receipt: &Receipt) -> Key {
        let (quote, request) = (receipt.quote(), receipt.quote().request());
        let [us, payer, issuer] =
            [self.agent.did(), receipt.payer(), quote.issuer()].map(Did::canonical);
        Key::new(&[
            "callback",
            us,
            payer,
            issuer,
            request.id(),
            request.reference().unwrap_or_default(),
        ])
    }

    async fn check(&self, receipt: &Receipt) -> Result<(), Refusal> {
        let refuse = |why| Refusal::new(Code::ReceiptMismatch, why);
        // A request that this agent wrote to pay somebody else looks like one of its quotes.
        if receipt.payer() == self.agent.did() {
            return Err(refuse("the receipt is for a payment that this server made"));
        }
        match (receipt.quote().request().reference(), &self.find_invoice) {
            (None, _) if receipt.quote().issuer() == self.agent.did() => Ok(()),
            (None, _) => {
                Err(refuse("the receipt is for neither a quote of this server nor an invoice"))
            }
            (Some(_), None) => Err(refuse("this server takes no payments of invoices")),
            (Some(reference), Some(find)) => {
                let due = find(reference.to_owned()).await.map_err(application_failed)?;
                due.ok_or_else(|| refuse("no invoice has the receipt's reference"))?.check(receipt)
            }
        }
    }
}

impl fmt::Debug for Callback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callback").field("issuers", &self.issuers).finish_non_exhaustive()
    }
}

/// The receipt may be the JWT, or the SDK's JSON form around it.
async fn read(body: Body) -> Result<Token, Refusal> {
    let bytes = (tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, MAX_BODY)).await)
        .map_err(|_| Refusal::new(Code::BodyTimeout, "the body did not arrive in time"))?
        .map_err(|_| Refusal::new(Code::TooLarge, "the body is over 128 KiB, or broke off"))?;
    let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let receipt = json["receipt"].as_str().or(json["receipt"]["proof"]["jwt"].as_str());
    receipt
        .map(Token::new)
        .ok_or_else(|| Refusal::new(Code::Unreadable, r#"the body must be {"receipt": "<JWT>"}"#))
}

fn store_failed(error: StoreError) -> Refusal {
    tracing::error!(%error, "the store failed");
    Refusal::new(Code::StoreUnavailable, "the server's store is down or full; try again")
}

fn application_failed(error: BoxError) -> Refusal {
    tracing::error!(%error, "the application did not take a payment");
    Refusal::new(Code::CallbackUnavailable, "the server cannot take the payment now; try again")
}
