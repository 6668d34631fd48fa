//! Finds the earlier call that a request repeats.

use std::sync::Arc;

use super::held::{Held, Place};
use super::lease::{Holder, LOOK, Liveness, Watch};
use super::open_calls::{self, OpenCall};
use super::record::{Record, Stage};
use crate::store::StoreError;

enum Look {
    Taken(Box<Held>),
    /// It has ended, is for something else, or is another call that is still running.
    NotOurs,
    Again,
}

/// Takes the oldest open call of this request that nobody works on, and that `fits`.
///
/// One that was turned down is waited for even while another call tries it again. Otherwise calls
/// that overlap would each pay a seller that takes no payment.
pub(super) async fn abandoned(
    holder: &Arc<Holder>,
    request: &str,
    fits: impl Fn(&Record) -> bool + Sync,
) -> Result<Option<Held>, StoreError> {
    let (mut calls, mut watch) = (open_calls::of(&holder.agent, request).await?, Watch::default());
    loop {
        let mut undecided = Vec::new();
        for call in calls {
            match look(holder, request, &call, &mut watch, &fits).await? {
                Look::Taken(held) => return Ok(Some(*held)),
                Look::NotOurs => {}
                Look::Again => undecided.push(call),
            }
        }
        if undecided.is_empty() {
            return Ok(None);
        }
        calls = undecided;
        tokio::time::sleep(LOOK).await;
    }
}

async fn look(
    holder: &Arc<Holder>,
    request: &str,
    call: &OpenCall,
    watch: &mut Watch,
    fits: &(impl Fn(&Record) -> bool + Sync),
) -> Result<Look, StoreError> {
    let (agent, place) = (&holder.agent, Place::Call { id: &call.id });
    let busy = || if call.is_turned_down { Look::Again } else { Look::NotOurs };
    // The lock is not kept while reading, where it would look like a running call to others.
    if !call.is_turned_down && holder.try_lock(place.key(agent)).is_none() {
        return Ok(Look::NotOurs);
    }
    let Some((stored, record)) = place.read(agent).await? else {
        open_calls::remove(holder, request, &call.id).await?;
        return Ok(Look::NotOurs);
    };
    if !fits(&record) {
        return Ok(Look::NotOurs);
    }
    match watch.look(holder, record.lease.as_ref()).await? {
        Liveness::Gone => {}
        Liveness::Alive if record.stage != Stage::TurnedDown => return Ok(Look::NotOurs),
        Liveness::Alive | Liveness::Unknown => return Ok(Look::Again),
    }
    let Some(lock) = holder.try_lock(place.key(agent)) else { return Ok(busy()) };
    let taken = Held::take(holder, (place, &mut Some(lock)), Some(stored), record).await?;
    Ok(taken.map_or(Look::Again, |held| Look::Taken(held.into())))
}
