//! `grants.json` in an identity's folder: the grants that it has signed, until they expire, and
//! the ids that it has revoked.

use std::collections::BTreeSet;

use ack_axum::grant::{Grant, Link};
use ack_axum::inspect::describe;
use ack_axum::proto::Timestamp;
use ack_services::payment::Spender;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::failure::Failure;
use crate::files::Draft;
use crate::folder::Folder;
use crate::output::{self, Output};

const FILE: &str = "grants.json";
const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    version: u32,
    grants: Vec<StoredEntry>,
    revoked: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredEntry {
    grant: String,
    cut_off: bool,
}

pub(super) struct Issued {
    /// Each with whether it is cut off at its payment service.
    grants: Vec<(Grant, bool)>,
    /// All that was ever put on the revocation list, whose file may be moved away or overwritten.
    pub(super) revoked: BTreeSet<String>,
}

impl Issued {
    pub(super) fn read(folder: &Folder) -> Result<Self, Failure> {
        let path = folder.dir.join(FILE);
        let wrong = |cause: &dyn std::fmt::Display| Failure::file(&path, cause);
        let Stored { version, grants, revoked } = match std::fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| wrong(&cause))?,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                Stored { version: VERSION, ..Stored::default() }
            }
            Err(cause) => return Err(wrong(&cause)),
        };
        if version != VERSION {
            return Err(wrong(&"this release reads only `version` 1"));
        }
        let entry =
            |it: StoredEntry| Ok((it.grant.parse().map_err(|why| wrong(&why))?, it.cut_off));
        Ok(Self { grants: grants.into_iter().map(entry).collect::<Result<_, Failure>>()?, revoked })
    }

    /// For a caller who has had the folder's turn since it read the file.
    pub(super) fn write(&self, folder: &Folder) -> Result<(), Failure> {
        let entry = |(grant, cut_off): &(Grant, _)| StoredEntry {
            grant: grant.to_text(),
            cut_off: *cut_off,
        };
        let grants = self.grants.iter().map(entry).collect();
        let stored = Stored { version: VERSION, grants, revoked: self.revoked.clone() };
        Draft::new(&folder.dir.join(FILE))?.finish(&format!("{:#}", json!(stored)))
    }

    pub(super) fn change(folder: &Folder, edit: impl FnOnce(&mut Self)) -> Result<(), Failure> {
        let _turn = folder.take_turn()?;
        let mut issued = Self::read(folder)?;
        edit(&mut issued);
        issued.write(folder)
    }

    pub(super) fn add(&mut self, grant: &Grant, now: Timestamp) {
        self.grants.retain(|(old, _)| now < old.leaf().expires_at());
        self.grants.push((grant.clone(), false));
    }

    /// The grants that are, or are held by, this spender, each with whether it is cut off.
    pub(super) fn of(&mut self, spender: &Spender) -> impl Iterator<Item = (&Link, &mut bool)> {
        let entries = self.grants.iter_mut().map(|(grant, cut_off)| (grant.leaf(), cut_off));
        entries.filter(move |(leaf, _)| match spender {
            Spender::Agent(did) => leaf.subject() == did,
            Spender::Grant(id) => leaf.id() == id,
            _ => false,
        })
    }

    pub(super) fn print(&self, now: Timestamp, out: Output) -> Result<(), Failure> {
        let (mut grants, mut lines) = (Vec::new(), Vec::new());
        for (grant, cut_off) in self.grants.iter().filter(|(it, _)| now < it.leaf().expires_at()) {
            let leaf = grant.leaf();
            let state = match (self.revoked.contains(leaf.id()), cut_off) {
                (true, _) => "revoked",
                (_, true) => "cut_off",
                _ => "issued",
            };
            lines.push(format!("{}  {state:7}  {}", leaf.id(), describe(leaf)));
            grants.push(json!({
                "id": leaf.id(),
                "state": state,
                "subject": leaf.subject(),
                "expiresAt": leaf.expires_at().to_string(),
                "grant": grant.to_text(),
            }));
        }
        if lines.is_empty() && !out.json {
            output::note("this identity has signed no grant that is still in date");
        }
        out.result(&json!({"grants": grants}), lines)
    }
}
