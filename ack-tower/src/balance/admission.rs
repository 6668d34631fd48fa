//! What happens before a metered handler runs: a top-up is credited, the ceiling is reserved, and a
//! call that has been made before is recognised.

use std::time::Duration;

use http::request::Parts;
use http::{HeaderMap, Response};
use serde::Deserialize;
use serde_json::Value;

use super::account::{Account, CallFacts, Outcome, Transfer};
use super::delivery::Delivery;
use super::keyed::{self, Lookup};
use super::meter::Meter;
use super::reservation::Reservation;
use super::shortfall::Shortfall;
use crate::gate::last_event::LastEvent;
use crate::gate::presence::Presence;
use crate::gate::served::SPENT;
use crate::gate::{Entry, caching};
use crate::pay::Credit;
use crate::pay::checkout::Checkout;
use crate::pay::kept::{Keeping, key_of};
use crate::proto::balance::Sum;
use crate::proto::headers::ACK_USE;
use crate::proto::{LineKind, Tariff};
use crate::ways::selling::Rejected;
use crate::{Body, Code, Refusal, VerifiedPeer};

/// A longer route is cut here, in bytes, since each line of a balance's record has one.
const MAX_ROUTE_BYTES: usize = 200;

/// How long a top-up is remembered after its payment can no longer be shown, for a request that
/// was checked just in time and then held up.
const REMEMBERED_LONGER: Duration = Duration::from_secs(3600);

pub(super) struct Admission {
    checkout: Checkout,
    account: Account,
    reservation: Reservation,
    /// What the answer says of the top-up that the request has shown.
    top_up_headers: HeaderMap,
}

impl Admission {
    pub(super) fn new(
        checkout: Checkout,
        account: Account,
        peer: &VerifiedPeer,
        meter: Meter,
    ) -> Self {
        let mut route = checkout.route();
        route.truncate(route.floor_char_boundary(MAX_ROUTE_BYTES));
        let (route, owner) = (Some(route), peer.controller().cloned());
        let grant = checkout.call.granted.name();
        let facts = CallFacts { route, owner, grant, ..CallFacts::default() };
        let reservation = Reservation::new(account.clone(), meter, facts);
        Self { checkout, account, reservation, top_up_headers: HeaderMap::new() }
    }

    pub(super) async fn admit(
        mut self,
        head: &Parts,
        keeping: Keeping,
    ) -> Result<Entry<Box<Delivery>>, Refusal> {
        // It is read first, so that a key which will not do is refused before anybody pays.
        let key = key_of(head, &self.checkout.call, true)?;
        // With a spent grant nothing is reserved, and all that can be had is a kept answer.
        let unspent = self.checkout.call.granted.check_unspent();
        if key.is_none() {
            unspent.clone()?;
        }
        if let Err(rejected) = self.top_up(&head.headers).await {
            return self.checkout.reject(&head.headers, rejected).await.map(Entry::Answer);
        }
        let reserved =
            if unspent.is_ok() { self.reservation.take().await? } else { Outcome::NoHold };
        let can_start = matches!(reserved, Outcome::Done(_));
        let found = match &key {
            Some(key) => {
                let call = (&self.account, &self.checkout.call);
                Some(keyed::look_up(call, key, keeping, can_start).await?)
            }
            None => (!can_start).then_some(Lookup::CannotStart),
        };
        let run = match found {
            None => None,
            Some(Lookup::Run(run)) => Some(run),
            Some(Lookup::CannotStart) => {
                unspent?;
                return Ok(Entry::Answer(self.turn_away(head, reserved).await));
            }
            Some(Lookup::Answer(mut response)) => {
                caching::make_private(response.headers_mut());
                response.headers_mut().extend(self.top_up_headers);
                return Ok(Entry::Answer(response));
            }
        };
        if let Err(refusal) = self.checkout.call.granted.spend().await {
            if let Some(run) = run {
                run.forget().await;
            }
            return Err(refusal);
        }
        let Self { checkout, account, mut reservation, top_up_headers } = self;
        let (call, tariff) = (&checkout.call, reservation.meter().tariff());
        let is_in_steps = tariff.reserve < tariff.ceiling;
        let limits = account.agent().limits();
        if let Some(presence) = head.extensions.get::<Presence>().filter(|_| run.is_some()) {
            presence.go_on_without_caller(limits.unattended_time);
        }
        reservation.start(run.clone());
        let span = tracing::info_span!("ack_meter", call = reservation.id());
        let delivery = Delivery {
            reservation,
            run,
            top_up_headers,
            error_form: call.error_form,
            last_event: LastEvent::new(&head.extensions, call.error_form, &call.body),
            max_bytes: limits.body_bytes,
            shortfall: is_in_steps.then(|| Shortfall::new(checkout, head)),
        };
        Ok(Entry::Pass(Box::new(delivery), span))
    }

    async fn top_up(&mut self, headers: &HeaderMap) -> Result<(), Rejected> {
        let meter = self.reservation.meter().clone();
        let credit = |quoted: Option<&Value>| credit(meter.tariff(), quoted);
        let Some(paid) = self.checkout.top_up(headers, credit).await? else { return Ok(()) };
        let too_large = || Refusal::new(Code::TooLarge, "the balance cannot hold this top-up");
        let skew = self.account.agent().limits().clock_skew;
        let transfer = Transfer {
            kind: LineKind::TopUp,
            id: paid.payment,
            amount: Sum::of(&paid.credit.amount).map_err(|_| too_large())?,
            until: paid.shown_until + skew + REMEMBERED_LONGER,
            facts: CallFacts::default(),
            reserve: None,
        };
        if !self.reservation.top_up(transfer).await? {
            return Err(too_large().into());
        }
        self.top_up_headers = paid.headers;
        self.top_up_headers.insert(ACK_USE, SPENT);
        Ok(())
    }

    /// Answers a call for which nothing could be reserved.
    async fn turn_away(self, head: &Parts, why: Outcome) -> Response<Body> {
        let mut response = Shortfall::new(self.checkout, head).answer(Ok(why)).await;
        self.reservation.standing().add_to(response.headers_mut());
        response.headers_mut().extend(self.top_up_headers);
        response
    }
}

/// What a payment adds: what its quote promised, or the present top-up if it has no quote of ours.
fn credit(own: &Tariff, quoted: Option<&Value>) -> Result<Credit, Refusal> {
    let amount = match quoted.map(Tariff::deserialize) {
        None => own.top_up(),
        Some(Ok(quoted)) if (quoted.name(), quoted.currency()) == (own.name(), own.currency()) => {
            quoted.top_up()
        }
        Some(_) => {
            let detail = "the receipt was quoted for another balance";
            return Err(Refusal::new(Code::ReceiptMismatch, detail));
        }
    };
    Ok(Credit { balance: own.name().to_owned(), amount })
}
