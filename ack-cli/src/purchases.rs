//! `ack purchases`, over a buyer's store.

use ack_axum::books::Totals;
use ack_axum::client::{Purchase, purchase_count, purchases};
use clap::Args;

use crate::failure::Failure;
use crate::folder::Choice;
use crate::listing::{Filter, Row, StoreChoice, Style, Table};
use crate::output::{self, Output};
use crate::party;

const PAGE: u64 = 500;

const COLUMNS: [&str; 8] =
    ["payment", "seller", "recipient", "description", "protocol", "network", "settlement", "proof"];

/// List, total and export what an identity has paid for
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack purchases
  ack purchases total --from 2027-01 --to 2027-01
  ack purchases export --party https://api.example.com > purchases.csv")]
pub(crate) struct Purchases {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    store: StoreChoice,
    #[command(flatten)]
    filter: Filter,
    #[command(subcommand)]
    style: Option<Style>,
}

impl Purchases {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        self.filter.check()?;
        let agent = self.store.agent(&self.choice.folder()?).await?.build()?;
        let (style, count) = (self.style.unwrap_or(Style::List), purchase_count(&agent).await?);
        if count == 0 {
            let hint = "if it buys under another DID, say so with `ack identity set --did`";
            output::note(format_args!("{} has bought nothing; {hint}", agent.did()));
        }
        let (mut table, mut totals) =
            (Table::new(out, style, "purchases", &COLUMNS)?, Totals::new());
        for first in (0..count).step_by(PAGE as usize) {
            let page = purchases(&agent, first..first + PAGE).await?;
            for purchase in page.iter().filter(|purchase| matches(&self.filter, purchase)) {
                add(&mut table, purchase, style.has_proofs())?;
                totals.add("purchases", purchase.amount())?;
            }
        }
        table.finish(&totals)
    }
}

fn matches(Filter { from, to, party }: &Filter, purchase: &Purchase) -> bool {
    let parties = [purchase.seller(), purchase.option().recipient()];
    let mut parties = parties.into_iter().filter_map(|text| party::did(text).ok());
    from.is_none_or(|from| purchase.paid_at() >= from)
        && to.is_none_or(|to| purchase.paid_at() < to)
        && party.as_ref().is_none_or(|wanted| parties.any(|party| party == *wanted))
}

fn add(table: &mut Table, purchase: &Purchase, has_proof: bool) -> Result<(), Failure> {
    let (request, option) = (purchase.quote().request(), purchase.option());
    let cells: [_; COLUMNS.len()] = [
        Some(request.id()),
        Some(purchase.seller()),
        Some(option.recipient()),
        request.description(),
        Some(purchase.protocol()),
        option.network(),
        purchase.settlement(),
        has_proof.then(|| purchase.receipt().as_str()),
    ];
    let shown = &["protocol", "payment", "seller", "description"];
    table.add(&Row { time: purchase.paid_at(), amount: purchase.amount(), cells: &cells, shown })
}
