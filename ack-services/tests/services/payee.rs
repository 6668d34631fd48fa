//! The route at which a payee takes receipts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ack_axum::proto::{NewReceipt, PaymentOption, PaymentRequest, Timestamp, Token};
use ack_axum::store::{Key, Lifetime};
use ack_axum::{Agent, Callback, Code, Due};
use axum::Router;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::support::world::{World, post, text};
use crate::support::{did, eventually, listen, money, serve};

async fn receipt(world: &World, writer: &Agent, request: &PaymentRequest) -> Token {
    let quote = writer.issue_quote(request).await.unwrap();
    world.service.issue_receipt(&NewReceipt::new(&quote, "one", world.buyer.did())).await.unwrap()
}

/// Counts the payments that it is handed. The invoice is found until one has been.
fn counting(world: &World) -> (Callback, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let (adds, reads) = (count.clone(), count.clone());
    let due = Due::new("INV-7", money("2 USD"), world.shop.did().as_str());
    let callback = Callback::new(&world.shop, [world.service.did().as_str()], move |_| {
        adds.fetch_add(1, SeqCst);
        async { Ok(()) }
    });
    let find = move |reference: String| {
        std::future::ready(Ok(
            (reference.starts_with("INV") && reads.load(SeqCst) == 0).then(|| due.clone())
        ))
    };
    (callback.unwrap().invoices(find), count)
}

#[tokio::test]
async fn an_invoice_is_taken_once_from_the_service_and_from_the_client() {
    let (world, _services) = World::running().await;
    let ((callback, count), (listener, url)) = (counting(&world), listen().await);
    serve(listener, Router::new().route("/", callback.route()));
    let request =
        world.request(world.option("2 USD")).with_reference("INV-7").with_service_callback(&url);
    let token = world.buyer.issue_quote(&request).await.unwrap();
    let payment =
        world.outcome(&json!({"paymentRequestToken": token, "paymentOptionId": "one"})).await;
    let path = format!("/{}", text(&payment["id"]));
    eventually("the callback", async || {
        world.clock.advance(Duration::from_secs(1));
        (world.operate(&path, &Value::Null).await.1["step"] == "paid").then_some(())
    })
    .await;

    world.clock.advance(Duration::from_secs(400 * 86_400));
    let issued_anew = NewReceipt::new(&token, "one", world.buyer.did());
    let issued_anew = json!(world.service.issue_receipt(&issued_anew).await.unwrap());
    for receipt in
        [&payment["receipt"], &json!({"proof": {"jwt": payment["receipt"]}}), &issued_anew]
    {
        assert_eq!(post(&url, &json!({"receipt": receipt})).await.0, 204);
    }
    assert_eq!(post(&url, &json!({"receipt": 1})).await.0, 400);
    assert_eq!(post(&url, &json!({"receipt": "x".repeat(140_000)})).await.0, 413);
    assert_eq!(count.load(SeqCst), 1);
}

#[tokio::test]
async fn a_receipt_for_anything_else_does_not_reach_the_application() {
    let world = World::new().await;
    let (callback, count) = counting(&world);
    let paying = |option| world.request(option).with_reference("INV-7");
    let elsewhere = PaymentOption::new("one", money("2 USD"), did("other").as_str()).unwrap();
    let good = world.request(world.option("2 USD"));
    for (writer, request, cause) in [
        (&world.buyer, paying(world.option("1.99 USD")), "amount"),
        (&world.buyer, paying(world.option("2.01 USD")), "amount"),
        (&world.buyer, paying(world.option("2 EUR")), "currency"),
        (&world.buyer, paying(elsewhere.clone()), "recipient"),
        (&world.shop, paying(elsewhere), "recipient"),
        (&world.buyer, good.clone().with_reference("INV-8"), "receipt's reference is not"),
        (&world.buyer, good.clone().with_reference("other"), "no invoice"),
        (&world.buyer, good.clone(), "neither"),
    ] {
        let refusal = callback.accept(&receipt(&world, writer, &request).await).await.unwrap_err();
        assert!(
            refusal.code() == Code::ReceiptMismatch && refusal.detail().contains(cause),
            "{refusal}"
        );
    }
    let invoice = receipt(&world, &world.buyer, &good.clone().with_reference("INV-7")).await;
    let sales_only =
        Callback::new(&world.shop, [world.service.did().as_str()], async |_| Ok(())).unwrap();
    assert_eq!(sales_only.accept(&invoice).await.unwrap_err().code(), Code::ReceiptMismatch);
    let quote = world.shop.issue_quote(&good).await.unwrap();
    let home_made =
        world.buyer.issue_receipt(&NewReceipt::new(&quote, "one", world.buyer.did())).await;
    assert_eq!(
        callback.accept(&home_made.unwrap()).await.unwrap_err().code(),
        Code::ReceiptInvalid
    );
    let own = world.service.issue_receipt(&NewReceipt::new(&quote, "one", world.shop.did())).await;
    assert!(
        callback.accept(&own.unwrap()).await.unwrap_err().detail().contains("this server made")
    );
    assert_eq!(count.load(SeqCst), 0);

    callback.accept(&invoice).await.unwrap();
    callback.accept(&receipt(&world, &world.shop, &good).await).await.unwrap();
    assert_eq!(count.load(SeqCst), 2);
}

#[tokio::test]
async fn a_payment_that_the_first_release_took_is_not_taken_again() {
    let world = World::new().await;
    let (callback, count) = counting(&world);
    let request = world.request(world.option("2 USD"));
    let (shop, buyer) = (world.shop.did().as_str(), world.buyer.did().as_str());
    let key = Key::new(&["callback", shop, buyer, shop, request.id(), ""]);
    let for_good = Lifetime::new(world.shop.now(), Timestamp::MAX);
    world.shop.store().put(key, "1 done".into(), for_good).await.unwrap();
    callback.accept(&receipt(&world, &world.shop, &request).await).await.unwrap();
    assert_eq!(count.load(SeqCst), 0);
}

#[tokio::test]
async fn an_address_counts_in_any_letter_case_and_on_its_own_network() {
    let world = World::new().await;
    let option =
        PaymentOption::new("one", money("2 USDC"), "0xAbCd").unwrap().with_network("eip155:84532");
    let token = receipt(&world, &world.buyer, &world.request(option).with_reference("INV-7")).await;
    let (paid, due) =
        (world.verify(&json!(token)).await.unwrap(), Due::new("INV-7", money("2 USDC"), "0xabcd"));
    due.clone().on("eip155:84532").check(&paid).unwrap();
    assert!(due.on("eip155:8453").check(&paid).unwrap_err().detail().contains("network"));
}

#[tokio::test]
async fn a_payment_comes_again_after_a_failure_and_not_after_a_hang_up() {
    let world = World::new().await;
    let (calls, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(0)));
    let (counted, waits) = (calls.clone(), gate.clone());
    let callback = Callback::new(&world.shop, [world.service.did().as_str()], move |_| {
        let (is_first, gate) = (counted.fetch_add(1, SeqCst) == 0, waits.clone());
        async move {
            if is_first {
                Err("the books are closed".into())
            } else {
                Ok(gate.acquire().await.map(drop)?)
            }
        }
    });
    let callback = callback.unwrap();
    let token = receipt(&world, &world.shop, &world.request(world.option("2 USD"))).await;
    assert_eq!(callback.accept(&token).await.unwrap_err().code(), Code::CallbackUnavailable);
    tokio::select! {
        outcome = callback.accept(&token) => panic!("{outcome:?}"),
        () = eventually("the second call", async || (calls.load(SeqCst) == 2).then_some(())) => {}
    }
    assert_eq!(callback.accept(&token).await.unwrap_err().code(), Code::CallbackUnavailable);
    gate.add_permits(1);
    eventually("the end", async || callback.accept(&token).await.ok()).await;
    assert_eq!(calls.load(SeqCst), 2);
}

#[tokio::test]
async fn a_callback_without_an_issuer_cannot_be_made() {
    let world = World::new().await;
    let error = Callback::new(&world.shop, [""; 0], async |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("receipt issuer"), "{error}");
}
