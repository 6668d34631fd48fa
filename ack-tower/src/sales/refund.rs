//! Returning a sale, and sending any refund that has been written down.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::handle::{Sales, refused};
use super::service::{Received, Service};
use crate::books::{Entry, Kind, got_nothing, less_refunds};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::error::quoted;
use crate::proto::{Receipt, Token};

const PAUSE: Duration = Duration::from_millis(500);

/// The way by which one payment came, and so by which it goes back.
pub(super) enum Way<'a> {
    Service(&'a Service, String),
    #[cfg(feature = "evm")]
    Token(&'a super::token::TokenAccount),
}

pub(super) fn first(story: &[Entry], kind: Kind) -> Option<&Entry> {
    story.iter().find(|entry| entry.kind() == kind)
}

/// The payment service's own id for a payment, which its receipt tells.
pub(super) fn id_at_service(paid: &Entry) -> Option<String> {
    let receipt = Receipt::parse(Token::new(paid.proof()?)).ok()?.receipt;
    Some(receipt.metadata().get("paymentId")?.as_str()?.to_owned())
}

impl Sales {
    /// Returns all that is left of a sale, and gives its `Refund` entry. From the moment that the
    /// refund is written down, every server with these books refuses the sale's receipt.
    pub async fn refund(&self, payment: &str, reason: Option<&str>) -> Result<Entry, ClientError> {
        self.refund_sale(payment, reason, false).await
    }

    /// Like [`refund`](Self::refund), but refuses a sale that has been answered. If the caller is
    /// being served at that moment, it gets either its answer or its money.
    pub async fn refund_unanswered(
        &self,
        payment: &str,
        reason: Option<&str>,
    ) -> Result<Entry, ClientError> {
        self.refund_sale(payment, reason, true).await
    }

    async fn refund_sale(
        &self,
        payment: &str,
        reason: Option<&str>,
        only_unanswered: bool,
    ) -> Result<Entry, ClientError> {
        let mut story = self.story(payment).await?;
        let sale = sale_in(&story, payment)?.clone();
        let left = less_refunds(sale.amount(), &story);
        let last = story.iter().rfind(|entry| entry.kind() == Kind::Refund);
        if let Some(refund) = last.filter(|_| left.is_none()) {
            // A card's refund can fail days after it was called done.
            if self.find_at_service(&sale).await?.is_none_or(|(_, at)| at.is_returned()) {
                return Ok(refund.clone());
            }
        }
        // Nothing is written for a refund that has no way to go.
        let way = self.way_of(&sale).await?;
        let begun = sale.then(Kind::Refunding, self.agent.now());
        let begun = left.into_iter().fold(begun, Entry::with_amount);
        let begun = reason.into_iter().fold(begun, Entry::with_reason);

        if first(&story, Kind::Refunding).or(first(&story, Kind::Answered)).is_none() {
            // A server that is about to answer writes the same id, and the books take one.
            self.write(begun.clone().in_place_of(Kind::Answered)).await?;
            story = self.story(payment).await?;
        }
        if let Some(begun) = first(&story, Kind::Refunding) {
            return self.finish(begun, &way).await;
        }
        if only_unanswered && !got_nothing(&sale, &story) {
            return Err(refused(payment, "has been answered"));
        }
        self.write(begun.clone()).await?;
        self.finish(&begun, &way).await
    }

    /// The service that has this payment, and what it says of it.
    pub(super) async fn find_at_service(
        &self,
        paid: &Entry,
    ) -> Result<Option<(&Service, Received)>, ClientError> {
        let Some(id) = id_at_service(paid) else { return Ok(None) };
        for service in &self.services {
            let is_same = |found: &Received| Some(&*found.payment_request_id) == paid.payment();
            if let Some(found) = service.find(&id).await?.filter(is_same) {
                return Ok(Some((service, found)));
            }
        }
        Ok(None)
    }

    pub(super) async fn way_of(&self, paid: &Entry) -> Result<Way<'_>, ClientError> {
        let payment = paid.payment().unwrap_or_default();
        if paid.protocol() == Some("ack") {
            let (service, at) =
                self.find_at_service(paid).await?.ok_or_else(|| unknown(payment))?;
            if !at.may_refund && !at.is_returned() {
                let (recipient, id) =
                    (quoted(paid.recipient().unwrap_or_default()), quoted(&at.id));
                let why = format!(
                    "went to {recipient}; have that party or the service's operator refund {id}, \
                     and then repeat this"
                );
                return Err(refused(payment, why));
            }
            return Ok(Way::Service(service, at.id));
        }
        #[cfg(feature = "evm")]
        if let Some(account) = self.tokens.iter().find(|account| account.was_paid(paid)) {
            account.check(paid)?;
            return Ok(Way::Token(account));
        }
        let [asset, network, recipient] =
            [paid.asset(), paid.network(), paid.recipient()].map(Option::unwrap_or_default);
        Err(ClientError::request(format_args!(
            "payment {} was made in the token {asset} on {network}; to return it, give the key of \
             {recipient}, a facilitator and a node",
            quoted(payment)
        )))
    }

    /// Sends the money of a `Refunding` entry, and writes its `Refund`.
    pub(super) async fn finish(&self, begun: &Entry, way: &Way<'_>) -> Result<Entry, ClientError> {
        let payment = begun.payment().unwrap_or_default();
        let name = format!("{payment}#{}", begun.attempt().unwrap_or("all"));
        let part = begun.balance().map(|_| begun.amount());
        let started = Instant::now();
        let settlement = loop {
            let sent = match way {
                Way::Service(service, id) => service.refund(id, &name, part).await?,
                #[cfg(feature = "evm")]
                Way::Token(account) => account.refund(begun, &name, self.agent.now()).await?,
            };
            match sent {
                Some(settlement) => break settlement,
                None if started.elapsed() < self.patience => sleep(PAUSE).await,
                None => {
                    let message = format!("the refund of {} is under way", quoted(payment));
                    return Err(ClientError::new(ClientErrorKind::PaymentPending, message));
                }
            }
        };
        let done = begun.outcome(Kind::Refund, self.agent.now()).with_settlement(&settlement);
        self.write(done.clone()).await?;
        Ok(done)
    }
}

pub(super) fn unknown(payment: &str) -> ClientError {
    refused(payment, "is known to no payment service that was named")
}

pub(super) fn sale_in<'a>(story: &'a [Entry], payment: &str) -> Result<&'a Entry, ClientError> {
    let why = match (first(story, Kind::Sale), first(story, Kind::TopUp)) {
        (_, Some(_)) => "is a top-up; return what is left of its caller's balance instead",
        (Some(sale), _) => return Ok(sale),
        _ if story.is_empty() => "is not in the books",
        _ => "is not known to have been settled",
    };
    Err(refused(payment, why))
}
