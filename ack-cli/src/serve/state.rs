//! A service's keys and its database, which belong together.
//!
//! At each start and stop the database gets a [`Stamp`], and the key folder a copy of it.

use std::fs::File;
use std::path::{Path, PathBuf};

use ack_axum::KeyFolder;
use ack_axum::proto::Did;
use ack_services::state::{self, Contents, Stamp};
use ack_services::{Database, Secret};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::files::{self, Draft};
use crate::folder::Folder;
use crate::output;

pub(crate) const MARKER: &str = "service.json";
/// A running service holds it, whatever its store is.
pub(crate) const LOCK: &str = "service.lock";
const VERSION: u32 = 1;

/// In the key folder: the database that it last ran with.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Marker {
    version: u32,
    pub(crate) database: String,
    pub(crate) seen_at: i64,
    pub(crate) keys: Vec<String>,
}

impl Marker {
    pub(crate) fn read(dir: &Path) -> Result<Option<Self>, Failure> {
        let path = dir.join(MARKER);
        if !path.exists() {
            return Ok(None);
        }
        match serde_json::from_str(&files::text(&path)?) {
            Ok(marker @ Self { version: VERSION, .. }) => Ok(Some(marker)),
            Ok(_) => Err(Failure::file(&path, "this release reads only `version` 1")),
            Err(cause) => Err(Failure::file(&path, format_args!("{cause}; delete the file"))),
        }
    }

    fn write(&self, dir: &Path) -> Result<(), Failure> {
        Draft::new(&dir.join(MARKER))?.finish(&format!("{:#}", serde_json::json!(self)))
    }

    /// Notes a rotation, so that the service knows the new key at its next start.
    pub(crate) fn follow_keys(dir: &Path) -> Result<(), Failure> {
        let Some(mut marker) = Self::read(dir)? else { return Ok(()) };
        let keys = thumbprints(dir)?;
        if !keys.iter().any(|key| marker.keys.contains(key)) {
            return Ok(());
        }
        marker.keys = keys;
        marker.write(dir)
    }
}

/// Of all keys that the folder publishes.
pub(crate) fn thumbprints(dir: &Path) -> Result<Vec<String>, Failure> {
    let folder = KeyFolder::open(dir)?;
    let keys = folder.other_keys().into_iter().chain([folder.signer().public_key().clone()]);
    Ok(keys.map(|key| key.thumbprint().to_owned()).collect())
}

/// Why a service does not start on what is there.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    NoDatabase,
    OtherDatabase,
    OlderDatabase,
    OtherDid(String),
    NoKeys,
    OtherKeys,
    NoStore,
}

impl Fault {
    /// Whether the database lacks what the service has done.
    pub(crate) fn has_forgotten(&self) -> bool {
        matches!(self, Self::NoDatabase | Self::OtherDatabase | Self::OlderDatabase)
    }
}

/// Where a service keeps its state.
#[derive(Clone)]
pub(crate) struct Places {
    /// The settings' file, as the user named it.
    pub(crate) config: PathBuf,
    pub(crate) did: Did,
    pub(crate) agent: PathBuf,
    pub(crate) database: Secret,
    pub(crate) has_redis: bool,
}

impl Places {
    pub(crate) const AGENT: &str = "agent";
    pub(crate) const DATABASE: &str = "ack.db";

    /// The database, if it has the services' tables, and all that is wrong. It makes nothing.
    pub(crate) async fn examine(&self) -> Result<(Option<Database>, Vec<Fault>), Failure> {
        // A service that starts meanwhile writes the database first, so it is read last.
        let marker = Marker::read(&self.agent)?;
        let has_keys = Folder::at(&self.agent).has_keys();
        let database = find(&self.database, Contents::Services).await.map_err(|mut failure| {
            if is_file(&self.database) {
                let restore = self.command("restore BACKUP --replace");
                failure.message += &format!("; if it is damaged, run `{restore}`");
            }
            failure
        })?;
        let (stamp, has_served) = match &database {
            Some(database) => (Stamp::read(database).await?, Contents::has_served(database).await?),
            None => (None, false),
        };
        let mut faults = Vec::new();
        // `ack identity new` makes keys for a service that is yet to start. Other keys have served.
        let keys_have_served = has_keys && !Folder::at(&self.agent).has_profile();
        faults.extend(match (&database, &marker, &stamp) {
            (None, ..) if marker.is_some() || keys_have_served => Some(Fault::NoDatabase),
            (Some(_), Some(_), None) => Some(Fault::OtherDatabase),
            (_, Some(ours), Some(its)) if ours.database != its.id => Some(Fault::OtherDatabase),
            (_, Some(ours), Some(its)) if ours.seen_at > its.seen_at => Some(Fault::OlderDatabase),
            _ => None,
        });
        let other_did = stamp.as_ref().filter(|stamp| stamp.did != self.did.canonical());
        faults.extend(other_did.map(|stamp| Fault::OtherDid(stamp.did.clone())));
        if !has_keys {
            faults.extend((has_served || marker.is_some()).then_some(Fault::NoKeys));
            return Ok((database, faults));
        }
        // Keys that cannot be read are reported by whoever needs them.
        if let (Some(stamp), Ok(keys)) = (&stamp, thumbprints(&self.agent)) {
            let mut known = stamp.keys.iter().chain(marker.iter().flat_map(|marker| &marker.keys));
            faults.extend((!known.any(|key| keys.contains(key))).then_some(Fault::OtherKeys));
        }
        let has_store = self.has_redis || Folder::at(&self.agent).has_store();
        faults.extend((!has_store).then_some(Fault::NoStore));
        Ok((database, faults))
    }

    /// The database of a service whose state is whole, or `None` before its first start.
    pub(crate) async fn check(&self) -> Result<Option<Database>, Failure> {
        let (database, faults) = self.examine().await?;
        faults.first().map_or(Ok(database), |fault| Err(self.refusal(fault)))
    }

    /// The same for a command that needs no keys. Before the first start it makes the database.
    pub(crate) async fn database_alone(&self) -> Result<Database, Failure> {
        let (database, faults) = self.examine().await?;
        let counts = |fault: &&Fault| fault.has_forgotten() || matches!(fault, Fault::OtherDid(_));
        if let Some(fault) = faults.iter().find(counts) {
            return Err(self.refusal(fault));
        }
        if let Some(database) = database {
            return Ok(database);
        }
        let made = Database::open(self.database.expose()).await?;
        let name = name(&self.database);
        output::note(format_args!("the service has never run here, so {name} is new and empty"));
        Ok(made)
    }

    pub(crate) fn refusal(&self, fault: &Fault) -> Failure {
        let (agent, database) = (self.agent.display(), name(&self.database));
        let (code, cause, flag, otherwise) = match fault {
            Fault::NoDatabase => (
                "database_missing",
                format!("{agent} has the keys of a service, but {database} is missing or empty"),
                "",
                "start with no balances and no credentials",
            ),
            Fault::OtherDatabase => (
                "other_database",
                format!("{database} is not the one that the keys in {agent} last ran with"),
                " --replace",
                "use it all the same, with every agent stopped",
            ),
            Fault::OlderDatabase => (
                "older_database",
                format!("{database} is an older copy of the one that the service last ran with"),
                " --replace",
                "go on from it, with every agent stopped",
            ),
            Fault::OtherDid(did) => (
                "other_did",
                format!("{database} belongs to {did}, and `origin` makes this {}", self.did),
                " --replace",
                "change the DID, which voids every credential and receipt",
            ),
            Fault::NoKeys => (
                "keys_missing",
                format!("the service has run before, but {agent} has no keys"),
                "",
                "make a new key, which voids every credential and receipt",
            ),
            Fault::OtherKeys => (
                "other_keys",
                format!("{agent} has none of the keys that {database} was last used with"),
                " --replace",
                "use these keys, which voids what the others signed",
            ),
            Fault::NoStore => {
                ("store_missing", format!("{agent} has keys and no store"), "", "make an empty one")
            }
        };
        let (restore, init) =
            (self.command(&format!("restore BACKUP{flag}")), self.command("init --as-is"));
        let message = format!(
            "{cause}. If {} is right, run `{restore}`; or to {otherwise}, `{init}`",
            self.config.display()
        );
        Failure { code: Some(code.into()), ..Failure::usage(message) }
    }

    /// A command for this service, as the user would type it.
    pub(crate) fn command(&self, words: &str) -> String {
        match self.config == Path::new("ack.toml") {
            true => format!("ack {words}"),
            false => format!("ack {words} --config {}", output::word(&self.config)),
        }
    }

    /// Writes down, in both places, that the folder's keys and the database go together.
    pub(crate) async fn stamp(&self, database: &Database) -> Result<(), Failure> {
        self.stamp_with(database, thumbprints(&self.agent)?, false).await
    }

    /// Moves the time on, so that a copy of the database from before now counts as older.
    pub(crate) async fn stamp_again(&self, database: &Database) -> Result<(), Failure> {
        let Some(stamp) = Stamp::read(database).await? else { return Ok(()) };
        self.stamp_with(database, stamp.keys, true).await
    }

    async fn stamp_with(
        &self,
        database: &Database,
        keys: Vec<String>,
        keeps_noted_keys: bool,
    ) -> Result<(), Failure> {
        let Stamp { id, seen_at, keys, .. } =
            Stamp::write(database, self.did.canonical(), keys).await?;
        // A rotation that the running service has not read yet stays noted.
        let noted = Marker::read(&self.agent).ok().flatten().filter(|_| keeps_noted_keys);
        let keys = noted.map_or(keys, |marker| marker.keys);
        let marker = Marker { version: VERSION, database: id, seen_at, keys };
        // With Redis, the folder may be a secret that is mounted read-only.
        match marker.write(&self.agent) {
            Err(failure) if self.has_redis => {
                tracing::warn!(cause = failure.message, "an older database would go unnoticed");
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Tells `ack restore` that the service runs, for as long as the file is kept.
    pub(crate) fn occupy(&self) -> Option<File> {
        File::create(self.agent.join(LOCK)).ok().filter(|file| file.try_lock_shared().is_ok())
    }
}

/// The database at `location`, if it is there and has these contents.
pub(crate) async fn find(
    location: &Secret,
    contents: Contents,
) -> Result<Option<Database>, Failure> {
    let Some(database) = state::find(location.expose()).await? else { return Ok(None) };
    if contents.are_in(&database).await? {
        return Ok(Some(database));
    }
    database.close().await?;
    Ok(None)
}

fn is_file(location: &Secret) -> bool {
    matches!(state::file_of(location.expose()), Ok(Some(_)))
}

/// A database's name in a message. A URL can hold a password.
pub(crate) fn name(location: &Secret) -> String {
    match state::file_of(location.expose()) {
        Ok(Some(file)) => file.display().to_string(),
        _ => "the PostgreSQL database".into(),
    }
}
