//! However the requests with one receipt overlap at two servers, it buys what was paid for.

use std::time::Duration;

use ack_axum::{AckIdLayer, AckPayLayer, Limits, Trust};
use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tokio::time::{sleep, timeout};

use super::{run, seeded};
use crate::server::kit::{Call, ORIGIN, World};

const PATIENCE: Duration = Duration::from_secs(1);

/// A request's server, when it starts, how long its handler takes, and the status that it answers.
/// A handler that takes longer than [`PATIENCE`] is hung up on.
fn attempt() -> impl Strategy<Value = (usize, u64, u64, u16)> {
    (0..2usize, 0..12u64, select(&[0, 0, 0, 1, 1, 2, 4, 5000][..]), select(&[200, 404, 500][..]))
}

async fn obey(headers: HeaderMap) -> StatusCode {
    let told = |name| headers[name].to_str().unwrap();
    sleep(Duration::from_millis(told("takes").parse().unwrap())).await;
    told("status").parse().unwrap()
}

async fn check(uses: u32, give_backs: u32, attempts: Vec<(usize, u64, u64, u16)>) {
    let w = World::new();
    let servers = [(); 2].map(|()| {
        let limits = Limits::default().give_backs(give_backs);
        let agent = w.agent(w.key.clone()).origin(ORIGIN).limits(limits).build().unwrap();
        let pay = AckPayLayer::new(&agent, w.price().uses(uses).unwrap());
        w.app(obey).layer(pay).layer(AckIdLayer::new(&agent, Trust::any()))
    });
    let paid = w.buy(&servers[0], Call::get("/report")).await;
    let present = async |(server, start, takes, status): (usize, u64, u64, u16)| {
        let call = paid.header("takes", takes.to_string()).header("status", status.to_string());
        sleep(Duration::from_millis(start)).await;
        let seen = timeout(PATIENCE, call.signed(&w.alice).send(&servers[server])).await;
        seen.ok().map(|seen| seen.status)
    };
    let mut answers = join_all(attempts.into_iter().map(&present)).await;
    for _ in 0..=uses {
        answers.push(present((1, 0, 0, 200)).await);
    }

    let count = |status| answers.iter().filter(|answer| **answer == status).count() as u32;
    let (served, hung_up) = (count(Some(200)), count(None));
    let failed = count(Some(404)) + count(Some(500));
    assert_eq!(served + hung_up + failed.saturating_sub(give_backs), uses, "{answers:?}");
    assert_eq!(w.runs() as u32, served + hung_up + failed);
    let spent = count(Some(if uses == 1 { 409 } else { 402 }));
    assert_eq!(w.runs() + spent as usize, answers.len(), "{answers:?}");
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn no_use_is_gained_or_lost(uses in 1..5u32, give_backs in 0..5u32, attempts in vec(attempt(), 1..12)) {
        run(check(uses, give_backs, attempts));
    }
}
