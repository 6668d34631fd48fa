//! Chains, keys, terms and prices, as people write them.

use std::time::Duration;

use ack_axum::evm::{Asset, Authorization, Chain, EvmKey, Facilitator, Terms};
use ack_axum::proto::{Amount, Timestamp};
use ack_axum::{Error, Price};

use super::kit::*;

fn cause<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}

fn terms(asset: Asset) -> Terms {
    asset.pay_to(SELLER).unwrap().facilitator("https://facilitator.example").unwrap()
}

#[test]
fn a_chain_has_several_spellings() {
    for name in ["base-sepolia", " Base Sepolia\n", "BASE_SEPOLIA", "EIP155:84532", "84532"] {
        assert_eq!(name.parse::<Chain>().unwrap(), Chain::base_sepolia());
    }
    assert!(cause("bsae".parse::<Chain>()).contains("base, base-sepolia"));
}

#[test]
fn an_address_at_which_money_would_be_lost_is_refused() {
    let usdc = Chain::base().usdc();
    let (own, key) = (usdc.address().to_string(), format!("0x{}", "ab".repeat(32)));
    for (address, expected) in [
        (SELLER.replace("6F", "6E"), "mistyped"),
        (format!("0x{:040}", 0), "is lost"),
        (own, "is lost"),
        (key, "40 hexadecimal"),
    ] {
        let cause = cause(usdc.clone().pay_to(&address));
        assert!(cause.contains(expected) && !cause.contains("abab"), "{cause}");
    }
    assert!(usdc.pay_to(&format!(" {}\n", SELLER.to_lowercase())).is_ok());
}

#[test]
fn secrets_travel_only_over_tls_and_are_never_shown() {
    assert!(cause(Facilitator::new("http://facilitator.example")).contains("https"));
    assert!(Facilitator::new("http://facilitator:4000").is_ok());
    assert!(cause(terms(Chain::base().usdc()).node("ws://node.example")).contains("https"));
    assert!(terms(Chain::base().usdc()).node("http://geth:8545").is_ok());
    let facilitator = Facilitator::new("https://u:hidden@facilitator.example/hidden").unwrap();
    assert!(!cause(facilitator.clone().cdp_key("id", "hidden")).contains("hidden"));
    assert!(!cause(facilitator.clone().header("key", "hidden\nline")).contains("hidden"));
    let payee = Chain::base().usdc().pay_to(SELLER).unwrap();
    let terms = payee.settled_by(facilitator.header("key", "hidden").unwrap());
    let price = Price::by_mpp("1 USD", &terms.node("https://node.example/hidden").unwrap());
    assert!(!format!("{:?}", price.unwrap()).contains("hidden"));
    let key: EvmKey = "ab".repeat(32).parse().unwrap();
    assert!(!format!("{key:?}").contains("abab"));
}

#[test]
fn a_price_is_never_converted_rounded_or_made_a_pass() {
    let usdc = terms(Chain::base().usdc());
    let price = |amount| Price::new(amount, "did:web:receipts.example").unwrap();
    assert!(cause(price("1 EUR").or_x402(&usdc)).contains("no amount that USDC pays"));
    assert!(cause(Price::free().or_mpp(&usdc)).contains("no amount"));
    assert!(cause(Price::by_x402("0 USDC", &usdc)).contains("zero"));
    let whole = Asset::new(1, Chain::base().usdc().address(), "WHOLE", 0).unwrap();
    assert!(
        cause(price("0.50 USD").or_x402(&terms(whole.worth("usd").unwrap()))).contains("exactly")
    );
    assert!(cause(price("1 USD").or_x402(&usdc).unwrap().or_x402(&usdc)).contains("already"));
    assert!(cause(price("1 USD").uses(2).unwrap().or_x402(&usdc)).contains("pass"));
    assert!(cause(price("1 USD").or_mpp(&usdc).unwrap().uses(2)).contains("pass"));
    let chains = ["base", "polygon", "arbitrum", "avalanche", "ethereum"];
    let five = chains.iter().try_fold(price("1 USD"), |price, name| {
        price.or_x402(&terms(name.parse::<Chain>()?.usdc()))
    });
    assert!(cause(five).contains("at most 4"));
}

#[tokio::test]
async fn a_slow_handler_asks_for_a_longer_authorization() {
    let market = Market::new().await;
    let terms = market.chain.terms().handler_time(Duration::from_secs(600));
    let app = market.app_with(market.layer(&terms));
    let asked = market.paid(&app, Wrapper::V1, &Call::get("/report")).await.send(&app).await;
    assert!(reason(Wrapper::V1, &asked).ends_with("valid_before"));
    assert_eq!(asked.json()["accepts"][0]["maxTimeoutSeconds"], 870);
}

#[test]
fn only_the_low_form_of_a_signature_is_a_keys() {
    let (key, usdc) = (EvmKey::generate().unwrap(), Chain::base().usdc());
    let it = Authorization::new(key.address(), key.address(), 1.into(), Timestamp::MAX, keccak(""));
    let signed = key.authorize(&usdc, it);
    assert!(
        signed.is_signed_by_key(&usdc) && !signed.is_signed_by_key(&Chain::base_sepolia().usdc())
    );
    let (compact, v) = signed.signature().split_at(64);
    let order = hex::decode("fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141");
    let [order, s] =
        [&order.unwrap(), &compact[32..]].map(|it| Amount::from_be_bytes(it.try_into().unwrap()));
    let mut high = [&compact[..32], &order.checked_sub(s).unwrap().to_be_bytes()].concat();
    high.push(55 - v[0]);
    assert!(!it.with_signature(high).is_signed_by_key(&usdc));
}
