//! Making a service's backup safe to go on from: nobody who was stopped since comes back.

use std::path::Path;

use ack_services::state::{self, Contents, Stamp};
use ack_services::{Database, Secret};
use serde_json::{Value, json};

use super::advice;
use crate::failure::Failure;
use crate::output;
use crate::serve::state::{Marker, Places, find, name};

/// How the restore learns who has been stopped since the backup.
pub(super) enum Since {
    /// The operator says that nobody was.
    Nothing,
    /// From a database that the operator named.
    Named(Secret),
    /// From the one that is replaced, if it can tell.
    Replaced,
    Unknown,
}

/// Changes `backup`, a working copy. Yields what to tell the operator, in words and as JSON.
pub(super) async fn prepare(
    backup: &Database,
    places: &Places,
    since: Since,
    scratch: &Path,
) -> Result<(Vec<String>, Value), Failure> {
    let file = scratch.join("former.db");
    let former = match since {
        Since::Nothing => {
            state::renumber(backup).await?;
            return Ok((vec![advice::TRUSTED.into()], json!({"stops": "as_in_backup"})));
        }
        Since::Named(location) => Some(copy_former(&location, backup, places, &file).await?),
        Since::Replaced => (copy_former(&places.database, backup, places, &file).await)
            .inspect_err(|failure| output::note(&failure.message))
            .ok(),
        Since::Unknown => None,
    };
    let Some(former) = former else {
        let recovery = state::distrust(backup).await?;
        let json = json!({"stops": "all", "stopped": recovery.stopped, "cutOff": recovery.cut_off});
        return Ok((advice::of_distrust(&recovery, places), json));
    };
    let lost = state::carry_over(backup, &former, &file).await?;
    former.close().await?;
    state::renumber(backup).await?;
    let movements =
        lost.movements.iter().map(|(name, terms)| json!({"name": name, "terms": terms}));
    let json = json!({
        "stops": "kept",
        "lostPayments": lost.payments,
        "lostMovements": movements.collect::<Vec<_>>(),
    });
    Ok((advice::of_lost(&lost), json))
}

/// A copy of the database that the service last ran on. Its ledger may be broken.
async fn copy_former(
    location: &Secret,
    backup: &Database,
    places: &Places,
    file: &Path,
) -> Result<Database, Failure> {
    let unusable = |why: &str| {
        Failure::usage(format_args!("{} cannot tell who was stopped: {why}", name(location)))
    };
    let copy = async {
        let former = find(location, Contents::Services).await?;
        let former = former.ok_or_else(|| Failure::usage("it is missing or empty"))?;
        let copy = Database::sqlite(file).await?;
        let copied = Contents::Services.copy(&former, &copy, || ()).await;
        former.close().await.ok();
        copied?;
        Contents::Services.upgrade(&copy).await?;
        Ok::<_, Failure>(copy)
    };
    let copy = copy.await.map_err(|failure| unusable(&failure.message))?;
    let (its, ours) = (Stamp::read(&copy).await?, Stamp::read(backup).await?);
    let marker = Marker::read(&places.agent)?.map(|marker| (marker.database, marker.seen_at));
    let marker = marker.filter(|(id, _)| ours.as_ref().is_none_or(|ours| ours.id == *id));
    for (id, seen_at) in ours.map(|stamp| (stamp.id, stamp.seen_at)).into_iter().chain(marker) {
        match &its {
            Some(its) if its.id == id && its.seen_at >= seen_at => {}
            Some(its) if its.id == id => {
                return Err(unusable("the service has run since, on another copy"));
            }
            _ => return Err(unusable("it is another service's")),
        }
    }
    if its.is_some_and(|its| its.did != places.did.canonical()) {
        return Err(unusable("it is another service's"));
    }
    if state::last_issued(&copy).await? < state::last_issued(backup).await? {
        return Err(unusable("it is older than the backup"));
    }
    Ok(copy)
}
