use std::sync::atomic::Ordering;

use ack_axum::proto::Money;
use ack_services::rail::{Outcome, Rail, Stripe, StripeSettings, Transfer};

use super::{finish, race};
use crate::support::proxy::{Lose, Proxy};
use crate::support::stripe::{Customer, GOOD_CARD, KEY};
use crate::support::{Place, did, env, listen, money};

pub(super) async fn open(place: &Place, proxy: &Proxy, customer: &Customer) -> Stripe {
    let settings = StripeSettings::new(KEY, did("shop")).api(&proxy.url);
    let settings = settings.card(did("payer"), &customer.id, &customer.card);
    Stripe::open(&place.open().await, settings).await.unwrap()
}

pub(super) fn transfer(id: &str) -> Transfer {
    let amount = Money::with_decimals("12.50", 6, "USD").unwrap();
    Transfer::new(id, did("payer"), did("shop").as_str(), amount).on("stripe")
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs localstripe"]
async fn whatever_is_lost_the_card_is_charged_and_refunded_once() {
    for forgets_keys in [false, true] {
        for what in [Lose::Request, Lose::Answer] {
            let (place, customer) = (Place::new().await, Customer::with_card(GOOD_CARD).await);
            let proxy = Proxy::to(&env("ACK_TEST_STRIPE")).await;
            proxy.forgets.store(forgets_keys, Ordering::SeqCst);
            let rail = open(&place, &proxy, &customer).await;
            for call in ["POST /v1/payment_intents ", "GET /v1/payment_intents/", "/confirm"] {
                proxy.lose(what, call);
                rail.execute(&transfer("a")).await.unwrap_err();
            }
            let Outcome::Settled(intent) = finish(&rail, &transfer("a")).await else { panic!() };
            assert_eq!(customer.charges().await, [(1250, 0)]);

            proxy.lose(what, "POST /v1/refunds");
            rail.refund(&transfer("r"), &intent).await.unwrap_err();
            assert!(matches!(
                rail.refund(&transfer("r"), &intent).await.unwrap(),
                Outcome::Settled(_)
            ));
            assert_eq!(customer.charges().await, [(1250, 1250)]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs localstripe"]
async fn racing_instances_charge_once_even_without_idempotency_keys() {
    let (place, customer) = (Place::new().await, Customer::with_card(GOOD_CARD).await);
    let proxy = Proxy::to(&env("ACK_TEST_STRIPE")).await;
    proxy.forgets.store(true, Ordering::SeqCst);
    let instances = [open(&place, &proxy, &customer).await, open(&place, &proxy, &customer).await];
    assert_eq!(race(instances, &[transfer("a"), transfer("b")]).await, 2);
    assert_eq!(customer.charges().await, [(1250, 0); 2]);
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn a_card_that_declines_or_wants_its_holder_is_declined_once_the_intent_is_cancelled() {
    for (number, code) in
        [("4000000000000341", "card_declined"), ("4000002760003184", "authentication_required")]
    {
        let (place, customer) = (Place::new().await, Customer::with_card(number).await);
        let proxy = Proxy::to(&env("ACK_TEST_STRIPE")).await;
        let rail = open(&place, &proxy, &customer).await;
        proxy.lose(Lose::Request, "/cancel");
        rail.execute(&transfer("a")).await.unwrap_err();
        assert_eq!(
            finish(&rail, &transfer("a")).await,
            Outcome::Declined(format!("Stripe declined: {code}"))
        );
        assert_eq!(customer.charges().await, []);
    }
}

#[tokio::test]
#[ignore = "needs localstripe"]
async fn an_abandoned_transfer_is_declined_unless_the_card_was_charged() {
    let (place, customer) = (Place::new().await, Customer::with_card(GOOD_CARD).await);
    let proxy = Proxy::to(&env("ACK_TEST_STRIPE")).await;
    let rail = open(&place, &proxy, &customer).await;
    for (id, what) in [("created", Lose::Request), ("charged", Lose::Answer)] {
        proxy.lose(what, "/confirm");
        rail.execute(&transfer(id)).await.unwrap_err();
    }
    for id in ["new", "created", "charged"] {
        rail.abandon(&transfer(id)).await.unwrap();
        let outcome = finish(&rail, &transfer(id)).await;
        assert_eq!(matches!(outcome, Outcome::Settled(_)), id == "charged", "{id}");
    }
    assert_eq!(customer.charges().await, [(1250, 0)]);
}

#[tokio::test]
async fn only_a_known_card_pays_only_the_accounts_owner_in_whole_cents() {
    let place = Place::new().await;
    let (database, proxy) = (place.open().await, Proxy::to("unused").await);
    let rail = open(&place, &proxy, &Customer { id: "cus_1".into(), card: "pm_1".into() }).await;
    assert_eq!(rail.currencies(&transfer("a")).await.unwrap(), ["USD"]);
    for (payer, recipient, amount, network) in [
        ("stranger", "shop", money("1 USD"), "stripe"),
        ("payer", "stranger", money("1 USD"), "stripe"),
        ("payer", "shop", Money::with_decimals("1.001", 3, "USD").unwrap(), "stripe"),
        ("payer", "shop", money("0.49 USD"), "stripe"),
        ("payer", "shop", money("1 USDC"), "stripe"),
        ("payer", "shop", money("1 USD"), "ledger"),
    ] {
        let transfer = Transfer::new("a", did(payer), did(recipient).as_str(), amount).on(network);
        assert!(rail.currencies(&transfer).await.unwrap().is_empty());
    }
    for (amount, objection) in
        [("0.49 USD", Some("Stripe charges no less than 0.50 USD")), ("0.30 GBP", None)]
    {
        let transfer = Transfer::new("a", did("payer"), did("shop").as_str(), money(amount));
        assert_eq!(rail.objection(&transfer.on("stripe")).as_deref(), objection);
    }
    let in_the_clear = StripeSettings::new(KEY, did("shop")).api("http://stripe.example");
    assert!(!format!("{in_the_clear:?} {rail:?}").contains(KEY));
    Stripe::open(&database, in_the_clear).await.unwrap_err();
}

#[tokio::test]
async fn an_empty_secret_or_a_second_card_is_refused_at_start() {
    let (place, (_listener, url)) = (Place::new().await, listen().await);
    let with_key = |key| StripeSettings::new(key, did("shop")).api(&url);
    let one_card = with_key(KEY).card(did("payer"), "cus_1", "pm_1");
    for (settings, cause) in [
        (with_key(""), "cannot be empty"),
        (with_key(KEY).webhook_secret(""), "cannot be empty"),
        (one_card.card(did("payer"), "cus_1", "pm_2"), "two cards"),
    ] {
        let error = Stripe::open(&place.open().await, settings).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
