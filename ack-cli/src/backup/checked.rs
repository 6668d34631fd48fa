//! Checking a backup, and finding the place that it goes back to.

use std::path::{Path, PathBuf};

use ack_axum::store::FileStore;
use ack_services::Database;
use tempfile::TempDir;

use super::manifest::{self, AGENT, DATABASE, Manifest, SETTINGS, damaged};
use super::site::{self, Choice, Site};
use crate::failure::Failure;
use crate::folder::{self, STORE};
use crate::{serve, settings_file};

/// A backup that has been checked, with working copies of what opening would change.
pub(super) struct Checked {
    pub(super) dir: PathBuf,
    pub(super) manifest: Manifest,
    pub(super) database: Option<Database>,
    pub(super) scratch: TempDir,
}

impl Checked {
    pub(super) async fn open(dir: &Path) -> Result<Self, Failure> {
        let manifest = Manifest::verify(dir)?;
        let dir = std::path::absolute(dir).map_err(|cause| Failure::file(dir, cause))?;
        let scratch =
            TempDir::new().map_err(|cause| Failure::file(&std::env::temp_dir(), cause))?;
        let store = format!("{AGENT}/{STORE}");
        if manifest.has(&store) {
            manifest::copy(&dir.join(&store), &scratch.path().join(&store))?;
            FileStore::open(scratch.path().join(AGENT)).map_err(|error| damaged(&store, error))?;
        }
        serve::state::thumbprints(&dir.join(AGENT))?;
        let mut database = None;
        if manifest.has(DATABASE) {
            let file = scratch.path().join(DATABASE);
            manifest::copy(&dir.join(DATABASE), &file)?;
            let copy = database.insert(Database::sqlite(file).await?);
            manifest.kind.contents().upgrade(copy).await?;
            manifest.kind.contents().audit(copy).await.map_err(|error| damaged(DATABASE, error))?;
        }
        Ok(Self { dir, manifest, database, scratch })
    }

    /// Puts back the settings' file and those that it names, where they are missing.
    fn put_settings(&self, name: &Path, put: &mut Vec<String>) -> Result<Site, Failure> {
        let from = |file: &str| self.dir.join(SETTINGS).join(file);
        if let Some(file) = self.manifest.config.as_deref().filter(|_| !name.exists()) {
            folder::create(folder::parent(name))?;
            manifest::copy(&from(file), name)?;
            put.push(name.display().to_string());
        }
        let text = settings_file::read(name, name)?;
        settings_file::enter_folder(name)?;
        let named = site::named_files(name, &text)?;
        for file in self.manifest.under(SETTINGS) {
            if named.contains(file) && !Path::new(file).exists() {
                manifest::copy(&from(file), Path::new(file))?;
                put.push(file.into());
            }
        }
        Site::of_file(name, &text)
    }

    pub(super) fn site(&self, choice: Choice, put: &mut Vec<String>) -> Result<Site, Failure> {
        let (kind, what) = (self.manifest.kind, self.manifest.kind.words());
        let site = match (choice.agent, &self.manifest.config) {
            (Some(agent), None) => Site::of_identity(agent, choice.books),
            (None, Some(usual)) => {
                self.put_settings(&choice.config.unwrap_or(usual.into()), put)?
            }
            (_, config) => {
                let flag = if config.is_some() { "--config FILE" } else { "--agent DIR" };
                return Err(Failure::usage(format_args!(
                    "it is the backup of {what}; give {flag}"
                )));
            }
        };
        match (&site.config, &self.manifest.did) {
            (Some((name, did)), Some(ours)) if site.kind != kind || did != ours => {
                let cause = format!(
                    "it is for {}, {did}; the backup is of {what}, {ours}",
                    site.kind.words()
                );
                Err(Failure::file(name, cause))
            }
            _ => Ok(site),
        }
    }
}
