//! The metering layer.

use std::mem::take;
use std::sync::Arc;

use http::header::CACHE_CONTROL;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response};
use tracing::Span;

use super::account::Account;
use super::admission::Admission;
use super::balances::catch_up_books;
use super::ceilings::HighestCeiling;
use super::delivery::Delivery;
use super::meter::Meter;
use super::rate::{Rate, Unit};
use super::stream::{self, Metered};
use crate::gate::call::Call;
use crate::gate::last_event::LastEvent;
use crate::gate::served::ErrorForm;
use crate::gate::{Entry, Guard, service, whole};
use crate::pay::checkout::Checkout;
use crate::pay::layer::{PaymentCheck, check_place};
use crate::proto::headers::{ACK_PRICE, ACK_STATEMENT};
use crate::proto::{Tariff, json};
use crate::ways::selling::Rejected;
use crate::{AckPayLayer, Agent, Body, Code, Error, Price, Refusal, VerifiedPeer};

/// Charges each call what it used, from a balance that its caller has paid in advance.
///
/// The rate's ceiling is reserved before the handler runs. The handler reports to a [`Meter`], and
/// what it did not use is released. A failed call costs nothing; see [`Charge`](crate::Charge). A
/// caller whose balance is too small gets a quote for a top-up.
///
/// Put it inside [`AckIdLayer`](crate::AckIdLayer), as you would an [`AckPayLayer`]. The
/// [module](super) shows a whole call.
///
/// ```
/// # use ack_tower::{AckMeterLayer, Agent, Rate};
/// # let folder = tempfile::tempdir()?;
/// let agent = Agent::open("https://api.example.com", &folder)?;
/// let rate = Rate::per(1_000_000, "token", "0.60 USD")?
///     .at_most(8_000)
///     .top_up("1.00 USD", "did:web:receipts.example.com")?;
/// let layer = AckMeterLayer::new(&agent, rate)?;
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct AckMeterLayer {
    guard: Arc<BalanceCheck>,
}

#[derive(Debug, Clone)]
struct BalanceCheck {
    agent: Agent,
    tariff: Arc<Tariff>,
    units: Vec<Unit>,
    top_up: Price,
    highest: HighestCeiling,
    /// Holds the settings that the two layers share, and sells to callers without identity.
    pay: AckPayLayer,
}

enum Ticket {
    FromBalance(Box<Delivery>),
    AtFixedPrice(Box<(<PaymentCheck as Guard>::Ticket, Metered)>),
    Free,
}

impl AckMeterLayer {
    /// Sells at this rate. Fails if the rate lacks a ceiling or a top-up, or if one top-up is too
    /// small to start a call.
    pub fn new(agent: &Agent, rate: Rate) -> Result<Self, Error> {
        let (tariff, price) = rate.terms()?;
        let top_up = price.for_balance(serde_json::json!(tariff));
        let (pay, tariff) = (AckPayLayer::new(agent, top_up.clone()), Arc::new(tariff));
        catch_up_books(agent);
        super::customers::add(agent, &tariff);
        let (units, highest) = (rate.units, HighestCeiling::with(agent, &tariff));
        let check = BalanceCheck { agent: agent.clone(), tariff, units, top_up, highest, pay };
        Ok(Self { guard: Arc::new(check) })
    }

    /// Sells each call at `price` to callers without identity, such as stock x402 and MPP clients,
    /// who can have no balance. The identity layer must be [optional](crate::AckIdLayer::optional).
    /// Their streams end at the ceiling too.
    pub fn or_each_call(self, price: Price) -> Self {
        self.with_pay(|pay| pay.repriced(price).bearer())
    }

    /// At an A2A endpoint, charges only for sending a message, as [`AckPayLayer::messages_only`]
    /// does. What the handler reports for other calls is not charged.
    pub fn messages_only(self) -> Self {
        self.with_pay(AckPayLayer::messages_only)
    }

    /// Still takes receipts from an issuer that the rate no longer names, as
    /// [`AckPayLayer::former_issuer`] does.
    pub fn former_issuer(self, issuer: impl AsRef<str>) -> Result<Self, Error> {
        let pay = self.guard.pay.clone().former_issuer(issuer)?;
        Ok(self.with_pay(|_| pay))
    }

    /// Stores none of this route's answers. See [`AckPayLayer::without_kept_answers`].
    pub fn without_kept_answers(self) -> Self {
        self.with_pay(AckPayLayer::without_kept_answers)
    }

    /// Lets the handler run again for a call whose answer was not kept, as
    /// [`AckPayLayer::safe_to_repeat`] does. The call then costs as much as its dearest run.
    pub fn safe_to_repeat(self) -> Self {
        self.with_pay(AckPayLayer::safe_to_repeat)
    }

    fn with_pay(mut self, set: impl FnOnce(AckPayLayer) -> AckPayLayer) -> Self {
        let check = Arc::make_mut(&mut self.guard);
        check.pay = set(check.pay.clone());
        self
    }
}

service!(AckMeterLayer, AckMeter, BalanceCheck);

impl Guard for BalanceCheck {
    const NAME: &'static str = "meter";
    const OUTLASTS_CALLER: bool = true;
    type Ticket = Ticket;

    async fn enter(&self, head: &mut Parts, body: &mut Body) -> Result<Entry<Ticket>, Refusal> {
        let (agent, pay) = (&self.agent, &self.pay.guard);
        catch_up_books(agent);
        let meter = Meter::new(&self.tariff, &self.units);
        head.extensions.insert(meter.clone());
        let peer = match VerifiedPeer::from_extensions(&head.extensions) {
            Err(_) if pay.trust.is_bearer => return Box::pin(self.sell(meter, head, body)).await,
            peer => peer?,
        };
        check_place(&mut head.extensions, false)?;
        let account = Account::new(agent, peer.did(), &self.tariff.name, &self.tariff.zero);
        let call = Call::of(&head.extensions);
        if asks_for_statement(&head.headers, &call)? {
            return Box::pin(statement(&account)).await.map(Entry::Answer);
        }
        if pay.charges_messages_only && call.is_follow_up() {
            return Ok(Entry::Pass(Ticket::Free, Span::none()));
        }
        if head.method == Method::HEAD {
            return Err(Refusal::new(Code::PaymentRequired, "HEAD is neither quoted nor served"));
        }
        let bytes = agent.reader().read(&head.headers, take(body)).await?;
        *body = bytes.clone().into();
        let terms = (self.top_up(), pay.trust.clone());
        let checkout = Checkout::new(agent, terms, Some(peer.clone()), (head, bytes))?;
        if head.headers.contains_key(ACK_PRICE) {
            let why = Rejected::declined("only the price was asked for");
            return Box::pin(checkout.reject(&head.headers, why)).await.map(Entry::Answer);
        }
        let admission = Admission::new(checkout, account, &peer, meter);
        Ok(match Box::pin(admission.admit(head, pay.keeping)).await? {
            Entry::Pass(delivery, span) => Entry::Pass(Ticket::FromBalance(delivery), span),
            Entry::Answer(response) => Entry::Answer(response),
        })
    }

    async fn leave(&self, ticket: Ticket, response: Response<Body>) -> Response<Body> {
        match ticket {
            Ticket::FromBalance(delivery) => Box::pin(delivery.finish(response)).await,
            Ticket::AtFixedPrice(both) => {
                let (sale, metered) = *both;
                let response = match response.body().known_size() {
                    Some(_) => response,
                    None => stream::meter(metered, response),
                };
                Box::pin(self.pay.guard.leave(sale, response)).await
            }
            Ticket::Free => response,
        }
    }

    async fn fail(&self, ticket: Ticket) {
        match ticket {
            Ticket::FromBalance(delivery) => drop(Box::pin(delivery.fail()).await),
            Ticket::AtFixedPrice(both) => Box::pin(self.pay.guard.fail(both.0)).await,
            Ticket::Free => {}
        }
    }
}

impl BalanceCheck {
    fn top_up(&self) -> Price {
        match self.highest.above(&self.tariff) {
            Some(tariff) => self.top_up.clone().for_balance(serde_json::json!(tariff)),
            None => self.top_up.clone(),
        }
    }

    /// Sells one call at the fixed price.
    async fn sell(
        &self,
        meter: Meter,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Entry<Ticket>, Refusal> {
        if asks_for_statement(&head.headers, &Call::of(&head.extensions))? {
            return Err(Refusal::new(Code::ProofMissing, "a statement needs a proof of identity"));
        }
        let bytes = self.agent.reader().read(&head.headers, take(body)).await?;
        *body = bytes.clone().into();
        let (sale, span) = match self.pay.guard.enter(head, body).await? {
            Entry::Pass(sale, span) => (sale, span),
            Entry::Answer(response) => return Ok(Entry::Answer(response)),
        };
        let error_form = ErrorForm::of_request(&bytes);
        let metered = Metered {
            meter,
            error_form,
            last_event: LastEvent::new(&head.extensions, error_form, &bytes),
            max_event_bytes: self.agent.limits().body_bytes,
            reservation: None,
        };
        Ok(Entry::Pass(Ticket::AtFixedPrice(Box::new((sale, metered))), span))
    }
}

fn asks_for_statement(headers: &HeaderMap, call: &Call) -> Result<bool, Refusal> {
    let Some(value) = headers.get(ACK_STATEMENT) else { return Ok(false) };
    match &value.as_bytes().trim_ascii().to_ascii_lowercase()[..] {
        b"?0" | b"0" | b"false" => Ok(false),
        b"?1" | b"1" | b"true" if call.sends_message() => {
            Err(Refusal::unreadable("ask for a statement with a call that sends no message"))
        }
        b"?1" | b"1" | b"true" => Ok(true),
        _ => Err(Refusal::unreadable("`ACK-Statement` must be `?1`")),
    }
}

async fn statement(account: &Account) -> Result<Response<Body>, Refusal> {
    let statement = account.statement().await?;
    let mut response = whole("application/json", json::to_vec(&statement));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    account.standing((statement.balance, statement.reserved), None).add_to(response.headers_mut());
    Ok(response)
}
