//! A payment service as a wallet.

use std::time::Duration;

use async_trait::async_trait;
use http::header::CONTENT_TYPE;
use http::{Request, StatusCode};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::client::error::printable;
use crate::client::reading::{MAX_NOTICE_BYTES, read_whole};
use crate::client::sign::IsOrder;
use crate::client::transport::{self, Guarded, Next, TIMEOUT};
use crate::client::{ClientError, ClientErrorKind, ExpectedServer, SignLayer};
use crate::proto::{Did, Quote, Token, json};
use crate::ways::ack::wallet::Wallet;
use crate::ways::order::{Order, PayError};
use crate::{Agent, Error, Trust};

const PAUSE: Duration = Duration::from_millis(500);
/// How often in a row the service may be unreachable.
const MAX_OUTAGES: u32 = 3;

/// Pays through a payment service, such as the one in `ack-services`. Agent and service both sign.
///
/// [`ClientBuilder::wallet`](crate::client::ClientBuilder::wallet) makes one for you. Make your own
/// for a [`PayLayer`](crate::client::PayLayer), or to change its settings.
///
/// ```
/// # use std::time::Duration;
/// # use ack_tower::{Agent, client::RemoteWallet, proto::{Algorithm, PrivateKey}};
/// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
/// let wallet = RemoteWallet::new(&agent, "https://pay.example.com")?.patience(Duration::ZERO);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct RemoteWallet {
    agent: Agent,
    service: Did,
    url: Option<String>,
    patience: Duration,
    signing: Next,
}

impl RemoteWallet {
    /// The service at this URL, whose did:web it must have, or the `PaymentService` that this
    /// DID's document lists.
    pub fn new(agent: &Agent, service: impl AsRef<str>) -> Result<Self, Error> {
        Self::over(agent, service.as_ref(), transport::network(agent, None))
    }

    pub(in crate::client) fn over(
        agent: &Agent,
        service: &str,
        transport: Next,
    ) -> Result<Self, Error> {
        let service = service.trim();
        let url = (!service.starts_with("did:")).then(|| service.to_owned());
        let service = url.as_deref().map_or_else(|| service.parse(), Did::from_url)?;
        let sign = SignLayer::new(agent).require_signed_responses(Trust::dids([&service])?);
        let (agent, patience) = (agent.clone(), Duration::from_secs(300));
        Ok(Self { agent, service, url, patience, signing: transport.signed(&sign) })
    }

    /// How long to wait for a payment that is held for approval or still settling. The default is
    /// five minutes. The service goes on after that, and repeating the call picks the payment up.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    async fn request(
        &self,
        route: &str,
        order: &Order,
    ) -> Result<Request<bytes::Bytes>, ClientError> {
        let mut request = Request::builder().extension(ExpectedServer::new(self.service.clone()));
        let base = match &self.url {
            Some(url) => url.clone(),
            None => {
                request = request.extension(Guarded);
                let document =
                    self.agent.resolve(&self.service).await.map_err(ClientError::unverified)?;
                let none = || {
                    ClientError::request(format_args!(
                        "{} is not a payment service: its document lists no PaymentService",
                        self.service
                    ))
                };
                document.service("PaymentService").ok_or_else(none)?.to_owned()
            }
        };
        let body = json!({"paymentRequestToken": order.quote.token(), "paymentOptionId": order.option.id()});
        (request.method("POST").uri(format!("{}{route}", base.trim_end_matches('/'))))
            .extension(IsOrder)
            .header(CONTENT_TYPE, "application/json")
            .body(json::to_vec(&body).into())
            .map_err(ClientError::request)
    }

    /// The service's signed answer.
    async fn send(
        &self,
        request: Request<bytes::Bytes>,
    ) -> Result<(StatusCode, Value), ClientError> {
        let exchange = async {
            let (head, body) = self.signing.clone().send(request).await?.into_parts();
            let bytes = read_whole(body, MAX_NOTICE_BYTES).await?;
            Ok((head.status, json::parse(&bytes).unwrap_or_default()))
        };
        let late = |_| ClientError::new(ClientErrorKind::Transport, "it did not answer in time");
        timeout(TIMEOUT, exchange).await.map_err(late)?
    }
}

/// Whether a payment service could take this body for an order. Serde reads one from a list too.
pub(in crate::client) fn is_order(body: &[u8]) -> bool {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let is_quote = |text: &str| Quote::parse(Token::new(text)).is_ok();
    body["paymentRequestToken"].is_string() || body[0].as_str().is_some_and(is_quote)
}

/// Whether a signed refusal shows that nothing was charged. Most speak only for their own request,
/// unless the service adds that it has no payment for the order.
fn is_uncharged(status: StatusCode, problem: &Value, is_first: bool) -> bool {
    let is_all_there_is = is_first || problem["charged"] == false;
    matches!((status.as_u16(), is_all_there_is), (422, _) | (400 | 401 | 403 | 413, true))
}

#[async_trait]
impl Wallet for RemoteWallet {
    /// Sending an order again is how its payment is polled.
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let unsent = if order.is_repeat { PayError::pending } else { PayError::not_paid };
        let request = self.request("/payments", order).await.map_err(unsent)?;
        let (started, mut outages, mut is_new) = (Instant::now(), 0, !order.is_repeat);
        loop {
            let is_first = std::mem::take(&mut is_new);
            let (status, payment) = match self.send(request.clone()).await {
                Ok((status, payment)) if status.is_success() => (status, payment),
                Ok((status, problem)) if is_uncharged(status, &problem, is_first) => {
                    return Err(PayError::not_paid(ClientError::refused(status, &problem)));
                }
                failed => {
                    let error =
                        failed.map_or_else(|e| e, |(s, said)| ClientError::refused(s, &said));
                    outages += 1;
                    if outages > MAX_OUTAGES || error.status().is_some_and(|s| s.is_client_error())
                    {
                        return Err(PayError::pending(format_args!(
                            "the payment service: {error}"
                        )));
                    }
                    sleep(PAUSE * outages).await;
                    continue;
                }
            };
            outages = 0;
            let text = |name: &str| printable(payment[name].as_str().unwrap_or_default());
            let (id, state) = (text("id"), text("state"));
            match (state.as_str(), payment["receipt"].as_str()) {
                ("paid", Some(receipt)) if status == StatusCode::OK => {
                    return Ok(Token::new(receipt));
                }
                ("denied" | "expired" | "cancelled" | "failed" | "refunded", _) => {
                    return Err(PayError::not_paid(format_args!("{state}: {}", text("detail"))));
                }
                _ if started.elapsed() >= self.patience => {
                    return Err(PayError::pending(format_args!("payment {id} is {state}")));
                }
                _ => sleep(PAUSE).await,
            }
        }
    }

    async fn supports(&self, order: &Order) -> bool {
        self.check(order).await.is_ok()
    }

    async fn check(&self, order: &Order) -> Result<(), PayError> {
        let preview = async { self.send(self.request("/payments/preview", order).await?).await };
        match preview.await {
            Ok((status @ StatusCode::UNPROCESSABLE_ENTITY, problem)) => {
                Err(PayError::not_paid(ClientError::refused(status, &problem)))
            }
            // If the service cannot say, paying will tell why.
            _ => Ok(()),
        }
    }

    fn name(&self) -> Option<&str> {
        Some(self.service.canonical())
    }
}
