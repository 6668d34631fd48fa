//! `ack serve`.

mod check;
mod config;
mod reload;
mod run;
pub(crate) mod state;

use std::path::{Path, PathBuf};

use ack_axum::AgentBuilder;
use ack_axum::store::RedisStore;
use ack_services::policy::{PolicyService, PolicySettings};
use ack_services::{Database, Operator, Services, Settings};
use axum::Router;
use serde_json::json;

use self::reload::Source;
use self::run::Server;
use crate::daemon::{bind, start_logging};
use crate::failure::Failure;
use crate::files::{self, Draft};
use crate::folder::{self, Folder};
use crate::output::{self, Output};
use crate::{network, party};

pub(crate) use config::Config;

pub(crate) const PORT: u16 = 4000;

/// Run the identity, receipt, payment and policy services and an x402 facilitator, or some of them
///
/// /healthz answers while the process runs, and /readyz while its database and store do. SIGTERM
/// or Ctrl-C lets requests finish and stops. SIGHUP reads keys, operators, limits and policies
/// again. Logs go to standard error, filtered by RUST_LOG.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack serve --dev
  ack init && ack serve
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
    /// Check the file, also for settings that contradict each other, and stop. Its keys, database and Redis are left alone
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
            let cause = "no such file; name one with --config, write one with `ack init`, or try `ack serve --dev`";
            return Err(Failure::file(&self.config, cause));
        }
        network::note_if_chosen();
        let config = Config::load(&self.config)?;
        if !self.check {
            return from_file(config, out).await;
        }
        config.try_out().await?;
        let agent = party::onlooker()?.origin(&config.origin).build()?;
        let verdict = format!("the file is good for {} on {}", agent.did(), config.listen);
        let json = json!({"did": agent.did(), "origin": agent.origin(), "address": config.listen});
        out.result(&json, [verdict])
    }
}

/// Runs what the file lists, if its keys and its database are both there and belong together.
pub(crate) async fn from_file(config: Config, out: Output) -> Result<(), Failure> {
    for contradiction in config.contradictions()? {
        tracing::warn!("{contradiction}");
    }
    let (listener, places) = (bind(config.listen).await?, config.places()?);
    let mut builder =
        AgentBuilder::from_folder(&places.agent).origin(&config.origin).limits(config.limits());
    if let Some(url) = &config.redis {
        builder = builder.store(RedisStore::builder(url.expose()).connect().await?);
    }
    // It comes before the keys, since keys without a database mean that the database was lost.
    let database = match places.check().await? {
        Some(database) => database,
        None => {
            tracing::info!("this is the first start, so the database is new");
            Database::open(places.database.expose()).await?
        }
    };
    let agent = party::build_in(config.network.clone(), builder, config.allow_loopback)?;
    let _running = places.occupy();
    places.stamp(&database).await?;
    // Only now: before the stamp, keys with a DID pass for those of a service that is yet to start.
    Folder::at(&places.agent).note_did(agent.did());
    let services = Services::open(&agent, &database, config.services.clone()).await;
    let services = services.map_err(|error| config.in_file(error))?;
    let (source, places) = (Source::of(&config), Some(places));
    drop(config);
    Server { listener, agent, database, services, extra: Router::new(), source, places }
        .run(out)
        .await
}

async fn dev(port: u16, out: Output) -> Result<Server, Failure> {
    let listener = bind(([127, 0, 0, 1], port).into()).await?;
    let port = listener.1.port();
    let (origin, key_file) = (format!("http://localhost:{port}"), dev_key_file(port)?);
    let dir = key_file.parent().unwrap_or(&key_file);
    folder::create(dir)?;
    let agent = party::build(AgentBuilder::from_folder(dir).origin(&origin), true)?;
    Folder::at(dir).note_did(agent.did());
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
    Ok(Server { listener, agent, database, services, extra, source: None, places: None })
}
