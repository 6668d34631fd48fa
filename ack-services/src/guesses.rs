//! Slows down guessing at keys.
//!
//! An address may be wrong ten times, and after that once in six seconds. In between, its keys are
//! refused unread, or a right guess would still show. Behind a proxy all callers share an address,
//! so a stranger could shut everybody out. A key that is too long to be guessed is therefore always
//! compared.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::http::{Extensions, StatusCode};
use tokio::time::Instant;

use crate::problem::Problem;

const FREE_GUESSES: u32 = 10;
const PAUSE: Duration = Duration::from_secs(6);
const UNGUESSABLE_LENGTH: usize = 40;
/// Addresses share this many counters, which bounds both the memory and the guesses of a botnet.
const COUNTERS: u64 = 256;

#[derive(Debug, Default)]
pub(crate) struct Guesses {
    hasher: RandomState,
    /// When each counter's wrong guesses will all be forgotten.
    clear_at: Mutex<HashMap<u64, Instant>>,
}

impl Guesses {
    /// What `holder` makes of the key that a request shows, unless its sender has to wait.
    pub(crate) fn check<T>(
        &self,
        request: &Extensions,
        key: &str,
        holder: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Problem> {
        let (key, now) = (key.trim(), Instant::now());
        if key.is_empty() {
            return Ok(None);
        }
        let mut counters = self.clear_at.lock().unwrap_or_else(PoisonError::into_inner);
        let counter = self.hasher.hash_one(network(request)) % COUNTERS;
        let clear_at = counters.entry(counter).or_insert(now);
        let must_wait = *clear_at > now + PAUSE * (FREE_GUESSES - 1);
        let found = (!must_wait || key.len() >= UNGUESSABLE_LENGTH).then(|| holder(key)).flatten();
        if found.is_none() && must_wait {
            let detail = "too many wrong keys came from this address; try again in 6 s";
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "too_many_guesses", detail));
        }
        if found.is_none() {
            tracing::warn!(from = ?network(request), "a wrong key was shown");
            *clear_at = now.max(*clear_at) + PAUSE;
        }
        Ok(found)
    }
}

/// The sender's address, or for IPv6 the /64 that it has to itself.
fn network(request: &Extensions) -> Option<IpAddr> {
    let ConnectInfo(peer) = request.get::<ConnectInfo<SocketAddr>>()?;
    Some(match peer.ip().to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_guesser_waits_and_a_long_key_does_not() {
        let (guesses, request, long) = (Guesses::default(), Extensions::new(), "k".repeat(40));
        let show = |key: &str| {
            guesses.check(&request, key, |key| (key == "short" || key == long).then_some(())).ok()
        };
        for _ in 0..FREE_GUESSES {
            assert_eq!(show("short"), Some(Some(())));
            assert_eq!(show("wrong"), Some(None));
        }
        assert_eq!([show("wrong"), show("short"), show(&long)], [None, None, Some(Some(()))]);
        tokio::time::advance(PAUSE).await;
        assert_eq!(
            [show("short"), show("wrong"), show("wrong")],
            [Some(Some(())), Some(None), None]
        );
    }
}
