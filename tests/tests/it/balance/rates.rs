//! Rates that people write.

use ack_axum::{AckMeterLayer, Error, Price, Rate};

use super::kit::{Shop, charged, told, uses, work};

#[tokio::test(start_paused = true)]
async fn a_price_can_be_spelled_in_the_usual_ways() {
    let shop = Shop::funded().await;
    for (n, price) in ["0.2 USD", " usd  0.20 ", ".2000 Usd"].into_iter().enumerate() {
        let rate = shop.topped_up(Rate::per(1000, " unit ", price).unwrap().at_most(100));
        let seen = uses(5).signed(&shop.w.alice).send(&shop.selling(rate, work)).await;
        assert_eq!(told(&seen), charged("0.001 USD", &format!("0.09{} USD", 9 - n)));
    }
}

#[tokio::test]
async fn a_rate_that_cannot_work_names_the_cause() {
    let (shop, issuer) = (Shop::new(), "did:web:receipts.example");
    let tokens = || Rate::per(1000, "token", "0.60 USD").unwrap();
    let layer = |rate| AckMeterLayer::new(&shop.agent, rate).map(drop);
    let pass = Price::new("1 USD", issuer).unwrap().uses(2).unwrap();
    let many = (0..8).try_fold(tokens(), |rate, n| rate.and(1, &format!("u{n}"), "1 USD"));
    let cases: [(Result<(), Error>, &str); 17] = [
        (Rate::per(3600, "second", "1 USD").map(drop), "no exact price"),
        (Rate::per(0, "token", "1 USD").map(drop), "must not be 0"),
        (Rate::per(1, "token", "0 USD").map(drop), "must not be 0"),
        (Rate::per(1, "token", "$0.60").map(drop), "such as"),
        (Rate::per(1, "token", "0,60 USD").map(drop), "at most one point"),
        (Rate::per(1, "token", "0.0000000000000000001 USD").map(drop), "finer"),
        (Rate::per(1, "to\nken", "1 USD").map(drop), "printable"),
        (tokens().balance("").map(drop), "printable"),
        (tokens().and(1, "token", "1 USD").map(drop), "twice"),
        (tokens().and(1, "image", "1 EUR").map(drop), "in EUR"),
        (many.map(drop), "at most 8"),
        (tokens().top_up("1 EUR", issuer).map(drop), "in EUR"),
        (tokens().top_up_by(pass).map(drop), "one payment"),
        (tokens().top_up_by(Price::free()).map(drop), "one payment"),
        (layer(tokens().top_up("1 USD", issuer).unwrap()), "at_most"),
        (layer(tokens().at_most(10)), "top_up"),
        (layer(tokens().at_most(2000).top_up("1 USD", issuer).unwrap()), "reserves 1.20 USD"),
    ];
    for (outcome, cause) in cases {
        let error = outcome.expect_err(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
}
