//! Checks of claims and give-backs.

use std::num::NonZeroU32;
use std::time::Duration;

use super::{Dice, Outcome, Suite, expect, fresh_key};
use crate::proto::Timestamp;
use crate::store::Claimed::{Exhausted, Granted};
use crate::store::{Claim, Claimed, Key, Lifetime, StoreError, Tally, Uses};

/// Can be started for 100 seconds, and is remembered for 300.
#[derive(Clone, Copy)]
struct Purchase {
    key: Key,
    uses: Uses,
    give_backs: u32,
    start_by: Timestamp,
    until: Timestamp,
}

impl Purchase {
    fn new(s: &Suite, uses: Uses, give_backs: u32) -> Self {
        Self { key: fresh_key(), uses, give_backs, start_by: s.after(100), until: s.after(300) }
    }

    fn at(self, now: Timestamp) -> Claim {
        let life = Lifetime::new(now, self.until);
        Claim::new(self.key, self.uses, self.start_by, self.give_backs, life)
    }

    async fn claim(self, s: &Suite) -> Result<Claimed, StoreError> {
        s.store.claim(&self.at(s.now)).await
    }

    /// Claims a use and gives it back.
    async fn fail(self, s: &Suite) -> Result<(Claimed, bool), StoreError> {
        let claim = self.at(s.now);
        Ok((s.store.claim(&claim).await?, s.store.give_back(&claim).await?))
    }
}

fn count(uses: u32) -> Uses {
    Uses::Count(NonZeroU32::new(uses).unwrap_or(NonZeroU32::MIN))
}

pub(super) async fn separate_tables(s: &mut Suite) -> Outcome {
    const RULE: &str = "a mark, a value and a claim with one key do not meet";
    let purchase = Purchase::new(s, count(1), 0);
    expect(purchase.claim(s).await, Granted, RULE)?;
    expect(s.store.mark(purchase.key, s.life(100)).await, true, RULE)?;
    expect(s.store.swap(purchase.key, None, "a".into(), s.life(100)).await, true, RULE)?;
    expect(purchase.claim(s).await, Exhausted, RULE)
}

pub(super) async fn counts(s: &mut Suite) -> Outcome {
    let [once, thrice, late, too_late] = [1, 3, 1, 1].map(|uses| Purchase::new(s, count(uses), 2));
    expect(once.fail(s).await, (Granted, true), "a use can be given back")?;
    expect(once.fail(s).await, (Granted, true), "a use that was given back works again")?;
    expect(once.fail(s).await, (Granted, false), "give-backs are limited")?;
    expect(once.claim(s).await, Exhausted, "a single use is granted once")?;
    expect(thrice.claim(s).await, Granted, "a first use is granted")?;
    s.wait(100);
    expect(late.claim(s).await, Granted, "a first use can be taken at `start_by`")?;
    s.wait(1);
    expect(too_late.claim(s).await, Exhausted, "no first use is taken after `start_by`")?;
    expect(thrice.claim(s).await, Granted, "later uses can be taken after `start_by`")?;
    s.wait(199);
    expect(thrice.claim(s).await, Exhausted, "uses end with the purchase's life")?;

    let outlived = Purchase { until: s.now, ..Purchase::new(s, count(1), 0) };
    expect(outlived.claim(s).await, Exhausted, "a use that cannot be remembered is not granted")
}

pub(super) async fn periods(s: &mut Suite) -> Outcome {
    let pass = Purchase::new(s, Uses::Period(Duration::from_secs(80)), 3);
    expect(pass.fail(s).await, (Granted, true), "a period's use can be given back")?;
    s.wait(90);
    expect(pass.claim(s).await, Granted, "giving back a period's only use starts it anew")?;
    s.wait(40);
    expect(pass.fail(s).await, (Granted, true), "a period allows more uses")?;
    s.wait(39);
    expect(pass.claim(s).await, Granted, "a period lasts to its last second")?;
    s.wait(1);
    expect(pass.claim(s).await, Exhausted, "a period is counted from its first use")
}

/// Any sequence of steps gets the answers that [`Tally`] gives.
pub(super) async fn sequence(s: &mut Suite, mut dice: Dice) -> Outcome {
    let uses = match dice.below(6) {
        0 | 1 => Uses::Period(Duration::from_secs(dice.below(80).into())),
        _ => count(1 + dice.below(5)),
    };
    let purchase = Purchase::new(s, uses, dice.below(4));
    let (mut model, mut held) = (Tally::default(), Vec::new());
    for _ in 0..20 {
        s.wait(dice.below(12).into());
        if !held.is_empty() && dice.below(3) == 0 {
            let claim = held.swap_remove(dice.below(100) as usize % held.len());
            let allowed = model.give_back(&claim);
            expect(s.store.give_back(&claim).await, allowed, "give-backs follow `Tally`")?;
        } else {
            let claim = purchase.at(s.now);
            let answer = model.take(&claim);
            expect(s.store.claim(&claim).await, answer, "claims follow `Tally`")?;
            held.extend((answer == Granted).then_some(claim));
        }
    }
    Ok(())
}

/// However claims and give-backs interleave, no use is gained and none is lost.
pub(super) async fn interleaving(s: &mut Suite, mut dice: Dice) -> Outcome {
    let paid = 1 + dice.below(6);
    let (purchase, now) = (Purchase::new(s, count(paid), dice.below(6)), s.now);
    let kept = s.race(24, |store| {
        let (delays, fails) = ([dice.below(8), dice.below(8)], dice.below(3) > 0);
        async move {
            let claim = purchase.at(now);
            yield_times(delays[0]).await;
            let granted = store.claim(&claim).await? == Granted;
            yield_times(delays[1]).await;
            Ok(u32::from(granted && !(fails && store.give_back(&claim).await?)))
        }
    });
    let mut kept = kept.await?;
    while kept <= paid && purchase.claim(s).await? == Granted {
        kept += 1;
    }
    expect(Ok::<_, StoreError>(kept), paid, "claims at once keep exactly the uses paid for")
}

async fn yield_times(times: u32) {
    for _ in 0..times {
        tokio::task::yield_now().await;
    }
}
