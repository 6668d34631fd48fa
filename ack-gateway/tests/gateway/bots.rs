//! Web Bot Auth in the proxy's file. `tests/interop/ack/bots.mjs` has real bots call it.

use ack_axum::Agent;
use ack_gateway::ProxySettings;

use crate::kit::{OPEN, Shop};

#[tokio::test]
async fn the_key_directory_is_the_upstreams_unless_the_file_asks_for_it() {
    let shop = Shop::new(OPEN).await;
    let get = format!("GET {}", Agent::KEY_DIRECTORY_PATH);
    shop.raw(&get, &["ACK_Bot: https://forged.example"], "").await;
    assert!(shop.upstream.last().header("ack_bot").is_empty());
    shop.reload(&format!("key_directory = true\n{OPEN}")).unwrap();
    assert_eq!(shop.raw(&get, &[], "").await.json()["keys"][0]["crv"], "P-256");
    assert_eq!(shop.upstream.runs(), 1);
}

#[test]
fn a_switch_that_could_not_work_is_refused() {
    let top = "origin = 'https://a.example'\nupstream = 'http://127.0.0.1:8000'\ntrust = 'any'\n\
               receipt_issuer = 'https://pay.example'\n[[route]]\npath = '/x'\n";
    for (keys, cause) in [
        ("open = true\nweb_bot_auth = 'any'", "without `open`"),
        ("price = 'free'\na2a = 'json-rpc'\nweb_bot_auth = 'any'", "`a2a`"),
        ("price = '1 USD'\nweb_bot_auth = 'any'", "no identity to buy with"),
        ("price = 'free'\nweb_bot_auth = []", "empty"),
        ("price = 'free'\nweb_bot_auth = ['bot.example']", "https://bot.example"),
    ] {
        let error = ProxySettings::parse(&format!("{top}{keys}")).unwrap_err();
        assert!(error.to_string().contains(cause), "{keys}: {error}");
    }
}
