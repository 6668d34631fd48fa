//! `ack call`.

pub(crate) mod paying;
mod report;
mod request;

use std::path::PathBuf;
use std::time::Duration;

use self::paying::Paying;
use self::request::Request;
use crate::failure::{Exit, Failure};
use crate::files::Draft;
use crate::folder::Choice;
use crate::grant::holding::Holding;
use crate::output::{self, Output};
use crate::{network, party};

/// Call a URL or an A2A agent: sign the request, and pay its price within a budget
///
/// The answer goes to standard output. If a call is paid for and not served, make the same call
/// again: it goes on with the same payment. A pass is used until it runs out.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack call http://localhost:3000/report --wallet http://localhost:4000 --budget \"1.00 USD\"
  ack call https://api.example.com/report --evm-key key.hex --chain base --budget \"0.05 USDC\"
  ack call https://api.example.com/notes -d @note.json -H @headers.txt
  ack call did:web:bank.example.com --message \"What is my balance?\"")]
pub(crate) struct Call {
    #[command(flatten)]
    request: request::Arguments,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    grants: Holding,
    /// Fetch from this machine too. It is implied if that is where the call goes
    #[arg(long)]
    allow_loopback: bool,
    /// Sign so that verifiers of Web Bot Auth accept the request too
    #[arg(long)]
    sign_as_bot: bool,
    /// How long one attempt waits for an answer to start [default: 60, or --wait once it is paid]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    #[command(flatten)]
    paying: Paying,
    /// Pay anew if the seller will not answer for an earlier payment of this call
    #[arg(long, requires = "budget")]
    pay_again: bool,
    /// Write the receipt to this file
    #[arg(long, value_name = "FILE", requires = "budget")]
    save_receipt: Option<PathBuf>,
}

impl Call {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let (request, folder) = (Request::new(self.request)?, self.choice.folder()?);
        let (paying, allows_loopback) = (self.paying, self.allow_loopback || request.is_local());
        folder.ensure()?;
        crate::credential::renew_if_due(&folder).await?;
        let receipt_file = self.save_receipt.as_deref().map(Draft::new).transpose()?;
        let agent = if paying.has_budget() { folder.with_store()? } else { folder.agent()? };
        let agent = if self.sign_as_bot { agent.sign_as_bot() } else { agent };
        let servers = request.urls().chain(paying.wallet_url());
        let network = network::with_servers(network::of_user()?, servers)?;
        let agent = party::build_in(network, agent, allows_loopback)?;
        self.grants.give_to(&agent, paying.wallet.as_ref())?;
        // The purchase ends when its answer has been printed, so a run that is killed loses none.
        let mut client = paying.client(&agent, paying::ask)?.wait_for_confirmation();
        if let Some(seconds) = self.timeout {
            client = client.timeout(Duration::from_secs(seconds.into()));
        }
        if let Some(service) = &paying.wallet {
            client = client.former_record(request.former_key(agent.did(), service));
        }
        let mut report = request.send(&client.build()?, self.pay_again).await;
        if (!paying.has_budget() || report.lacks_wallet())
            && let Some(failure) = report.failure.as_mut().filter(|it| it.exit == Exit::NotPaid)
        {
            let has_quote = report::is_quote(failure);
            failure.message = format!("{}; {}", failure.message, paying.how_to_pay(has_quote));
        }
        if let Some((file, purchase)) = receipt_file.zip(report.purchase.as_ref())
            && let Err(failure) = file.finish(purchase.receipt().as_str())
        {
            // The answer has been paid for, so it is printed all the same.
            output::note(format_args!("the receipt was not saved: {}", failure.message));
        }
        report.print(out).await
    }
}
