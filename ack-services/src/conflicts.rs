//! Settings that are each good, and that do not work together.

use ack_axum::proto::Did;

use crate::Settings;
use crate::settings::{Payers, Payments};

impl Settings {
    /// Says where the settings contradict each other, for a service with this DID. Services start
    /// in spite of that, and then refuse or hold what they were meant to serve.
    pub fn contradictions(&self, own: &Did) -> Vec<String> {
        let mut found = Vec::new();
        let owners = self.identity.as_ref().and_then(|identity| identity.owners.as_deref());
        if owners.is_some_and(<[Did]>::is_empty) {
            found.push("identity.owners is empty, so no agent can get a credential".into());
        }
        for (key, did) in self.parties().into_iter().filter(|(_, did)| is_alias(did, own)) {
            found.push(format!("{key} has {did}, but this service is {own}; write that"));
        }
        if let Some(payments) = &self.payments {
            self.with_payments(payments, own, owners.unwrap_or_default(), &mut found);
        }
        found
    }

    /// The DIDs whose documents the services fetch, each with the key that names it.
    #[doc(hidden)]
    pub fn parties(&self) -> Vec<(&'static str, &Did)> {
        let mut lists = Vec::new();
        lists.extend(
            self.identity.iter().flat_map(|it| &it.owners).map(|it| ("identity.owners", it)),
        );
        lists.extend(
            self.receipts.iter().map(|it| ("receipts.payment_services", &it.payment_services)),
        );
        if let Some(payments) = &self.payments {
            lists.push(("payments.receipt_services", &payments.receipt_services));
            if let Payers::Dids(dids) | Payers::Issuers(dids) = &payments.payers {
                lists.push(("payments.payers", dids));
            }
        }
        lists.into_iter().flat_map(|(key, dids)| dids.iter().map(move |did| (key, did))).collect()
    }

    fn with_payments(
        &self,
        payments: &Payments,
        own: &Did,
        owners: &[Did],
        found: &mut Vec<String>,
    ) {
        let (payers, issuers): (&[Did], &[Did]) = match &payments.payers {
            Payers::Any => (&[], &[]),
            Payers::Dids(dids) => (dids, &[]),
            Payers::Issuers(issuers) => (&[], issuers),
        };
        let rules = [
            (
                issuers.contains(own) && self.identity.is_none(),
                "payments.payers trusts this service's own credentials, and it issues none; add [identity]",
            ),
            (
                payments.receipt_services.contains(own) && self.receipts.is_none(),
                "payments.receipt_services has this service, which issues no receipts; add [receipts]",
            ),
            (
                !payments.rates.is_empty() && self.ledger.is_none(),
                "payments.rates has no effect, since only the ledger converts; add [ledger]",
            ),
            (
                payments.limits.holds() && payments.operators.is_empty(),
                "payments.limits holds payments, and nobody can approve them; add payments.operators",
            ),
        ];
        found.extend(rules.into_iter().filter(|rule| rule.0).map(|rule| rule.1.to_owned()));
        for (key, dids) in [("payments.payers", payers), ("identity.owners", owners)] {
            let blocked = dids.iter().filter(|did| payments.limits.blocks(did));
            found.extend(
                blocked.map(|did| format!("{did} is in {key}, and in payments.limits.blocked")),
            );
        }
        found.extend(payments.limits.holds_never_reached().map(|(hold, deny)| {
            format!("payments.limits holds above {hold}, but denies above {deny} already")
        }));
    }
}

/// Whether the two differ only in how they spell this machine.
fn is_alias(did: &Did, own: &Did) -> bool {
    let plain = |did: &Did| did.canonical().replacen("did:web:127.0.0.1", "did:web:localhost", 1);
    did != own && plain(did) == plain(own)
}
