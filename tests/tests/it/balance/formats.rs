//! What version 1 stored must open in every release.

use ack_axum::Code;
use ack_axum::balance::Balances;
use ack_axum::books::Kind;
use ack_axum::proto::{Did, Money, Timestamp};
use ack_axum::store::{Key, Lifetime};
use futures_util::TryStreamExt;

use super::kit::{Shop, uses};
use crate::server::kit::SERVER;

const CALLER: &str = "did:web:caller.example";

async fn put(shop: &Shop, names: &[&str], value: &str) {
    let life = Lifetime::new(shop.agent.now(), Timestamp::MAX);
    shop.agent.store().put(Key::new(names), value.to_owned().into(), life).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_version_1_balance_opens_whole() {
    let (shop, caller) = (Shop::new(), CALLER.parse::<Did>().unwrap());
    let names = ["balance", SERVER, CALLER, "default", "USD"];
    let account = hex::encode(Key::new(&names).as_bytes());
    put(&shop, &names, include_str!("account-1.json")).await;
    put(&shop, &["balance-transfer", &account, "refund:old"], "0.25").await;
    let page = r#"{"v":1,"accounts":[["did:web:caller.example","default","USD"]]}"#;
    put(&shop, &["balances", SERVER, "0"], page).await;

    let balances = Balances::new(&shop.agent);
    let all: Vec<_> = balances.statements().try_collect().await.unwrap();
    let [statement] = &all[..] else { panic!("{all:?}") };
    let totals = [statement.topped_up(), statement.charged(), statement.available()];
    assert_eq!(
        totals.map(|money| money.to_string()),
        ["2.00 USD", "0.0000042 USD", "1.4799958 USD"]
    );
    let [charge] = &shop.entries(Kind::Charge)[..] else { panic!("not one charge") };
    assert_eq!(
        (charge.owner(), charge.time().unix()),
        (Some("did:web:owner.example"), 1_800_000_060)
    );
    assert_eq!(charge.units().collect::<Vec<_>>(), [("token", 7)]);

    let quarter: Money = "0.25 USD".parse().unwrap();
    for (id, refunded) in [("old", "0.50 USD"), ("recent", "0.50 USD"), ("new", "0.75 USD")] {
        assert!(balances.withdraw(&caller, "default", &quarter, id).await.unwrap());
        let statement = balances.statement(&caller, "default", "USD").await.unwrap();
        assert_eq!(statement.refunded().to_string(), refunded);
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_cannot_be_read_is_an_outage_and_not_an_empty_balance() {
    let newer = include_str!("account-1.json").replace(r#""v": 1"#, r#""v": 2"#);
    for stored in [newer.as_str(), "{", ""] {
        let shop = Shop::new();
        put(&shop, &["balance", SERVER, shop.w.alice.did.as_str(), "default", "USD"], stored).await;
        shop.w.refuses(&shop.app, uses(1).signed(&shop.w.alice), Code::StoreUnavailable, "").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_1_list_goes_on_where_its_hints_say() {
    let empty_page = r#"{"v":1,"accounts":[]}"#;
    for (last, listed, page) in [("3", None, "3"), ("3", Some("2"), "2")] {
        let shop = Shop::new();
        let alice = shop.w.alice.did.as_str();
        put(&shop, &["balances", SERVER, "last"], last).await;
        put(&shop, &["balances", SERVER, page], empty_page).await;
        if let Some(listed) = listed {
            put(&shop, &["balance-listed", SERVER, alice, "default", "USD"], listed).await;
        }
        shop.top_up().await;
        let key = Key::new(&["balances", SERVER, page]);
        let stored = shop.agent.store().get(key, shop.agent.now()).await.unwrap().unwrap();
        assert_eq!(stored, format!(r#"{{"v":1,"accounts":[["{alice}","default","USD"]]}}"#));
    }
}
