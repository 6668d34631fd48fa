//! A small shop and its customers, written against the public API of release 0.1.
//! Later releases must build and pass it unchanged.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::client::{self, Budget, Client, ClientErrorKind, Order, PayError, Response, Wallet};
use ack_axum::pay::PriceRequest;
use ack_axum::policy::{Allowed, Decision, PolicyInput, PolicyLayer, Rego};
use ack_axum::proto::a2a::Message;
use ack_axum::proto::{Algorithm, Money, NewReceipt, PrivateKey, Timestamp, Token};
use ack_axum::store::{self, Claim, Claimed, Key, Lifetime, MemoryStore, Store, StoreError};
use ack_axum::testing::TestKit;
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentCard, BoxError, Charge, Code, Limits};
use ack_axum::{PaidReceipt, Price, Reply, Trust, VerifiedMessage, VerifiedPeer, async_trait};
use axum::Router;
use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::{get, post};

type Outcome<T = ()> = Result<T, BoxError>;
const HOUR: Duration = Duration::from_secs(3600);
const BANNED: &str = "did:web:banned.example";
const PARTNER: &str = "did:web:partner.example";

/// The memory store, with a count of uses given back and a switch that makes claims fail.
struct Watched {
    inner: MemoryStore,
    given_back: AtomicU32,
    is_down: AtomicBool,
}

impl Watched {
    fn new() -> Self {
        Self { inner: MemoryStore::new(), given_back: 0.into(), is_down: false.into() }
    }
}

#[async_trait]
impl Store for Watched {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.inner.mark(key, life).await
    }
    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.inner.get(key, now).await
    }
    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.inner.put(key, value, life).await
    }
    async fn swap(
        &self,
        key: Key,
        old: Option<Bytes>,
        new: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.inner.swap(key, old, new, life).await
    }
    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        if self.is_down.load(SeqCst) {
            return Err(StoreError::new("switched off"));
        }
        self.inner.claim(claim).await
    }
    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.given_back.fetch_add(1, SeqCst);
        self.inner.give_back(claim).await
    }
}

/// Holds the receipt issuer's key, notes what it pays, and declines anything above 1 USD.
struct Purse(Agent, Mutex<Vec<String>>);

#[async_trait]
impl Wallet for Purse {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let amount = order.option().amount();
        if *amount > "1.00 USD".parse::<Money>().map_err(PayError::not_paid)? {
            return Err(PayError::not_paid("too much"));
        }
        self.1.lock().unwrap().push(amount.to_string());
        let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
        self.0.issue_receipt(&receipt).await.map_err(PayError::not_paid)
    }
}

async fn report(peer: VerifiedPeer, _: Allowed, paid: PaidReceipt) -> String {
    assert_eq!(peer.did(), paid.payer());
    format!("paid {}", paid.amount())
}

async fn search(paid: Option<PaidReceipt>) -> String {
    paid.map_or("free".into(), |paid| format!("paid {}", paid.amount()))
}

async fn echo(message: VerifiedMessage) -> Reply {
    message.reply_text(format!("you said {}", message.text()))
}

fn shop(agent: &Agent, trust: Trust, issuer: &str) -> Outcome<Router> {
    let price = |amount| Price::new(amount, issuer);
    let pay = |price| AckPayLayer::new(agent, price);
    let issuer = issuer.to_owned();
    let by_size = AckPayLayer::dynamic(agent, move |request: PriceRequest| {
        let issuer = issuer.clone();
        async move {
            let owner = request.peer().and_then(VerifiedPeer::controller);
            if owner.is_some_and(|owner| owner.as_str() == PARTNER) {
                return Ok(Price::free());
            }
            let amount = format!("0.{:02} USD", request.body().len());
            Price::new(&amount, issuer)
                .map(|price| price.variant("by size").description("a search"))
        }
    });
    let ban = PolicyLayer::new(agent, |input: &PolicyInput| match input.owner() {
        Some(owner) if owner.as_str() == BANNED => Decision::deny("banned"),
        _ => Decision::allow(),
    });
    let rego = Rego::new("region.rego", "package region\nallow if input.context.region == \"eu\"")?;
    let broken = async |_: PaidReceipt| StatusCode::BAD_GATEWAY;
    let nothing = async |_: PaidReceipt| (StatusCode::NOT_FOUND, Charge::Keep, "nothing found");
    Ok(Router::new()
        .route("/report", get(report).route_layer(pay(price("0.05 USD")?)))
        .route("/dear", get(report).route_layer(pay(price("2.00 USD")?)))
        .route("/twice", get(report).route_layer(pay(price("0.08 USD")?.uses(2)?)))
        .route("/hour", get(report).route_layer(pay(price("0.50 USD")?.period(HOUR)?)))
        .route("/broken", get(broken).route_layer(pay(price("0.01 USD")?)))
        .route("/nothing", get(nothing).route_layer(pay(price("0.02 USD")?)))
        .route("/search", post(search).route_layer(by_size))
        .route("/a2a", post(echo).route_layer(pay(price("0.03 USD")?)))
        .layer(ban)
        .route("/region", get(async || "welcome").route_layer(PolicyLayer::new(agent, rego)))
        .layer(AckIdLayer::new(agent, trust).a2a("/a2a").sign_responses())
        .merge(AgentCard::new("Shop", "Sells reports").json_rpc("/a2a").serve(agent)?)
        .merge(ack_axum::well_known(agent)))
}

async fn refusal(response: Response) -> Option<Code> {
    response.error_for_status().await.err()?.code()
}

async fn bought(agent: &Agent) -> Outcome<Vec<String>> {
    Ok(client::purchases(agent, 0..100).await?.iter().map(|one| one.amount().to_string()).collect())
}

/// Trust, policy, prices, passes and A2A, through the testing kit.
async fn in_process() -> Outcome {
    let kit = TestKit::new().await?;
    let app = shop(kit.server(), kit.trust(), kit.issuer().did().as_str())?;
    let client = kit.client(app.clone())?;
    let get = async |client: &Client, path| client.get(kit.url(path)).send().await;

    let response = get(&client, "/report").await?;
    let receipt = response.purchase().ok_or("no purchase")?.receipt().clone();
    assert_eq!(response.text().await?, "paid 0.05 USD");
    let walletless = Client::builder(kit.caller()).transport(app.clone()).build()?;
    assert_eq!(get(&walletless, "/report").await?.status(), StatusCode::PAYMENT_REQUIRED);
    let again = walletless.get(kit.url("/report")).receipt(&receipt).send().await?;
    assert_eq!(refusal(again).await, Some(Code::ReceiptSpent));

    // Three calls need two passes of two uses, and one pass lasts for its hour.
    for path in ["/twice", "/twice", "/twice", "/hour", "/hour"] {
        assert_eq!(get(&client, path).await?.status(), StatusCode::OK);
    }
    assert_eq!(bought(kit.caller()).await?, ["0.05 USD", "0.08 USD", "0.08 USD", "0.50 USD"]);
    kit.clock().advance(2 * HOUR);
    assert_eq!(get(&client, "/hour").await?.status(), StatusCode::OK);
    assert_eq!(bought(kit.caller()).await?.len(), 5);

    let partner = kit.client_as(&kit.caller_of(PARTNER).await?, app.clone())?;
    for (who, answer) in [(&client, "paid 0.04 USD"), (&partner, "free")] {
        assert_eq!(who.post(kit.url("/search")).body("rust").send().await?.text().await?, answer);
    }
    let banned = kit.client_as(&kit.caller_of(BANNED).await?, app.clone())?;
    assert_eq!(refusal(get(&banned, "/report").await?).await, Some(Code::PolicyDenied));
    let stranger = kit.client_as(&kit.stranger()?, app)?;
    assert_eq!(refusal(get(&stranger, "/report").await?).await, Some(Code::CredentialMissing));
    assert_eq!(get(&client, "/region?region=eu").await?.text().await?, "welcome");
    assert_eq!(refusal(get(&client, "/region?region=us").await?).await, Some(Code::PolicyDenied));

    let talk = client.a2a(kit.server().did(), kit.trust()).connect().await?;
    assert_eq!(talk.send(Message::user().with_text("hello")).await?.text(), "you said hello");
    assert_eq!(bought(kit.caller()).await?[5..], ["0.04 USD", "0.03 USD"]);
    Ok(())
}

/// A store and a wallet of one's own, budgets and failures, over a socket.
async fn on_loopback() -> Outcome {
    let new_agent =
        || PrivateKey::generate(Algorithm::EdDsa).map(|key| Agent::builder(key).allow_loopback());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://localhost:{}", listener.local_addr()?.port());
    let watched = Arc::new(Watched::new());
    let limits = Limits::default().quote_lifetime(HOUR).give_backs(2);
    let seller = new_agent()?.origin(&origin).store(watched.clone()).limits(limits).build()?;
    let buyer = new_agent()?.store(MemoryStore::new()).build()?;
    let purse = Arc::new(Purse(new_agent()?.store(MemoryStore::new()).build()?, Mutex::default()));
    let app = shop(&seller, Trust::dids([buyer.did()])?, purse.0.did().as_str())?;
    tokio::spawn(async { axum::serve(listener, app).await });

    let paying = |budget| {
        let builder = Client::builder(&buyer).custom_wallet(purse.clone(), budget);
        builder.require_signed_responses(Trust::any()).timeout(Duration::from_secs(30)).build()
    };
    let budget =
        Budget::per_day("5.00 USD")?.per_payment("3.00 USD")?.per_payee("4.00 USD", HOUR)?;
    let client = paying(budget)?;
    let get = async |client: &Client, path| client.get(format!("{origin}{path}")).send().await;
    let failure =
        async |client: &Client, path| get(client, path).await.err().map(|error| error.kind());

    // An outage costs nothing: the same receipt works afterwards.
    watched.is_down.store(true, SeqCst);
    assert_eq!(refusal(get(&client, "/report").await?).await, Some(Code::StoreUnavailable));
    watched.is_down.store(false, SeqCst);
    let response = get(&client, "/report").await?;
    assert_eq!(response.peer().map(VerifiedPeer::did), Some(seller.did()));
    assert_eq!(response.text().await?, "paid 0.05 USD");

    // A failure gives the use back, unless the handler keeps it.
    for _ in 0..2 {
        assert_eq!(get(&client, "/broken").await?.status(), StatusCode::BAD_GATEWAY);
    }
    assert_eq!(get(&client, "/nothing").await?.status(), StatusCode::NOT_FOUND);
    assert_eq!(watched.given_back.load(SeqCst), 2);

    assert_eq!(failure(&client, "/dear").await, Some(ClientErrorKind::NotPaid));
    let tight = paying(Budget::per_day("0.10 USD")?)?; // 0.08 USD are spent
    assert_eq!(failure(&tight, "/report").await, Some(ClientErrorKind::OverBudget));
    let watchful =
        paying(Budget::per_day("5.00 USD")?.ask_above("0.10 USD", async |_: Order| false)?)?;
    assert_eq!(failure(&watchful, "/hour").await, Some(ClientErrorKind::OverBudget));
    assert_eq!(*purse.1.lock().unwrap(), ["0.05 USD", "0.01 USD", "0.02 USD"]);
    assert_eq!(
        refusal(get(&Client::new(&purse.0), "/report").await?).await,
        Some(Code::NotTrusted)
    );
    Ok(())
}

#[tokio::main]
async fn main() -> Outcome {
    store::check(Watched::new()).await?;
    in_process().await?;
    on_loopback().await?;
    println!("the program written for 0.1 passes");
    Ok(())
}

#[test]
fn it_passes() -> Outcome {
    main()
}
