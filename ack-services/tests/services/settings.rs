use ack_axum::Trust;
use ack_services::{Operator, PaymentService, ReceiptService, Services, Settings};
use serde_json::{Value, json};

use crate::support::world::{OPERATOR_KEY, World, settings};

#[tokio::test]
async fn a_wrong_setting_is_named_and_no_key_is_shown() {
    let world = World::new().await;
    let operator = |name: &str, key: &str| json!({"name": name, "key": key});
    let twice = json!([operator("a", OPERATOR_KEY), operator("b", OPERATOR_KEY)]);
    for (table, key, value, named) in [
        ("ledger", "", Value::Null, "payments: there is no rail"),
        ("receipts", "", Value::Null, "`payments.receipt_services`"),
        ("payments", "payers", json!({"dids": []}), "payments.payers: "),
        ("payments", "payers", json!("all"), "`issuers`"),
        ("payments", "hold_minute", json!(5), "`hold_minutes`"),
        ("payments", "limits", json!({"hold_above": [10]}), "with its currency"),
        ("payments", "rates", json!(["0.92"]), "is not a rate"),
        ("payments", "receipt_services", json!([world.shop.did()]), "names no URL"),
        (
            "payments",
            "operators",
            json!([operator("a", "hunter2")]),
            r#"payments: the operator "a" needs a random key"#,
        ),
        ("payments", "operators", json!([operator("service", OPERATOR_KEY)]), "another name"),
        ("payments", "operators", twice, r#""b" shares"#),
    ] {
        let mut settings = settings();
        *(if key.is_empty() { &mut settings[table] } else { &mut settings[table][key] }) = value;
        let error = match serde_json::from_value(settings) {
            Ok(settings) => Services::open(&world.service, &world.database, settings)
                .await
                .unwrap_err()
                .to_string(),
            Err(error) => error.to_string(),
        };
        assert!(
            error.contains(named) && !error.contains("hunter2") && !error.contains(OPERATOR_KEY),
            "{error}"
        );
    }
    let settings: Settings = serde_json::from_value(settings()).unwrap();
    assert!(!format!("{settings:?}").contains(OPERATOR_KEY));
    for (agent, settings, named) in
        [(&world.buyer, settings, "origin"), (&world.service, Settings::default(), "no service")]
    {
        assert!(
            Services::open(agent, &world.database, settings)
                .await
                .unwrap_err()
                .to_string()
                .contains(named)
        );
    }
}

#[tokio::test]
async fn a_payment_service_needs_receipts_and_rails_of_distinct_names() {
    let world = World::new().await;
    let receipts = ReceiptService::open(&world.service, &world.database).await.unwrap();
    let bare = || PaymentService::builder(&world.service, &world.database, Trust::any());
    let with_rail = || bare().rail(world.ledger.clone());
    for (builder, cause) in [
        (bare().receipts(&receipts), "needs a rail"),
        (with_rail(), "a receipt service"),
        (with_rail().rail(world.ledger.clone()).receipts(&receipts), "two rails"),
    ] {
        let error = builder.build().await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn in_development_anybody_has_play_money_once() {
    let world = World::new().await;
    let settings = Settings::dev(Operator::new("me", OPERATOR_KEY)).unwrap();
    world
        .publish(Services::open(&world.service, &world.database, settings).await.unwrap().router());
    let newcomer = world.stranger();
    for amount in ["10 USD", "10.01 USD"] {
        world.call(&newcomer, "/payments", &world.order(amount).await).await;
    }
    let is_charged = async || (world.balance(newcomer.did()).await == "90.00 USD").then_some(());
    crate::support::eventually("the charge", is_charged).await;
}

#[cfg(all(feature = "evm", feature = "stripe"))]
#[tokio::test]
async fn the_manuals_settings_open() {
    let manual = std::fs::read_to_string("../docs/settings.md").unwrap();
    let mut files = manual.split("```toml").skip(1).filter_map(|rest| rest.split("```").next());
    let file = files.find(|file| file.contains("[stripe]")).unwrap();
    let world = World::new().await;
    let secret = |name: &str| if name == "RPC_URL" { world.origin.clone() } else { "1".repeat(64) };
    let mut pieces = file.split(r#"{ env = ""#);
    let first = pieces.next().unwrap().to_owned();
    let file = pieces.fold(first, |file, piece| {
        let (name, rest) = piece.split_once(r#"" }"#).unwrap();
        format!("{file}{:?}{rest}", secret(name))
    });
    // The rail asks for disputes as soon as it is open, and a test must not reach Stripe.
    let file = file.replace("[stripe]", &format!("[stripe]\napi = {:?}", world.origin));
    let services = Services::open(&world.service, &world.database, toml::from_str(&file).unwrap())
        .await
        .unwrap();
    assert!(services.identity().is_some() && services.payments().is_some());
}
