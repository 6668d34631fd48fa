//! An owner, its agent, and a worker that the agent starts. Only the owner has money.

use ack_axum::client::{Budget, Client, ClientErrorKind};
use ack_axum::grant::{NewGrant, Owner};
use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, Price, Trust};
use ack_services::payment::{OwnerAccount, Spender};
use axum::Router;
use axum::routing::get;

use crate::provider::Provider;
use crate::{Result, Site, step};

pub(crate) async fn spends_an_allowance(folder: &std::path::Path, provider: &Provider) -> Result {
    let site = Site::open(folder, None).await?;
    let price = AckPayLayer::new(&site.agent, Price::new("0.40 USD", provider.did())?);
    let routes = (Router::new().route("/page", get("A page").route_layer(price)))
        .layer(AckIdLayer::new(&site.agent, Trust::any()));
    let (archive, url) = site.serve(routes);
    let buy = async |buyer: &Agent| -> Result<_> {
        // This budget stops nothing, as a hijacked agent's would not.
        let client = Client::builder(buyer).wallet(provider.did(), Budget::per_day("1000 USD")?);
        Ok(match client.build()?.get(format!("{url}/page")).send().await {
            Err(error) if error.kind() == ClientErrorKind::NotPaid => Err(error),
            response => Ok(response?.error_for_status().await?.text().await?),
        })
    };

    let (owners_key, agents_key) =
        (PrivateKey::generate(Algorithm::EdDsa)?, PrivateKey::generate(Algorithm::EdDsa)?);
    let owner = Agent::builder(owners_key.clone()).allow_loopback().build()?;
    let agent = Agent::builder(agents_key.clone()).allow_loopback().build()?;
    provider.owners.pin(Owner::new(owner.did().clone(), owners_key.public_key().clone())?);
    provider.ledger.deposit("the owner's balance", owner.did(), &"20 USD".parse()?).await?;
    let terms = NewGrant::to(agent.did(), agents_key.public_key())
        .allowance(provider.did(), &"5 USD".parse()?)
        .payees([archive.did()])
        .intermediate();
    let allowance = owner.issue_grant(&terms).await?;
    agent.hold_grant(allowance.clone())?;
    println!("  The owner has 20.00 USD, and lets its agent spend 5.00 USD at an archive");
    step(buy(&agent).await?.is_ok(), "The agent buys a page for 0.40 USD")?;

    let limit = "1 USD".parse()?;
    let worker = agent.worker(&allowance, |grant| grant.max_total(&limit)).await?;
    println!("  The agent starts a worker with its own key, and {limit} of that allowance");
    step(buy(&worker).await?.is_ok() && buy(&worker).await?.is_ok(), "The worker buys two pages")?;
    let refusal = buy(&worker).await?.err().map(|error| error.to_string()).unwrap_or_default();
    step(
        refusal.contains("has spent 0.80 USD of its 1.00 USD"),
        "The payment service stops it at the third: it has spent 0.80 USD of its 1.00 USD",
    )?;

    let account = OwnerAccount::new(&owner, provider.did())?;
    let spent: Vec<_> = account.spending().await?.iter().map(|it| it.spent().to_string()).collect();
    step(
        spent == ["1.20 USD", "0.80 USD"],
        "The owner sees 1.20 USD spent under its agent, and 0.80 USD of that by the worker",
    )?;
    account.cut_off(&Spender::Agent(agent.did().clone())).await?;
    step(
        buy(&agent).await?.is_err(),
        "The owner cuts the agent off, and its next order is refused",
    )?;
    let is_left = provider.ledger.balances(owner.did()).await? == ["18.80 USD".parse()?];
    step(is_left, "The owner has 18.80 USD")
}
