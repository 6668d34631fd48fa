//! Checks of removal, and of values that change together with a purchase.

use std::num::NonZeroU32;

use bytes::Bytes;

use super::{Outcome, Suite, expect, fresh_key};
use crate::proto::Timestamp;
use crate::store::Claimed::{Exhausted, Granted};
use crate::store::{Claim, Key, Lifetime, StoreError, Swap, Uses};

type Text = Option<&'static str>;

fn swap(key: Key, from: Text, to: Text, life: Lifetime) -> Swap {
    Swap::new(key, from.map(Bytes::from), to.map(Bytes::from), life)
}

/// A claim on a purchase of one use, which may be given back once.
fn claim(key: Key, life: Lifetime) -> Claim {
    Claim::new(key, Uses::Count(NonZeroU32::MIN), Timestamp::MAX, 1, life)
}

pub(super) async fn removal(s: &mut Suite) -> Outcome {
    let (key, life) = (fresh_key(), s.life(100));
    let value = async || s.store.get(key, s.now).await;
    let apply = async |from, to| s.store.apply(&swap(key, from, to, life)).await;

    expect(s.store.remove(key, s.now).await, (), "removing no value is no error")?;
    expect(s.store.mark(key, life).await, true, "a first mark is new")?;
    expect(apply(None, Some("a")).await, true, "a swap can make a value")?;
    expect(apply(Some("b"), None).await, false, "a swap from another value removes nothing")?;
    expect(apply(Some("a"), None).await, true, "a swap can remove a value")?;
    expect(value().await, None, "a value that a swap removed is gone")?;
    expect(apply(None, None).await, true, "a swap from no value to none works")?;
    expect(apply(None, Some("b")).await, true, "a removed value counts as none")?;
    s.store.remove(key, s.now).await?;
    expect(value().await, None, "a removed value is gone")?;
    expect(s.store.mark(key, life).await, false, "removing a value leaves a mark with its key")
}

pub(super) async fn with_claims(s: &mut Suite) -> Outcome {
    let (purchase, life) = (fresh_key(), s.life(100));
    let (key, other) = (purchase.beside(&["one"]), purchase.beside(&["other"]));
    let value = async |key| s.store.get(key, s.now).await;
    let take = async |claim, from, to| s.store.claim_with(claim, &swap(key, from, to, life)).await;
    let give =
        async |claim, from, to| s.store.give_back_with(claim, &swap(key, from, to, life)).await;
    let [first, second, third] = [(); 3].map(|()| claim(purchase, life));

    expect(take(&first, Some("x"), Some("a")).await, None, "a claim needs the expected value")?;
    expect(take(&first, None, Some("a")).await, Some(Granted), "an unmet swap takes no use")?;
    expect(value(key).await, Some("a".into()), "a granted claim writes its value")?;
    expect(value(other).await, None, "values beside one purchase do not meet")?;
    expect(take(&second, None, Some("b")).await, None, "the value is compared first")?;
    expect(take(&second, Some("a"), Some("b")).await, Some(Exhausted), "one use is granted once")?;
    expect(value(key).await, Some("a".into()), "a refused claim writes nothing")?;

    let rebuilt = claim(purchase, life).with_attempt(first.attempt());
    expect(give(&rebuilt, Some("x"), None).await, None, "a give-back needs the expected value")?;
    expect(s.store.claim(&second).await, Exhausted, "an unmet swap gives no use back")?;
    expect(give(&rebuilt, Some("a"), None).await, Some(true), "a use is given back with a swap")?;
    expect(give(&first, Some("a"), None).await, None, "a use is given back once")?;
    expect(take(&third, None, Some("c")).await, Some(Granted), "a give-back frees use and value")?;
    expect(give(&third, Some("c"), Some("d")).await, Some(false), "give-backs are limited")?;
    expect(value(key).await, Some("c".into()), "a refused give-back writes nothing")
}

pub(super) async fn races(s: &mut Suite) -> Outcome {
    let (purchase, life) = (fresh_key(), s.life(100));
    let (key, granted) = (purchase.beside(&["one"]), claim(purchase, life));
    let taken = s.store.claim_with(&granted, &swap(key, None, Some("a"), life)).await;
    expect(taken, Some(Granted), "a first use is granted")?;

    let returned = s.race(32, |store| {
        let (claim, swap) = (granted.clone(), swap(key, Some("a"), None, life));
        async move { Ok(u32::from(store.give_back_with(&claim, &swap).await?.is_some())) }
    });
    expect(returned.await, 1, "of many give-backs from one value, one works")?;
    let taken = s.race(32, |store| async move {
        let (claim, swap) = (claim(purchase, life), swap(key, None, Some("b"), life));
        Ok::<_, StoreError>(u32::from(store.claim_with(&claim, &swap).await? == Some(Granted)))
    });
    expect(taken.await, 1, "of many claims from one value, one is granted")
}
