//! A second server, which sells a model's output by the token.

use std::path::Path;

use ack_axum::balance::Balances;
use ack_axum::proto::Did;
use ack_axum::{AckIdLayer, Agent};
use ack_examples::completions;

use crate::provider::Provider;
use crate::{Result, Site, step};

pub(crate) struct ModelHost {
    agent: Agent,
    pub(crate) url: String,
}

impl ModelHost {
    pub(crate) async fn start(folder: &Path, provider: &Provider) -> Result<Self> {
        let site = Site::open(folder, None).await?;
        let routes = completions::routes(&site.agent, provider.did())?
            .layer(AckIdLayer::new(&site.agent, provider.trust()?));
        let (agent, url) = site.serve(routes);
        Ok(Self { agent, url })
    }

    pub(crate) fn did(&self) -> &Did {
        self.agent.did()
    }

    pub(crate) async fn still_owes(&self, caller: &Did, balance: &str) -> Result {
        let statement = Balances::new(&self.agent).statement(caller, "default", "USD").await?;
        let (topped_up, charged) = (statement.topped_up(), statement.charged());
        step(
            statement.balance().to_string() == balance,
            format!("The model's host took {topped_up}, charged {charged}, and holds {balance}"),
        )
    }
}
