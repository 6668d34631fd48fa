//! Checks of marks and values.

use bytes::Bytes;

use super::{Outcome, Suite, expect, fresh_key};
use crate::proto::Timestamp;
use crate::store::Lifetime;

pub(super) async fn marks(s: &mut Suite) -> Outcome {
    let (key, lasting) = (fresh_key(), fresh_key());
    let for_good = |s: &Suite| Lifetime::new(s.now, Timestamp::MAX);
    expect(s.store.mark(key, s.life(100)).await, true, "a first mark is new")?;
    expect(s.store.mark(lasting, for_good(s)).await, true, "a mark can last for good")?;
    expect(s.store.mark(key, s.life(1)).await, false, "a second mark is not new")?;
    s.wait(99);
    expect(s.store.mark(key, s.life(100)).await, false, "a mark lives to its last second")?;
    s.wait(1);
    expect(s.store.mark(key, s.life(100)).await, true, "a mark ends when its life does")?;
    expect(s.store.mark(key, s.life(100)).await, false, "a renewed mark holds")?;
    expect(s.store.mark(lasting, for_good(s)).await, false, "a mark for good holds")
}

pub(super) async fn values(s: &mut Suite) -> Outcome {
    let key = fresh_key();
    let (empty, large) = (Bytes::new(), (0..=255).cycle().take(100_000).collect::<Bytes>());
    let value = async |s: &Suite| s.store.get(key, s.now).await;
    let swap = async |s: &Suite, from: Option<&'static str>, to: &'static str| {
        s.store.swap(key, from.map(Bytes::from), to.into(), s.life(100)).await
    };

    expect(value(s).await, None, "an unknown key has no value")?;
    expect(swap(s, Some(""), "a").await, false, "no value is not the empty value")?;
    s.store.put(key, large.clone(), s.life(500)).await?;
    expect(value(s).await.map(|got| got == Some(large)), true, "any bytes come back unchanged")?;
    s.store.put(key, empty.clone(), s.life(50)).await?;
    expect(value(s).await, Some(empty), "a put replaces the value")?;
    expect(swap(s, None, "a").await, false, "the empty value is a value")?;
    expect(swap(s, Some(""), "a").await, true, "a swap from the present value works")?;
    expect(swap(s, Some("b"), "c").await, false, "a swap from another value fails")?;
    s.wait(99);
    expect(value(s).await, Some("a".into()), "a value lives as long as its last write said")?;
    s.wait(1);
    expect(value(s).await, None, "a value ends when its life does")?;
    expect(swap(s, Some("a"), "b").await, false, "an expired value cannot be swapped")?;
    expect(swap(s, None, "b").await, true, "an expired value counts as none")
}

pub(super) async fn races(s: &mut Suite) -> Outcome {
    let (key, life) = (fresh_key(), s.life(1000));
    let new = s.race(32, |store| async move { store.mark(key, life).await.map(u32::from) });
    expect(new.await, 1, "of many marks at once, one is new")?;

    for (from, to) in [(None, "a"), (Some("a"), "b")] {
        let swapped = s.race(32, |store| async move {
            store.swap(key, from.map(Bytes::from), to.into(), life).await.map(u32::from)
        });
        expect(swapped.await, 1, "of many swaps from one value, one works")?;
    }
    Ok(())
}
