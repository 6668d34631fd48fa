//! `ack sales`, over a seller's books.

mod check;
mod list;
mod refund;
mod seller;
mod token;

use clap::{Args, Subcommand};

use crate::failure::Failure;
use crate::listing::Style;
use crate::output::Output;
use list::Selection;
use seller::Seller;

/// List, total, export, refund and check the sales in a seller's books
///
/// The server can be running meanwhile.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack sales --agent ./agent
  ack sales total --agent ./agent --from 2027-01 --to 2027-01
  ack sales export --books postgres://ack@db.example.com/ack > sales.csv
  ack sales refund --unanswered --agent ./agent --service https://pay.example.com
  ack sales check --agent ./agent --service https://pay.example.com")]
pub(crate) struct Sales {
    #[command(flatten)]
    seller: Seller,
    #[command(flatten)]
    selection: Selection,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    #[command(flatten)]
    Print(Style),
    Refund(Box<refund::Refund>),
    Check(check::Check),
}

impl Sales {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let Self { seller, selection, action } = self;
        selection.filter.check()?;
        let books = seller.books().await?;
        match action.unwrap_or(Action::Print(Style::List)) {
            Action::Print(style) => list::print(&books, &selection, style, out).await,
            Action::Refund(refund) => refund.run(&seller, &books, &selection, out).await,
            Action::Check(check) => check.run(&seller, &books, &selection, out).await,
        }
    }
}
