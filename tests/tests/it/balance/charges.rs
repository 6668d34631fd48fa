//! What a call with a whole answer costs.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ack_axum::proto::{LineKind, Standing, Statement};
use ack_axum::{Charge, Code, Meter, Rate};
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::json;
use tokio::time::timeout;

use super::kit::{Call, Shop, charged, told, uses, work};

#[tokio::test(start_paused = true)]
async fn a_call_is_charged_what_it_used_and_told_so() {
    let shop = Shop::funded().await;
    let seen = shop.call(uses(7)).await;
    assert_eq!((seen.status, told(&seen)), (200, charged("0.0014 USD", "0.0986 USD")));
    assert_eq!(seen.header("cache-control"), "private");
    assert_eq!(shop.left().await, ["0.0986 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn no_call_is_charged_more_than_the_ceiling() {
    let shop = Shop::funded().await;
    assert_eq!(told(&shop.call(uses(u64::MAX)).await), charged("0.02 USD", "0.08 USD"));
    let unknown = shop.selling(shop.rate(), async |meter: Meter| meter.charge_ceiling());
    let seen = uses(0).signed(&shop.w.alice).send(&unknown).await;
    assert_eq!(told(&seen), charged("0.02 USD", "0.06 USD"));
}

#[tokio::test(start_paused = true)]
async fn a_whole_answer_that_the_balance_cannot_cover_gives_way_to_a_quote() {
    let shop = Shop::funded().await;
    let rate = Rate::per(1, "unit", "0.0002 USD").unwrap().at_most(1000).in_steps_of(10);
    let app = shop.selling(shop.topped_up(rate), work);
    let send = |units| uses(units).signed(&shop.w.alice).send(&app);
    assert_eq!(told(&send(300).await), charged("0.06 USD", "0.04 USD"));
    let short = send(300).await;
    assert_eq!((short.status, told(&short)), (402, charged("0.00 USD", "0.04 USD")));
    shop.top_up().await;

    let at_once = join_all((0..20).map(|_| send(300))).await;
    let served = at_once.iter().filter(|seen| seen.status == 200).count();
    let left = ["none", "0.08 USD", "0.02 USD"][served];
    assert_eq!(shop.left().await, [left, "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn several_units_add_up_with_no_fraction_lost() {
    let shop = Shop::funded().await;
    let rate = (Rate::per(1_000_000, "input", "0.15 USD").unwrap().at_most(1000))
        .and(1_000_000, "output", "0.60 USD")
        .unwrap()
        .at_most(1000);
    let app = shop.selling(shop.topped_up(rate), async |meter: Meter| {
        meter.add(1);
        meter.add_of("output", 9).unwrap();
        meter.set_of("output", 3).unwrap();
        assert!(meter.add_of("ouptut", 1).unwrap_err().to_string().contains("input, output"));
        assert_eq!(meter.left_of("output").unwrap(), 1246);
        meter.cost().to_string()
    });
    for _ in 0..7 {
        assert_eq!(uses(0).signed(&shop.w.alice).send(&app).await.text, "0.00000195 USD");
    }
    assert_eq!(shop.left().await[0], "0.09998635 USD");
}

#[tokio::test(start_paused = true)]
async fn a_failed_call_costs_nothing_however_often() {
    let shop = Shop::funded().await;
    for status in ["400", "404", "500", "502", "503"] {
        let seen = shop.call(uses(100).header("x-status", status)).await;
        assert_eq!(told(&seen), charged("0.00 USD", "0.10 USD"));
    }
    let call = uses(100).header("x-status", "0").signed(&shop.w.alice);
    let app = shop.app.clone();
    assert!(tokio::spawn(async move { call.send(&app).await }).await.unwrap_err().is_panic());
    assert_eq!(shop.left().await, ["0.10 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_json_rpc_error_is_a_failure_and_the_handler_has_the_last_word() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), async |meter: Meter| {
        meter.add(5);
        axum::Json(json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "no"}}))
    });
    let call = Call::post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "x"}));
    assert_eq!(told(&call.signed(&shop.w.alice).send(&app).await), charged("0.00 USD", "0.10 USD"));

    let app = shop.selling(shop.rate(), async |meter: Meter| {
        meter.add(5);
        (StatusCode::NOT_FOUND, Charge::Keep, "searched")
    });
    let seen = uses(0).signed(&shop.w.alice).send(&app).await;
    assert_eq!(told(&seen), charged("0.001 USD", "0.099 USD"));
}

#[tokio::test(start_paused = true)]
async fn text_that_reads_like_a_json_rpc_error_is_charged() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), async |meter: Meter, prompt: String| {
        meter.add(5);
        prompt
    });
    let call = Call::post("/work", json!({"jsonrpc": "2.0", "error": {"message": "a poem"}}));
    let seen = call.signed(&shop.w.alice).send(&app).await;
    assert_eq!(told(&seen), charged("0.001 USD", "0.099 USD"));
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_hangs_up_on_the_handler_pays_for_what_was_used() {
    let shop = Shop::funded().await;
    let call = shop.call(uses(10).header("x-seconds", "60"));
    assert!(timeout(Duration::from_secs(1), call).await.is_err());
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn usage_can_follow_the_answer_for_a_bounded_time() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), async |meter: Meter| {
        let open = meter.keep_open();
        tokio::spawn(async move {
            for pause in [5, 3600] {
                tokio::time::sleep(Duration::from_secs(pause)).await;
                meter.add(10);
            }
            drop(open);
        });
    });
    assert_eq!(told(&uses(0).signed(&shop.w.alice).send(&app).await).0, None);
    assert_eq!(shop.left().await, ["0.10 USD", "0.02 USD"]);
    tokio::time::sleep(Duration::from_secs(30)).await;
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn routes_share_a_balance_by_its_name_and_a_fixed_price_draws_on_it() {
    let shop = Shop::funded().await;
    let fixed = shop.topped_up(Rate::per_call("0.003 USD").unwrap());
    let app = shop.selling(fixed.clone(), async || "found");
    let seen = uses(0).signed(&shop.w.alice).send(&app).await;
    assert_eq!(told(&seen), charged("0.003 USD", "0.097 USD"));
    assert_eq!(told(&shop.call(uses(5)).await), charged("0.001 USD", "0.096 USD"));

    let apart = shop.selling(fixed.balance("search").unwrap(), async || "found");
    shop.w.refuses(&apart, uses(0).signed(&shop.w.alice), Code::PaymentRequired, "").await;
    shop.w.refuses(&app, uses(0).signed(&shop.w.party()), Code::PaymentRequired, "").await;
}

#[tokio::test(start_paused = true)]
async fn calls_at_once_on_two_servers_take_turns_and_overdraw_nothing() {
    let shop = Shop::funded().await;
    let servers = [&shop, &shop.twin()];
    let seen = join_all((0..64).map(|n| servers[n % 2].call(uses(10)))).await;
    // The 41st call leaves less than the 100 units that the next must reserve.
    assert_eq!(seen.iter().filter(|seen| seen.status == 200).count(), 41);
    assert_eq!(seen.iter().filter(|seen| seen.status == 402).count(), 23);
    assert_eq!(shop.left().await, ["0.018 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn money_that_stays_reserved_is_not_lent_to_another_call() {
    let shop = Shop::funded().await;
    let seen = join_all((0..6).map(|_| shop.call(uses(100).header("x-seconds", "10")))).await;
    let quoted: Vec<_> = seen.iter().filter(|seen| seen.status == 402).collect();
    assert_eq!(quoted.len(), 1);
    let standing = Standing::from_headers(&quoted[0].headers).unwrap().unwrap();
    assert_eq!(standing.reserved().to_string(), "0.10 USD");
}

#[tokio::test(start_paused = true)]
async fn a_call_takes_two_round_trips_and_calls_at_once_share_them() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.topped_up(Rate::per_call("0.0001 USD").unwrap()), async || ());
    let send = || uses(0).signed(&shop.w.alice).send(&app);
    shop.statement().await;
    shop.link.trips.store(0, SeqCst);
    for _ in 0..10 {
        send().await;
    }
    assert_eq!(shop.link.trips.swap(0, SeqCst), 20);
    assert!(join_all((0..64).map(|_| send())).await.iter().all(|seen| seen.status == 200));
    assert!(shop.link.trips.load(SeqCst) <= 8, "{:?}", shop.link.trips);
}

#[tokio::test(start_paused = true)]
async fn only_so_many_calls_run_at_once_on_a_balance() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.topped_up(Rate::per_call("0.0001 USD").unwrap()), work);
    let send = |_| uses(0).header("x-seconds", "10").signed(&shop.w.alice).send(&app);
    let seen = join_all((0..257).map(send)).await;
    let refused: Vec<_> =
        seen.iter().filter_map(|seen| Some(seen.refusal.as_ref()?.code())).collect();
    assert_eq!(refused, [Code::Overloaded]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_can_ask_for_its_own_statement_and_no_handler_runs() {
    let shop = Shop::funded().await;
    shop.call(Call::get("/work?secret=1").header("x-units", "7")).await;
    let (runs, ask) = (shop.w.runs(), uses(9).header("ack-statement", "?1"));
    let seen = shop.call(ask.clone()).await;
    assert_eq!((shop.w.runs(), told(&seen)), (runs, (None, "0.0986 USD".into())));
    assert_eq!(seen.header("cache-control"), "no-store");
    let statement: Statement = serde_json::from_str(&seen.text).unwrap();
    assert_eq!(statement, shop.statement().await);
    let [charge, top_up] = statement.lines() else { panic!("{}", seen.text) };
    assert_eq!((charge.kind(), top_up.kind()), (LineKind::Charge, LineKind::TopUp));
    assert_eq!(charge.route(), Some("GET /work"));
    assert_eq!(charge.units().collect::<Vec<_>>(), [("unit", 7)]);

    let other = ask.signed(&shop.w.party()).send(&shop.app).await.json();
    assert_eq!((&other["balance"], &other["lines"]), (&json!("0"), &json!([])));
    let unclear = uses(9).header("ack-statement", "please").signed(&shop.w.alice);
    shop.w.refuses(&shop.app, unclear, Code::Unreadable, "?1").await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_cannot_work_says_why() {
    let (shop, call) = (Shop::funded().await, uses(1));
    let (w, layer) = (&shop.w, shop.layer(shop.rate()));
    let alone = w.app(work).layer(layer.clone());
    w.refuses(&alone, call.signed(&w.alice), Code::Misconfigured, "AckIdLayer").await;
    let twice = w.app(work).layer(layer.clone()).layer(layer.clone()).layer(shop.id());
    w.refuses(&twice, call.signed(&w.alice), Code::Misconfigured, "two").await;
    let optional = w.app(work).layer(layer).layer(shop.id().optional());
    w.refuses(&optional, call.clone(), Code::ProofMissing, "").await;
    let unmetered = call.send(&w.app(work)).await;
    assert!(unmetered.status == 500 && unmetered.text.contains("AckMeterLayer"));
    assert_eq!(shop.left().await, ["0.10 USD", "0.00 USD"]);
}
