//! The receipt service.

mod routes;

use std::fmt;
use std::sync::Arc;

use ack_axum::Agent;
use ack_axum::proto::{Did, NewReceipt, PaymentOption, Quote, StatusEncoding, Token};
use axum::Router;
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::AnyConnection;

use crate::digest::digest;
use crate::problem::Problem;
use crate::rail::Rail;
use crate::register::{Entry, Register};
use crate::{Database, Error, ErrorKind};

/// The quote in the claims of a receipt that this service has issued.
pub(crate) fn quote_in(claims: &Value) -> Option<&str> {
    claims["vc"]["credentialSubject"]["paymentRequestToken"].as_str()
}

/// Signs the receipts that buyers show to sellers, one for each time that money has moved. It also
/// says whether a receipt is good, and revokes it after a refund.
///
/// It believes the payment services that it is told to. Anybody else's claim to have paid is
/// checked on a rail.
///
/// ```
/// # use ack_services::{Database, ReceiptService};
/// # use ack_axum::{Agent, proto::{Algorithm, PrivateKey}};
/// # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
/// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).origin("https://receipts.example.com").build()?;
/// # let database = Database::temporary().await?;
/// let receipts = ReceiptService::open(&agent, &database).await?;
/// let receipts = receipts.believe("did:web:pay.example.com".parse()?);
/// let app = receipts.router().merge(ack_axum::well_known(&agent));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ReceiptService {
    register: Register,
    payment_services: Arc<Vec<Did>>,
    rails: Vec<Arc<dyn Rail>>,
}

/// That an option of a payment request was paid.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settlement {
    pub(crate) payment_request_token: Token,
    pub(crate) payment_option_id: String,
    pub(crate) payer_did: Did,
    pub(crate) network: String,
    /// The network's name for the movement of money.
    pub(crate) settlement: String,
    pub(crate) payment_id: Option<String>,
}

/// The terms of a transaction whose transfers each back a receipt of their own.
const BY_LOG: &str = "by log";

impl Settlement {
    fn terms(&self) -> String {
        let (token, payer) = (self.payment_request_token.as_str(), self.payer_did.canonical());
        digest(&[token, &self.payment_option_id, payer])
    }

    /// The same for each spelling of one movement of money.
    fn basis(&self) -> String {
        match self.log() {
            Some((hash, place)) => self.basis_of(&format!("0x{hash}#{place}")),
            None => self.basis_of(&self.settlement),
        }
    }

    fn basis_of(&self, name: &str) -> String {
        // An option that names no network is paid on the ledger.
        let network = if self.network.is_empty() { "ledger" } else { &self.network };
        digest(&[&network.to_ascii_lowercase(), hex_digits(name).as_deref().unwrap_or(name)])
    }

    /// The transaction and the place among its logs, if the name is `HASH#PLACE`.
    fn log(&self) -> Option<(String, u32)> {
        let (hash, place) = self.settlement.split_once('#')?;
        hex_digits(hash).filter(|digits| digits.len() == 64).zip(place.parse().ok())
    }
}

fn hex_digits(text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    let digits = lower.strip_prefix("0x").unwrap_or(&lower);
    digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| digits.to_owned())
}

/// A receipt holds the token and the option's id, encoded once more, and sellers read 16 KiB.
pub(crate) fn check_size(quote: &Quote, option: &PaymentOption) -> Result<(), Problem> {
    if quote.token().as_str().len() + option.id().len() > 8 << 10 {
        let detail =
            "the token and the option's id are over 8 KiB, which is too much for a receipt";
        return Err(Problem::refused("invalid_quote", detail));
    }
    Ok(())
}

impl ReceiptService {
    /// Issues receipts as `agent`, which must have an origin.
    pub async fn open(agent: &Agent, database: &Database) -> Result<Self, Error> {
        let register = Register::open(agent, database, "receipts").await?;
        Ok(Self { register, payment_services: Arc::default(), rails: Vec::new() })
    }

    /// Takes this payment service's word that a payment settled, or was refunded.
    pub fn believe(mut self, payment_service: Did) -> Self {
        Arc::make_mut(&mut self.payment_services).push(payment_service);
        self
    }

    /// Checks on this rail the transfers that payers made themselves.
    pub fn rail(mut self, rail: impl Rail) -> Self {
        self.rails.push(Arc::new(rail));
        self
    }

    /// How status lists are written. The default is the form that the TypeScript SDK reads.
    pub fn status_encoding(mut self, encoding: StatusEncoding) -> Self {
        self.register.encoding = encoding;
        self
    }

    /// The routes under `/receipts`.
    pub fn router(&self) -> Router {
        routes::all(self).merge(self.register.routes())
    }

    pub(crate) fn did(&self) -> &Did {
        self.register.agent.did()
    }

    async fn entry(&self, witness: &Did, paid: &Settlement) -> Result<Entry, Error> {
        let (terms, mut basis) = (paid.terms(), paid.basis());
        // A transaction backs receipts as a whole or log by log, whichever came first. A receipt
        // that names the whole does not say which of the transfers it used up.
        if let Some(whole) = paid.log().map(|(hash, _)| paid.basis_of(&hash))
            && self.register.reserve(&whole, BY_LOG, &[]).await?.is_none()
        {
            basis = whole;
        }
        let entry = self.register.reserve(&basis, &terms, &[witness]).await?;
        entry
            .ok_or_else(|| Error::new(ErrorKind::Conflict, "this settlement backs another receipt"))
    }

    /// The receipt for a settlement that `witness` vouches for.
    pub(crate) async fn issue(&self, witness: &Did, paid: &Settlement) -> Result<Token, Error> {
        let entry = self.entry(witness, paid).await?;
        if entry.is_revoked {
            return Err(Error::new(ErrorKind::Conflict, "this settlement was refunded"));
        }
        let receipt = self.receipt(&entry, paid)?;
        self.register.token(entry, self.register.agent.issue_receipt(&receipt)).await
    }

    pub(crate) fn is_in(&self, database: &Database) -> bool {
        self.register.is_in(database)
    }

    /// [Issues](Self::issue) receipts for settlements that were made in the caller's transaction,
    /// and yields each with its number. No transaction waits for a signer elsewhere, so there are
    /// none unless the agent signs at once.
    pub(crate) async fn issue_new(
        &self,
        db: &mut AnyConnection,
        witness: &Did,
        settlements: &[Settlement],
    ) -> Result<Option<Vec<(i64, Token)>>, Error> {
        let (mut entries, mut receipts) = (Vec::new(), Vec::new());
        let numbers = Register::next_numbers(db, settlements.len()).await?;
        for (paid, number) in settlements.iter().zip(numbers) {
            let entry = Entry::new(number, paid.terms(), witness);
            let receipt = self.receipt(&entry, paid)?;
            let Some(Ok(token)) = self.register.agent.issue_receipt(&receipt).now_or_never() else {
                return Ok(None);
            };
            entries.push((entry, paid.basis()));
            receipts.push((number, token));
        }
        let rows =
            entries.into_iter().zip(&receipts).map(|((entry, basis), it)| (entry, basis, &it.1));
        let rows: Vec<_> = rows.collect();
        self.register.add_all(db, rows).await?;
        Ok(Some(receipts))
    }

    fn receipt(&self, entry: &Entry, paid: &Settlement) -> Result<NewReceipt, Error> {
        let mut receipt =
            NewReceipt::new(&paid.payment_request_token, &paid.payment_option_id, &paid.payer_did)
                .id(entry.urn())
                .status(self.register.status_of(entry)?)
                .metadata("network", paid.network.as_str())
                .metadata("settlement", paid.settlement.as_str());
        if let Some(id) = &paid.payment_id {
            receipt = receipt.metadata("paymentId", id.as_str());
        }
        Ok(receipt)
    }

    /// Revokes the settlement's receipt. If there is none yet, there never will be.
    pub(crate) async fn revoke(&self, witness: &Did, paid: &Settlement) -> Result<(), Error> {
        let entry = self.entry(witness, paid).await?;
        if !entry.is_kept_by(witness) {
            return Err(Error::new(
                ErrorKind::Conflict,
                "another party vouched for this settlement",
            ));
        }
        self.register.revoke(&entry).await
    }
}

impl fmt::Debug for ReceiptService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReceiptService").field("did", self.did()).finish_non_exhaustive()
    }
}
