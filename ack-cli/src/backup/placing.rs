//! Which parts of a backup go back, and putting them there. Nothing is ever deleted.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ack_axum::proto::{Clock, SystemClock};
use ack_axum::store::FileStore;
use ack_services::Database;
use ack_services::state::{Contents, Stamp};

use super::advice::Parts;
use super::checked::Checked;
use super::manifest::{self, AGENT, Kind};
use super::site::Site;
use crate::failure::Failure;
use crate::folder::{self, Folder, STORE, STORE_LOCK};
use crate::serve::state::{self, LOCK, MARKER, Marker, thumbprints};

pub(super) struct Plan {
    /// Keep whatever runs from the folder from starting meanwhile.
    _locks: Vec<File>,
    set_aside: Vec<PathBuf>,
    /// Files of the identity's folder, its store included.
    files: Vec<String>,
    fills_database: bool,
    replaces_database: bool,
}

impl Plan {
    /// Refuses what cannot be done, and changes no state.
    pub(super) async fn make(
        backup: &Checked,
        site: &Site,
        replaces: bool,
    ) -> Result<Self, Failure> {
        let folder = Folder::at(&site.agent);
        let has_sound_store = folder.has_store() && FileStore::open(&folder.dir).is_ok();
        let mut plan = Self {
            _locks: lock(&folder.dir, site.kind)?,
            set_aside: Vec::new(),
            files: Vec::new(),
            fills_database: false,
            replaces_database: false,
        };
        let stamp = match backup.database.as_ref().filter(|_| site.kind == Kind::Service) {
            Some(database) => Stamp::read(database).await?,
            None => None,
        };
        let is_another =
            folder.has_keys() && !is_same_identity(backup, &folder.dir, stamp.as_ref())?;
        if is_another && !replaces {
            let cause = "it has other keys than the backup; move it away, or give --replace";
            return Err(Failure::file(&folder.dir, cause));
        }
        // A service's store knows only which requests it has seen, so a newer one is always better.
        let keeps_store = has_sound_store && (!replaces || site.kind == Kind::Service);
        let others = [MARKER, "credential.jwt", "identity.json"].map(|name| folder.dir.join(name));
        plan.set_aside.extend(others.into_iter().filter(|_| is_another));
        for name in backup.manifest.under(AGENT) {
            let path = folder.dir.join(name);
            if is_another || !path.exists() || (name == STORE && !keeps_store) {
                plan.set_aside.push(path);
                plan.files.push(name.into());
            }
        }
        if backup.database.is_some() {
            plan.place_database(site, stamp.as_ref(), replaces).await?;
        }
        Ok(plan)
    }

    async fn place_database(
        &mut self,
        site: &Site,
        stamp: Option<&Stamp>,
        replaces: bool,
    ) -> Result<(), Failure> {
        let (name, file) = (state::name(&site.database), site.database_file());
        let refuse = |why: &str| Err(Failure::usage(format_args!("{name} {why}")));
        match (state::find(&site.database, site.kind.contents()).await, file) {
            (Ok(None), _) => {
                // SQLite would take the log of a lost file for that of the new one.
                self.set_aside
                    .extend(file.filter(|file| !file.exists()).into_iter().flat_map(with_logs));
                self.fills_database = true;
                return Ok(());
            }
            (Err(failure), None) => return Err(failure),
            (Err(failure), Some(_)) if !replaces => {
                return refuse(&format!(
                    "cannot be read: {}; to set it aside, give --replace",
                    failure.message
                ));
            }
            (Err(_), Some(_)) => {}
            (Ok(Some(there)), _) if !replaces => {
                let its = Stamp::read(&there).await?;
                there.close().await?;
                return match stamp.zip(its) {
                    Some((ours, its)) if ours.id != its.id => {
                        refuse("is another service's; to set it aside, give --replace")
                    }
                    _ => Ok(()),
                };
            }
            (Ok(Some(_)), None) => {
                return refuse(
                    "has tables, and none is ever dropped; restore into an empty one, and for a \
                     service name this one with --former",
                );
            }
            (Ok(Some(there)), Some(_)) => {
                let is_shared = Contents::Services.are_in(&there).await?
                    && Contents::Books.are_in(&there).await?;
                there.close().await.ok();
                if is_shared {
                    return refuse("has both books and services; move it away, and restore each");
                }
            }
        }
        self.set_aside.extend(file.into_iter().flat_map(with_logs));
        (self.fills_database, self.replaces_database) = (true, true);
        Ok(())
    }

    pub(super) fn parts(&self) -> Parts {
        let has = |name| self.files.iter().any(|file| file == name);
        Parts { database: self.fills_database, store: has(STORE), keys: has("keys.json") }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.fills_database
    }

    pub(super) fn replaces_database(&self) -> bool {
        self.replaces_database
    }

    /// Adds to `put` what it puts back, and yields where the rest went. After a crash in here a
    /// service does not start, and the restore can be run again.
    pub(super) async fn carry_out(
        self,
        backup: &Checked,
        site: &Site,
        put: &mut Vec<String>,
    ) -> Result<Vec<String>, Failure> {
        let aside = set_aside(&self.set_aside)?;
        // It comes first, since keys without a database could pass for those of a new service.
        let mut filled = None;
        if let Some(copy) = backup.database.as_ref().filter(|_| self.fills_database) {
            let database = filled.insert(Database::open(site.database.expose()).await?);
            site.kind.contents().copy(copy, database, || ()).await?;
            put.push(state::name(&site.database));
        }
        for name in &self.files {
            manifest::copy(&backup.dir.join(AGENT).join(name), &site.agent.join(name))?;
            put.push(site.agent.join(name).display().to_string());
        }
        if let Some(database) = filled {
            if let Some(places) = site.service() {
                places.stamp(&database).await?;
            }
            database.close().await?;
        }
        Ok(aside)
    }
}

fn lock(dir: &Path, kind: Kind) -> Result<Vec<File>, Failure> {
    folder::create(dir)?;
    let lock = |name: &str| {
        let file = File::create(dir.join(name)).map_err(|cause| Failure::file(dir, cause))?;
        let running = "it is in use; stop what runs from it, and then restore";
        file.try_lock().map(|()| file).map_err(|_| Failure::file(dir, running))
    };
    [STORE_LOCK].into_iter().chain((kind == Kind::Service).then_some(LOCK)).map(lock).collect()
}

/// Whether the folder's keys are the backup's, or have followed them by rotation.
fn is_same_identity(backup: &Checked, dir: &Path, stamp: Option<&Stamp>) -> Result<bool, Failure> {
    let Ok(theirs) = thumbprints(dir) else { return Ok(false) };
    let mut ours = thumbprints(&backup.dir.join(AGENT))?;
    let marker =
        Marker::read(dir)?.filter(|marker| stamp.is_some_and(|it| it.id == marker.database));
    ours.extend(marker.into_iter().flat_map(|marker| marker.keys));
    Ok(theirs.iter().any(|key| ours.contains(key)))
}

/// A SQLite file, and the two that it has beside it while it is open.
fn with_logs(file: &Path) -> [PathBuf; 3] {
    ["", "-wal", "-shm"].map(|ending| {
        let mut name = file.as_os_str().to_owned();
        name.push(ending);
        name.into()
    })
}

/// Moves each file that exists into a new folder beside it.
fn set_aside(paths: &[PathBuf]) -> Result<Vec<String>, Failure> {
    let is_free = |name: &String| paths.iter().all(|path| !path.with_file_name(name).exists());
    let now = SystemClock::default().now().unix();
    let name = (now..).map(|n| format!("before-restore-{n}")).find(is_free).unwrap_or_default();
    let mut moved = Vec::new();
    for path in paths.iter().filter(|path| path.exists()) {
        let to = path.with_file_name(&name).join(path.file_name().unwrap_or_default());
        folder::create(folder::parent(&to))?;
        fs::rename(path, &to).map_err(|cause| Failure::file(path, cause))?;
        moved.push(to.display().to_string());
    }
    Ok(moved)
}
