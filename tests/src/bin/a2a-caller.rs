//! Our client as a command, which `tests/interop/a2a` aims at other people's servers. It prints
//! what it learned as JSON.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use ack_axum::client::{Budget, Client, Order, PayError, Wallet};
use ack_axum::proto::a2a::Message;
use ack_axum::proto::{NewReceipt, PrivateKey, Token};
use ack_axum::{Agent, AgentBuilder, BoxError, Trust, async_trait};
use clap::{Parser, Subcommand};
use serde_json::{Value, json};

#[derive(Debug, Parser)]
struct Flags {
    /// A private JWK, whose did:key is the caller.
    #[arg(long)]
    key: PathBuf,
    /// The caller's controller credential.
    #[arg(long)]
    credential: PathBuf,
    /// The private JWK that signs receipts.
    #[arg(long)]
    receipt_key: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Makes the handshake and sends a message.
    Talk {
        did: String,
        endpoint: String,
        /// The server needs a credential from this issuer.
        issuer: String,
        #[arg(long)]
        allow_unaddressed: bool,
    },
    /// Sends a GET, or with a body a POST, and pays if asked.
    Call { url: String, body: Option<String> },
}

/// Moves no money, and has the receipt issuer's key.
struct PlayMoney(Agent);

#[async_trait]
impl Wallet for PlayMoney {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
        self.0.issue_receipt(&receipt).await.map_err(PayError::not_paid)
    }
}

fn agent(key: &Path) -> Result<AgentBuilder, BoxError> {
    Ok(Agent::builder(PrivateKey::from_jwk(&read_to_string(key)?)?).allow_loopback())
}

async fn act(client: Client, action: Action) -> Result<Value, BoxError> {
    match action {
        Action::Talk { did, endpoint, issuer, allow_unaddressed } => {
            let mut connect = client.a2a(did, Trust::issuers([issuer])?).endpoint(endpoint);
            if allow_unaddressed {
                connect = connect.allow_unaddressed();
            }
            let server = connect.connect().await?;
            let message = Message::user().with_text("Grüße").with_data(json!({"n": 1.5}));
            let answer = server.send(message).await?;
            Ok(json!({"controller": server.peer().controller(), "text": answer.text()}))
        }
        Action::Call { url, body } => {
            let request = match body {
                Some(body) => client.post(url).header("content-type", "text/plain").body(body),
                None => client.get(url),
            };
            let response = request.send().await?.error_for_status().await?;
            let paid = response.purchase().map(|purchase| purchase.amount().to_string());
            Ok(json!({"paid": paid, "answer": response.json::<Value>().await?}))
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let flags = Flags::parse();
    let credential = Token::new(read_to_string(&flags.credential)?);
    let caller = agent(&flags.key)?.credential(credential).build()?;
    let wallet = PlayMoney(agent(&flags.receipt_key)?.build()?);
    let client = Client::builder(&caller).custom_wallet(wallet, Budget::per_day("1.00 USD")?);
    println!("{}", act(client.build()?, flags.action).await.map_err(|error| error.to_string())?);
    Ok(())
}
