//! Paying by an EIP-3009 authorization, whichever of x402 and MPP wraps it.
//!
//! Neither protocol signs its offers or gives the buyer a signed receipt. So the agent writes both
//! down in ACK's form and signs them itself, for its budget, its owner and its books.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::wallet::EvmWallet;
use crate::evm::node::State;
use crate::evm::{Address, Asset, Authorization, Bytes32, SignedAuthorization};
use crate::proto::did::is_loopback;
use crate::proto::{Amount, NewReceipt, PaymentOption, PaymentRequest, Quote, Timestamp, Token};
use crate::proto::{json, random};
use crate::ways::buying::{Buying, Carrier, Cashing, Demand, Means, Offer, Proof, Subject};
use crate::ways::order::{Order, PayError};
use crate::ways::protocol::Protocol;
use crate::{Agent, Code, Error, Refusal};

/// How long an authorization is valid at most, whatever the seller asks for.
const LONGEST_WINDOW: Duration = Duration::from_secs(900);
/// How many of a seller's offers are looked at, among those in listed tokens.
const MAX_OFFERS: usize = 8;

/// The names in [`Proof::wire`].
const HEADER_NAME: &str = "header";
const HEADER_VALUE: &str = "value";
const TOKEN: &str = "token";
const AUTHORIZATION: &str = "authorization";

/// Makes the header that carries an authorization.
pub(crate) type Wrap =
    Box<dyn Fn(&SignedAuthorization) -> Option<(HeaderName, HeaderValue)> + Send + Sync>;

/// An offer in a listed token, as its protocol has read it.
pub(crate) struct EvmOffer {
    pub(crate) asset: Asset,
    pub(crate) pay_to: Address,
    pub(crate) amount: Amount,
    pub(crate) description: Option<String>,
    /// How long the authorization is to be valid from its signing.
    pub(crate) window: Duration,
    /// When the offer itself runs out.
    pub(crate) expires_at: Option<Timestamp>,
    /// `None` is a random one.
    pub(crate) nonce: Option<Bytes32>,
    pub(crate) is_served_once: bool,
    pub(crate) is_last_resort: bool,
    pub(crate) wrap: Wrap,
}

/// What sets x402 and MPP apart for a buyer.
pub(crate) trait Wire: Send + Sync {
    const PROTOCOL: Protocol;

    fn is_offered(demand: &Demand) -> bool;

    fn offers(wallet: &EvmWallet, demand: &Demand) -> Result<Vec<EvmOffer>, Refusal>;

    /// The transaction, if the response says that the payment has settled.
    fn settled_in(headers: &HeaderMap) -> Option<Bytes32>;

    /// The seller's own words on why it asks again.
    fn reason(demand: &Demand) -> Option<String>;
}

/// Buys over the protocol `W`.
pub(crate) struct EvmBuyer<W>(pub(crate) W, pub(crate) EvmWallet);

#[async_trait]
impl<W: Wire> Buying for EvmBuyer<W> {
    fn protocol(&self) -> Protocol {
        W::PROTOCOL
    }

    fn is_offered(&self, demand: &Demand) -> bool {
        W::is_offered(demand)
    }

    async fn offers(
        &self,
        agent: &Agent,
        subject: &Subject<'_>,
        demand: &Demand,
    ) -> Result<Vec<Offer>, Refusal> {
        let (read, mut offers) = (W::offers(&self.1, demand)?, Vec::new());
        if !read.is_empty() {
            check_origin(subject)?;
        }
        let is_payable = |offer: &EvmOffer| {
            offer.amount != Amount::ZERO && offer.expires_at.is_none_or(|time| time > agent.now())
        };
        for offer in read.into_iter().filter(is_payable).take(MAX_OFFERS) {
            let order = order_of(agent, (W::PROTOCOL, subject.origin), &offer).await;
            let order = order.map_err(crate::agent::signer_failed)?;
            let (is_served_once, is_last_resort) = (offer.is_served_once, offer.is_last_resort);
            let means = Arc::new(Signing { agent: agent.clone(), wallet: self.1.clone(), offer });
            offers.push(Offer { order, is_served_once, is_last_resort, means });
        }
        Ok(offers)
    }

    fn resumes(&self) -> Option<Arc<dyn Means>> {
        None
    }

    fn present(&self, _: &Order, proof: &Proof, carrier: Carrier<'_>) -> Result<(), Error> {
        let text = |name| proof.wire.get(name).map(Token::as_str);
        let header = || {
            let (name, value) = (text(HEADER_NAME)?, text(HEADER_VALUE)?);
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok())
        };
        let (name, mut value) =
            header().ok_or_else(|| Error::invalid("the stored authorization is damaged"))?;
        value.set_sensitive(true);
        carrier.headers.insert(name, value);
        Ok(())
    }

    async fn settled(&self, agent: &Agent, order: &Order, headers: &HeaderMap) -> Option<Token> {
        settled_receipt(agent, order, W::settled_in(headers)?).await
    }

    fn reason(&self, demand: &Demand) -> Option<String> {
        W::reason(demand)
    }

    async fn cashing(&self, agent: &Agent, order: &Order, proof: &Proof) -> Cashing {
        let asking = async {
            let text = |name| proof.wire.get(name).map(Token::as_str);
            let payload = json::parse(text(AUTHORIZATION)?.as_bytes()).ok()?;
            let signed = SignedAuthorization::from_payload(&payload).ok()?;
            let is_ours = |(asset, _): &&(Asset, _)| Some(name_of(asset).as_str()) == text(TOKEN);
            let (asset, node) = self.1.tokens.iter().find(is_ours)?;
            let is_over = agent.now() >= signed.authorization().valid_before();
            let node = node.as_ref().filter(|_| is_over)?;
            let state = node.state(asset, signed.authorization()).await;
            state.inspect_err(|error| tracing::warn!(%error, "the chain could not be asked")).ok()
        };
        match asking.await {
            Some(State::Expired | State::Void) => Cashing::Lapsed,
            Some(State::Transferred(transaction)) => {
                let receipt = settled_receipt(agent, order, transaction).await;
                receipt.map_or(Cashing::Unknown, Cashing::Cashed)
            }
            _ => Cashing::Unknown,
        }
    }
}

/// An offer comes unsigned, so all that vouches for its recipient is the connection.
fn check_origin(subject: &Subject<'_>) -> Result<(), Refusal> {
    let origin = subject.origin.parse::<url::Url>();
    let why = if subject.names_signer {
        "its offer is not signed by the server that was named"
    } else if !origin.is_ok_and(|url| url.scheme() == "https" || is_loopback(&url)) {
        "x402 and MPP are paid only over HTTPS"
    } else {
        return Ok(());
    };
    Err(Refusal::new(Code::QuoteInvalid, why))
}

fn name_of(asset: &Asset) -> String {
    format!("{}:{}", asset.network(), asset.address())
}

async fn order_of(
    agent: &Agent,
    (protocol, origin): (Protocol, &str),
    offer: &EvmOffer,
) -> Result<Order, Error> {
    let option = PaymentOption::new(
        protocol.as_str(),
        offer.asset.money(offer.amount)?,
        offer.pay_to.to_string(),
    )?;
    let option = option.with_network(offer.asset.network());
    let latest = agent.now() + agent.limits().quote_lifetime;
    let mut request = PaymentRequest::new(random::uuid().to_string(), [option.clone()])?
        .with_expires_at(offer.expires_at.map_or(latest, |time| time.min(latest)));
    if let Some(text) = offer.description.as_ref().filter(|text| !text.is_empty()) {
        request = request.with_description(text.chars().take(500).collect::<String>());
    }
    let (quote, _) = Quote::parse(agent.issue_quote(&request).await?)?;
    let (payer, seller) = (agent.did().clone(), origin.to_owned());
    Ok(Order { payer, quote, option, protocol, seller, is_repeat: false })
}

fn receipt_of(order: &Order) -> NewReceipt {
    NewReceipt::new(order.quote.token(), order.option.id(), &order.payer)
        .metadata("protocol", order.protocol())
        .metadata("seller", order.seller())
}

async fn settled_receipt(agent: &Agent, order: &Order, transaction: Bytes32) -> Option<Token> {
    let receipt = receipt_of(order).metadata("settlement", transaction.to_string());
    agent.issue_receipt(&receipt).await.ok()
}

struct Signing {
    agent: Agent,
    wallet: EvmWallet,
    offer: EvmOffer,
}

#[async_trait]
impl Means for Signing {
    /// A signature that is not handed on costs nothing, so every failure here is a plain no.
    async fn pay(&self, order: &Order) -> Result<Proof, PayError> {
        let (Self { agent, wallet, offer }, signer) = (self, &self.wallet.signer);
        let latest = agent.now() + offer.window.min(LONGEST_WINDOW);
        let valid_before = offer.expires_at.map_or(latest, |time| time.min(latest));
        let nonce = offer.nonce.map_or_else(Bytes32::random, Ok).map_err(PayError::not_paid)?;
        let from = wallet.signer.address();
        let authorization =
            Authorization::new(from, offer.pay_to, offer.amount, valid_before, nonce);
        let signature =
            signer.sign(&offer.asset, &authorization).await.map_err(PayError::not_paid)?;
        let signed = authorization.with_signature(signature);
        let unwritable = || PayError::not_paid("the payment cannot be put in a header");
        let (name, value) = (offer.wrap)(&signed).ok_or_else(unwritable)?;
        let wire = [
            (HEADER_NAME, name.as_str()),
            (HEADER_VALUE, value.to_str().map_err(|_| unwritable())?),
            (TOKEN, &name_of(&offer.asset)),
            (AUTHORIZATION, &serde_json::json!(signed.payload()).to_string()),
        ]
        .map(|(name, text)| (name.to_owned(), Token::new(text)));
        let receipt = agent.issue_receipt(&receipt_of(order)).await.map_err(PayError::not_paid)?;
        Ok(Proof { receipt: receipt.into(), wire: BTreeMap::from(wire) })
    }
}
