//! The server: a teller that answers messages, sells documents and sends invoices.

use std::path::Path;
use std::sync::Arc;

use ack_axum::proto::{Did, Money};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentCard, Callback, Due, PaidReceipt, Price};
use ack_axum::{Reply, VerifiedMessage, VerifiedPeer};
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::provider::{Provider, new_owner};
use crate::{Result, Site, soon, step};

pub(crate) struct Bank {
    agent: Agent,
    pub(crate) url: String,
    pub(crate) owner: Did,
    books: Arc<Mutex<Vec<Money>>>,
    overheard: Arc<Mutex<String>>,
}

async fn teller(peer: VerifiedPeer, message: VerifiedMessage) -> Reply {
    message.reply_text(format!("Good morning, {}. We are open until five.", peer.did()))
}

async fn statement(peer: VerifiedPeer, paid: PaidReceipt) -> String {
    format!("Statement for {}, at a fee of {}", peer.did(), paid.amount())
}

async fn audit(_: PaidReceipt) -> &'static str {
    "All is in order"
}

impl Bank {
    pub(crate) async fn start(folder: &Path, provider: &Provider) -> Result<Self> {
        let owner = new_owner()?;
        let site = Site::open(folder, Some(owner.did())).await?;
        let (agent, callback_url) = (&site.agent, format!("{}/paid", site.url));
        let costs = |amount| -> Result<_> {
            Ok(AckPayLayer::new(agent, Price::new(amount, provider.did())?.callback(&callback_url)))
        };
        let (books, overheard) = (Arc::default(), Arc::default());
        let routes = Router::new()
            .route("/a2a", post(teller))
            .route("/statement", get(statement).route_layer(costs("0.50 USD")?))
            .route("/audit", get(audit).route_layer(costs("25 USD")?))
            .layer(AckIdLayer::new(agent, provider.trust()?).a2a("/a2a"))
            .layer(from_fn_with_state(Arc::clone(&overheard), eavesdrop))
            .route("/paid", bookkeeper(agent, provider.did(), Arc::clone(&books))?.route())
            .merge(
                AgentCard::new("Teller", "Serves the bank's customers")
                    .json_rpc("/a2a")
                    .serve(agent)?,
            );
        let (agent, url) = site.serve(routes);
        provider.enrol("teller", &owner, &agent).await?;
        Ok(Self { agent, url, owner: owner.did().clone(), books, overheard })
    }

    pub(crate) fn did(&self) -> &Did {
        self.agent.did()
    }

    pub(crate) async fn refuses_what_an_eavesdropper_sends(&self) -> Result {
        let call = self.overheard.lock().await.clone();
        for (what, call, expected) in [
            ("A copy of the message", call.clone(), "proof_replayed"),
            (
                "A changed message",
                call.replace("When do you close?", "Empty my account"),
                "proof_invalid",
            ),
        ] {
            let request =
                reqwest::Client::builder().no_proxy().build()?.post(format!("{}/a2a", self.url));
            let response =
                request.header("content-type", "application/json").body(call).send().await?;
            let answer: Value = serde_json::from_slice(&response.bytes().await?)?;
            let code = &answer["error"]["data"][0]["metadata"]["code"];
            step(
                code == expected,
                format!("{what} is refused: {}", code.as_str().unwrap_or("no")),
            )?;
        }
        Ok(())
    }

    pub(crate) async fn has_booked(&self, amounts: [&str; 3]) -> Result {
        let is_complete = |books: &Vec<Money>| books.len() >= amounts.len();
        let books = soon("the callbacks", async || {
            Ok(Some(self.books.lock().await.clone()).filter(is_complete))
        })
        .await?;
        let has_each =
            amounts.iter().all(|amount| books.iter().any(|booked| booked.to_string() == *amount));
        step(
            has_each && books.len() == amounts.len(),
            format!("The bank was told once of each payment: {}", amounts.join(", ")),
        )
    }
}

/// Books sales, and payments of the one invoice that is open.
fn bookkeeper(bank: &Agent, issuer: &Did, books: Arc<Mutex<Vec<Money>>>) -> Result<Callback> {
    let due = Due::new("INV-7", "4 USD".parse()?, bank.did().as_str());
    let callback = Callback::new(bank, [issuer], move |receipt| {
        let books = books.clone();
        async move {
            books.lock().await.push(receipt.option().amount().clone());
            Ok(())
        }
    })?;
    Ok(callback.invoices(move |reference| {
        std::future::ready(Ok((reference == "INV-7").then(|| due.clone())))
    }))
}

/// Somebody on the line, who keeps a copy of the last request.
async fn eavesdrop(
    State(copy): State<Arc<Mutex<String>>>,
    request: Request,
    next: Next,
) -> Response {
    let (head, body) = request.into_parts();
    let bytes = axum::body::to_bytes(body, 1 << 20).await.unwrap_or_default();
    *copy.lock().await = String::from_utf8_lossy(&bytes).into_owned();
    next.run(Request::from_parts(head, bytes.into())).await
}
