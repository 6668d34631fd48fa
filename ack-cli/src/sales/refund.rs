//! `ack sales refund`.

use std::time::Duration;

use ack_axum::Error;
use ack_axum::books::{Books, Entry, Kind, Query, SqlBooks};
use ack_axum::proto::Did;
use ack_axum::sales::Sales;
use clap::Args;
use serde_json::{Value, json};

use super::list::Selection;
use super::seller::{Seller, Services};
use super::token::Tokens;
use crate::failure::Failure;
use crate::output::{self, Output};
use crate::party;

/// Return a sale, all unanswered sales, or what is left of a balance. It is safe to repeat
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack sales refund 6f1c2b1e-8a55-4a39-9f0e-0c6d7c1d2e3f --reason \"the report was empty\"
  ack sales refund --unanswered
  ack sales refund --balance-of did:web:buyer.example.com")]
pub(super) struct Refund {
    /// The payment's id, as `ack sales` lists it
    id: Option<String>,
    /// Return what is free on this caller's prepaid balance
    #[arg(long, value_name = "DID", value_parser = party::did, conflicts_with = "id")]
    balance_of: Option<Did>,
    /// The name of that balance
    #[arg(long, value_name = "NAME", default_value = "default", requires = "balance_of")]
    balance: String,
    /// Send no money, and only enter what an operator or a dispute has returned of this payment
    #[arg(long, requires = "id", conflicts_with = "balance_of")]
    enter_only: bool,
    /// A remark for the books
    #[arg(long)]
    reason: Option<String>,
    /// How long to wait for money that is on its way
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    wait: u32,
    #[command(flatten)]
    services: Services,
    #[command(flatten)]
    tokens: Tokens,
}

/// One refund that fails does not stop the others.
struct Outcomes {
    out: Output,
    /// What was done, as it is printed.
    verb: &'static str,
    refunds: Vec<Value>,
    failures: Vec<Failure>,
}

impl Refund {
    pub(super) async fn run(
        self,
        seller: &Seller,
        books: &SqlBooks,
        selection: &Selection,
        out: Output,
    ) -> Result<(), Failure> {
        let is_filtered =
            selection.is_narrowed() || selection.filter.from.or(selection.filter.to).is_some();
        let is_clear = match (&self.id, &self.balance_of) {
            (None, None) => selection.unanswered,
            (_, of) => !(is_filtered || (selection.unanswered && of.is_some())),
        };
        if !is_clear {
            return Err(Failure::usage(
                "give a payment's id, --balance-of, or --unanswered; only the last takes filters",
            ));
        }
        let read = async |query: Query| books.read(&query).await.map_err(Error::from);
        let id = self.id.as_deref().map(str::trim);
        let needs_store = match id.filter(|_| self.enter_only) {
            Some(id) => {
                !read(Query::new().of_payment(id).of_kinds([Kind::TopUp])).await?.is_empty()
            }
            None => self.balance_of.is_some(),
        };
        let sales = seller.sales(books, &self.services, needs_store).await?;
        let sales = sales.patience(Duration::from_secs(self.wait.into()));
        let (account, reason) = (self.tokens.account()?, self.reason.as_deref());
        let for_payments = |paid: &[Entry]| -> Result<Sales, Failure> {
            account.as_ref().map_or(Ok(sales.clone()), |it| it.add_to(sales.clone(), paid))
        };
        let verb = if self.enter_only { "entered the return of" } else { "returned" };
        let mut outcomes = Outcomes { out, verb, refunds: Vec::new(), failures: Vec::new() };

        if let Some(caller) = &self.balance_of {
            let top_ups = Query::new().of_kinds([Kind::TopUp]).of_caller(caller).newest_first();
            let sales = for_payments(&read(top_ups).await?)?;
            for refund in sales.refund_balance(caller, self.balance.trim(), reason).await? {
                outcomes.add(Ok(refund))?;
            }
        } else if let Some(id) = id.filter(|_| self.enter_only) {
            for refund in sales.enter_refunds(id, reason).await? {
                outcomes.add(Ok(refund))?;
            }
        } else if let Some(id) = id {
            let sales = for_payments(&read(Query::new().of_payment(id)).await?)?;
            outcomes.add(Ok(match selection.unanswered {
                true => sales.refund_unanswered(id, reason).await?,
                false => sales.refund(id, reason).await?,
            }))?;
        } else {
            let mut report = selection.report(books);
            while let Some(page) = report.next().await.map_err(Error::from)? {
                for (sale, _) in page {
                    let id = sale.payment().unwrap_or_default();
                    let refund = async {
                        let sales = for_payments(std::slice::from_ref(&sale))?;
                        Ok::<_, Failure>(sales.refund_unanswered(id, reason).await?)
                    };
                    outcomes.add(refund.await.map_err(|failure| (id, failure)))?;
                }
            }
        }
        outcomes.finish()
    }
}

impl Outcomes {
    fn add(&mut self, outcome: Result<Entry, (&str, Failure)>) -> Result<(), Failure> {
        let refund = match outcome {
            Ok(refund) => refund,
            Err((id, failure)) => {
                output::note(format_args!("{id}: {}", failure.message));
                self.failures.push(failure);
                return Ok(());
            }
        };
        let [payment, payer] = [refund.payment(), refund.payer()].map(Option::unwrap_or_default);
        let (amount, settlement) = (refund.amount(), refund.settlement());
        self.refunds.push(json!({
            "payment": payment, "payer": payer, "amount": output::money(amount), "settlement": settlement,
        }));
        match self.out.json {
            true => Ok(()),
            false => output::write(
                output::line(&format!("{payment}  {} {amount} to {payer}", self.verb)) + "\n",
            ),
        }
    }

    fn finish(self) -> Result<(), Failure> {
        let (failed, json) = (self.failures.len(), json!({"refunds": self.refunds}));
        if let Some(first) = self.failures.into_iter().next() {
            let all = failed + self.refunds.len();
            let message =
                format!("{failed} of {all} refunds were not made; the first: {}", first.message);
            return Err(Failure { message, ..first }.with_findings(json));
        }
        if self.refunds.is_empty() && !self.out.json {
            output::note("there is nothing to return");
        }
        self.out.result(&json, [""; 0])
    }
}
