#[cfg(feature = "evm")]
mod evm;
#[cfg(feature = "evm")]
mod evm_claims;
#[cfg(feature = "evm")]
mod evm_fees;
#[cfg(feature = "evm")]
mod facilitator;
mod ledger;
#[cfg(feature = "stripe")]
mod stripe;
#[cfg(feature = "stripe")]
mod stripe_faults;

use ack_services::rail::{Outcome, Rail, Transfer};
use tokio::task::JoinSet;

use crate::support::eventually;

/// Does what the payment service does: asks until the answer is final.
async fn finish(rail: &impl Rail, transfer: &Transfer) -> Outcome {
    let ask =
        async || rail.execute(transfer).await.ok().filter(|outcome| *outcome != Outcome::Pending);
    eventually("the rail", ask).await
}

/// Makes each transfer through both instances at once, twice. Returns how many settled.
async fn race<R: Rail + Clone>(instances: [R; 2], transfers: &[Transfer]) -> usize {
    let mut calls = JoinSet::new();
    for (n, transfer) in transfers.iter().enumerate() {
        for rail in instances.iter().chain(&instances) {
            let (rail, transfer) = (rail.clone(), transfer.clone());
            calls.spawn(async move { (n, rail.execute(&transfer).await.unwrap()) });
        }
    }
    let answers = calls.join_all().await;
    let mut settled = 0;
    for (n, transfer) in transfers.iter().enumerate() {
        let end = finish(&instances[0], transfer).await;
        for (_, answer) in
            answers.iter().filter(|(of, answer)| *of == n && *answer != Outcome::Pending)
        {
            assert_eq!(std::mem::discriminant(answer), std::mem::discriminant(&end));
        }
        settled += usize::from(matches!(end, Outcome::Settled(_)));
    }
    settled
}
