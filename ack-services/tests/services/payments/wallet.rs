//! The payment service as a client's wallet.

use std::time::Duration;

use ack_axum::client::{Budget, Client, ClientErrorKind, RemoteWallet};
use serde_json::{Value, json};

use crate::support::eventually;
use crate::support::world::World;

#[tokio::test]
async fn a_client_picks_up_a_held_payment_and_learns_how_it_ended() {
    let (world, _services) = World::running().await;
    for (service, action) in
        [(world.origin.as_str(), "deny"), (world.service.did().as_str(), "approve")]
    {
        let wallet = RemoteWallet::new(&world.buyer, service).unwrap().patience(Duration::ZERO);
        let client =
            Client::builder(&world.buyer).custom_wallet(wallet, Budget::per_day("15 USD").unwrap());
        let (client, invoice) = (
            client.build().unwrap(),
            world.request(world.option("11 USD")).with_reference("INV-7"),
        );
        assert_eq!(
            client.pay_invoice(&invoice).await.unwrap_err().kind(),
            ClientErrorKind::PaymentPending
        );
        let held = async || world.operate("", &Value::Null).await.1["payments"].get(0).cloned();
        world.decide(&eventually("the hold", held).await, action).await;
        world.clock.advance(Duration::from_secs(5));
        let outcome =
            eventually("the outcome", async || match client.pay_invoice(&invoice).await {
                Err(error) if error.kind() == ClientErrorKind::PaymentPending => None,
                outcome => Some(outcome),
            });
        match outcome.await {
            Ok(purchase) => drop(world.verify(&json!(purchase.receipt())).await.unwrap()),
            Err(error) => {
                assert_eq!((error.kind(), action), (ClientErrorKind::NotPaid, "deny"), "{error}")
            }
        }
    }
    assert_eq!(world.balance(world.buyer.did()).await, "89.00 USD");
}
