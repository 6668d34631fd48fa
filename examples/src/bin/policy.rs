//! Two agents and an embedded policy service. A triage agent asks a summarizer for work: it is
//! allowed, then denied, and then fails to use one token twice.

use ack_axum::client::{Answer, Client, ClientError};
use ack_axum::policy::{
    Decision, DecisionRequest, IronBook, IronBookClientLayer, IronBookLayer, NewAgent, TokenRequest,
};
use ack_axum::proto::a2a::Message;
use ack_axum::proto::{Algorithm, PrivateKey, Token};
use ack_axum::{AckIdLayer, Agent, AgentCard, BoxError, Code, Reply, Trust, VerifiedMessage};
use ack_services::Database;
use ack_services::policy::{PolicyService, PolicySettings};
use axum::{Router, routing::post};
use serde_json::json;

const POLICY: &str = r#"package summarizer

# The caller chooses what its token is for, so the policy says what it must be for.
allow if {
    input.action == "delegate"
    input.resource == "llm://responses"
    "delegate" in input.capabilities
    input.trust >= 45
    input.context.region in {"EU", "US"}
}

reason := "this region is not served" if not input.context.region in {"EU", "US"}
"#;

async fn summarize(message: VerifiedMessage) -> Reply {
    message.reply_text(format!("a summary of {}", message.text()))
}

/// Starts the summarizer, which serves only what the policy allows.
async fn summarizer(book: &PolicyService) -> Result<(Agent, String), BoxError> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).origin(&origin).build()?;
    let guard = IronBookLayer::new(&agent, book.clone(), book.upload_policy(POLICY).await?);
    let card = AgentCard::new("Summarizer", "Summarizes cases").json_rpc("/a2a").extension(
        IronBookLayer::URI,
        IronBookLayer::DESCRIPTION,
        true,
    );
    let app = Router::new()
        .route("/a2a", post(summarize).route_layer(guard))
        .layer(AckIdLayer::new(&agent, Trust::any()).a2a("/a2a"))
        .merge(ack_axum::well_known(&agent))
        .merge(card.serve(&agent)?);
    tokio::spawn(async { axum::serve(listener, app).await });
    Ok((agent, origin))
}

/// Hands out one token again and again, as a careless cache would.
struct SameToken(Token);

#[ack_axum::async_trait]
impl IronBook for SameToken {
    async fn token(&self, _: &TokenRequest) -> Result<Token, BoxError> {
        Ok(self.0.clone())
    }

    async fn decide(&self, _: &Token, _: &DecisionRequest) -> Result<Decision, BoxError> {
        Err("a caller decides nothing".into())
    }
}

fn expect_allowed(what: &str, outcome: Result<Answer, ClientError>) -> Result<(), BoxError> {
    println!("allowed  {what}: {}", outcome?.text());
    Ok(())
}

fn expect_denied(
    what: &str,
    cause: &str,
    outcome: Result<Answer, ClientError>,
) -> Result<(), BoxError> {
    match outcome {
        Err(error)
            if error.code() == Some(Code::PolicyDenied) && error.to_string().contains(cause) =>
        {
            println!("denied   {what}: {error}");
            Ok(())
        }
        other => Err(format!("{what} should have been denied, but: {other:?}").into()),
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let settings = PolicySettings::new("did:web:policy.example.com".parse()?);
    let book = PolicyService::new(&Database::temporary().await?, settings).await?;
    let (server, origin) = summarizer(&book).await?;

    // The operator registers the triage agent under the DID that it signs with.
    let triage =
        Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).allow_loopback().build()?;
    let new = NewAgent::new("triage", ["delegate"]).with_did(triage.did().clone());
    let wish = TokenRequest::new(&book.register(&new).await?, "delegate", "llm://responses");
    book.set_trust(triage.did(), 60).await?;

    let tokens = IronBookClientLayer::new(&origin, book.clone(), wish.clone())?;
    let client = Client::builder(&triage).layer(tokens).build()?;
    let conversation = client.a2a(server.did(), Trust::any()).connect().await?;
    let case = |region: &str| {
        let message = Message::user().with_text("case 123");
        message.with_metadata(IronBookClientLayer::CONTEXT, json!({"region": region}))
    };
    expect_allowed("a case in the EU", conversation.send(case("EU")).await)?;
    expect_denied("a case on Mars", "region", conversation.send(case("Mars")).await)?;

    let careless = IronBookClientLayer::new(&origin, SameToken(book.token(&wish).await?), wish)?;
    let client = Client::builder(&triage).layer(careless).build()?;
    let conversation = client.a2a(server.did(), Trust::any()).connect().await?;
    expect_allowed("a token's first use", conversation.send(case("EU")).await)?;
    expect_denied("its second use", "has been used", conversation.send(case("EU")).await)
}
