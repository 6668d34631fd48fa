//! `ack sales check`.

use ack_axum::books::SqlBooks;
use ack_axum::sales::Difference;
use clap::Args;
use serde_json::json;

use super::list::Selection;
use super::seller::{Seller, Services};
use crate::failure::{Exit, Failure};
use crate::output::{self, Output};

/// Compare the books with the payment service's, and name each difference
#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    services: Services,
    /// Compare each prepaid balance in the store with its entries too
    #[arg(long)]
    balances: bool,
}

impl Check {
    pub(super) async fn run(
        self,
        seller: &Seller,
        books: &SqlBooks,
        selection: &Selection,
        out: Output,
    ) -> Result<(), Failure> {
        if selection.is_narrowed() || selection.unanswered {
            return Err(Failure::usage("a check takes no filters but --from and --to"));
        }
        let sales = seller.sales(books, &self.services, self.balances).await?;
        let (mut count, mut differences, mut printed) = (0_u64, Vec::new(), Ok(()));
        let mut found = |difference: Difference| {
            count += 1;
            let (kind, subject) = (difference.kind().as_str(), difference.subject());
            if out.json {
                differences
                    .push(json!({"kind": kind, "subject": subject, "detail": difference.detail()}));
            } else if printed.is_ok() {
                printed = output::write(output::line(&difference.to_string()) + "\n");
            }
        };
        let balances = match self.balances {
            true => Some(sales.check_balances(&mut found).await?),
            false => None,
        };
        let payments = sales.check(selection.filter.from, selection.filter.to, &mut found).await?;
        printed?;

        let json = json!({"payments": payments, "balances": balances, "differences": differences});
        let balances = balances.map(|count| format!(", balances: {count}")).unwrap_or_default();
        let checked = format!("payments: {payments}{balances}, differences: {count}");
        if count > 0 {
            let message = format!("the books do not agree ({checked})");
            return Err(Failure::new(Exit::Refused, message).with_findings(json));
        }
        out.result(&json, [format!("the books agree ({checked})")])
    }
}
