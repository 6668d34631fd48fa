//! `grants.json` in an identity's folder: the grants that it has signed, until they expire.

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

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    grants: Vec<StoredEntry>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredEntry {
    grant: String,
    #[serde(flatten)]
    marks: Marks,
}

/// How the command has taken a grant back.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Marks {
    /// It is on the revocation list.
    pub(super) revoked: bool,
    /// At its payment service.
    pub(super) cut_off: bool,
}

pub(super) struct Issued(Vec<(Grant, Marks)>);

impl Issued {
    pub(super) fn read(folder: &Folder) -> Result<Self, Failure> {
        let path = folder.dir.join(FILE);
        let wrong = |cause: &dyn std::fmt::Display| Failure::file(&path, cause);
        let stored: Stored = match std::fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| wrong(&cause))?,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Self(Vec::new()));
            }
            Err(cause) => return Err(wrong(&cause)),
        };
        if stored.version != VERSION {
            return Err(wrong(&"this release reads only `version` 1"));
        }
        let entry = |it: StoredEntry| Ok((it.grant.parse().map_err(|why| wrong(&why))?, it.marks));
        stored.grants.into_iter().map(entry).collect::<Result<_, Failure>>().map(Self)
    }

    pub(super) fn change(folder: &Folder, edit: impl FnOnce(&mut Self)) -> Result<(), Failure> {
        let _turn = folder.take_turn()?;
        let mut issued = Self::read(folder)?;
        edit(&mut issued);
        let entry = |(grant, marks): (Grant, _)| StoredEntry { grant: grant.to_text(), marks };
        let stored = Stored { version: VERSION, grants: issued.0.into_iter().map(entry).collect() };
        Draft::new(&folder.dir.join(FILE))?.finish(&format!("{:#}", json!(stored)))
    }

    pub(super) fn add(&mut self, grant: &Grant, now: Timestamp) {
        self.0.retain(|(old, _)| now < old.leaf().expires_at());
        self.0.push((grant.clone(), Marks::default()));
    }

    /// The grants that are, or are held by, this spender.
    pub(super) fn of(&mut self, spender: &Spender) -> impl Iterator<Item = (&Link, &mut Marks)> {
        let entries = self.0.iter_mut().map(|(grant, marks)| (grant.leaf(), marks));
        entries.filter(move |(leaf, _)| match spender {
            Spender::Agent(did) => leaf.subject() == did,
            Spender::Grant(id) => leaf.id() == id,
            _ => false,
        })
    }

    pub(super) fn print(&self, now: Timestamp, out: Output) -> Result<(), Failure> {
        let (mut grants, mut lines) = (Vec::new(), Vec::new());
        for (grant, marks) in self.0.iter().filter(|(it, _)| now < it.leaf().expires_at()) {
            let leaf = grant.leaf();
            let state = match marks {
                Marks { revoked: true, .. } => "revoked",
                Marks { cut_off: true, .. } => "cut_off",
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
