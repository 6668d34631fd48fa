//! `ack wallet`.

mod owner;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use ack_axum::Limits;
use ack_axum::resolve::Network;
use ack_gateway::LocalWallet;
use ack_services::Operator;
use ack_services::identity::Renewal;
use serde_json::json;
use url::Url;
use zeroize::Zeroizing;

use self::owner::Owner;
use crate::call::paying::Paying;
use crate::failure::{Exit, Failure};
use crate::files::{self, Draft};
use crate::folder::{Choice, Folder};
use crate::grant::holding::Holding;
use crate::output::{self, Output};
use crate::{daemon, network, party};

const PORT: u16 = 4100;
/// What OpenAI's clients wait. A model that does not stream is silent until it is done.
const TIMEOUT: Duration = Duration::from_secs(600);
/// A request's body is held whole, since it is signed and may be sent twice.
const BODY_BYTES: usize = 64 << 20;

/// Sign and pay for a program or a model, which then holds neither the key nor the budget
///
/// Point a client's base URL at http://127.0.0.1:4100/https://api.example.com/v1, and give it the
/// token that the wallet names as its API key. With --mcp, a model gets tools to fetch and pay.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack wallet --wallet http://localhost:4000 --budget \"5.00 USD\" --to http://localhost:3000
  ack wallet --wallet https://pay.example.com --budget \"5.00 USD\" --mcp")]
pub(crate) struct Wallet {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    grants: Holding,
    /// The port on 127.0.0.1, or 0 for any [default: 4100]
    #[arg(long)]
    port: Option<u16>,
    /// Send every request to this seller, and to no other
    #[arg(long, value_name = "URL")]
    to: Option<Url>,
    /// Also reach this seller, though its address is not public. It can be repeated
    #[arg(long, value_name = "URL", conflicts_with = "to")]
    allow: Vec<Url>,
    /// The file with the token that clients show [default: wallet.token in the identity's folder]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Be an MCP server on standard input and output, and open no port
    #[arg(long, conflicts_with_all = ["port", "to", "token_file"])]
    mcp: bool,
    #[command(flatten)]
    paying: Paying,
    /// Ask the owner by running this program, and not on the terminal. Exit code 0 is yes
    #[arg(long, value_name = "PROGRAM", requires = "ask_above")]
    ask_with: Option<PathBuf>,
}

impl Wallet {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        daemon::start_logging(out)?;
        if !self.paying.has_budget() {
            return Err(Failure::usage("say what may be spent, with --budget and --wallet"));
        }
        // An MCP host expands no `~`. A bare name is looked for on the PATH.
        let is_missing = |path: &&PathBuf| path.components().count() > 1 && !path.is_file();
        if let Some(program) = self.ask_with.as_ref().filter(is_missing) {
            return Err(Failure::file(program, "no such program; write its path in full"));
        }
        let owner = Owner::new(self.ask_with.clone(), !self.mcp);
        if self.paying.asks() && !owner.can_be_asked() {
            let cause = "there is no terminal on which to ask the owner; give --ask-with";
            return Err(Failure::usage(cause));
        }
        let folder = self.choice.folder()?;
        folder.ensure()?;
        crate::credential::renew_if_due(&folder).await?;
        let service = self.paying.wallet.as_ref();
        let allows_loopback = self.allow.iter().chain(&self.to).any(party::is_local_url)
            || service.is_some_and(party::is_local);
        let agent = folder.with_store()?.limits(Limits::default().body_bytes(BODY_BYTES));
        // A model chooses URLs here, so the environment's proxy is only for the servers named.
        let servers = self.allow.iter().chain(&self.to).cloned().chain(self.paying.wallet_url());
        let network = network::with_servers(network::with_flags(Network::new())?, servers)?;
        let agent = party::build_in(network, agent, allows_loopback)?;
        self.grants.give_to(&agent, self.paying.wallet.as_ref())?;
        tokio::spawn(Renewal::new(&agent).store_in(folder.keys()?).run());
        let asked = owner.clone();
        let client = self.paying.client(&agent, move |order| asked.clone().approves(order))?;
        let wallet = LocalWallet::new(&agent, client.timeout(TIMEOUT).build()?, service);
        let wallet = self.allow.iter().map(Url::as_str).try_fold(wallet, LocalWallet::allow)?;
        let broken = |cause: io::Error| Failure::new(Exit::Unavailable, cause);
        if self.mcp {
            return wallet.serve_mcp(tokio::io::stdin(), tokio::io::stdout()).await.map_err(broken);
        }

        let (token_file, token) = self.token(&folder)?;
        let endpoint = wallet.endpoint(&token);
        let mut endpoint = endpoint.map_err(|cause| Failure::file(&token_file, cause))?;
        if let Some(seller) = &self.to {
            endpoint = endpoint.only_to(seller.as_str())?;
        }
        let address = ([127, 0, 0, 1], self.port.unwrap_or(PORT)).into();
        let (listener, address) = daemon::bind(address).await?;
        let stop = daemon::signals(|| {
            if let Err(error) = agent.reload() {
                tracing::error!(%error, "the keys stay as they were");
            }
        })?;
        let (did, url, token_file) =
            (agent.did(), format!("http://{address}"), token_file.display());
        let json = json!({"did": did, "url": url, "tokenFile": token_file.to_string()});
        out.result(&json, [format!("paying as {did} on {url}")])?;
        if !out.json {
            let path = if self.to.is_some() { "" } else { "/SELLER_URL" };
            output::note(format_args!("  base URL: {url}{path}"));
            output::note(format_args!("  API key:  the text of {token_file}"));
        }
        daemon::serve_until(stop, |stopping| endpoint.serve(listener, stopping.begun())).await;
        if owner.is_being_asked() {
            // Reading the terminal cannot be called off, and the runtime would wait for it.
            std::process::exit(0);
        }
        Ok(())
    }

    /// Makes the identity's own token on first use. A file that was named may be a slip of the hand.
    fn token(&self, folder: &Folder) -> Result<(PathBuf, Zeroizing<String>), Failure> {
        let path = self.token_file.clone().unwrap_or_else(|| folder.dir.join("wallet.token"));
        if self.token_file.is_none() {
            let _turn = folder.take_turn()?;
            if !path.exists() {
                Draft::new(&path)?.finish(&Operator::generate_key()?)?;
            }
        }
        files::text(&path).map(|token| (path, token))
    }
}
