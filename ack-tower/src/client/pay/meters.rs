//! What a buyer remembers of a seller that charges a prepaid balance, and its watch on each charge.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Response;
use http_body::Frame;
use http_body_util::BodyStream;
use serde::{Deserialize, Serialize};

use crate::body::{events, has_type};
use crate::client::marks::LastStanding;
use crate::proto::{Money, Standing, Tariff, Timestamp, json};
use crate::store::{Key, Lifetime, StoreError};
use crate::{Agent, Body};

const FORMAT: u32 = 1;
/// How many routes of one origin are remembered. A new one that is quoted takes an old one's place.
const MAX_ROUTES: usize = 256;
/// How much of a line of an event stream is kept, to see whether it tells the charge.
const MAX_LINE_BYTES: usize = 2048;

/// The metered routes of one origin.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Meters {
    v: u32,
    /// By method and path, each with the terms that were last quoted for it.
    pub(super) routes: BTreeMap<String, Option<Tariff>>,
    /// What the seller did, if it has charged more than it quoted.
    pub(super) overcharge: Option<String>,
}

impl Meters {
    /// The most that was quoted for a call of this route. A route is quoted only when the balance
    /// is too small for it, so for most there is only the ceiling of their balance.
    fn ceiling(&self, route: &str, standing: &Standing) -> Option<Money> {
        if let Some(Some(own)) = self.routes.get(route) {
            return Some(own.ceiling());
        }
        let account = (standing.name(), standing.zero.currency());
        let quoted = self.routes.values().flatten();
        let shared = quoted.filter(|tariff| (tariff.name(), tariff.currency()) == account);
        let highest = shared.map(|tariff| tariff.highest_ceiling.unwrap_or(tariff.ceiling)).max();
        Some(highest?.as_money(&standing.zero))
    }
}

/// One route of one origin.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) agent: Agent,
    pub(super) origin: String,
    pub(super) name: String,
}

impl Route {
    fn key(&self) -> Key {
        Key::new(&["buyer meters", self.agent.did().canonical(), &self.origin])
    }

    async fn read(&self) -> Result<Option<(Bytes, Meters)>, StoreError> {
        let Some(bytes) = self.agent.store().get(self.key(), self.agent.now()).await? else {
            return Ok(None);
        };
        let meters = serde_json::from_slice(&bytes).ok().filter(|it: &Meters| it.v == FORMAT);
        let damaged = || StoreError::new("the record of a balance is damaged or in a newer format");
        Ok(Some((bytes, meters.ok_or_else(damaged)?)))
    }

    /// `None` if the origin is not known to keep a balance.
    pub(super) async fn meters(&self) -> Result<Option<Meters>, StoreError> {
        Ok(self.read().await?.map(|(_, meters)| meters))
    }

    /// A swap fails only because another succeeded, so the loop ends.
    async fn edit(&self, edit: impl Fn(&mut Meters)) -> Result<Meters, StoreError> {
        loop {
            let (stored, before) = self.read().await?.unzip();
            let empty = Meters { v: FORMAT, routes: BTreeMap::new(), overcharge: None };
            let mut meters = before.clone().unwrap_or(empty);
            edit(&mut meters);
            let (store, life) =
                (self.agent.store(), Lifetime::new(self.agent.now(), Timestamp::MAX));
            if before.as_ref() == Some(&meters)
                || store.swap(self.key(), stored, json::to_vec(&meters).into(), life).await?
            {
                return Ok(meters);
            }
        }
    }

    /// Notes the terms that the seller has quoted for the route.
    pub(super) async fn quoted(&self, tariff: &Tariff) -> Result<Meters, StoreError> {
        self.edit(|meters| {
            if meters.routes.len() >= MAX_ROUTES && !meters.routes.contains_key(&self.name) {
                meters.routes.pop_first();
            }
            meters.routes.insert(self.name.clone(), Some(tariff.clone()));
        })
        .await
    }

    /// Notes what the seller has done, so that it is no longer called.
    pub(super) async fn stop(&self, what: &str) -> Result<Meters, StoreError> {
        self.edit(|meters| meters.overcharge = Some(what.to_owned())).await
    }

    /// On the user's word, goes on with a seller that has overcharged. Its old ceilings no longer
    /// count, since it may have raised them.
    pub(super) async fn forgive(&self) -> Result<Meters, StoreError> {
        self.edit(|meters| {
            meters.overcharge = None;
            meters.routes.values_mut().for_each(|tariff| *tariff = None);
        })
        .await
    }

    async fn check(&self, standing: &Standing) {
        let checking = self.edit(|meters| {
            if meters.routes.len() < MAX_ROUTES {
                meters.routes.entry(self.name.clone()).or_default();
            }
            if let Some((charge, ceiling)) =
                standing.charge().zip(meters.ceiling(&self.name, standing))
                && charge.partial_cmp(&ceiling).is_none_or(|order| order.is_gt())
            {
                tracing::error!(seller = self.origin, %charge, %ceiling, "overcharged");
                let what = format!(
                    "{} charged {charge} for a call, and had quoted at most {ceiling}",
                    self.origin
                );
                meters.overcharge = Some(what);
            }
        });
        if let Err(error) = checking.await {
            tracing::warn!(%error, "a charge could not be checked");
        }
    }

    /// Checks the charge in a response's head, or else the one at the end of its stream.
    pub(super) async fn watch(&self, response: &mut Response<Body>) {
        let Ok(Some(standing)) = Standing::from_headers(response.headers()) else { return };
        self.check(&standing).await;
        if standing.charge().is_some() || response.status().as_u16() >= 400 {
            return;
        }
        let last = LastStanding(Arc::new(Mutex::new(standing)));
        response.extensions_mut().insert(last.clone());
        let line = has_type(response.headers(), events::MEDIA_TYPE).then(Vec::new);
        let state =
            (BodyStream::new(std::mem::take(response.body_mut())), line, self.clone(), last);
        let frames = stream::unfold(state, async |(mut frames, mut line, route, last)| {
            let frame = frames.next().await?;
            if let Some(standing) = frame.as_ref().ok().and_then(|it| standing_in(it, &mut line)) {
                route.check(&standing).await;
                *last.0.lock().unwrap_or_else(PoisonError::into_inner) = standing;
            }
            Some((frame, (frames, line, route, last)))
        });
        *response.body_mut() = Body::from_frames(frames);
    }
}

/// `line` is the start of the line that is not whole yet, if the body is an event stream.
fn standing_in(frame: &Frame<Bytes>, line: &mut Option<Vec<u8>>) -> Option<Standing> {
    if let Some(trailers) = frame.trailers_ref() {
        return Standing::from_headers(trailers).ok()?;
    }
    let (line, mut found) = (line.as_mut()?, None);
    for piece in frame.data_ref()?.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        line.extend(piece.iter().take(MAX_LINE_BYTES.saturating_sub(line.len())));
        if matches!(piece.last(), Some(b'\n' | b'\r')) {
            found = Standing::from_comment(&String::from_utf8_lossy(line)).ok().flatten().or(found);
            line.clear();
        }
    }
    found
}
