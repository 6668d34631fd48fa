//! `ack backup`.

use std::fs;
use std::path::{Path, PathBuf};

use ack_axum::proto::{Clock, SystemClock, Timestamp};
use ack_axum::store::FileReader;
use ack_services::Database;
use serde_json::json;

use super::manifest::{self, AGENT, DATABASE, Kind, Manifest, SETTINGS};
use super::site::{self, Choice, Site};
use crate::failure::Failure;
use crate::folder::{self, Folder, STORE};
use crate::output::{self, Output};
use crate::serve::state::{self, MARKER};
use crate::settings_file;

/// What else lies in an identity's folder is copied if it has one of these endings.
const KEPT: [&str; 6] = ["json", "jwt", "grant", "token", "key", "pem"];

/// Take one consistent copy of a service, a seller or a buyer, which may be running
///
/// The copy is a new folder with the keys, the store, the database or the books, and the settings.
/// Keep it as secret as the keys.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack backup /mnt/backups/pay-$(date +%F) --config /etc/ack/ack.toml
  ack backup /mnt/backups/shop --config proxy.toml
  ack backup /mnt/backups/buyer --agent ~/.ack/agent")]
pub(crate) struct Backup {
    /// The folder to make
    folder: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

impl Backup {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let in_folder = |cause| Failure::file(&self.folder, cause);
        let target = std::path::absolute(&self.folder).map_err(in_folder)?;
        if target.exists() && fs::read_dir(&target).map_or(true, |mut all| all.next().is_some()) {
            return Err(Failure::file(&self.folder, "it is there already; name a new folder"));
        }
        let (site, settings) = locate(self.choice)?;
        let database = database(&site).await?;
        // The folder gets its name only when it is whole.
        folder::create(folder::parent(&target))?;
        let parent =
            tempfile::Builder::new().prefix(".ack-backup").tempdir_in(folder::parent(&target));
        let parent = parent.map_err(in_folder)?;
        let draft = parent.path().join("draft");
        folder::create(&draft)?;

        let manifest = fill(&draft, &site, database, &settings).await?;
        manifest.write(&draft)?;
        fs::rename(&draft, &target).and_then(|()| manifest::sync(&target)).map_err(in_folder)?;
        let taken_at = Timestamp::from_unix(manifest.taken_at).to_string();
        let json = json!({
            "kind": site.kind, "did": manifest.did, "takenAt": taken_at, "files": manifest.names(),
        });
        let what = site.kind.words();
        out.result(&json, [format!("{} holds {what} as of {taken_at}", self.folder.display())])
    }
}

/// The site, and the files of its settings, the main one first.
fn locate(choice: Choice) -> Result<(Site, Vec<String>), Failure> {
    if let Some(agent) = choice.agent {
        if agent.join(MARKER).exists() {
            let cause = "it is a service's, whose money is in its database; give --config instead";
            return Err(Failure::file(&agent, cause));
        }
        return Ok((Site::of_identity(agent, choice.books), Vec::new()));
    }
    let usual = || ["ack.toml", "proxy.toml"].into_iter().map(PathBuf::from).find(|it| it.exists());
    let name = choice.config.or_else(usual).ok_or_else(|| {
        Failure::usage("there is no ack.toml or proxy.toml here; give --config or --agent")
    })?;
    let text = settings_file::read(&name, &name)?;
    let mut settings = vec![settings_file::enter_folder(&name)?.to_string_lossy().into_owned()];
    for file in site::named_files(&name, &text)? {
        if manifest::is_inside(&file) && Path::new(&file).is_file() {
            settings.push(file);
        } else {
            output::note(format_args!(
                "{file} is left out: it is not in the folder of the settings"
            ));
        }
    }
    Ok((Site::of_file(&name, &text)?, settings))
}

/// Only an identity can do without one. A copy of what is not whole would pass for a backup.
async fn database(site: &Site) -> Result<Option<Database>, Failure> {
    let database = match site.service() {
        Some(places) => places.check().await?,
        None => state::find(&site.database, site.kind.contents()).await?,
    };
    Folder::at(&site.agent).keys()?;
    let usual = Site::of_identity(site.agent.clone(), None).database;
    if database.is_none()
        && (site.kind != Kind::Identity || site.database.expose() != usual.expose())
    {
        return Err(Failure::usage(format_args!(
            "{} is missing or empty",
            state::name(&site.database)
        )));
    }
    Ok(database)
}

async fn fill(
    draft: &Path,
    site: &Site,
    database: Option<Database>,
    settings: &[String],
) -> Result<Manifest, Failure> {
    let folder = Folder::at(&site.agent);
    let has_store = !site.has_redis && (folder.has_store() || site.kind != Kind::Identity);
    if !has_store {
        output::note("there is no store in the folder; one in Redis is not part of the backup");
    }
    let store = has_store.then(|| FileReader::open(&site.agent)).transpose()?;
    let moment = || (SystemClock::default().now(), store.as_ref().map(FileReader::snapshot));
    let mut names = Vec::new();
    let (now, records) = match database {
        None => moment(),
        Some(database) => {
            let copy = Database::sqlite(draft.join(DATABASE)).await?;
            let taken = site.kind.contents().copy(&database, &copy, moment).await?;
            copy.close().await?;
            names.push(DATABASE.to_owned());
            taken
        }
    };
    if let Some(records) = records {
        records?.write_to(&draft.join(AGENT))?;
        fs::remove_file(draft.join(AGENT).join(folder::STORE_LOCK)).ok();
        names.push(format!("{AGENT}/{STORE}"));
    }
    drop(store);

    // The keys are read last, so that they are no older than what they signed.
    let in_agent =
        small_files(&site.agent)?.into_iter().map(|name| (site.agent.join(&name), AGENT, name));
    for (from, part, name) in
        in_agent.chain(settings.iter().map(|name| (name.into(), SETTINGS, name.clone())))
    {
        manifest::copy(&from, &draft.join(part).join(&name))?;
        names.push(format!("{part}/{name}"));
    }
    let did = site.config.as_ref().map(|(_, did)| did.clone()).or(folder.profile()?.did);
    let mut manifest = Manifest::new(site.kind, now.unix(), did, settings.first().cloned());
    names.into_iter().try_for_each(|name| manifest.add(draft, name)).map(|()| manifest)
}

/// The keys, the credential and their like. The marker stays: a restore writes its own.
fn small_files(dir: &Path) -> Result<Vec<String>, Failure> {
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|cause| Failure::file(dir, cause))?.into_iter();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let is_kept = |name: &str| name.rsplit_once('.').is_some_and(|(_, end)| KEPT.contains(&end));
    Ok(names.filter(|name| is_kept(name) && name != MARKER && dir.join(name).is_file()).collect())
}
