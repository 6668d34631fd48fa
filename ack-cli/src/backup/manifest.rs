//! The folder that a backup is, and the file that says what belongs in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Component, Path};

use ack_axum::proto::Did;
use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use crate::failure::{Exit, Failure};
use crate::files::{self, Draft};
use crate::folder;

const MANIFEST: &str = "backup.json";
const VERSION: u32 = 1;

/// The identity's folder, with its store.
pub(super) const AGENT: &str = "agent";
/// The settings' file, and the files that it names.
pub(super) const SETTINGS: &str = "settings";
/// The services' tables or the books, in SQLite whichever engine they came from.
pub(super) const DATABASE: &str = "database.db";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    /// What `ack serve` runs.
    Service,
    /// What `ack proxy` runs.
    Proxy,
    /// A buyer, an owner, or a seller with a program of its own.
    Identity,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest {
    version: u32,
    pub(super) kind: Kind,
    /// In Unix seconds.
    pub(super) taken_at: u64,
    pub(super) did: Option<Did>,
    /// The name of the settings' file.
    pub(super) config: Option<String>,
    /// The SHA-256 of each file, by its path.
    files: BTreeMap<String, String>,
}

impl Manifest {
    pub(super) fn new(kind: Kind, taken_at: u64, did: Option<Did>, config: Option<String>) -> Self {
        Self { version: VERSION, kind, taken_at, did, config, files: BTreeMap::new() }
    }

    /// Lists a file that is in the backup `dir`, and waits until it is on disk.
    pub(super) fn add(&mut self, dir: &Path, name: String) -> Result<(), Failure> {
        let path = dir.join(&name);
        let hash = sync(&path).and_then(|()| hash(&path));
        self.files.insert(name, hash.map_err(|cause| Failure::file(&path, cause))?);
        Ok(())
    }

    pub(super) fn write(&self, dir: &Path) -> Result<(), Failure> {
        Draft::new(&dir.join(MANIFEST))?.finish(&format!("{:#}", serde_json::json!(self)))
    }

    /// Reads the manifest of a backup whose files are all as they were written.
    pub(super) fn verify(dir: &Path) -> Result<Self, Failure> {
        let path = dir.join(MANIFEST);
        if !path.is_file() {
            return Err(Failure::file(dir, format_args!("it is no backup: it has no {MANIFEST}")));
        }
        let json: serde_json::Value =
            serde_json::from_str(&files::text(&path)?).map_err(|cause| damaged(MANIFEST, cause))?;
        if json["version"] != VERSION {
            return Err(Failure::file(&path, "this release reads only `version` 1"));
        }
        let manifest = Self::deserialize(json).map_err(|cause| damaged(MANIFEST, cause))?;
        if let Some(name) =
            manifest.files.keys().chain(&manifest.config).find(|name| !is_inside(name))
        {
            return Err(damaged(MANIFEST, format_args!("{name:?} leads out of the folder")));
        }
        for (name, wanted) in &manifest.files {
            if hash(&dir.join(name)).map_err(|cause| damaged(name, cause))? != *wanted {
                return Err(damaged(name, "it is not as it was written"));
            }
        }
        let lacks_database = manifest.kind != Kind::Identity && !manifest.has(DATABASE);
        if lacks_database || !manifest.has(&format!("{AGENT}/keys.json")) {
            return Err(damaged(MANIFEST, "it lists no keys, or no database"));
        }
        Ok(manifest)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// The files under one of the backup's folders, by their paths from there.
    pub(super) fn under(&self, folder: &'static str) -> impl Iterator<Item = &str> {
        self.files.keys().filter_map(move |name| name.strip_prefix(folder)?.strip_prefix('/'))
    }

    pub(super) fn names(&self) -> Vec<&String> {
        self.files.keys().collect()
    }
}

pub(super) fn damaged(name: &str, cause: impl std::fmt::Display) -> Failure {
    let failure =
        Failure::new(Exit::Refused, format_args!("the backup is damaged: {name}: {cause}"));
    Failure { code: Some("backup_damaged".into()), ..failure }
}

/// Whether a path stays in the folder that it starts from.
pub(super) fn is_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

fn hash(path: &Path) -> io::Result<String> {
    let (mut file, mut hash) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), Context::new(&SHA256));
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(hash.finish()));
        }
        hash.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}

/// Waits until a file and its name are on disk.
pub(super) fn sync(path: &Path) -> io::Result<()> {
    if path.is_file() {
        fs::OpenOptions::new().write(true).open(path)?.sync_all()?;
    }
    #[cfg(unix)]
    File::open(folder::parent(path))?.sync_all()?;
    Ok(())
}

/// Copies a file whole or not at all, for its owner alone to read. It replaces none.
pub(super) fn copy(from: &Path, to: &Path) -> Result<(), Failure> {
    let mut source = File::open(from).map_err(|cause| Failure::file(from, cause))?;
    folder::create(folder::parent(to))?;
    let mut copy = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder::parent(to))?;
        io::copy(&mut source, &mut draft)?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(to)?;
        sync(to)
    };
    copy().map_err(|cause| Failure::file(to, cause))
}
