//! Takes over the payments that the command of release 0.1 kept in records of its own.
//!
//! Their keys are hashes of the command's arguments, so each is moved when its call is next made.

use serde::Deserialize;

use super::held::{Held, Place};
use super::payer::Payer;
use super::record::{Payment, Record, Step};
use super::wanted::Wanted;
use crate::proto::{Quote, Token};
use crate::store::StoreError;
use crate::ways::buying::Proof;
use crate::ways::protocol::Protocol;

/// `null` stands for a payment that has ended.
#[derive(Deserialize)]
struct Former {
    v: u32,
    quote: Token,
    option: String,
    receipt: Option<Token>,
    honoured: bool,
}

/// It is safe to run twice, also at once, since the new record's place follows from the old one.
pub(super) async fn move_former_record(payer: &Payer, wanted: &Wanted) -> Result<(), StoreError> {
    let (agent, now) = (&payer.agent, payer.agent.now());
    let Some(key) = payer.settings.former_record else { return Ok(()) };
    let Some(bytes) = agent.store().get(key, now).await? else { return Ok(()) };
    let newer = || StoreError::new("this call's payment is damaged or in a newer format");
    let former: Option<Former> = serde_json::from_slice(&bytes).map_err(|_| newer())?;
    if let Some(Former { v, quote: token, option, receipt, honoured }) = former {
        let (quote, _) = Quote::parse(token.clone()).ok().filter(|_| v == 1).ok_or_else(newer)?;
        // After a redirect, it is for a later request of the call.
        if quote.terms.as_ref().is_some_and(|terms| terms.resource != wanted.resource) {
            return Ok(());
        }
        let step = receipt.map_or(Step::Ordered { quote: token, option }, |receipt| Step::Paid {
            proof: Proof { receipt: receipt.into(), wire: Default::default() },
            at: quote.issued_at().unwrap_or(now).unix(),
        });
        let payment = Payment {
            protocol: Protocol::Ack,
            seller: quote.issuer().to_string(),
            // The old key names the wallet, so it is this one.
            wallet: payer.ack.as_ref().and_then(|ack| ack.0.name()).map(str::to_owned),
            is_served_once: quote.terms.is_some(),
            share: None,
            books_from: Some(0),
            pass: None,
            step,
        };
        let (pass, id) = (wanted.pass_of(&quote), quote.request().id());
        let place = pass.as_ref().map_or(Place::Call { id }, |name| Place::Pass { name });
        let mut held =
            Held::acquire(&payer.holder, place, &Record::new(&wanted.name, id.into())).await?;
        if held.record.payment.is_some() && pass.is_some() {
            // A newer pass is in its place. This one waits until that has run out.
            held.release().await;
            return Ok(());
        }
        held.record.payment.get_or_insert(payment);
        if honoured {
            payer.book(&mut held).await;
            held.record.serve_as_pass(&quote);
        }
        held.save().await?;
        held.release().await;
    }
    agent.store().remove(key, now).await
}
