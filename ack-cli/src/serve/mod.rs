//! `ack serve`.

mod config;
mod run;

use std::path::{Path, PathBuf};

use ack_axum::AgentBuilder;
use ack_axum::store::RedisStore;
use ack_services::policy::{PolicyService, PolicySettings};
use ack_services::{Database, Operator, Services, Settings};
use axum::Router;
use serde_json::json;

use self::run::Server;
use crate::daemon::{bind, start_logging};
use crate::failure::{Exit, Failure};
use crate::files::{self, Draft};
use crate::output::{self, Output};
use crate::{folder, network, party};

pub(crate) use config::Config;

const PORT: u16 = 4000;

/// Run the identity, receipt, payment and policy services and an x402 facilitator, or some of them
///
/// /healthz answers while the process runs, and /readyz while its database and store do. SIGTERM
/// or Ctrl-C lets requests finish and stops. SIGHUP reads keys and policies again. Logs go to standard
/// error, filtered by RUST_LOG.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack serve --dev
  ack serve --config /etc/ack/ack.toml --check

A small ack.toml:
  origin = \"https://pay.example.com\"
  [receipts]
  [ledger]
  [payments]
  payers = { issuers = [\"did:web:id.example.com\"] }")]
pub(crate) struct Serve {
    /// The file that says what to run
    #[arg(long, value_name = "FILE", default_value = "ack.toml")]
    config: PathBuf,
    /// Check the file and stop. Its keys, database and Redis are left alone
    #[arg(long)]
    check: bool,
    /// Run all services on localhost, with play money for any caller. No file is read
    #[arg(long, conflicts_with_all = ["config", "check"])]
    dev: bool,
    /// With --dev: the port, or 0 for any [default: 4000]
    #[arg(long, requires = "dev")]
    port: Option<u16>,
}

/// Where `--dev` keeps the operator's key. Its other files are beside it.
pub(crate) fn dev_key_file(port: u16) -> Result<PathBuf, Failure> {
    Ok(folder::home("dev")?.join(port.to_string()).join("operator.key"))
}

impl Serve {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        start_logging(out)?;
        if self.dev {
            return dev(self.port.unwrap_or(PORT), out).await?.run(out).await;
        }
        if self.config != Path::new("-") && !self.config.exists() {
            let cause = "no such file; name one with --config, or try `ack serve --dev`";
            return Err(Failure::file(&self.config, cause));
        }
        network::note_if_chosen();
        let config = Config::load(&self.config)?;
        let in_file = |error: ack_services::Error| match Failure::from(error) {
            Failure { exit: Exit::Usage, message, .. } => Failure::file(&self.config, message),
            failure => failure,
        };
        if self.check {
            let agent =
                party::onlooker()?.origin(&config.origin).network(config.network).build()?;
            let database = Database::temporary().await?;
            let services = Services::open(&agent, &database, config.services).await;
            services.map_err(in_file)?.shut_down().await;
            let verdict = format!("the file is good for {} on {}", agent.did(), config.listen);
            let json =
                json!({"did": agent.did(), "origin": agent.origin(), "address": config.listen});
            return out.result(&json, [verdict]);
        }
        let listener = bind(config.listen).await?;
        let dir = config.agent.as_deref().unwrap_or(Path::new("agent"));
        let mut builder = AgentBuilder::from_folder(dir).origin(&config.origin);
        if let Some(url) = &config.redis {
            builder = builder.store(RedisStore::builder(url.expose()).connect().await?);
        }
        let agent = party::build_in(config.network.clone(), builder, config.allow_loopback)?;
        let database = config.database().await?;
        let services = Services::open(&agent, &database, config.services).await.map_err(in_file)?;
        Server { listener, agent, database, services, extra: Router::new() }.run(out).await
    }
}

async fn dev(port: u16, out: Output) -> Result<Server, Failure> {
    let listener = bind(([127, 0, 0, 1], port).into()).await?;
    let port = listener.1.port();
    let (origin, key_file) = (format!("http://localhost:{port}"), dev_key_file(port)?);
    let dir = key_file.parent().unwrap_or(&key_file);
    folder::create(dir)?;
    let agent = party::build(AgentBuilder::from_folder(dir).origin(&origin), true)?;
    if !key_file.exists() {
        Draft::new(&key_file)?.finish(&Operator::generate_key()?)?;
    }
    let key = files::text(&key_file)?;
    let database = Database::sqlite(dir.join("ack.db")).await?;
    let settings = Settings::dev(Operator::new("dev", key.as_str()))?;
    let services = Services::open(&agent, &database, settings).await?;
    let mut policy = PolicySettings::new(agent.did().clone());
    policy.admin_keys.push(key.as_str().into());
    let extra = PolicyService::new(&database, policy).await?.router();
    if !out.json {
        for line in [
            "play money: each caller has 100 USD, and a payment above 10 USD is held".into(),
            format!("  pay:     ack call URL --wallet {origin} --budget \"1.00 USD\""),
            format!("  decide:  ack payments list --service {origin}"),
            format!("  or log in at {origin}/operator as dev, with {}", key_file.display()),
        ] {
            output::note(line);
        }
    }
    Ok(Server { listener, agent, database, services, extra })
}
