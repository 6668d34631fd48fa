//! The TOML file. Its top-level keys are the command's, and its tables are the services'.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use ack_axum::Limits;
use ack_axum::resolve::Network;
use ack_services::{Database, NetworkSettings, Secret, Settings};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use super::state::Places;
use crate::failure::{Exit, Failure};
use crate::{party, settings_file};

const KEYS: [&str; 8] =
    ["origin", "listen", "agent", "database", "redis", "allow_loopback", "network", "limits"];

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(deserialize_with = "origin")]
    pub(crate) origin: String,
    #[serde(default = "loopback", deserialize_with = "address")]
    pub(super) listen: SocketAddr,
    agent: Option<PathBuf>,
    database: Option<Secret>,
    pub(super) redis: Option<Secret>,
    #[serde(default)]
    pub(super) allow_loopback: bool,
    #[serde(default, deserialize_with = "network")]
    pub(super) network: Network,
    #[serde(default)]
    limits: LimitsTable,
    #[serde(skip)]
    pub(super) services: Settings,
    /// The file as the user named it, and all that it says.
    #[serde(skip)]
    pub(super) name: PathBuf,
    #[serde(skip)]
    pub(super) table: toml::Table,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    stranger_records: Option<NonZeroUsize>,
}

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], super::PORT).into()
}

fn origin<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let url = String::deserialize(deserializer)?;
    let agent = party::onlooker().and_then(|builder| Ok(builder.origin(&url).build()?));
    agent.map(|_| url).map_err(|failure| serde::de::Error::custom(failure.message))
}

fn network<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Network, D::Error> {
    NetworkSettings::deserialize(deserializer)?
        .apply(Network::new())
        .map_err(serde::de::Error::custom)
}

fn address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let address = String::deserialize(deserializer).ok();
    (address.and_then(|text| text.trim().replace("localhost:", "127.0.0.1:").parse().ok()))
        .ok_or_else(|| serde::de::Error::custom("`listen` looks like \"0.0.0.0:4000\""))
}

impl Config {
    /// Reads the file. Its folder becomes the working one, so that the paths in it start there.
    pub(crate) fn load(path: &Path) -> Result<Self, Failure> {
        let text = settings_file::read(path, path)?;
        settings_file::enter_folder(path)?;
        Self::from_text(&text, path)
    }

    /// Reads the file at `path`, in the working folder, which the user knows as `name`.
    pub(crate) fn read(path: &Path, name: &Path) -> Result<Self, Failure> {
        Self::from_text(&settings_file::read(path, name)?, name)
    }

    fn from_text(text: &str, name: &Path) -> Result<Self, Failure> {
        let config = Self::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            settings_file::mistake(name, text, offset, &explain(error.message()))
        })?;
        Ok(Self { name: name.to_owned(), ..config })
    }

    /// `#[serde(flatten)]` would lose both the places of errors and the check for unknown keys.
    fn parse(text: &str) -> Result<Self, toml::de::Error> {
        let whole = DeTable::parse(text)?;
        let span = whole.span();
        let (own, tables): (DeTable<'_>, DeTable<'_>) = (whole.into_inner().into_iter())
            .partition(|(key, _)| KEYS.contains(&key.get_ref().as_ref()));
        let part = |table| Deserializer::from(Spanned::new(span.clone(), table));
        let services = Settings::deserialize(part(tables))?;
        Ok(Self { services, table: text.parse()?, ..Self::deserialize(part(own))? })
    }

    pub(super) fn limits(&self) -> Limits {
        let records = self.limits.stranger_records.map(NonZeroUsize::get);
        records.into_iter().fold(Limits::default(), Limits::stranger_records)
    }

    pub(crate) fn places(&self) -> Result<Places, Failure> {
        Ok(Places {
            config: self.name.clone(),
            did: party::onlooker()?.origin(&self.origin).build()?.did().clone(),
            agent: self.agent.clone().unwrap_or_else(|| Places::AGENT.into()),
            database: self.database.clone().unwrap_or_else(|| Places::DATABASE.into()),
            has_redis: self.redis.is_some(),
        })
    }

    /// The service's database, for a command that works on it. One that was lost is not made anew.
    pub(crate) async fn database(&self) -> Result<Database, Failure> {
        self.places()?.database_alone().await
    }

    /// Names the file, if the error is a mistake in it.
    pub(super) fn in_file(&self, error: ack_services::Error) -> Failure {
        match Failure::from(error) {
            Failure { exit: Exit::Usage, message, .. } => Failure::file(&self.name, message),
            failure => failure,
        }
    }
}

/// serde's message, which knows nothing of the top-level keys.
fn explain(message: &str) -> String {
    let Some((found, wanted)) = message.rsplit_once(", expected ") else { return message.into() };
    match found.strip_prefix("unknown field `").map(|name| name.trim_end_matches('`')) {
        Some(name) if KEYS.contains(&name) => format!("`{name}` belongs above the first [table]"),
        Some(_) if wanted.starts_with("one of `identity`") => {
            format!("{message}, `{}`", KEYS.join("`, `"))
        }
        _ => message.into(),
    }
}
