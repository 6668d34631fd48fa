//! The balances on those rails that keep accounts themselves, such as the ledger.

use ack_axum::proto::{Did, Money};
use serde::Deserialize;

use super::selection::PAGE_SIZE;
use crate::Error;
use crate::payment::{Payment, PaymentService};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct AccountsQuery {
    /// An owner's DID, URL or host, or the start of a DID.
    pub(super) q: String,
    from: String,
}

/// One page of one rail's accounts.
pub(super) struct Accounts {
    pub(super) rail: String,
    pub(super) accounts: Vec<(String, Vec<Money>)>,
    /// The `from` of the next page, if there is one.
    pub(super) next: Option<String>,
}

/// What the DIDs that are looked for start with.
fn prefix(search: &str) -> String {
    let did = search.parse().or_else(|_| Did::from_url(search));
    match did {
        Ok(did) => did.canonical().to_owned(),
        Err(_) if search.is_empty() || search.starts_with("did:") => search.to_owned(),
        Err(_) if search.starts_with("z6Mk") => format!("did:key:{search}"),
        Err(_) => format!("did:web:{}", search.to_ascii_lowercase().replace(':', "%3A")),
    }
}

pub(super) async fn read(
    service: &PaymentService,
    query: &AccountsQuery,
) -> Result<Vec<Accounts>, Error> {
    let prefix = prefix(query.q.trim());
    let from = if query.from.is_empty() { &prefix } else { &query.from };
    let mut pages = Vec::new();
    if from.contains(char::is_control) {
        return Ok(pages);
    }
    for rail in &service.0.rails {
        let mut accounts = rail.accounts(from, PAGE_SIZE + 1).await?;
        accounts.retain(|(owner, _)| owner.starts_with(&prefix));
        let next = accounts.get(usize::from(PAGE_SIZE)).map(|(owner, _)| owner.clone());
        accounts.truncate(PAGE_SIZE.into());
        if !accounts.is_empty() {
            pages.push(Accounts { rail: rail.name().to_owned(), accounts, next });
        }
    }
    Ok(pages)
}

/// What the payer has on the payment's rail, if that rail can tell. A rail that is down must not
/// keep operators from its payments.
pub(super) async fn of_payer(service: &PaymentService, payment: &Payment) -> Option<Vec<Money>> {
    let payer = payment.transfer().payer().canonical();
    let account = service.0.rail(&payment.0.rail).ok()?.accounts(payer, 1).await.ok()?.pop();
    account.filter(|(owner, _)| owner == payer).map(|(_, balances)| balances)
}
