//! A payment service, as a recipient sees it.

use http::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::json;
use url::Url;

use crate::client::{Client, ClientError, ClientErrorKind, RequestBuilder};
use crate::proto::error::quoted;
use crate::proto::{Amount, Did, Money, Timestamp};
use crate::{Agent, Error, Trust};

const PAGE: &str = "200";

#[derive(Debug, Clone)]
pub(super) struct Service {
    did: Did,
    base: Url,
    client: Client,
}

/// A payment that the service has charged.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Received {
    pub(super) id: String,
    pub(super) payment_request_id: String,
    pub(super) payer: Did,
    pub(super) issuer: Did,
    #[serde(deserialize_with = "money")]
    pub(super) amount: Money,
    #[serde(deserialize_with = "money")]
    pub(super) refunded: Money,
    refunds: Vec<Refund>,
    /// A list does not tell.
    #[serde(default)]
    pub(super) may_refund: bool,
}

impl Received {
    /// Whether all of it has gone back, at whoever's order.
    pub(super) fn is_returned(&self) -> bool {
        self.refunded == self.amount
    }

    pub(super) fn is_refunding(&self) -> bool {
        self.refunds.iter().any(|refund| refund.state == "pending")
    }
}

#[derive(Deserialize)]
struct Refund {
    key: Option<String>,
    state: String,
    settlement: Option<String>,
    detail: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Page {
    pub(super) payments: Vec<Received>,
    pub(super) next: Option<String>,
}

fn money<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Money, D::Error> {
    #[derive(Deserialize)]
    struct Sum {
        amount: Amount,
        decimals: u8,
        currency: String,
    }
    let Sum { amount, decimals, currency } = Sum::deserialize(deserializer)?;
    Money::new(amount, decimals, &currency).map_err(serde::de::Error::custom)
}

impl Service {
    pub(super) fn new(agent: &Agent, service: &str) -> Result<Self, Error> {
        let service = service.trim();
        let did = if service.contains("://") { Did::from_url(service) } else { service.parse() }?;
        let client =
            Client::builder(agent).require_signed_responses(Trust::dids([&did])?).build()?;
        Ok(Self { base: did.base_url()?, did, client })
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("payments").extend(path);
        }
        url
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let response = request.server(self.did.clone()).send().await.map_err(|error| {
            let named = || format!("the payment service {} gave no answer: {error}", self.base);
            match error.kind() {
                ClientErrorKind::Transport => ClientError::new(error.kind(), named()),
                _ => error,
            }
        })?;
        response.error_for_status().await?.json().await
    }

    /// One page of the payments to this agent, newest first.
    pub(super) async fn page(
        &self,
        [from, to]: [Option<Timestamp>; 2],
        before: Option<String>,
    ) -> Result<Page, ClientError> {
        let mut url = self.url(&["received"]);
        let [from, to] = [from, to].map(|time| time.map(|time| time.to_string()));
        let query = [("limit", Some(PAGE.into())), ("from", from), ("to", to), ("before", before)];
        let query = query.into_iter().filter_map(|(name, value)| Some((name, value?)));
        url.query_pairs_mut().extend_pairs(query);
        self.send(self.client.get(url)).await
    }

    /// The payment with the service's own id, if it was made to this agent.
    pub(super) async fn find(&self, id: &str) -> Result<Option<Received>, ClientError> {
        match self.send(self.client.get(self.url(&["received", id]))).await {
            Err(error) if error.status() == Some(StatusCode::NOT_FOUND) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Has `part`, or else all, of a payment sent back, once for a `name`. Returns the settlement,
    /// or `None` while the money is on its way.
    pub(super) async fn refund(
        &self,
        id: &str,
        name: &str,
        part: Option<&Money>,
    ) -> Result<Option<String>, ClientError> {
        let payment: Received = self.send(self.client.get(self.url(&["received", id]))).await?;
        if payment.is_returned() {
            let is_ours = |it: &&Refund| {
                it.key.as_deref().and_then(|key| key.rsplit_once('/')).is_some_and(|k| k.0 == name)
            };
            let mut done = payment.refunds.iter().filter(|refund| refund.state == "done");
            let refund = done.clone().find(is_ours).or(done.next_back());
            return Ok(Some(refund.and_then(|it| it.settlement.clone()).unwrap_or_default()));
        }
        // A key stays with a refund that failed, so each try has the next one.
        let with_state = |key: &str, state: &str| {
            (payment.refunds.iter()).any(|it| it.key.as_deref() == Some(key) && it.state == state)
        };
        let mut keys = (0..=payment.refunds.len()).map(|failures| format!("{name}/{failures}"));
        let key = keys.find(|key| !with_state(key, "failed")).unwrap_or_default();
        if payment.is_refunding() && !with_state(&key, "pending") && !with_state(&key, "done") {
            return Ok(None);
        }
        let amount = part.map(|part| {
            json!({"amount": part.subunits(), "decimals": part.decimals(), "currency": part.currency()})
        });
        let request = self.client.post(self.url(&[id, "refunds"]));

        #[derive(Deserialize)]
        struct RefundBody {
            refund: Refund,
        }
        let RefundBody { refund } =
            self.send(request.json(&json!({"key": key, "amount": amount}))).await?;
        match refund.state.as_str() {
            "done" => Ok(Some(refund.settlement.unwrap_or_default())),
            "failed" => {
                let why = quoted(&refund.detail.unwrap_or_default());
                let message = format!("the payment service could not send the money back: {why}");
                Err(ClientError::new(ClientErrorKind::Refused, message))
            }
            _ => Ok(None),
        }
    }
}
