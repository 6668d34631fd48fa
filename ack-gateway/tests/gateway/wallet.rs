//! The wallet's HTTP endpoint.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ack_axum::store::{Key, Lifetime};
use ack_gateway::{LocalWallet, WalletEndpoint};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use crate::kit::{
    Buyer, OPEN, PRICED, Raw, Seen, Shop, Upstream, agent, bind, eventually, raw, reply,
};

const TOKEN: &str = "0123456789abcdef";
const KEY: &str = "Authorization: Bearer 0123456789abcdef";

fn endpoint(shop: &Shop, buyer: &Buyer) -> WalletEndpoint {
    let wallet = LocalWallet::new(&buyer.agent, buyer.client.clone(), None);
    wallet.allow(&shop.url("/any")).unwrap().endpoint(TOKEN).unwrap()
}

async fn start(endpoint: WalletEndpoint) -> SocketAddr {
    let (listener, address) = bind().await;
    tokio::spawn(endpoint.serve(listener, std::future::pending()));
    address
}

async fn get(wallet: SocketAddr, url: &str, more: &[&str]) -> Raw {
    raw(wallet, &format!("GET /{url}"), &[&["Host: localhost:1", KEY], more].concat(), "").await
}

async fn attempt(wallet: SocketAddr, shop: &Shop, number: u32) -> Raw {
    get(wallet, &shop.url("/"), &[&format!("X-Stainless-Retry-Count: {number}")]).await
}

/// Answers with the number of the run, and fails the runs in `failing`.
async fn counting(failing: std::ops::Range<usize>, permits: Arc<Semaphore>) -> Shop {
    let runs = Arc::new(AtomicUsize::new(0));
    let upstream = Upstream::new(move |_| {
        let (run, permits) = (runs.fetch_add(1, Ordering::SeqCst), permits.clone());
        let status = if failing.contains(&run) { 500 } else { 200 };
        async move {
            drop(permits.acquire().await);
            reply(status, &[], format!("run {run}"))
        }
    });
    Shop::before(upstream.await, PRICED).await
}

#[tokio::test]
async fn a_call_is_signed_and_paid_and_the_token_stays_behind() {
    let shop = Shop::new(PRICED).await;
    let (buyer, address) = (shop.buyer(), shop.address);
    let wallet = start(endpoint(&shop, &buyer)).await;
    for url in [
        format!("http://{address}/a?b"),
        format!("http:/{address}/a?b"),
        format!("http/{address}/a?b"),
    ] {
        let answer =
            get(wallet, &url, &[&format!("X-Api-Key: {TOKEN}"), "Accept-Encoding: gzip"]).await;
        assert_eq!(
            (answer.status(), answer.header("ack-paid")),
            (200, Some("0.05 USD")),
            "{answer:?}"
        );
        let seen = shop.upstream.last();
        assert_eq!(
            (seen.head.uri.to_string(), seen.header("ack-caller")),
            ("/a?b".into(), vec![buyer.agent.did().as_str()])
        );
        assert!(!format!("{:?}", seen.head).contains(TOKEN));
        assert_eq!(seen.header("accept-encoding"), ["identity"]);
    }
    let headers =
        ["Host: [::1]", "Authorization: Bearer mine", &format!("ACK-Wallet-Token: {TOKEN}")];
    raw(wallet, &format!("POST /{}", shop.url("/")), &headers, "hello").await;
    let seen = shop.upstream.last();
    assert_eq!(
        (seen.header("authorization"), &seen.body[..]),
        (vec!["Bearer mine"], &b"hello"[..])
    );
    assert_eq!(get(wallet, "v1/models", &[]).await.json()["error"]["code"], "no_seller");

    let fixed = start(endpoint(&shop, &buyer).only_to(&shop.url("/v1/")).unwrap()).await;
    get(fixed, "@a/models", &[]).await;
    assert_eq!(shop.upstream.last().head.uri, "/v1/@a/models");
}

#[tokio::test]
async fn only_a_local_program_with_the_token_is_served() {
    let shop = Shop::new(PRICED).await;
    let buyer = shop.buyer();
    let (wallet, host) = (start(endpoint(&shop, &buyer)).await, "Host: 127.0.0.1");
    let cases: [(&[&str], &str); 9] = [
        (&[host], "token_wrong"),
        (&[host, "Authorization: Bearer 0123456789abcdeF"], "token_wrong"),
        (&[host, "X-Api-Key: "], "token_wrong"),
        (&[KEY], "foreign_host"),
        (&[KEY, "Host: localhost.other.example"], "foreign_host"),
        (&[KEY, host, "Host: other.example"], "foreign_host"),
        (&[KEY, host, "Origin: https://other.example"], "cross_site"),
        (&[KEY, host, "Origin: null"], "cross_site"),
        (&[KEY, host, "Sec-Fetch-Site: same-site"], "cross_site"),
    ];
    for (headers, code) in cases {
        let answer = raw(wallet, &format!("GET /{}", shop.url("/")), headers, "").await;
        assert_eq!(answer.json()["error"]["code"], code, "{headers:?}");
    }
    assert_eq!((buyer.payments(), shop.upstream.runs()), (0, 0));
    assert!(LocalWallet::new(&buyer.agent, buyer.client.clone(), None).endpoint("short").is_err());
    assert!(!format!("{:?}", endpoint(&shop, &buyer)).contains(TOKEN));
}

#[tokio::test]
async fn an_address_that_is_neither_public_nor_listed_is_not_reached() {
    let other = Upstream::new(async |_| reply(200, &[], "private")).await;
    let target = other.url.clone();
    let redirecting =
        Upstream::new(move |_: Seen| std::future::ready(reply(302, &[("location", &target)], "")));
    let shop = Shop::before(redirecting.await, OPEN).await;
    let wallet = start(endpoint(&shop, &shop.buyer())).await;
    let by_name = other.url.replace("127.0.0.1", "localhost");
    for url in [other.url.clone(), by_name.replace("http:", "https:"), by_name, shop.url("/")] {
        assert_eq!(
            get(wallet, &url, &[]).await.json()["error"]["code"],
            "request_not_allowed",
            "{url}"
        );
    }
    assert_eq!((other.runs(), shop.upstream.runs()), (0, 1));
}

#[tokio::test]
async fn a_price_over_the_budget_is_not_paid() {
    let shop = Shop::new(&PRICED.replace("0.05", "1.01")).await;
    let buyer = shop.buyer();
    let answer = get(start(endpoint(&shop, &buyer)).await, &shop.url("/"), &[]).await;
    assert_eq!((answer.status(), &answer.json()["error"]["code"]), (402, &"over_budget".into()));
    assert_eq!(buyer.payments(), 0);
}

#[tokio::test]
async fn a_retry_gets_the_answer_that_was_paid_for_and_a_new_call_pays() {
    let shop = counting(0..0, Arc::new(Semaphore::new(1))).await;
    let buyer = shop.buyer();
    for (number, run, payments) in [(0, 0, 1), (1, 0, 1), (2, 0, 1), (0, 1, 2), (1, 1, 2)] {
        // A new endpoint each time, as after a restart.
        let answer = attempt(start(endpoint(&shop, &buyer)).await, &shop, number).await;
        assert!(answer.0.contains(&format!("run {run}")), "{answer:?}");
        assert_eq!(buyer.payments(), payments);
    }
}

#[tokio::test]
async fn the_retry_of_an_upload_is_known_under_another_boundary() {
    let shop = counting(0..1, Arc::new(Semaphore::new(1))).await;
    let buyer = shop.buyer();
    let wallet = start(endpoint(&shop, &buyer)).await;
    let form = |boundary: &str, file: &str| {
        format!("--{boundary}\r\nA: b\r\n\r\n{file}\r\n--{boundary}\r\n\r\n\r\n--{boundary}--\r\n")
    };
    let upload = async |number: u32, boundary: &str, file: &str| {
        let kind = format!("Content-Type: multipart/form-data; boundary=\"{boundary}\"");
        let headers =
            ["Host: localhost", KEY, &kind, &format!("X-Stainless-Retry-Count: {number}")];
        let start = format!("POST /{}", shop.url("/"));
        let status = raw(wallet, &start, &headers, &form(boundary, file)).await.status();
        let seen = shop.upstream.last();
        let sent = seen.header("content-type")[0].split_once('=').unwrap().1.trim_matches('"');
        assert_eq!(seen.body, form(sent, file));
        (status, buyer.payments())
    };
    assert_eq!(upload(0, "0000000000000000", "one").await, (500, 1));
    assert_eq!(upload(1, "1111111111111111", "one").await, (200, 1));
    assert_eq!(upload(1, "2222222222222222", "two").await, (200, 2));
    assert_eq!(upload(0, "b", "a\r\n--but not the end").await, (200, 3));
}

#[tokio::test]
async fn a_call_that_failed_goes_on_with_its_payment() {
    let shop = counting(0..2, Arc::new(Semaphore::new(1))).await;
    let buyer = shop.buyer();
    let wallet = start(endpoint(&shop, &buyer)).await;
    for (number, status) in [(0, 500), (1, 500), (0, 200)] {
        assert_eq!((attempt(wallet, &shop, number).await.status(), buyer.payments()), (status, 1));
    }
}

#[tokio::test]
async fn a_retry_after_a_timeout_does_not_run_or_pay_twice() {
    let permits = Arc::new(Semaphore::new(0));
    let shop = counting(0..0, permits.clone()).await;
    let buyer = shop.buyer();
    let wallet = start(endpoint(&shop, &buyer)).await;
    let mut first = TcpStream::connect(wallet).await.unwrap();
    let head = format!(
        "GET /{} HTTP/1.1\r\nHost: localhost\r\n{KEY}\r\nX-Stainless-Retry-Count: 0\r\n\r\n",
        shop.url("/")
    );
    first.write_all(head.as_bytes()).await.unwrap();
    eventually(async || (shop.upstream.runs() == 1).then_some(())).await;
    drop(first);
    let (answer, ()) = tokio::join!(attempt(wallet, &shop, 1), async { permits.add_permits(1) });
    assert!(answer.0.contains("run 0"), "{answer:?}");
    assert_eq!((buyer.payments(), shop.upstream.runs()), (1, 1));
}

#[tokio::test]
async fn equal_calls_at_once_are_each_paid() {
    let permits = Arc::new(Semaphore::new(0));
    let shop = counting(0..0, permits.clone()).await;
    let buyer = shop.buyer();
    let wallet = start(endpoint(&shop, &buyer)).await;
    let release = async {
        eventually(async || (shop.upstream.runs() == 2).then_some(())).await;
        permits.add_permits(1);
    };
    let (one, other, ()) =
        tokio::join!(attempt(wallet, &shop, 0), attempt(wallet, &shop, 0), release);
    assert_eq!((one.status(), other.status(), buyer.payments()), (200, 200, 2));
}

#[tokio::test]
async fn version_1_of_the_record_of_retries_opens() {
    let shop = Shop::new(OPEN).await;
    let buyer = shop.buyer();
    let (agent, empty_body) = (&buyer.agent, "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=");
    let key =
        Key::new(&["wallet retries", agent.did().as_str(), "GET", &shop.url("/"), empty_body]);
    let life = Lifetime::new(agent.now(), agent.now() + std::time::Duration::from_secs(600));
    let record = r#"{"v":1,"calls":[{"key":"a","attempt":0,"state":"answered"},
        {"key":"b","attempt":0,"state":"failed"},{"key":"c","attempt":0,"state":"running"},
        {"key":"d","attempt":0,"state":"refused"},{"key":"e","attempt":2,"state":"failed"}]}"#;
    agent.store().put(key, record.into(), life).await.unwrap();
    let wallet = start(endpoint(&shop, &buyer)).await;
    for key in ["\"b\"", "\"c\"", "\"a\"", "\"d\"", "\"e\""] {
        attempt(wallet, &shop, 1).await;
        assert_eq!(shop.upstream.last().header("idempotency-key"), [key]);
    }
    agent.store().put(key, r#"{"v":2,"calls":[]}"#.into(), life).await.unwrap();
    assert_eq!(attempt(wallet, &shop, 1).await.status(), 503);
}

#[tokio::test]
async fn a_retry_is_not_taken_for_an_earlier_call_that_was_refused() {
    // Two equal calls at once are refused before anything is sold.
    let permits = Arc::new(Semaphore::new(0));
    let held = permits.clone();
    let refusing = Upstream::new(move |_| {
        let held = held.clone();
        async move {
            drop(held.acquire().await);
            reply(403, &[], "")
        }
    })
    .await;
    let shop = Shop::new(&format!("{OPEN}upstream = '{}'", refusing.url)).await;
    let buyer = shop.buyer();
    let wallet = start(endpoint(&shop, &buyer)).await;
    let release = async {
        eventually(async || (refusing.runs() == 2).then_some(())).await;
        permits.add_permits(1);
    };
    tokio::join!(attempt(wallet, &shop, 0), attempt(wallet, &shop, 0), release);

    shop.reload(PRICED).unwrap();
    for number in 0..2 {
        assert_eq!((attempt(wallet, &shop, number).await.status(), buyer.payments()), (200, 1));
    }
}

#[tokio::test]
async fn no_call_is_signed_for_the_payment_service() {
    let (service, endpoint) = (Shop::new(OPEN).await, Shop::new(OPEN).await);
    service.proxy.agent().set_service("PaymentService", &endpoint.url("/pay")).unwrap();
    let seller = Shop::new(OPEN).await;
    let open = async |did: &ack_axum::proto::Did| {
        let agent = agent();
        let wallet = LocalWallet::new(&agent, ack_axum::client::Client::new(&agent), Some(did));
        let urls = [&service, &endpoint, &seller].map(|shop| shop.url(""));
        let wallet = urls.iter().try_fold(wallet, |wallet, url| wallet.allow(url)).unwrap();
        start(wallet.endpoint(TOKEN).unwrap()).await
    };
    let wallet = open(service.proxy.agent().did()).await;
    for shop in [&service, &endpoint] {
        let answer = get(wallet, &shop.url("/payments"), &[]).await;
        assert_eq!(answer.json()["error"]["code"], "request_not_allowed");
        assert_eq!(shop.upstream.runs(), 0);
    }
    assert_eq!(get(wallet, &seller.url("/payments"), &[]).await.status(), 200);

    // While it is not known where the service is, it could be anywhere.
    let unknown = ack_axum::proto::Did::from_url(&seller.url("/nobody")).unwrap();
    let answer = get(open(&unknown).await, &endpoint.url("/"), &[]).await;
    assert_eq!(answer.json()["error"]["code"], "wallet_unavailable");
}

#[tokio::test]
async fn cookies_pass_only_where_there_is_one_seller() {
    let upstream = Upstream::new(async |_| reply(200, &[("set-cookie", "a=b; Path=/")], ""));
    let shop = Shop::before(upstream.await, OPEN).await;
    let buyer = shop.buyer();
    let any = start(endpoint(&shop, &buyer)).await;
    assert_eq!(get(any, &shop.url("/"), &[]).await.header("set-cookie"), None);
    let one = start(endpoint(&shop, &buyer).only_to(&shop.url("/")).unwrap()).await;
    assert_eq!(get(one, "", &[]).await.header("set-cookie"), Some("a=b; Path=/"));
}
