//! `ack init`.

use std::net::SocketAddr;
use std::path::PathBuf;

use ack_axum::KeyFolder;
use ack_axum::proto::{Algorithm, Did, PrivateKey};
use ack_axum::store::FileStore;
use ack_services::{Operator, state};
use serde_json::json;
use toml::Value;
use url::Url;

use crate::failure::Failure;
use crate::files::Draft;
use crate::folder::{self, Folder};
use crate::output::{self, Output};
use crate::serve::state::{Fault, Places};
use crate::serve::{Config, PORT};
use crate::{backup, party};

const OPERATOR_KEY: &str = "operator.key";
const DATABASE_URL: &str = "database.url";

/// Set up a lasting identity, receipt and payment service: its file, its keys and its database
///
/// Nothing that is there is replaced. If the file is there, it is checked, and the rest is made.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack init
  ack init --origin https://pay.example.com --listen 0.0.0.0:4000 --config /etc/ack/ack.toml")]
pub(crate) struct Init {
    /// The file to write. The rest goes beside it
    #[arg(long, value_name = "FILE", default_value = "ack.toml")]
    config: PathBuf,
    /// The public URL, whose did:web the service has [default: http://localhost:4000]
    #[arg(long, value_name = "URL")]
    origin: Option<String>,
    /// Where it listens [default: 127.0.0.1, with the port of a local origin or else 4000]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// A SQLite file, or a postgres:// URL, which is kept in a file of its own [default: ack.db]
    #[arg(long, env = "ACK_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// Enrol agents for this owner alone. It can be repeated [default: for any owner]
    #[arg(long, value_name = "DID", value_parser = party::did)]
    owner: Vec<Did>,
    /// Go on after a loss without a backup: make what is missing, and take the keys and the
    /// database that are there as belonging together
    #[arg(long, conflicts_with_all = ["origin", "listen", "owner"])]
    as_is: bool,
}

impl Init {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let is_new = !self.config.exists() && !self.as_is;
        if is_new {
            self.write_file()?;
        } else if self.origin.is_some() || self.listen.is_some() || !self.owner.is_empty() {
            return Err(Failure::file(
                &self.config,
                "it is there already; edit it, or name another",
            ));
        }
        let config = Config::load(&self.config)?;
        let places = config.places()?;
        if !is_new && self.database.is_some_and(|it| it.trim() != places.database.expose()) {
            return Err(Failure::file(
                &self.config,
                "it is there already, with another `database`",
            ));
        }
        if !self.as_is {
            config.try_out().await?;
        }
        make_state(&places, self.as_is).await?;

        let json = json!({"did": places.did, "origin": config.origin, "config": self.config});
        out.result(&json, [format!("{} is set up in {}", places.did, self.config.display())])?;
        if is_new && !out.json {
            next_steps(&places, &config.origin).into_iter().for_each(output::note);
        }
        Ok(())
    }

    fn write_file(&self) -> Result<(), Failure> {
        let origin = self.origin.clone().unwrap_or_else(|| format!("http://localhost:{PORT}"));
        let agent = party::onlooker()?.origin(&origin).build()?;
        let origin = agent.origin().unwrap_or_default();
        let local = Url::parse(origin).ok().filter(party::is_local_url);
        let port = local.as_ref().and_then(Url::port_or_known_default).unwrap_or(PORT);
        let listen = self.listen.unwrap_or_else(|| ([127, 0, 0, 1], port).into());
        let location = self.database.as_deref().unwrap_or(Places::DATABASE).trim();
        let is_file = state::file_of(location)?.is_some();

        let dir = folder::parent(&self.config);
        folder::create(dir)?;
        if !dir.join(OPERATOR_KEY).exists() {
            Draft::new(&dir.join(OPERATOR_KEY))?.finish(&Operator::generate_key()?)?;
        }
        let database = if is_file {
            Value::from(location).to_string()
        } else if dir.join(DATABASE_URL).exists() {
            return Err(Failure::file(&dir.join(DATABASE_URL), "it is there already; remove it"));
        } else {
            Draft::new(&dir.join(DATABASE_URL))?.finish(location)?;
            format!("{{ file = \"{DATABASE_URL}\" }}")
        };
        let loopback = match local.is_some() || self.owner.iter().any(party::is_local) {
            true => "allow_loopback = true  # for development: fetch from this machine too\n",
            false => "",
        };
        let owners = match Value::from(self.owner.iter().map(Did::as_str).collect::<Vec<_>>()) {
            _ if self.owner.is_empty() => {
                "# owners = [\"did:web:example.com\"]  # default: any".into()
            }
            owners => format!("owners = {owners}"),
        };
        let (origin, did) = (Value::from(origin), Value::from(agent.did().as_str()));
        Draft::new(&self.config)?.finish(&format!(
            r#"origin = {origin}
listen = "{listen}"  # plain HTTP: for TLS, put a proxy in front
database = {database}
{loopback}
# Gives an agent a credential that names its owner.
[identity]
{owners}

[receipts]

# Prepaid balances, which `ack ledger deposit` funds.
[ledger]

[payments]
payers = {{ issuers = [{did}] }}  # agents with a credential from here
operators = [{{ name = "operator", key = {{ file = "{OPERATOR_KEY}" }} }}]

[payments.limits]
# hold_above = ["100 USD"]  # for an operator to approve
blocked = []"#
        ))
    }
}

async fn make_state(places: &Places, takes_as_is: bool) -> Result<(), Failure> {
    let (database, faults) = places.examine().await?;
    if let Some(fault) = faults.first().filter(|_| !takes_as_is) {
        return Err(places.refusal(fault));
    }
    let database = match database {
        Some(database) => database,
        None => ack_services::Database::open(places.database.expose()).await?,
    };
    let folder = Folder::at(&places.agent);
    let is_renamed = faults.iter().any(|fault| matches!(fault, Fault::OtherDid(_)));
    if !folder.has_keys() || is_renamed {
        let _turn = folder.take_turn()?;
        let mut profile = folder.profile()?;
        profile.did = Some(places.did.clone());
        folder.set_profile(profile)?;
    }
    if !folder.has_keys() {
        KeyFolder::create(&folder.dir, PrivateKey::generate(Algorithm::EdDsa)?)?;
    } else if faults.contains(&Fault::NoStore) {
        FileStore::open(&folder.dir)?;
    }
    if faults.iter().any(Fault::has_forgotten) {
        let recovery = state::distrust(&database).await?;
        backup::advice::of_distrust(&recovery, places).into_iter().for_each(output::note);
    }
    places.stamp(&database).await?;
    Ok(database.close().await?)
}

fn next_steps(places: &Places, origin: &str) -> Vec<String> {
    vec![
        format!("start it:       {}", places.command("serve")),
        "make an owner:  ack identity new --agent owner".into(),
        "and its agent:  AGENT=$(ack identity new --agent buyer)".into(),
        format!(
            "enrol it:       ack credential consent $AGENT {origin} --agent owner | \
             ack credential request {origin} - --agent buyer"
        ),
        format!(
            "fund it:        {}",
            places.command("ledger deposit $AGENT \"20 USD\" --reference wire-1")
        ),
        format!(
            "buy:            ack call URL --agent buyer --wallet {origin} --budget \"1.00 USD\""
        ),
        format!("back it up:     {}", places.command("backup FOLDER")),
        format!("sellers take its receipts with receipt_issuer = \"{origin}\""),
    ]
}
