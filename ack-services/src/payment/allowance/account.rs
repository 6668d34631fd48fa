//! An owner's calls to its payment service.

use std::fmt;

use ack_axum::Agent;
use ack_axum::proto::Did;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cut_offs::Spender;
use super::spending::{Page, Spending};
use crate::Error;
use crate::call::Remote;

/// An owner's account at a payment service: what its agents have spent, and who may go on.
///
/// ```no_run
/// # use ack_services::payment::{OwnerAccount, Spender};
/// # async fn example(owner: ack_axum::Agent) -> Result<(), ack_axum::BoxError> {
/// let account = OwnerAccount::new(&owner, &"did:web:pay.example.com".parse()?)?;
/// for line in account.spending().await? {
///     if *line.spent() > "100 USD".parse()? {
///         let cut_off = account.cut_off(&Spender::Agent(line.agent().clone())).await?;
///         println!("{} payments were stopped", cut_off.denied().len());
///     }
/// }
/// # Ok(()) }
/// ```
pub struct OwnerAccount(Remote);

/// What cutting a spender off has found.
///
/// [`OwnerAccount`] has an example.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CutOff {
    pub(crate) denied: Vec<String>,
    pub(crate) has_ordered: bool,
}

impl CutOff {
    /// The ids of the payments that were waiting, and now never will be charged.
    pub fn denied(&self) -> &[String] {
        &self.denied
    }

    /// Whether the spender has ever ordered a payment there. If not, its name may be mistyped.
    pub fn has_ordered(&self) -> bool {
        self.has_ordered
    }
}

impl OwnerAccount {
    /// The account of `owner` at the service with this did:web.
    pub fn new(owner: &Agent, service: &Did) -> Result<Self, Error> {
        Remote::new(owner, service).map(Self)
    }

    /// One entry for each grant under which a payment was ever ordered. A worker's comes after its
    /// agent's.
    pub async fn spending(&self) -> Result<Vec<Spending>, Error> {
        let (mut all, mut after) = (Vec::new(), 0);
        loop {
            let page: Page = self.read(self.0.get(&format!("allowances?after={after}")).await?)?;
            all.extend(page.allowances);
            match page.next {
                Some(next) if next > after => after = next,
                _ => return Ok(all),
            }
        }
    }

    /// Refuses the spender's orders from now on, and denies those that are held. A payment whose
    /// charging has begun goes on. Repeating it is safe.
    pub async fn cut_off(&self, spender: &Spender) -> Result<CutOff, Error> {
        self.read(self.0.post("allowances/cut-off", &json!(spender)).await?)
    }

    /// Takes back [`cut_off`](Self::cut_off). Returns whether the spender was cut off.
    pub async fn restore(&self, spender: &Spender) -> Result<bool, Error> {
        Ok(self.0.post("allowances/restore", &json!(spender)).await?["restored"] == true)
    }

    fn read<T: DeserializeOwned>(&self, answer: Value) -> Result<T, Error> {
        serde_json::from_value(answer).map_err(|error| {
            Error::unavailable(format!("the answer of {} cannot be read: {error}", self.0.did))
        })
    }
}

impl fmt::Debug for OwnerAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnerAccount").field("service", &self.0.did).finish_non_exhaustive()
    }
}
