//! Where a service, a proxy or an identity keeps what a backup holds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ack_axum::proto::Did;
use ack_services::Secret;
use ack_services::state::{self, Contents};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Table, Value};

use super::manifest::Kind;
use crate::failure::Failure;
use crate::serve::state::Places;
use crate::{party, settings_file};

const BOOKS: &str = "books.db";

#[derive(clap::Args)]
pub(super) struct Choice {
    /// The file of `ack serve` or `ack proxy` [default: ack.toml, or else proxy.toml]
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// In place of a file: the folder of a buyer, an owner, or a seller with its own program
    #[arg(long, value_name = "DIR", conflicts_with = "config")]
    pub(super) agent: Option<PathBuf>,
    /// With --agent: a SQLite file or a postgres:// URL [default: books.db in that folder]
    #[arg(long, env = "ACK_BOOKS", hide_env_values = true, value_name = "BOOKS")]
    pub(super) books: Option<String>,
}

/// The keys of either file that say where its state is. The other secrets need not be at hand.
#[derive(Deserialize)]
struct File {
    origin: String,
    agent: Option<PathBuf>,
    database: Option<Secret>,
    books: Option<Secret>,
    redis: Option<IgnoredAny>,
    route: Option<IgnoredAny>,
}

pub(super) struct Site {
    pub(super) kind: Kind,
    pub(super) agent: PathBuf,
    /// The services' database, or the books.
    pub(super) database: Secret,
    pub(super) has_redis: bool,
    /// The settings' file as the user named it, and the DID that it gives.
    pub(super) config: Option<(PathBuf, Did)>,
}

impl Site {
    pub(super) fn of_identity(agent: PathBuf, books: Option<String>) -> Self {
        let database = books.unwrap_or_else(|| agent.join(BOOKS).to_string_lossy().into_owned());
        Self {
            kind: Kind::Identity,
            agent,
            database: database.into(),
            has_redis: false,
            config: None,
        }
    }

    /// From the file that the user calls `name`, whose folder is the working one.
    pub(super) fn of_file(name: &Path, text: &str) -> Result<Self, Failure> {
        let file: File = toml::from_str(text).map_err(|error| mistake(name, text, &error))?;
        let did = party::onlooker()?.origin(&file.origin).build()?.did().clone();
        let agent = file.agent.unwrap_or_else(|| Places::AGENT.into());
        let (kind, database) = match file.route {
            None => (Kind::Service, file.database.unwrap_or_else(|| Places::DATABASE.into())),
            Some(_) => {
                let beside_the_key = || Self::of_identity(agent.clone(), None).database;
                (Kind::Proxy, file.books.unwrap_or_else(beside_the_key))
            }
        };
        let config = Some((name.to_owned(), did));
        Ok(Self { kind, agent, database, has_redis: file.redis.is_some(), config })
    }

    pub(super) fn service(&self) -> Option<Places> {
        let (config, did) = self.config.clone().filter(|_| self.kind == Kind::Service)?;
        let (agent, database) = (self.agent.clone(), self.database.clone());
        Some(Places { config, did, agent, database, has_redis: self.has_redis })
    }

    pub(super) fn database_file(&self) -> Option<&Path> {
        state::file_of(self.database.expose()).ok().flatten()
    }
}

impl Kind {
    pub(super) fn contents(self) -> Contents {
        if self == Self::Service { Contents::Services } else { Contents::Books }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Service => "a service",
            Self::Proxy => "a proxy",
            Self::Identity => "an identity",
        }
    }
}

fn mistake(name: &Path, text: &str, error: &toml::de::Error) -> Failure {
    settings_file::mistake(name, text, error.span().map_or(0, |span| span.start), error.message())
}

/// The files that the settings name: secrets, certificates and policies.
pub(super) fn named_files(name: &Path, text: &str) -> Result<BTreeSet<String>, Failure> {
    fn collect(value: &Value, is_path: bool, found: &mut BTreeSet<String>) {
        match value {
            Value::String(path) if is_path => {
                found.insert(path.trim_start_matches("./").into());
            }
            Value::Array(items) => items.iter().for_each(|item| collect(item, is_path, found)),
            Value::Table(table) => table.iter().for_each(|(key, value)| {
                // The service's table `policy` is no list of files, and a route's `policy` is.
                let names_files = ["file", "ca_file", "tls", "policies"].contains(&key.as_str())
                    || (key == "policy" && !value.is_table());
                collect(value, is_path || names_files, found);
            }),
            _ => {}
        }
    }
    let table: Table = text.parse().map_err(|error| mistake(name, text, &error))?;
    let mut found = BTreeSet::new();
    collect(&Value::Table(table), false, &mut found);
    Ok(found)
}
