//! The default methods of [`Store`], made of the required ones.
//!
//! The use is taken first and returned last. So wherever these stop, no value speaks of a use that
//! is free, and nothing is served twice.

use bytes::Bytes;

use super::{Claim, Claimed, Lifetime, Store, StoreError, Swap};

pub(super) async fn apply(store: &(impl Store + ?Sized), swap: &Swap) -> Result<bool, StoreError> {
    let (value, life) = match swap.value() {
        Some(value) => (value.clone(), swap.life()),
        None => (Bytes::new(), Lifetime::over(swap.life().now())),
    };
    store.swap(swap.key(), swap.expected().cloned(), value, life).await
}

pub(super) async fn claim_with(
    store: &(impl Store + ?Sized),
    claim: &Claim,
    swap: &Swap,
) -> Result<Option<Claimed>, StoreError> {
    if !finds_expected(store, swap).await? {
        return Ok(None);
    }
    if store.claim(claim).await? == Claimed::Exhausted {
        // The last use may just have gone to a call with the same value.
        return Ok(finds_expected(store, swap).await?.then_some(Claimed::Exhausted));
    }
    // After an error the value may have been written, so the use stays taken.
    if store.apply(swap).await? {
        return Ok(Some(Claimed::Granted));
    }
    store.give_back(claim).await.map(|_| None)
}

pub(super) async fn give_back_with(
    store: &(impl Store + ?Sized),
    claim: &Claim,
    swap: &Swap,
) -> Result<Option<bool>, StoreError> {
    if !store.apply(swap).await? {
        return Ok(None);
    }
    let returned = store.give_back(claim).await?;
    if !returned {
        store.apply(&swap.reversed(claim)).await?;
    }
    Ok(Some(returned))
}

async fn finds_expected(store: &(impl Store + ?Sized), swap: &Swap) -> Result<bool, StoreError> {
    Ok(store.get(swap.key(), swap.life().now()).await?.as_ref() == swap.expected())
}
